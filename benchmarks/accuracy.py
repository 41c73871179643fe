"""Print the tables on surfaces in docs/accuracy.md and docs/internals/measurements.md, as Markdown.

    python benchmarks/accuracy.py scans/simulated scans/roofs scans/parts \\
        --peer "CGAL region growing=python peers.py cgal-region {input} {output}"

Each folder holds scans with `truth_instance` and `truth_type`. A peer writes the same points with `instance`.
Without folders, only the tables on generated scans are printed.
"""

import argparse
import shlex
import subprocess
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import fields
from pathlib import Path

import numpy as np
from calibration import coverage, found_shapes, reliability

import tile_segment
from tile_segment.primitives import CYLINDER, NAMES, PLANE, TORUS
from tile_segment.storage.scans.las import read_dimensions
from tile_segment.training.metrics import Scores, evaluate
from tile_segment.training.simulator import simulate
from tile_segment.training.simulator.dice import Dice
from tile_segment.training.simulator.sensors.effects import median_spacing

RULES = {
    "tile-segment": {},
    "with Algorithm 1 on single edges": {"rule": "region-growing", "keep_edges": True},
    "with flood fill on single edges": {"rule": "flood-fill", "keep_edges": True},
}
NOISES = (0, 0.05, 0.1, 0.2, 0.4, 0.8)  # in spacings
PER_TYPE = 100
TYPE_POINTS = 200  # an instance with fewer shows too little of its curvature to count


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print("\n| " + " | ".join(header) + " |\n" + "|---" * len(header) + "|")
    for row in rows:
        print("| " + " | ".join(f"{v:.3f}" if isinstance(v, float) else str(v) for v in row) + " |", flush=True)


def score_file(scan: Path, result: Path, typed: bool) -> Scores:
    truth = read_dimensions(str(scan), ["truth_instance", "truth_type"])[1]
    found = read_dimensions(str(result), ["instance", "primitive"] if typed else ["instance"])[1]
    primitive = found.get("primitive", np.zeros(len(found["instance"]), np.uint8))
    return evaluate(truth["truth_instance"], truth["truth_type"], found["instance"], primitive)


def ours(scan: Path, settings: dict) -> Scores:
    with tempfile.TemporaryDirectory() as folder:
        tile_segment.segment(scan, f"{folder}/out.las", **settings)
        return score_file(scan, Path(folder, "out.las"), typed=True)


def peer(scan: Path, command: str, folder: Path) -> Scores:
    result = folder / scan.parent.name / scan.name
    if not result.exists():
        result.parent.mkdir(parents=True, exist_ok=True)
        words = [word.replace("{input}", str(scan)).replace("{output}", str(result)) for word in shlex.split(command)]
        if subprocess.run(words, capture_output=True).returncode:
            print(f"{shlex.join(words)} failed, and scores 0.")
            return evaluate(*np.zeros((4, 0), np.int64))
    return score_file(scan, result, typed=False)


def mean(scores: list[Scores], name: str = "pq") -> float:
    return float(np.nanmean([getattr(each, name) for each in scores]))


def scan_sets(folders: list[Path], peers: dict[str, str], kept: Path) -> None:
    sets = [sorted(folder.glob("*.la[sz]")) for folder in folders]
    scores = {name: [[ours(scan, rule) for scan in scans] for scans in sets] for name, rule in RULES.items()}
    for name, command in peers.items():
        scores[name] = [[peer(scan, command, kept / name) for scan in scans] for scans in sets]
    names = [folder.name for folder in folders]
    table(["Mean PQ", *names], ([name, *map(mean, results)] for name, results in scores.items()))
    measures = [field.name for field in fields(Scores) if field.type is float and field.name != "pq"]
    table(["tile-segment", *names], ([m, *(mean(each, m) for each in scores["tile-segment"])] for m in measures))


