"""One frame of a depth camera that matches a projected pattern, as a Kinect does."""

import numpy as np
from scipy.ndimage import gaussian_filter, zoom

from tile_segment.training.simulator.dice import Dice
from tile_segment.training.simulator.sensors.effects import Effects
from tile_segment.training.simulator.solids import frame
from tile_segment.training.simulator.stage import Hits, Stage
from tile_segment.training.simulator.surfaces import dot, length, unit

FOCAL = 560  # pixels
FRAME = np.array([640, 480])
BASELINE = 0.075
DEPTH_JUMP = 0.012  # at a range of one metre; the matching window does not blend across more


def _field(dice: Dice, shape: tuple[int, ...], width: float) -> np.ndarray:
    """An image of noise of unit variance, correlated over `width` pixels."""
    step = max(1, int(width / 2))
    coarse = gaussian_filter(dice.normal(size=np.array(shape) // step + 2), width / step, mode="wrap")
    return (zoom(coarse, step, order=1) if step > 1 else coarse)[: shape[0], : shape[1]] / coarse.std()


def _pixels(subject: np.ndarray, points: int) -> np.ndarray:
    """A (columns, rows, 2) window of about `points` pixels around the subject, given in the camera's frame."""
    image = FOCAL * subject[:, :2] / subject[:, 2:]
    size = np.ptp(image, axis=0) + 60
    size = np.minimum(size * np.sqrt(points / size.prod()), FRAME)
    size = np.minimum(np.maximum(size, points / size[::-1]), FRAME).astype(int)
    first = np.clip((image.min(0) + image.max(0) - size) / 2, -FRAME / 2, FRAME / 2 - size)
    return np.stack(np.meshgrid(*map(np.arange, size), indexing="ij"), -1) + first


def _matched(depth: np.ndarray, radius: int) -> np.ndarray:
    """The mean over the matching window, which rounds creases but keeps silhouettes."""
    padded, total, weight = np.pad(depth, radius, "edge"), depth.copy(), np.ones_like(depth)
    columns, rows = depth.shape
    for u, v in np.ndindex(radius + 1, 2 * radius + 1):
        # Opposite neighbours count only together, so that a slope stays where it is.
        ahead = padded[radius + u :, v:][:columns, :rows]
        behind = padded[radius - u :, 2 * radius - v :][:columns, :rows]
        near = abs(ahead + behind - 2 * depth) < DEPTH_JUMP * depth
        total += near * (ahead + behind)
        weight += 2 * near
    return total / weight


def _measured(dice: Dice, depth: np.ndarray) -> np.ndarray:
    blurred, depth = gaussian_filter(depth, 0.8), _matched(depth.astype(np.float32), dice.count(1, 4))
    mixed = (abs(blurred - depth) < 0.03) & (dice.random(depth.shape) < dice.size(0.01, 0.3))
    depth = np.where(mixed, blurred, depth)
    speckle = dice.size(0.0005, 0.0016) * _field(dice, depth.shape, dice.uniform(0.8, 2.5))
    grain = dice.size(0.0001, 0.0006) * dice.normal(size=depth.shape)
    warp = dice.size(0.0003, 0.002) * _field(dice, depth.shape, dice.size(15, 80))
    depth = depth + (speckle + grain + warp) * depth**2
    steps = FOCAL * BASELINE * dice.pick(8, 8, 8, dice.uniform(6, 30))
    return steps / np.maximum(np.round(steps / np.maximum(depth, 0.01)), 1)


def _unlit(stage: Stage, hits: Hits, projector: np.ndarray) -> np.ndarray:
    beams = hits.xyz - projector
    lit = stage.cast(projector, unit(beams), np.arange(len(hits)), from_inside=True)
    unlit = np.zeros(len(hits), bool)
    unlit[lit.station] = length(lit.ray) < length(beams[lit.station]) - 0.004
    return unlit


def photograph(dice: Dice, stage: Stage, place: np.ndarray, subject: np.ndarray, points: int) -> tuple[Hits, Effects]:
    """Look from `place` at the middle of the points `subject`. Fewer points narrow the view."""
    axes = frame((subject.min(0) + subject.max(0)) / 2 - place)
    pixels = _pixels((subject - place) @ axes, int(1.1 * points))
    shape = pixels.shape[:2]
    # A pixel reports the depth of a spot a little to one side, which makes silhouettes ragged.
    wander = dice.uniform(0.3, 1) * np.stack([_field(dice, shape, dice.uniform(0.7, 1.8)) for _ in "uv"], -1)
    nominal, actual = (
        np.insert(image.reshape(-1, 2) / FOCAL, 2, 1, axis=1) @ axes.T for image in (pixels, pixels + wander)
    )
    hits = stage.cast(place, unit(actual), np.arange(len(actual)), reach=3.5)
    pixel, facets = hits.station, stage.normals[hits.triangle]
    depth = np.full(len(actual), 9.0)
    depth[pixel] = hits.ray @ axes[:, 2]
    # Within a face, most of the wander is not an error of depth.
    facing = np.minimum(dot(facets, nominal[pixel]), -1e-3)
    depth[pixel] += 0.7 * np.clip(dot(facets, hits.ray) / facing - depth[pixel], -0.005, 0.005)
    errors = nominal[pixel] * _measured(dice, depth.reshape(shape)).reshape(-1, 1)[pixel] - hits.ray

    owner = stage.object[hits.triangle]
    darkness = np.where(dice.random(owner.max() + 1) < 0.15, dice.uniform(0.3, 1.8, owner.max() + 1), 3.2)
    lost = _field(dice, shape, dice.size(2, 9)).ravel()[pixel] > darkness[owner]
    lost |= -facing < dice.uniform(0.1, 0.3) + 0.05 * _field(dice, shape, 2).ravel()[pixel]
    lost |= _unlit(stage, hits, place + dice.pick(-1, 1) * BASELINE * axes[:, 0])
    jump = np.hypot(*np.gradient(depth.reshape(shape))) > DEPTH_JUMP
    fringe = gaussian_filter(jump.astype(float), 1) + 0.15 * _field(dice, shape, 1.5) * jump
    lost |= fringe.ravel()[pixel] > dice.uniform(0.35, 1.1)
    hits = Hits(hits.xyz, hits.triangle, hits.ray, np.zeros(len(hits), int))
    return hits[~lost], Effects(errors=errors[~lost])
