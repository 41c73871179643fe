"""The scale network: a small U-Net over the survey's voxels. It reads the lengths of `cells.Fields` off them."""

from tile_segment.geometry.arrays import Array
from tile_segment.inference.network import Engine
from tile_segment.inference.scale.features import VOXEL_POINTS, WIDTHS, Survey

SCALE_CHANNELS = 32
OUTPUTS = 5


def predict_scale(engine: Engine, survey: Survey) -> Array:
    """For each of the finest voxels: the logarithms of five lengths, in its unit.

    They are the spacing, the noise, the unevenness, the distance to the next edge, and the spacing along scan lines.
    """
    x = engine.linear("fine", engine.linear("embed0", survey.features[0]))
    x = engine.linear("mix", x, _context(engine, survey, x, 1))
    return engine.linear("fields", x, survey.features[0], relu=False)[:, :OUTPUTS]


def _context(engine: Engine, survey: Survey, x: Array, depth: int) -> Array:
    """What this level and those above it tell the rows `x` of the level below."""
    level = survey.pyramid[depth]
    coarse = engine.linear(f"embed{depth}", engine.pool(x, level), survey.features[depth])
    coarse = engine.convolve(f"down{depth}", coarse, level)
    if depth + 1 < len(survey.pyramid):
        coarse = engine.linear(f"up{depth}", coarse, _context(engine, survey, coarse, depth + 1))
    return coarse[level.parent]


def weight_shapes() -> dict[str, tuple[int, ...]]:
    inputs = {"embed0": WIDTHS[0], "fine": SCALE_CHANNELS, "mix": 2 * SCALE_CHANNELS}
    for depth in range(1, len(VOXEL_POINTS)):
        inputs |= {
            f"embed{depth}": SCALE_CHANNELS + WIDTHS[1],
            f"down{depth}": 27 * SCALE_CHANNELS,
            f"up{depth - 1}": 2 * SCALE_CHANNELS,
        }
    del inputs["up0"]
    shapes = {name: (width, SCALE_CHANNELS) for name, width in inputs.items()} | {
        "fields": (SCALE_CHANNELS + WIDTHS[0], 16)
    }
    return {f"{n}.weight": shape for n, shape in shapes.items()} | {f"{n}.bias": s[1:] for n, s in shapes.items()}
