"""Choosing and fitting shapes to bare samples, with no network in the way."""

import numpy as np
import pytest

from tile_segment.primitives import CONE, CYLINDER
from tile_segment.shapes.fit import choose_shapes
from tile_segment.shapes.samples import SAMPLE, Groups
from tile_segment.shapes.surface import SHAPE

NOISE = 0.002


def arc_of_a_cone(random, slope):
    """Its normals are as poor as those of coarse cells."""
    turn, height = random.random((2, 160)) * [[random.uniform(0.6, 3)], [random.uniform(0.3, 1.5)]]
    outward = np.column_stack([np.cos(turn), np.sin(turn), 0 * turn])
    sample = np.zeros(160, SAMPLE)
    sample["xyz"] = outward * (random.uniform(0.1, 0.6) + slope * height[:, None]) + np.outer(height, [0, 0, 1])
    sample["xyz"] += random.normal(0, NOISE, (160, 3))
    normal = outward - [0, 0, slope] + random.normal(0, 0.1, (160, 3))
    sample["normal"] = normal / np.linalg.norm(normal, axis=1, keepdims=True)
    sample["noise"], sample["unevenness"], sample["reach"] = NOISE, NOISE, 0.04
    return sample


@pytest.mark.parametrize(("kind", "slopes"), [(CYLINDER, (0, 0)), (CONE, (0.2, 1))])
def test_an_arc_gets_its_shape(kind, slopes):
    random, shapes = np.random.default_rng(0), np.zeros(200, SHAPE)
    pool = np.concatenate([arc_of_a_cone(random, random.uniform(*slopes)) for _ in shapes])
    groups = Groups(pool, 160 * np.arange(201), np.arange(len(pool), dtype=np.int32))
    choose_shapes(groups, np.ones(200, bool), False, shapes)
    assert ((shapes["kind"] == kind) & (shapes["sigma"] < 1.3 * NOISE)).mean() > 0.93