def against_noise() -> None:
    def row(kind: str, seeds: range) -> list[object]:
        spacings = [median_spacing(Dice(seed), simulate(kind, seed, 200_000, 0).xyz) for seed in seeds]
        means = []
        for noise in NOISES:
            scans = [simulate(kind, seed, 200_000, noise * each) for seed, each in zip(seeds, spacings, strict=True)]
            found = [tile_segment.segment_points(scan.xyz) for scan in scans]
            pairs = zip(scans, found, strict=True)
            means.append(mean([evaluate(s.instance, s.primitive, f.instance, f.primitive) for s, f in pairs]))
        return [kind, *means]

    kinds = {"room": 2, "plant": 2, "town": 2, "part": 12}
    table(["PQ by noise, in spacings", *map(str, NOISES)], (row(k, range(100, 100 + n)) for k, n in kinds.items()))


def types() -> None:
    """The first 100 matched instances of each type in scans of scattered solids."""
    right: dict[int, list[bool]] = {kind: [] for kind in range(PLANE, TORUS + 1)}
    seed = 100
    while min(map(len, right.values())) < PER_TYPE:
        scan, seed = simulate("clutter", seed), seed + 1
        labels = tile_segment.segment_points(scan.xyz)
        sizes = np.bincount(labels.instance)
        for instance in np.flatnonzero(np.bincount(scan.instance + 1)[1:] >= TYPE_POINTS):
            rows = np.flatnonzero(scan.instance == instance)
            shared = np.bincount(labels.instance[rows], minlength=2)
            best, kind = 1 + shared[1:].argmax(), int(scan.primitive[rows[0]])
            if kind in right and 3 * shared[best] > len(rows) + sizes[best]:
                right[kind].append(labels.table["primitive"][best - 1].as_py() == NAMES[kind])
    shares = [f"{sum(each[:PER_TYPE])}" for each in right.values()]
    table(["", *(NAMES[kind] for kind in right)], [[f"Right type, of {PER_TYPE}", *shares]])


def one_sided_pipe(random: np.random.Generator, radius: float, noise: float) -> tuple[np.ndarray, np.ndarray]:
    """The points that parallel rays, one unit apart, put on a pipe 10 radii long, and its axis."""
    u, v = np.mgrid[-2 * radius : 2 * radius, -6 * radius : 6 * radius].reshape(2, -1) + random.random((2, 1))
    turn = random.uniform(0, 0.3)
    across, along = u * np.cos(turn) - v * np.sin(turn), u * np.sin(turn) + v * np.cos(turn)
    hit = (np.abs(across) < radius) & (np.abs(along) < 5 * radius)
    depth = np.sqrt(radius**2 - across[hit] ** 2) + random.normal(0, noise, hit.sum())
    pose = np.linalg.qr(random.normal(size=(3, 3)))[0]
    return np.column_stack([across[hit], along[hit], depth]) @ pose, pose[1]


def pipes() -> None:
    def row(radius: int, noise: float) -> list[object]:
        errors, random = [], np.random.default_rng(radius)
        for _ in range(20):
            xyz, axis = one_sided_pipe(random, radius, noise)
            found = max(tile_segment.segment_points(0.01 * xyz).table.to_pylist(), key=lambda each: each["points"])
            if found["primitive"] == NAMES[CYLINDER]:
                cosine = min(abs(axis @ [found["dx"], found["dy"], found["dz"]]), 1)
                errors.append([100 * abs(100 * found["radius"] / radius - 1), np.degrees(np.arccos(cosine))])
        return [radius, str(noise), len(errors), *np.max(errors, axis=0)]

    header = ["Radius, spacings", "Noise, spacings", "Cylinders, of 20", "Worst radius error, %", "Worst axis error, °"]
    table(header, (row(radius, noise) for radius in (5, 10, 30) for noise in (0.1, 0.3)))


def calibration() -> None:
    found = found_shapes()
    table(["Within two stated errors", "Real shapes", "Radius", "Direction"], coverage(found))
    table(["Confidence", "Instances", "Mean confidence", "Share that is real"], reliability(found))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", nargs="*", type=Path)
    parser.add_argument("--peer", action="append", default=[], help="NAME=COMMAND, with {input} and {output}")
    parser.add_argument("--peer-results", type=Path, help="a folder that keeps the peers' outputs between runs")
    options = parser.parse_args()
    if options.folders:
        with tempfile.TemporaryDirectory() as folder:
            peers = dict(each.split("=", 1) for each in options.peer)
            scan_sets(options.folders, peers, options.peer_results or Path(folder))
    against_noise()
    types()
    pipes()
    calibration()


if __name__ == "__main__":
    main()
