"""What the page is given: the sample, the largest instances, and the facts of the run."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tile_segment import primitives
from tile_segment.report import palette
from tile_segment.report.packing import pack, pack_positions
from tile_segment.report.sample import DrawnPoints

MOST_INSTANCES = 20_000
_ERROR_LEVELS = 254  # the next value stands for no fitted surface
_COORDINATES = {prefix + axis for prefix in ("", "min_", "max_") for axis in "xyz"}


@dataclass(frozen=True)
class Facts:
    """Lengths are in metres."""

    inputs: Sequence[str]  # the names of the first few
    files: int
    crs: str
    units: str
    geographic: bool
    corner: Sequence[float]  # where the sample's origin lies in the files' coordinates
    metres_per_unit: Sequence[float]  # of each of those axes
    points: int
    considered: int  # points that were neither withheld, noise, nor outside the chosen classes and bounds
    cells: int
    jobs: int
    spacing: float
    noise: float
    voxel: float
    machine: str
    seconds: Mapping[str, float]  # by stage
    kept: Mapping[str, float]  # the share of each stage that an earlier run did
    settings: Mapping[str, object]
    class_names: Sequence[str]  # by the value of `object_class`
    version: str


def describe(sample: DrawnPoints, table: pa.Table, facts: Facts) -> dict[str, object]:
    """Positions are metres from the middle of the sample, so that they suit a GPU's float32."""
    few = slice(None, None, len(sample.xyz) // 10_000 + 1)
    middle = np.median(sample.xyz[few], axis=0) if len(sample.xyz) else np.zeros(3)
    step = facts.voxel / 16 * max(facts.considered / max(len(sample.xyz), 1), 1) ** 0.5
    limit = _error_limit(sample.error[few], facts)
    levels = np.nan_to_num(np.minimum(sample.error / limit, 1) * _ERROR_LEVELS + 0.5, nan=_ERROR_LEVELS + 1)
    plain = sample.columns | {"error": levels.astype(np.uint8)}
    primitive = pc.index_in(table["primitive"], pa.array(primitives.NAMES)).to_numpy().astype(np.uint8)
    return {
        "facts": asdict(facts),
        "origin": (facts.corner + middle / facts.metres_per_unit).tolist(),
        "metres_per_length_unit": float(table.schema.metadata[b"metres_per_length_unit"]),
        "error_limit": limit,
        "colours": _colours(facts.class_names),
        "types": _types(primitive, table["points"].to_numpy()),
        "points": {"xyz": pack_positions(plain.pop("xyz") - middle, step)} | {k: pack(v) for k, v in plain.items()},
        "instances": _largest(table.drop_columns("primitive").append_column("primitive", [primitive])),
    }


def _error_limit(error: np.ndarray, facts: Facts) -> float:
    """The end of the colour scale. A perfect scan has no error, and must not show its rounding as one."""
    known = error[~np.isnan(error)]
    return float(f"{max(np.quantile(known, 0.98) if len(known) else 0, facts.voxel / 50):.2g}")


def _colours(class_names: Sequence[str]) -> dict[str, object]:
    return {
        "grey": palette.GREY,
        "ids": palette.ID_COLOURS.tolist(),
        "types": palette.PRIMITIVE_COLOURS.tolist(),
        "classes": palette.class_colours(class_names).tolist(),
    }


def _types(primitive: np.ndarray, points: np.ndarray) -> list[dict[str, object]]:
    counts, sums = (np.bincount(primitive, weights, len(primitives.NAMES)) for weights in (None, points))
    return [
        {"name": name, "instances": int(counts[i]), "points": int(sums[i])} for i, name in enumerate(primitives.NAMES)
    ]


def _largest(table: pa.Table) -> dict[str, object]:
    rows = table.take(np.argsort(-table["points"].to_numpy(), kind="stable")[:MOST_INSTANCES])
    exact = {*_COORDINATES, "instance", "points"}
    return {name: pack(rows[name].to_numpy().astype("f8" if name in exact else "f4")) for name in rows.column_names}
