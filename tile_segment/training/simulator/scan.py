"""Build a scene, scan it, and keep the truth."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from tile_segment.primitives import NONE
from tile_segment.training.simulator.dice import Dice
from tile_segment.training.simulator.scenes import (
    avenue,
    blocks,
    clutter,
    gaps,
    gardens,
    machines,
    office,
    part,
    plant,
    roof,
    room,
    street,
    suburb,
    tabletop,
    town,
    vaults,
    woods,
)
from tile_segment.training.simulator.sensors.effects import Effects, measure, median_spacing, survivors
from tile_segment.training.simulator.sensors.faults import Measured, rescan, round_off, spoil
from tile_segment.training.simulator.stage import Hits, Stage
from tile_segment.training.simulator.surfaces import Surfaces

_SCENES: dict[str, Callable[[Dice, int], tuple[Stage, Hits, Effects]]] = {
    "room": room.scan,
    "plant": plant.scan,
    "street": street.scan,
    "town": town.scan,
    "part": part.scan,
    "clutter": clutter.scan,
    "gaps": gaps.scan,
    "tabletop": tabletop.scan,
    "office": office.scan,
    "avenue": avenue.scan,
    "suburb": suburb.scan,
    "roof": roof.scan,
    "blocks": blocks.scan,
    "woods": woods.scan,
    "gardens": gardens.scan,
    "machines": machines.scan,
    "vaults": vaults.scan,
}
KINDS: tuple[str, ...] = tuple(_SCENES)
# The last four skip most booleans for speed, so flush parts that overlap there stay separate instances.
OBJECT_KINDS: tuple[str, ...] = ("room", "street", "town", "tabletop", "office", "avenue", "suburb")


@dataclass(frozen=True)
class Scan:
    xyz: np.ndarray  # (n, 3) float64 metres, z up
    instance: np.ndarray  # (n,) int32, dense from 0; -1 for foliage, ghosts and outliers
    primitive: np.ndarray  # (n,) uint8
    clean: np.ndarray  # (n, 3) float64, the point on its surface; equal to xyz where there is no instance
    normal: np.ndarray  # (n, 3) float32, unit and outward; meaningless where there is no instance
    surfaces: Surfaces  # one row per instance
    object: np.ndarray  # (n,) int32, dense from 0; -1 for outliers, and throughout unless the kind is in OBJECT_KINDS
    object_class: np.ndarray  # (n,) uint8, 0 where there is no object
    stray: np.ndarray  # (n,) bool: ghosts and outliers
    rounding: float  # metres: the step of the coordinates, or 0


def simulate(
    kind: str, seed: int, points: int = 300_000, noise: float | None = None, faults: Collection[str] = ()
) -> Scan:
    """A scan of about `points` points, the same for the same arguments. A part has at most 40,000.

    A town or suburb that keeps only its buildings has about a quarter of the points. A tabletop is one frame of at
    most 640 by 480, and fewer points narrow the view.
    `noise` is the standard deviation of the range in metres. It replaces all of the sensor's own errors of position.
    `faults` are any of FAULTS.
    """
    if kind not in _SCENES:
        raise ValueError(f"There is no scene of the kind {kind!r}. Choose one of {', '.join(KINDS)}.")
    dice = Dice(KINDS.index(kind), seed)
    stage, hits, effects = _SCENES[kind](dice, points)
    if noise is not None:
        effects = Effects(
            noise_limits=(noise, noise), grazing=effects.grazing, ghosts=effects.ghosts, outliers=effects.outliers
        )
    hits, effects = rescan(dice, faults, stage, hits, effects)
    turn = Rotation.from_euler("z", dice.heading(square=0.25), degrees=True).as_matrix()
    hits = survivors(dice, effects, hits, stage.normals[hits.triangle])
    clean, normal = stage.exact(hits)
    spacing = median_spacing(dice, clean)
    xyz, stray, outlier = measure(dice, effects, hits, clean, normal, spacing)

    instance, leaf = stage.instance[hits.triangle], stage.primitive[hits.triangle] == NONE
    # Without this, the points on one large leaf would make a small plane.
    xyz[leaf] += dice.normal(0, 0.35, (leaf.sum(), 3)) * stage.surfaces.radius[instance[leaf], None]
    xyz = spoil(dice, faults, Measured(hits, clean, normal, instance, leaf | stray, spacing), xyz)
    xyz, clean, normal = xyz @ turn.T, clean @ turn.T, normal @ turn.T
    rounding = effects.rounding * (effects.rounding < spacing / 3)
    if "rounded" in faults:
        xyz, rounding = round_off(dice, xyz, spacing)
    elif rounding:
        xyz = np.round(xyz / rounding) * rounding

    none = leaf | stray
    seen = np.bincount(instance[~none], minlength=len(stage.surfaces)) > 0
    owned = ~outlier & (kind in OBJECT_KINDS)
    owner = np.full(len(xyz), -1, np.int32)
    owner[owned] = np.unique(stage.object[hits.triangle[owned]], return_inverse=True)[1]
    return Scan(
        xyz,
        np.where(none, -1, (np.cumsum(seen) - 1)[instance]).astype(np.int32),
        np.where(none, NONE, stage.primitive[hits.triangle]).astype(np.uint8),
        np.where(none[:, None], xyz, clean),
        normal.astype(np.float32),
        stage.surfaces[seen].moved(turn, 0),
        owner,
        (stage.object_class[hits.triangle] * owned).astype(np.uint8),
        stray,
        rounding,
    )
