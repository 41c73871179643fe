"""How much of a labelling would be found again. It needs no truth.

    python benchmarks/steadiness.py scan.laz ...

The figure is the typed PQ of a scan's labels against those of the same scan, turned and thinned by a tenth.
Finding little would raise it too, so the share of points on an instance stands beside it.
"""

import sys
from pathlib import Path

import laspy
import numpy as np
from accuracy import table
from scipy.spatial.transform import Rotation

from tile_segment import segment_points
from tile_segment.training.metrics import evaluate

TURN = Rotation.from_euler("z", 31, degrees=True)


def row(scan: Path) -> list[object]:
    xyz = np.array(laspy.read(scan).xyz)
    xyz -= xyz.mean(axis=0)
    kept = np.random.default_rng(0).random(len(xyz)) < 0.9
    first, again = segment_points(xyz), segment_points(TURN.apply(xyz[kept]))
    scores = evaluate(first.instance[kept].astype(int) - 1, first.primitive[kept], again.instance, again.primitive)
    return [scan.stem, len(first.table), float((first.instance > 0).mean()), scores.typed_pq]


if __name__ == "__main__":
    table(["Scan", "Instances", "Points on one", "Steadiness"], map(row, map(Path, sys.argv[1:])))
