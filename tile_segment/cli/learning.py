"""The commands round the model: simulate scans, train on them, and score a result."""

import json
import math
import os
import time
from dataclasses import asdict
from typing import Annotated, Any

from typer import Argument, Option

from tile_segment.cli.options import DeviceOption, Overwrite
from tile_segment.errors import TileSegmentError
from tile_segment.extras import require


def simulate(
    output: Annotated[str, Option("-o", "--output", metavar="FILE", help="A .las or .laz file.")] = "simulated.laz",
    kind: Annotated[str, Option(metavar="NAME", help="Such as room, plant, street, town, part or tabletop.")] = "room",
    seed: Annotated[int, Option(metavar="N", min=0, help="The same seed gives the same scan.")] = 0,
    points: Annotated[int, Option(metavar="N", min=1, help="About how many points.")] = 300_000,
    noise: Annotated[float | None, Option(metavar="METRES", min=0, help="Range noise. Default: varied.")] = None,
    fault: Annotated[
        list[str] | None, Option(metavar="NAME", help="Such as rounded, terraces, lines or ripples. May be repeated.")
    ] = None,
    objects: Annotated[bool, Option("--objects", help="The truth of objects, in place of surfaces.")] = False,
    overwrite: Overwrite = False,
) -> None:
    """Ray-cast a scan with exact truth.

    The truth is in the dimensions truth_instance and truth_type. Objects have truth_class too.
    """
    import numpy as np

    from tile_segment.storage import files
    from tile_segment.storage.exports.outputs import check_replaceable
    from tile_segment.storage.scans import las
    from tile_segment.storage.scans.scene import EXTENSIONS
    from tile_segment.training import simulator

    kinds, things = (simulator.OBJECT_KINDS, "objects") if objects else (simulator.KINDS, "surfaces")
    if kind not in kinds:
        raise TileSegmentError(f"There is no kind of scene {kind!r} with {things}. Choose from {', '.join(kinds)}.")
    for name in set(fault or ()) - set(simulator.FAULTS):
        raise TileSegmentError(f"There is no fault {name!r}. Choose from {', '.join(simulator.FAULTS)}.")
    if not output.lower().endswith(EXTENSIONS):
        raise TileSegmentError(f"Cannot write {output}. End its name with .las or .laz.")
    url = files.absolute(output)
    check_replaceable(url, overwrite)
    files.make_folder(os.path.dirname(url))
    scan = simulator.simulate(kind, seed, points, noise, fault or ())
    truth = {"truth_instance": scan.instance, "truth_type": scan.primitive}
    if objects:
        truth |= {"truth_instance": scan.object, "truth_class": scan.object_class}
    with files.replacing(url, durable=True) as temporary:
        las.write_points(temporary, scan.xyz, truth)
    count = np.count_nonzero(np.unique(truth["truth_instance"]) >= 0)
    print(f"Simulated {output}: {kind}, {len(scan.xyz):,} points on {count:,} {things}")


def train(
    output: Annotated[str, Option("-o", "--output", metavar="FILE", help="The weights.")] = "model.safetensors",
    recipe: Annotated[str | None, Option(metavar="FILE", help="In TOML. Default: that of the shipped model.")] = None,
    data: Annotated[str | None, Option(metavar="DIR", help="Labelled scans. Default: simulated ones.")] = None,
    objects: Annotated[bool, Option("--objects", help="Train the object network, on the CPU.")] = False,
    model: Annotated[str | None, Option(metavar="FILE", help="Weights to start from, or: shipped.")] = None,
    device: DeviceOption = None,
    steps: Annotated[int | None, Option(metavar="N", min=1, help="Default: the recipe's.")] = None,
    seed: Annotated[int | None, Option(metavar="N", min=0, help="Default: the recipe's.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Train a model, on simulated scans or on your own.

    Your scans need truth_instance, and truth_type or, with --objects, truth_class.
    After an interruption, the same command continues.
    """
    from tile_segment.cli.display import duration, showing_progress
    from tile_segment.configs.settings import load_settings
    from tile_segment.storage.exports.outputs import check_replaceable

    chosen = load_settings(None, {"device": device}).device
    check_replaceable(output, overwrite)
    require("torch", "train", "Training")
    from tile_segment.training.objects.train import train_objects
    from tile_segment.training.train import train as train_surfaces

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
        if objects:
            train_objects(output, recipe, data, model, steps, seed, report)
        else:
            train_surfaces(output, recipe, data, model, chosen, steps, seed, report)
    print(f"Wrote {output}. Use it with {'--objects ' * objects}--model {output}")


def evaluate(
    truth: Annotated[str, Argument(metavar="TRUTH", help="A scan with truth_instance and truth_type.")],
    result: Annotated[str, Argument(metavar="RESULT", help="The same points, with instance and primitive.")],
    objects: Annotated[
        bool | None,
        Option("--objects/--surfaces", help="Default: objects if TRUTH has truth_class and RESULT has object."),
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
) -> None:
    """Score a result against the truth."""
    scores = score(truth, result, objects)
    if as_json:
        print(json.dumps({name: None if math.isnan(value) else value for name, value in scores.items()}))
        return
    width = max(map(len, scores))
    for name, value in scores.items():
        print(f"{name:{width}}  {value:.3f}" if isinstance(value, float) else f"{name:{width}}  {value}")


def score(truth: str, result: str, objects: bool | None = False) -> dict[str, Any]:
    from tile_segment.storage.scans.las import dimension_names, read_dimensions
    from tile_segment.training import metrics

    if objects is None:
        objects = "truth_class" in dimension_names(truth) and "object" in dimension_names(result)
    _, expected = read_dimensions(truth, ["truth_instance", "truth_class" if objects else "truth_type"])
    _, found = read_dimensions(result, ["object", "object_class"] if objects else ["instance", "primitive"])
    columns = [*expected.values(), *found.values()]
    counts = len(columns[0]), len(columns[2])
    if counts[0] != counts[1]:
        raise TileSegmentError(
            f"{truth} has {counts[0]:,} points and {result} has {counts[1]:,}. Compare two files of the same scan."
        )
    if not objects:
        return asdict(metrics.evaluate(*columns))
    if "truth_type" in dimension_names(truth):
        kept = read_dimensions(truth, ["truth_type"])[1]["truth_type"] != metrics.LEFT_OUT
        columns = [column[kept] for column in columns]
    return asdict(metrics.evaluate_objects(*columns))
