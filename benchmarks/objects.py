"""Print the table on objects in docs/internals/measurements.md, as Markdown.

    python benchmarks/objects.py scans/tabletops/test scans/objects/office.laz --simulated

Each file, or each file of a folder, has `truth_instance` and `truth_class`.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

import numpy as np
from accuracy import table
from scipy.spatial import KDTree

import tile_segment
from tile_segment.geometry.union_find import components
from tile_segment.objects import grouping
from tile_segment.storage.scans.las import read_dimensions
from tile_segment.training.metrics import LEFT_OUT, evaluate_objects
from tile_segment.training.simulator import OBJECT_KINDS, simulate

SEEDS = range(100, 106)
RADII = (2, 3, 5, 8)  # of the clustering, in spacings

Scan = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]  # points, objects, classes, and which points count


def labelled(path: Path) -> Iterator[Scan]:
    for file in sorted(path.glob("*.la[sz]")) if path.is_dir() else [path]:
        xyz, truth = read_dimensions(str(file), ["truth_instance", "truth_class", "truth_type"])
        yield xyz, truth["truth_instance"], truth["truth_class"], truth["truth_type"] != LEFT_OUT


def simulated(kind: str) -> Iterator[Scan]:
    for scan in (simulate(kind, seed) for seed in SEEDS):
        yield scan.xyz, scan.object, scan.object_class, np.ones(len(scan.xyz), bool)


def clusterings(xyz: np.ndarray, labels: tile_segment.Labels) -> Iterator[np.ndarray]:
    """Euclidean clustering at each radius, with and without taking the largest surface out first."""
    spacing = float(labels.table.schema.metadata[b"spacing_metres"])
    largest = labels.instance == 1 + np.argmax(labels.table["points"])
    for radius in RADII:
        voxels = np.floor((xyz - xyz.min(axis=0)) / (radius * spacing / 2)).astype(np.int64) @ [2, 1 << 21, 1 << 42]
        _, rows, cell = np.unique(voxels + largest, return_index=True, return_inverse=True)
        a, b = KDTree(xyz[rows]).query_pairs(radius * spacing, output_type="ndarray").T
        yield components(len(rows), a, b)[cell] + 1
        rest = ~largest[rows[a]] & ~largest[rows[b]]
        yield np.where(largest, 1, components(len(rows), a[rest], b[rest])[cell] + 2)


def measure(scan: Scan, model: str | None) -> list:
    """The scores of the model, of the model without suppression, and of each clustering."""
    xyz, objects, classes, kept = scan
    labels = tile_segment.segment_points(xyz, objects=True, model=model)
    with mock.patch.object(grouping, "suppress", lambda fragments, _: np.arange(len(fragments))):
        ablated = tile_segment.segment_points(xyz, objects=True, model=model)
    results = [labels.object, ablated.object, *clusterings(xyz, labels)]
    return [evaluate_objects(objects[kept], classes[kept], found[kept], labels.object_class[kept]) for found in results]


def row(name: str, scans: Iterator[Scan], model: str | None, same_classes: bool) -> list[object]:
    methods = list(zip(*(measure(scan, model) for scan in scans), strict=True))

    def means(scores: tuple, *names: str) -> list[float]:
        return [float(np.mean([getattr(each, name) for each in scores])) for name in names]

    ours, ablated, *rivals = (means(scores, "pq", "coverage") for scores in methods)
    by_class = means(methods[0], "mCov", "mwCov", "mPrec", "mRec") if same_classes else [""] * 4
    both = ["{:.2f} / {:.2f}".format(*pair) for pair in (ours, ablated, np.max(rivals, axis=0))]
    return [name, *both, *(value and f"{value:.2f}" for value in by_class)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("scans", nargs="*", type=Path)
    parser.add_argument("--simulated", action="store_true", help="add scenes that were never trained on")
    parser.add_argument("--model", help="weights that were trained on the classes of these scans")
    args = parser.parse_args()
    sets = [(path.stem, labelled(path), args.model, bool(args.model)) for path in args.scans]
    sets += [(f"simulated {kind}", simulated(kind), None, True) for kind in OBJECT_KINDS if args.simulated]
    header = ["PQ / coverage", "tile-segment", "Without suppression", "Clustering", "mCov", "mwCov", "mPrec", "mRec"]
    table(header, (row(*each) for each in sets))


if __name__ == "__main__":
    main()
