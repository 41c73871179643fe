"""The shapes that a region might have, and what its samples say for and against each. Lengths are in metres."""

from typing import Any

import numpy as np

from tile_segment.geometry.algebra import accumulate, along, cross, dot, eliminate, minus, vector
from tile_segment.kernels import kernel, subroutine
from tile_segment.primitives import CONE, CYLINDER, FREE_FORM, PLANE, SPHERE
from tile_segment.shapes.fit import POLISHING_SAMPLE
from tile_segment.shapes.guesses import guess_axes, guess_plane
from tile_segment.shapes.lines import TERMS, departures
from tile_segment.shapes.refine import refine, rms
from tile_segment.shapes.samples import Groups, Spread, draw, means_of, members, sides_of, spread_of
from tile_segment.shapes.simplest import LEAST_CURVED, bend_of, roughly
from tile_segment.shapes.surface import SHAPE, Shape, distance, is_fitted, locate, read_shape, write_shape
from tile_segment.shapes.uncertainty import BLOCKS, arcs, standard_errors

WEIGHED_SAMPLE = 192  # the arc and the errors take as many as the fit did
WIDE_BAND = 2.0  # times its rms: a rival must explain the whole region, and not lock on to a part

REGION = np.dtype(
    [
        *((name, "f8") for name in ("samples", "length", "width", "reach", "noise", "unevenness", "roughness")),
        ("off_curve", "f8"),  # the rms distance from one curve, which is the noise for a scan line
        ("votes", "f8", FREE_FORM + 1),  # the network's share for each primitive
    ]
)
FIT = np.dtype(
    [
        ("surface", SHAPE),  # of kind NONE if it was not tried
        ("rms", "f8"),  # of all samples
        ("mean_miss", "f8"),
        ("serial", "f8"),  # the correlation between the residuals of neighbouring samples
        ("bowed", "f8"),  # the share of their squares that a quadric explains
        ("askew", "f8"),  # the mean squared sine between its normals and the network's
        ("bend", "f8"),
        ("arc", "f8"),  # these two are those of `uncertainty.arcs`
        ("tube_arc", "f8"),
        ("depth", "f8"),  # along the axis
        ("alone", "f8", 2),  # and these those of `uncertainty.standard_errors`
        ("jackknife", "f8", 2),
    ]
)


@kernel
def gather_evidence(groups: Groups, shapes: np.ndarray, which: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each of the groups `which`: a REGION, and a FIT for its own primitive and each simpler one."""
    regions, fits = np.zeros(len(which), REGION), np.zeros((len(which), FREE_FORM + 1), FIT)
    for k, g in enumerate(which):
        own, rows = read_shape(shapes[g]), members(groups, g)
        if len(rows) < BLOCKS:
            continue
        sample, large = draw(groups.pool, rows, WEIGHED_SAMPLE), draw(groups.pool, rows, POLISHING_SAMPLE)
        spread = spread_of(sample)
        _describe(regions[k], sample, spread)
        for kind in range(PLANE, FREE_FORM):
            if kind == own.kind or (
                kind < own.kind and kind <= SPHERE and (kind == PLANE or len(rows) >= LEAST_CURVED)
            ):
                shape = own if kind == own.kind else _rival(kind, sample)
                if is_fitted(shape):
                    _weigh(fits[k, kind], _centred(shape, sample), sample, spread, large)
    return regions, fits


@subroutine
def _describe(out: Any, sample: np.ndarray, spread: Spread) -> None:
    out.samples = len(sample)
    out.length, out.width = sides_of(sample, spread)
    out.reach, out.noise, out.unevenness = means_of(sample)
    out.off_curve = departures(sample)[1] if len(sample) > TERMS else 0.0
    for row in sample:
        out.roughness += row.roughness / len(sample)
        out.votes[row.vote] += 1 / len(sample)


@subroutine
def _rival(kind: int, sample: np.ndarray) -> Shape:
    shape = guess_plane(sample) if kind == PLANE else roughly(kind, sample, guess_axes(sample), 0.0)
    for _ in range(is_fitted(shape) * (1 if kind == PLANE else 3)):
        shape = refine(shape, sample, WIDE_BAND * rms(shape, sample, np.inf), 2)
    return shape


@subroutine
def _centred(shape: Shape, sample: np.ndarray) -> Shape:
    """The same surface, with a cylinder's or a cone's centre halfway along the sample, where the table gives it."""
    if shape.kind not in (CYLINDER, CONE):
        return shape
    low, high = _span(shape, sample)
    radius = shape.radius + (low + high) / 2 * np.tan(shape.second) * (shape.kind == CONE)
    return Shape(shape.kind, along(shape.centre, (low + high) / 2, shape.axis), shape.axis, radius, *shape[4:])


@subroutine
def _span(shape: Shape, sample: np.ndarray) -> tuple[float, float]:
    low, high = np.inf, -np.inf
    for row in sample:
        height = locate(shape.centre, shape.axis, vector(row.xyz))[1]
        low, high = min(low, height), max(high, height)
    return low, high


@subroutine
def _weigh(out: Any, shape: Shape, sample: np.ndarray, spread: Spread, large: np.ndarray) -> None:
    across, system, last = cross(spread.thinnest, spread.longest), np.zeros((7, 7)), 0.0
    for row in sample:
        residual, normal = distance(shape, vector(row.xyz))
        offset = minus(vector(row.xyz), spread.middle)
        x, y = dot(offset, spread.longest), dot(offset, across)
        accumulate(system, (1.0, x, y, x * x, x * y, y * y, residual), 1 / len(sample))
        out.mean_miss += abs(residual) / len(sample)
        out.askew += (1 - dot(normal, vector(row.normal)) ** 2) / len(sample)
        out.serial, last = out.serial + residual * last / len(sample), residual
    square = system[6, 6] + 1e-30
    eliminate(system, 6)
    out.rms, out.serial, out.bowed = np.sqrt(square), out.serial / square, 1 - system[6, 6] / square
    low, high = _span(shape, sample)
    out.bend, out.depth = bend_of(shape, sample), high - low
    out.arc, out.tube_arc = arcs(shape, large)
    (out.alone[0], out.alone[1]), (out.jackknife[0], out.jackknife[1]) = standard_errors(shape, large)
    write_shape(out.surface, shape)
