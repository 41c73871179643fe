"""Give each cell, and then each point, the nearby region whose surface it lies on."""

from typing import Any

import numpy as np

from tile_segment.geometry.algebra import Vector, dot, length, minus, vector
from tile_segment.kernels import inline, kernel
from tile_segment.primitives import NONE
from tile_segment.shapes.choice import CRISP
from tile_segment.shapes.surface import distance, is_fitted

ADMISSION = 3.2  # sigmas: a cell joins another region only this close to its surface
RELEASE = 6.0  # sigmas: and stays in its own up to this far
UNEVEN, BOW = 1.5, 0.05  # a shape with a sigma of so many noises is imperfect, and slopes by so many radians
LAST_CALL = 4.0  # sigmas: a point that no region has taken joins one beside it from this far
LOYALTY = 1.0  # the cost of leaving the region that the network chose
COMPANY = 1.5  # the weight of how many neighbours a region has
TURN = 2.0  # the cost of a normal at right angles to the surface's
COSTLIEST = 4.0  # sigmas: a greater distance costs no more
# Votes fall by one from the nearest neighbour to the last. A region needs as many as the nearest has.
NEAREST_VOTE, OWN_VOTE = 1.5, 0.5
ASKEW = 0.3  # the squared sine of an angle: a loose cell whose normal is further off joins a region
SURROUNDED = 5.0  # only with so many votes
FREE_ROUGHNESS, FREE_REACH = 1.5, 0.02  # the sigma of a free-form region, in a cell's roughness plus its reach
LARGEST_SLIVER = 2000  # cells


@inline
def _miss(shape: Any, witness: Any, point: Vector, noise: float) -> tuple[float, float, Vector]:
    """A point's distance to a region in sigmas, the sigma, and the normal. Free-form ones use the witness's plane."""
    if is_fitted(shape):
        residual, normal = distance(shape, point)
        sigma = max(shape.sigma, noise)
        return abs(residual) / sigma, sigma, normal
    normal, sigma = vector(witness.normal), max(FREE_ROUGHNESS * witness.roughness + FREE_REACH * witness.reach, noise)
    return abs(dot(minus(point, vector(witness.xyz)), normal)) / sigma, sigma, normal


@inline
def _is_step(shape: Any, here: Any, there: Any) -> bool:
    """Whether two cells lie at different depths from a shape, as a bowed wall and its skirting do."""
    a, b = vector(here.xyz), vector(there.xyz)
    rise = abs(distance(shape, a)[0] - distance(shape, b)[0])
    return is_fitted(shape) and rise > ADMISSION * max(here.noise, there.noise) + BOW * length(minus(a, b))


