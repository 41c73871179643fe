"""The status command."""

import json
from typing import Annotated

from typer import Argument, Option

from tile_segment.errors import TileSegmentError
from tile_segment.pipeline.execution.progress import OBJECT_STAGES, OCCASIONAL_STAGES, STAGES


def status(
    path: Annotated[str, Argument(metavar="[PATH]", help="A work directory, or the folder that holds it.")] = ".",
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
) -> None:
    """Show how far a run is, from its work directory."""
    from tile_segment.cli.display import duration, short_path
    from tile_segment.storage import files
    from tile_segment.storage.work.directory import is_in_use, read_manifest

    url = files.absolute(path)
    with files.naming_remote_faults():
        candidates = [url, *(f"{url}/{name}" for name in sorted(files.names_in(url)) if name.endswith(".work"))]
        found = {each: manifest for each in candidates if (manifest := read_manifest(each))}
    if not found:
        raise TileSegmentError(f"{path} has no work directory. A finished run removes its own, unless --work names it.")
    if len(found) > 1 and url not in found:
        raise TileSegmentError(f"There are several runs here. Name one of: {', '.join(map(short_path, found))}.")
    url, manifest = next(iter(found.items()))
    state = "finished" if manifest["finished"] else "running" if is_in_use(url) else "interrupted"
    begun, objects = manifest["stages"], manifest.get("settings", {}).get("objects")
    unforeseen = {*OCCASIONAL_STAGES, *(() if objects else OBJECT_STAGES)} - set(begun)
    stages = {name: begun.get(name, {"fraction": 0.0}) for name in STAGES if name not in unforeseen}
    stages = {
        name: {"fraction": stage["fraction"], "seconds_left": stage.get("seconds_left") if state == "running" else None}
        for name, stage in stages.items()
    }
    if as_json:
        facts = {name: manifest.get(name) for name in ("format", "version", "updated", "points", "outputs", "settings")}
        print(json.dumps({"work": url, "state": state, "inputs": manifest.get("inputs"), **facts, "stages": stages}))
        return
    print(f"{short_path(url)}: {state}, {manifest.get('points', 0):,} points")
    for name, stage in stages.items():
        left = f"  {duration(stage['seconds_left'])} left" if stage["seconds_left"] else ""
        print(f"{name:7} {stage['fraction']:4.0%}{left}")
