"""What an export leaves out of a result, in words."""

from collections.abc import Iterator

import numpy as np

from tile_segment.meshing.assembly import Model
from tile_segment.primitives import CYLINDER, FREE_FORM, PLANE
from tile_segment.storage.exports.models.shapes import pipes_of
from tile_segment.storage.exports.results import StoredResult


def omissions(model: Model, result: StoredResult, extension: str) -> Iterator[str]:
    kind, total = result.primitive, sum(source.points for source in result.sources)
    tubes = [tube.stretches for row, tube in model.tubes.items() if kind[row] == CYLINDER]
    gaps = np.concatenate([[], *(each[1:, 0] - each[:-1, 1] for each in tubes)])
    counts = {
        "points on no instance": total - int(result.column("points").sum()),
        "instances with too little area for an outline": len(kind) - len(np.unique(model.instance)),
        f"unscanned gaps in cylinders ({gaps.sum():.1f} m in all)": len(gaps) * (extension in (".ifc", ".dxf")),
        "free-form instances, which DXF does not hold": (kind == FREE_FORM).sum() * (extension == ".dxf"),
        "instances that are no planes": (kind != PLANE).sum() * (extension == ".parquet"),
    }
    yield from (f"Left out: {what}: {count:,}" for what, count in counts.items() if count > 0)
    if extension == ".ifc" and (count := len(model.tubes) - len(pipes_of(model, result))):
        yield f"Cylinders and tori that are no sure pipes, and are written as surfaces: {count:,}"
