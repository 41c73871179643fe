"""The default command, and the demo."""

import shlex
import sys
import time
from typing import Annotated, Any

from typer import Argument, Option

from tile_segment import api
from tile_segment.cli.options import DeviceOption, Overwrite, Scheduler, connected
from tile_segment.pipeline.results import Result


def segment(
    inputs: Annotated[
        list[str], Argument(metavar="SCANS", help="LAS, LAZ, E57, PLY, OBJ or STL files, folders or globs: one scene.")
    ],
    output: Annotated[
        str | None, Option("-o", "--output", metavar="PATH", help="A .las or .laz file (.ply for a mesh), or a folder.")
    ] = None,
    overwrite: Overwrite = False,
    work: Annotated[str | None, Option(metavar="DIR", help="Keep the work directory, here.")] = None,
    config: Annotated[str | None, Option(metavar="FILE", help="Settings in TOML. Options override them.")] = None,
    device: DeviceOption = None,
    workers: Annotated[int | None, Option(metavar="N", help="Cores to use. Default: all.")] = None,
    memory_limit: Annotated[str | None, Option(metavar="SIZE", help="Such as 8GB. Default: 75% of all.")] = None,
    scheduler: Scheduler = None,
    tile_size: Annotated[float | None, Option(metavar="METRES", help="Of the stored tiles. Default: 25.")] = None,
    voxel_size: Annotated[float | None, Option(metavar="METRES", help="The finest cell. Default: local.")] = None,
    units: Annotated[str | None, Option(metavar="m|ft|us-ft", help="Default: what the file says.")] = None,
    model: Annotated[str | None, Option(metavar="FILE", help="Weights from `tile-segment train`.")] = None,
    classes: Annotated[str | None, Option(metavar="N,N", help="Label only these classes, such as 6.")] = None,
    bounds: Annotated[
        str | None, Option(metavar="BOX", help="Label and write only xmin,ymin,xmax,ymax, in the file's units.")
    ] = None,
    objects: Annotated[bool, Option("--objects", help="Add each point's object, and its class.")] = False,
    geometry: Annotated[bool, Option("--geometry", help="Add each point's normal and residual.")] = False,
    colour: Annotated[bool, Option("--colour", help="Replace RGB with a colour for each instance.")] = False,
    keep_edges: Annotated[bool, Option("--keep-edges", help="Keep every edge's score, in Parquet.")] = False,
) -> None:
    """Label every point of a laser scan with the plane, cylinder, sphere, cone or torus that it lies on.

    scene.las gives scene.segmented.las, a table of the surfaces in scene.segmented.parquet, and a report in
    scene.segmented.html. After an interruption, the same command continues.
    """
    _segment(
        inputs,
        output,
        scheduler,
        overwrite=overwrite,
        work=work,
        config=config,
        device=device,
        workers=workers,
        memory_limit=memory_limit,
        tile_size=tile_size,
        voxel_size=voxel_size,
        units=units,
        model=model,
        classes=classes,
        bounds=bounds,
        objects=objects or None,
        geometry=geometry or None,
        colour=colour or None,
        keep_edges=keep_edges or None,
    )


def demo(
    output: Annotated[str, Option("-o", "--output", metavar="DIR", help="Where the files go.")] = "tile-segment-demo",
    overwrite: Overwrite = False,
    device: DeviceOption = None,
) -> None:
    """Simulate a scan, segment it, and score the result."""
    from tile_segment.cli.display import short_path
    from tile_segment.cli.learning import score, simulate
    from tile_segment.storage import files

    scan = f"{output.rstrip('/')}/scene.laz"
    if overwrite or not files.exists(scan):
        simulate(scan, "plant", overwrite=True)
    result = _segment([scan], None, None, overwrite=overwrite, device=device)
    print(f"Panoptic quality against the simulator's truth: {score(scan, result.outputs[0])['pq']:.2f}")
    print(f"To see the surfaces, run: tile-segment view {shlex.quote(short_path(result.report))}")


def _segment(inputs: list[str], output: str | None, scheduler: str | None, **options: Any) -> Result:
    started = time.monotonic()
    from tile_segment.cli.display import showing_progress

    _spare_pandas()
    with connected(scheduler) as client, showing_progress() as display:
        result = api.segment(inputs, output, client=client, reporter=display, **options)
    print(_summary(result, time.monotonic() - started))
    return result


def _spare_pandas() -> None:
    """pyarrow looks for pandas once, and spends 0.2 s on importing it. We never use it, so it is hidden just then."""
    import pyarrow

    class Finder:
        def find_spec(self, name: str, *_: object) -> None:
            if name == "pandas":
                raise ModuleNotFoundError(name=name)

    sys.meta_path.insert(0, finder := Finder())
    pyarrow.array([0])
    sys.meta_path.remove(finder)


def _tally(counts: dict[str, int]) -> str:
    kinds = ", ".join(f"{name} {number:,}" for name, number in counts.items())
    return f"{sum(counts.values()):,}" + (f" ({kinds})" if kinds else "")


def _summary(result: Result, seconds: float) -> str:
    from tile_segment.cli.display import count, duration, short_path

    scans = short_path(result.outputs[0])
    if len(result.outputs) > 1:
        scans += f" and {len(result.outputs) - 1:,} more"
    lines = {
        "Instances": _tally(result.instances),
        "Objects": result.objects is not None and _tally(result.objects),
        "Points": f"{result.points:,}, of which {result.labelled / max(result.points, 1):.0%} are on an instance",
        "Cells": f"{result.cells:,}; jobs: {result.jobs:,}",
        "Scale": f"noise {result.noise:.2g} m, finest cell {result.voxel_size:.2g} m, at the median point",
        "Time": f"{duration(seconds)}, {count(result.points / seconds)} points/s",
        "Stages": ", ".join(f"{name} {duration(taken)}" for name, taken in result.seconds.items()),
        "Labels": scans,
        "Table": ", ".join(map(short_path, filter(None, [result.table, result.object_table]))),
        "Report": short_path(result.report),
        "Work": result.work and short_path(result.work),
        "Edges": result.edges and f"{short_path(result.edges)}/job-*.edges.parquet",
    }
    return "\n".join(f"{name:10} {text}" for name, text in lines.items() if text)
