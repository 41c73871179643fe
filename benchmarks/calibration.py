"""Whether the stated errors and confidences hold, on simulated scans that nothing was trained on.

`accuracy.py` prints these tables.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

import tile_segment
from tile_segment.configs.recipe import JudgeRecipe, load_recipe
from tile_segment.primitives import FREE_FORM, NAMES
from tile_segment.training.judges.truth import Matches, true_errors
from tile_segment.training.scenes import simulated_scans

SCENES = {"room": 12, "plant": 16, "street": 6, "town": 6, "gardens": 6, "machines": 16, "clutter": 12, "part": 80}
BINS = (0, 0.3, 0.5, 0.7, 0.85, 0.95, 1.01)


def found_shapes() -> dict[str, np.ndarray]:
    """Each instance's `kind`, `confidence`, whether it `is_real`, and its two `errors` over the stated ones."""
    parts = []
    for scan, _ in simulated_scans(load_recipe(JudgeRecipe).model_copy(update={"scenes": SCENES}), first_seed=100):
        labels = tile_segment.segment_points(scan.xyz)
        table = {name: labels.table[name].to_numpy() for name in labels.table.column_names}
        kind = np.array([NAMES.index(name) for name in table["primitive"]], int)
        matches = Matches.of(scan, labels.instance.astype(np.int64) - 1, len(kind))
        centre, axis = (np.column_stack([table[prefix + each] for each in "xyz"]) for prefix in ("", "d"))
        errors = true_errors(scan, matches.instance, centre, axis, table["radius"])
        stated = np.column_stack([table["radius_error"], np.radians(table["direction_error"])])
        parts.append((kind, table["confidence"], matches.is_real(kind), errors / stated))
    return dict(
        zip(("kind", "confidence", "is_real", "errors"), map(np.concatenate, zip(*parts, strict=True)), strict=True)
    )


def coverage(found: dict[str, np.ndarray]) -> Iterator[list[object]]:
    for name, kinds in [*((NAMES[kind], [kind]) for kind in range(1, FREE_FORM)), ("all", range(1, FREE_FORM))]:
        errors = found["errors"][found["is_real"] & np.isin(found["kind"], kinds)].T
        known = [each[np.isfinite(each)] for each in errors]
        yield [name, errors.shape[1], *(float((each <= 2).mean()) if len(each) else "" for each in known)]


def reliability(found: dict[str, np.ndarray]) -> Iterator[list[object]]:
    for low, high in pairwise(BINS):
        rows = (found["confidence"] >= low) & (found["confidence"] < high)
        yield [
            f"{low} to {min(high, 1)}",
            int(rows.sum()),
            *(float(found[name][rows].mean()) for name in ("confidence", "is_real")),
        ]
