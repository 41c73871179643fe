"""The commands round the model: simulate scans, train on them, and score a result."""

import json
import math
import os
import time
from dataclasses import asdict
from typing import Annotated, Any

from typer import Argument, Option

from tile_segment.cli.segmenting import Device, Overwrite
from tile_segment.errors import TileSegmentError


def simulate(
    output: Annotated[str, Option("-o", "--output", metavar="FILE", help="A .las or .laz file.")] = "simulated.laz",
    kind: Annotated[str, Option(metavar="NAME", help="room, plant, street, town, part, clutter or gaps.")] = "room",
    seed: Annotated[int, Option(metavar="N", min=0, help="The same seed gives the same scan.")] = 0,
    points: Annotated[int, Option(metavar="N", min=1, help="About how many points.")] = 300_000,
    noise: Annotated[float | None, Option(metavar="METRES", min=0, help="Range noise. Default: varied.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Ray-cast a scan with exact truth.

    The truth is in the dimensions truth_instance and truth_type.
    """
    import numpy as np

    from tile_segment.storage import files, las
    from tile_segment.storage.outputs import check_replaceable
    from tile_segment.storage.scene import EXTENSIONS
    from tile_segment.training import simulator

    if kind not in simulator.KINDS:
        raise TileSegmentError(f"There is no kind of scene {kind!r}. Choose from {', '.join(simulator.KINDS)}.")
    if not output.lower().endswith(EXTENSIONS):
        raise TileSegmentError(f"Cannot write {output}. End its name with .las or .laz.")
    url = files.absolute(output)
    check_replaceable(url, overwrite)
    files.make_folder(os.path.dirname(url))
    scan = simulator.simulate(kind, seed, points, noise)
    with files.replacing(url, durable=True) as temporary:
        las.write_points(temporary, scan.xyz, {"truth_instance": scan.instance, "truth_type": scan.primitive})
    surfaces = len(np.unique(scan.instance[scan.instance >= 0]))
    print(f"Simulated {output}: {kind}, {len(scan.xyz):,} points on {surfaces:,} surfaces")


def train(
    output: Annotated[str, Option("-o", "--output", metavar="FILE", help="The weights.")] = "model.safetensors",
    recipe: Annotated[str | None, Option(metavar="FILE", help="In TOML. Default: that of the shipped model.")] = None,
    data: Annotated[str | None, Option(metavar="DIR", help="Scans with truth_instance and truth_type.")] = None,
    model: Annotated[str | None, Option(metavar="FILE", help="Weights to start from, or: shipped.")] = None,
    device: Device = None,
    steps: Annotated[int | None, Option(metavar="N", min=1, help="Default: the recipe's.")] = None,
    seed: Annotated[int | None, Option(metavar="N", min=0, help="Default: the recipe's.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Train a model, on simulated scans or on your own.

    After an interruption, the same command continues.
    """
    from tile_segment.cli.display import duration, showing_progress
    from tile_segment.configs.settings import load_settings
    from tile_segment.storage.outputs import check_replaceable

    chosen = load_settings(None, {"device": device}).device
    check_replaceable(output, overwrite)
    from tile_segment.training.train import train as run_training

    first: list[tuple[int, float]] = []  # a resumed run does not start at step 0

    def report(step: int, total: int, loss: float) -> None:
        text = f"step {step:,} of {total:,}, loss {loss:.3f}"
        if not first:
            first.append((step, time.monotonic()))
        elif step > first[0][0]:
            pace = (time.monotonic() - first[0][1]) / (step - first[0][0])
            text += f", {1 / pace:.1f} steps/s, {duration((total - step) * pace)} left"
        display.show("train", step / total, text, finished=step >= total)

    with showing_progress() as display:
        run_training(output, recipe, data, model, chosen, steps, seed, report)
    print(f"Wrote {output}. Use it with --model {output}")


def evaluate(
    truth: Annotated[str, Argument(metavar="TRUTH", help="A scan with truth_instance and truth_type.")],
    result: Annotated[str, Argument(metavar="RESULT", help="The same points, with instance and primitive.")],
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
) -> None:
    """Score a result against the truth."""
    scores = score(truth, result)
    if as_json:
        print(json.dumps({name: None if math.isnan(value) else value for name, value in scores.items()}))
        return
    width = max(map(len, scores))
    for name, value in scores.items():
        print(f"{name:{width}}  {value:.3f}" if isinstance(value, float) else f"{name:{width}}  {value}")


def score(truth: str, result: str) -> dict[str, Any]:
    from tile_segment.storage.las import read_dimensions
    from tile_segment.training import metrics

    _, expected = read_dimensions(truth, ["truth_instance", "truth_type"])
    _, found = read_dimensions(result, ["instance", "primitive"])
    counts = len(expected["truth_instance"]), len(found["instance"])
    if counts[0] != counts[1]:
        raise TileSegmentError(
            f"{truth} has {counts[0]:,} points and {result} has {counts[1]:,}. Compare two files of the same scan."
        )
    return asdict(
        metrics.evaluate(expected["truth_instance"], expected["truth_type"], found["instance"], found["primitive"])
    )
