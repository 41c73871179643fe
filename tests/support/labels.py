"""Comparing labels."""

import numpy as np

UTM = np.array([500_000.0, 5_400_000.0, 300.0])


def assert_one_id_each(instance, surface, share=0.9):
    ids = [np.bincount(instance[surface == each]).argmax() for each in range(surface.max() + 1)]
    assert 0 not in ids and len(set(ids)) == len(ids)
    assert all(np.mean(instance[surface == each] == found) >= share for each, found in enumerate(ids))


def same_partition(a, b):
    return len(set(zip(a.tolist(), b.tolist(), strict=True))) == len(set(a.tolist())) == len(set(b.tolist()))
