"""Each fitted surface, laid flat. On a plane u and v are lengths; elsewhere u runs round the axis and v across."""

from dataclasses import dataclass

import numpy as np

from tile_segment.kernels import kernel
from tile_segment.primitives import CONE, CYLINDER, PLANE, SPHERE, TORUS

FEWEST_STRIPS, MOST_STRIPS = 8, 4096  # in a full turn
POLAR_POINTS = 100


@dataclass(frozen=True)
class Charts:
    """A row for each instance. Methods take one row, or a row for each point."""

    shapes: np.ndarray  # of SHAPE
    axes: np.ndarray  # (k, 3, 3): right-handed, the shape's own axis last
    period: np.ndarray  # (k, 2): the u and v after which the surface repeats; infinite if it never does
    poles: np.ndarray  # (k, 2): the v at which it ends on its axis; infinite if it never does
    step: np.ndarray  # (k, 2): the u and v between the cuts that tessellate it; infinite where it is straight

    @classmethod
    def of(cls, shapes: np.ndarray, lengths: np.ndarray, tolerance: float, spacing: float) -> "Charts":
        """`lengths` are those of the cones."""
        kind, radius, second = shapes["kind"], shapes["radius"], shapes["second"]
        is_round, is_torus, is_sphere = np.isin(kind, (CYLINDER, SPHERE, CONE, TORUS)), kind == TORUS, kind == SPHERE
        widest = radius + np.select([kind == CONE, is_torus], [np.nan_to_num(lengths) / 2 * np.tan(second), second])
        period = np.where(np.column_stack([is_round, is_torus]), 2 * np.pi * np.column_stack([radius, second]), np.inf)
        step = period / _strips(np.column_stack([widest, second]), tolerance, spacing)
        step[is_sphere, 1] = step[is_sphere, 0]
        apex = -radius / np.maximum(np.sin(second), 1e-9)
        top = np.where(is_sphere, np.pi / 2 * radius, np.inf)
        poles = np.column_stack([np.where(kind == CONE, apex, -top), top])
        return cls(shapes, frames(shapes["axis"]), period, poles, step)

    @property
    def kind(self) -> np.ndarray:
        return self.shapes["kind"]

    def flatten(self, rows: int | np.ndarray, xyz: np.ndarray) -> np.ndarray:
        """(n, 2), within half a period of 0."""
        return _flatten(self.shapes, self.axes, np.full(len(xyz), rows, np.int64), np.ascontiguousarray(xyz, float))

    def lift(self, rows: int | np.ndarray, uv: np.ndarray) -> np.ndarray:
        return _lift(self.shapes, self.axes, np.full(len(uv), rows, np.int64), np.ascontiguousarray(uv[:, :2], float))

    def wrap(self, rows: int | np.ndarray, uv: np.ndarray, seam: np.ndarray) -> np.ndarray:
        """The same places, within the period that starts at `seam`."""
        return np.where(uv < seam, uv + np.nan_to_num(self.period[rows], posinf=0), uv)

    def choose_seam(self, row: int, uv: np.ndarray) -> np.ndarray:
        """The cuts in u and v that lie amid the widest gap between the points."""
        seam = -self.period[row] / 2
        for axis in np.flatnonzero(np.isfinite(seam)):
            along = np.sort(uv[:, axis])
            gaps, step = _gaps(along, self.period[row, axis]), self.step[row, axis]
            middle = np.round((along[gaps.argmax()] + gaps.max() / 2) / step) * step
            seam[axis] += (middle - seam[axis]) % self.period[row, axis]
        return seam

    def continued(self, row: int, uv: np.ndarray, seam: np.ndarray) -> np.ndarray:
        """Wrapped points, with more beyond each seam and pole that they come near, so that an outline crosses those."""
        poles = self.poles[row][np.isfinite(self.poles[row])]
        uv = self.wrap(row, np.concatenate([uv, *(self._over_pole(row, uv, pole) for pole in poles)]), seam)
        for axis in np.flatnonzero(np.isfinite(seam)):
            period, along = self.period[row, axis], uv[:, axis] - seam[axis]
            if min(along.min(), period - along.max()) < period / 8:
                shift = np.eye(2)[axis] * period
                uv = np.concatenate([uv, uv[along < period / 4] + shift, uv[along > 0.75 * period] - shift])
        return uv

    def _over_pole(self, row: int, uv: np.ndarray, pole: float) -> np.ndarray:
        """The chart stretches the points about a pole far apart. If they cover it, so does a grid of their spacing."""
        count, period, distance = min(POLAR_POINTS, len(uv) // 4), self.period[row, 0], np.abs(uv[:, 1] - pole)
        nearest = np.argpartition(distance, count)[:count]
        if not count or _gaps(np.sort(uv[nearest, 0]), period).max() > period / 4:
            return uv[:0]
        spacing = distance[nearest].max() * np.sqrt(np.pi / count)
        if not period / 1e5 < spacing or distance.min() > 2.5 * spacing:
            return uv[:0]
        u, v = np.meshgrid(np.arange(-period / 2, period / 2, spacing), pole + spacing * np.arange(-4.5, 5))
        return np.column_stack([u.ravel(), v.ravel()])


def _gaps(along: np.ndarray, period: float) -> np.ndarray:
    return np.diff(along, append=along[0] + period)


def frames(axis: np.ndarray) -> np.ndarray:
    """(k, 3, 3) right-handed unit vectors, the given one last. The first is level."""
    level = np.where(np.abs(axis[:, 2:]) < 0.999, np.cross([0, 0, 1], axis), np.cross([0, 1, 0], axis))
    level /= np.linalg.norm(level, axis=1, keepdims=True)
    return np.stack([level, np.cross(axis, level), axis], axis=1)


def _strips(radius: np.ndarray, tolerance: float, spacing: float) -> np.ndarray:
    """So many that a chord is within half the tolerance of its arc, but none narrower than the spacing."""
    needed = np.pi / np.arccos(1 - tolerance / 2 / np.maximum(radius, tolerance))
    quarter = np.ceil(np.minimum(needed, 2 * np.pi * radius / spacing) / 4)  # so that a sphere's poles are cuts
    return np.clip(4 * quarter, FEWEST_STRIPS, MOST_STRIPS)


@kernel
def _flatten(shapes: np.ndarray, axes: np.ndarray, rows: np.ndarray, xyz: np.ndarray) -> np.ndarray:
    uv = np.empty((len(xyz), 2))
    for i in range(len(xyz)):
        shape, x, y, height = shapes[rows[i]], 0.0, 0.0, 0.0
        for k in range(3):
            offset = xyz[i, k] - shape.centre[k]
            x, y = x + offset * axes[rows[i], 0, k], y + offset * axes[rows[i], 1, k]
            height += offset * axes[rows[i], 2, k]
        if shape.kind == PLANE:
            uv[i, 0], uv[i, 1] = x, y
            continue
        radius, second, radial = shape.radius, shape.second, np.sqrt(x * x + y * y)
        uv[i, 0] = radius * np.arctan2(y, x)
        if shape.kind == SPHERE:
            uv[i, 1] = radius * np.arctan2(height, radial)
        elif shape.kind == TORUS:
            uv[i, 1] = second * np.arctan2(height, radial - radius)
        else:  # a cylinder is a cone with no angle
            uv[i, 1] = height * np.cos(second) + (radial - radius) * np.sin(second)
    return uv


@kernel
def _lift(shapes: np.ndarray, axes: np.ndarray, rows: np.ndarray, uv: np.ndarray) -> np.ndarray:
    xyz = np.empty((len(uv), 3))
    for i in range(len(uv)):
        shape, u, v = shapes[rows[i]], uv[i, 0], uv[i, 1]
        x, y, height, radius, second = u, v, 0.0, shape.radius, shape.second
        if shape.kind != PLANE:
            radial, height = radius + v * np.sin(second), v * np.cos(second)
            if shape.kind == SPHERE:
                radial, height = radius * np.cos(v / radius), radius * np.sin(v / radius)
            elif shape.kind == TORUS:
                radial, height = radius + second * np.cos(v / second), second * np.sin(v / second)
            x, y = radial * np.cos(u / radius), radial * np.sin(u / radius)
        for k in range(3):
            frame = axes[rows[i]]
            xyz[i, k] = shape.centre[k] + x * frame[0, k] + y * frame[1, k] + height * frame[2, k]
    return xyz