@kernel
def assign_cells(
    cells: np.ndarray,
    neighbours: np.ndarray,
    shapes: np.ndarray,
    release: np.ndarray,
    home: np.ndarray,
    labels: np.ndarray,
    sweeps: int,
) -> None:
    """Update `labels`. A cell stays eligible for its `home` region up to that region's `release`, in sigmas."""
    width = neighbours.shape[1]
    options, votes, witness = np.empty(width + 1, np.int32), np.empty(width + 1), np.empty(width + 1, np.int32)
    awake = np.ones(len(labels), np.bool_)
    for sweep in range(sweeps):
        for step in range(len(labels)):
            i = len(labels) - 1 - step if sweep % 2 else step
            if not awake[i]:
                continue
            awake[i] = False
            options[0], votes[0], witness[0], count = home[i], OWN_VOTE, i, 1
            alike = 0
            for k in range(width):
                alike += labels[np.uint32(neighbours[i, k])] == home[i]
            for k in range(width if alike < width else 0):
                j, slot = neighbours[i, k], 0
                if labels[j] < 0:
                    continue
                while slot < count and options[slot] != labels[j]:
                    slot += 1
                if slot == count:
                    options[slot], votes[slot], witness[slot], count = labels[j], 0.0, j, count + 1
                votes[slot] += NEAREST_VOTE - k / width
            best, least = -1, np.inf
            for slot in range(count):
                label = options[slot]
                if label < 0 or (slot and votes[slot] < NEAREST_VOTE):
                    continue
                if slot and cells[i].vote == NONE and not is_fitted(shapes[label]):
                    continue  # no shape holds a free-form region back, so it would creep through a whole crown
                miss, sigma, normal = _miss(shapes[label], cells[witness[slot]], vector(cells[i].xyz), cells[i].noise)
                if miss > (ADMISSION if slot else release[label]):
                    continue
                if slot and sigma > UNEVEN * cells[i].noise and _is_step(shapes[label], cells[i], cells[witness[slot]]):
                    continue
                if count == 1:
                    best = label
                    break
                turn = 1 - dot(normal, vector(cells[i].normal)) ** 2
                if (
                    slot
                    and home[i] < 0
                    and turn > ASKEW
                    and sigma > CRISP * cells[i].reach
                    and votes[slot] < SURROUNDED
                ):
                    continue
                cost = 0.5 * min(miss, COSTLIEST) ** 2 + np.log(sigma) - COMPANY * np.log(votes[slot]) + TURN * turn
                cost += LOYALTY * (slot > 0)
                if cost < least:
                    best, least = label, cost
            if best != labels[i]:
                labels[i] = best
                for j in neighbours[i]:
                    awake[j] = True


@kernel
def explained_shares(
    witnesses: np.ndarray,
    witness_cell: np.ndarray,
    cells: np.ndarray,
    neighbours: np.ndarray,
    shapes: np.ndarray,
    labels: np.ndarray,
    sizes: np.ndarray,
) -> np.ndarray:
    """For each region, the share of its witnesses that also lie on the shape of a much larger region next to them."""
    counts, totals = np.zeros(len(shapes)), np.full(len(shapes), 1e-9)
    for w, i in enumerate(witness_cell):
        own = labels[i]
        if own < 0 or sizes[own] > LARGEST_SLIVER:
            continue
        totals[own] += 1
        for j in neighbours[i]:
            other = labels[j]
            if (
                other >= 0
                and sizes[other] > 2 * sizes[own]
                and _miss(shapes[other], cells[j], vector(witnesses[w].xyz), cells[i].noise)[0] < ADMISSION
            ):
                counts[own] += 1
                break
    return counts / totals


@kernel
def assign_points(
    xyz: np.ndarray,
    starts: np.ndarray,
    cells: np.ndarray,
    neighbours: np.ndarray,
    shapes: np.ndarray,
    labels: np.ndarray,
) -> np.ndarray:
    """A point takes its cell's region, unless it lies off that surface, or across a boundary that the cell holds."""
    out, options = np.empty(len(xyz), np.int32), np.empty(neighbours.shape[1] + 1, np.int32)
    for i in range(len(labels)):
        own, first, last = labels[i], starts[i], starts[i + 1]
        out[first] = own
        if last - first == 1 and own >= 0:
            continue
        options[0], count = i, int(own >= 0)
        for j in neighbours[i]:
            is_new = labels[j] >= 0 and labels[j] != own
            for slot in range(count * is_new):
                is_new &= labels[options[slot]] != labels[j]
            if is_new and is_fitted(shapes[labels[j]]):
                options[count], count = j, count + 1
        for p in range(first, last):
            best, least = -1, np.inf
            for j in options[:count]:
                miss, sigma, _ = _miss(shapes[labels[j]], cells[j], vector(xyz[p], 0), cells[i].noise)
                if miss < (RELEASE if j == i else ADMISSION if own >= 0 else LAST_CALL):
                    cost = 0.5 * miss * miss + np.log(sigma) - LOYALTY * (j == i) if count > 1 else 0.0
                    if cost < least:
                        best, least = labels[j], cost
            out[p] = best
    return out
