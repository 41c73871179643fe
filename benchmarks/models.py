"""Measure the light models: their size and error beside Poisson meshes, and their cost beside the segmentation's.

    python benchmarks/models.py quality scans/*.laz --open3d /path/to/a/python/with/open3d
    python benchmarks/models.py speed --points 60M

A point's spacing is the side of the square that it covers, from its 19 nearest neighbours, or three times the noise if
that is more. The error is the mean distance from the labelled points to a model, each counted up to three spacings.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely
import trimesh
from scenes import LAYOUTS, point_count
from scipy.spatial import cKDTree
from speed import GIB, generate, measure

PROBES = 20_000


@dataclass(frozen=True)
class Scan:
    xyz: np.ndarray
    labelled: np.ndarray  # the rows on an instance
    tree: cKDTree
    noise: float

    def spacing(self, xyz: np.ndarray) -> np.ndarray:
        return np.maximum(self.tree.query(xyz, [20])[0][:, 0] * np.sqrt(np.pi / 19), 3 * self.noise)

    def fit(self, triangles: np.ndarray) -> tuple[float, float]:
        """The error of (t, 3, 3) triangles in metres, and the share of labelled points within one spacing of them."""
        xyz = self.xyz[np.random.default_rng(0).choice(self.labelled, PROBES)]
        spacing = self.spacing(xyz)
        distance = distances(xyz, 3 * spacing, triangles)
        return distance.mean(), (distance <= spacing).mean()

    def support(self, triangles: np.ndarray) -> float:
        """The share of the area that is within three spacings of a point."""
        mesh = trimesh.Trimesh(**trimesh.triangles.to_kwargs(triangles), process=False)
        distance, nearest = self.tree.query(trimesh.sample.sample_surface(mesh, PROBES, seed=0)[0])
        return (distance <= 3 * self.spacing(self.xyz[nearest])).mean()


def distances(xyz: np.ndarray, most: np.ndarray, triangles: np.ndarray) -> np.ndarray:
    """From each point to the nearest triangle, or `most` if that is less."""
    low, high, found = triangles.min(axis=1), triangles.max(axis=1), most.copy()
    tree = shapely.STRtree(shapely.box(*low[:, :2].T, *high[:, :2].T))
    for rows in np.array_split(np.arange(len(xyz)), 20):
        least, greatest = xyz[rows] - most[rows, None], xyz[rows] + most[rows, None]
        point, face = tree.query(shapely.box(*least[:, :2].T, *greatest[:, :2].T))
        level = (least[point, 2] <= high[face, 2]) & (greatest[point, 2] >= low[face, 2])
        point, face = rows[point[level]], face[level]
        closest = trimesh.triangles.closest_point(triangles[face], xyz[point])
        np.fmin.at(found, point, np.linalg.norm(closest - xyz[point], axis=1))
    return found


def poisson_needs(scan: Scan, ladder: Path, error: float) -> str:
    """How many triangles give this error, between the two steps of the ladder that it lies between."""
    meshes, before = np.load(ladder), None
    for count in sorted(map(int, meshes)):
        found = scan.fit(meshes[str(count)])[0]
        if found <= error:
            between = np.interp(error, [found, before[1]], np.log([count, before[0]])) if before else np.log(count)
            return f"{np.exp(between):,.0f}" + ("" if before else " or fewer")
        before = count, found
    return f"over {count:,}, where its error is {found * 1000:.2f} mm"


def quality(options: argparse.Namespace, folder: Path) -> None:
    import tile_segment
    from tile_segment.pipeline.execution.progress import Reporter
    from tile_segment.pipeline.mesh_files import make_model
    from tile_segment.storage.exports.results import open_result

    print(f"{'scan':16} triangles  within a spacing  supported  error mm  Poisson's triangles")
    for path in options.scans:
        result = open_result(tile_segment.segment(path, folder / "labelled.laz", overwrite=True).table)
        xyz, instance = map(np.concatenate, zip(*map(result.read, result.ranges), strict=True))
        scan = Scan(xyz, np.flatnonzero(instance), cKDTree(xyz), result.metadata("noise_metres"))
        model = make_model(result, None, None, Reporter())
        triangles, needs = model.vertices[model.triangles], "not run"
        (error, within), support = scan.fit(triangles), scan.support(triangles)
        if options.open3d:
            points, ladder, script = (
                folder / "points.npz",
                folder / "ladder.npz",
                Path(__file__).with_name("poisson.py"),
            )
            np.savez(points, xyz=xyz[scan.labelled], spacing=scan.spacing(xyz[scan.labelled]))
            subprocess.run([options.open3d, script, points, ladder], check=True)
            needs = poisson_needs(scan, ladder, error)
        print(f"{path.stem:16} {len(triangles):9,} {within:17.1%} {support:10.1%} {error * 1000:9.2f}  {needs}")


def speed(options: argparse.Namespace, folder: Path) -> None:
    """The first scene is small, and only compiles the kernels."""
    command, labelled = [sys.executable, "-m", "tile_segment"], folder / "labelled.las"
    steps = {
        "segment": ["{input}", "-o", str(labelled), "--overwrite"],
        "mesh": ["mesh", "{input}", "-o", "{output}.glb"],
    }
    for points in (50_000, options.points):
        scene, costs = generate(folder / "scene.las", points, options.layout, quiet=True), {}
        for (name, words), source in zip(steps.items(), (scene, labelled), strict=True):
            before = sum(os.times()[2:4])
            costs[name] = measure(command + words, source, folder), sum(os.times()[2:4]) - before
    print(f"\n{points:,} points, {len(os.sched_getaffinity(0))} cores\n         seconds  CPU seconds  memory GiB")
    for name, (cost, busy) in costs.items():
        print(f"{name:8} {cost.seconds:7.1f} {busy:12.1f} {cost.memory / GIB:11.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parts = parser.add_subparsers(required=True)
    of_quality, of_speed = parts.add_parser("quality"), parts.add_parser("speed")
    of_quality.set_defaults(run=quality)
    of_quality.add_argument("scans", type=Path, nargs="+")
    of_quality.add_argument("--open3d", metavar="PYTHON", help="an interpreter that has Open3D")
    of_speed.set_defaults(run=speed)
    of_speed.add_argument("--points", type=point_count, default="1M")
    of_speed.add_argument("--layout", choices=LAYOUTS, default="mixed")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="tile-segment-models-", dir=Path.cwd()) as folder:
        options.run(options, Path(folder))


if __name__ == "__main__":
    main()
