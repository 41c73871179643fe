"""Write a scene of any size as a stream: a small pool of simulated scans, turned and laid side by side.

python benchmarks/scenes.py scene.las --points 500M --layout mixed
"""

import argparse
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import laspy
import numpy as np

SCAN_POINTS = 200_000
VARIANTS = 6  # of each kind of scan
CHUNK_POINTS = 2_000_000
CORRIDOR_METRES, TILE_METRES = 20_000, 24


@dataclass(frozen=True)
class Layout:
    built: tuple[str, ...] = ("plant", "street", "room", "town")  # kinds of scan, taken in turn
    foliage: float = 1 / 3  # woods are added until it has this share of the points


LAYOUTS = {
    "mixed": Layout(),
    "terrestrial": Layout(("plant", "room")),
    "shuffled": Layout(),  # mixed, with the points of the whole scene in random order
    "one-tile": Layout(),  # mixed, shrunk into one tile
    "corridor": Layout(("street",)),  # one row, shrunk or spread to its length
    "forest": Layout(foliage=1.0),
}


@dataclass(frozen=True)
class Scan:
    xyz: np.ndarray  # (n, 3) float32 metres, in scanning order, within `radius` of the z axis
    radius: float
    foliage: float  # its share of the points


@dataclass(frozen=True)
class Plot:
    scan: Scan
    points: int  # how many of the scan's points it has
    heading: float  # radians
    centre: tuple[float, float] = (0, 0)

    def place(self, rows: slice | np.ndarray) -> np.ndarray:
        cosine, sine = np.cos(self.heading), np.sin(self.heading)
        return self.scan.xyz[rows] @ np.array([[cosine, sine, 0], [-sine, cosine, 0], [0, 0, 1]]) + [*self.centre, 0]


def scan_wood(seed: int, points: int) -> tuple[np.ndarray, np.ndarray]:
    """Trees on rolling ground, from the air or from tripods. Returns the points, and which are foliage."""
    from tile_segment.primitives import NONE
    from tile_segment.training.simulator import dice, solids, stage
    from tile_segment.training.simulator.sensors import scanners as sensors
    from tile_segment.training.simulator.things import organic

    draw, extent = dice.Dice(seed), 40
    trees = [organic.tree(draw, height, 3000) for height in (5, 9, 13, 16)]
    spots = draw.uniform(-extent / 2, extent / 2, (90, 2))
    planted = [draw.pick(*trees).turned(draw.heading()).at(x, y) for x, y in spots]
    wood = stage.Stage(solids.gather([organic.terrain(draw, extent, 0.2, 30), *planted]))
    stations = draw.uniform([-10, -10, 1.5], [10, 10, 2], (12, 3))
    hits = sensors.fly(draw, wood, extent, points) if seed % 2 else sensors.tripods(draw, wood, stations, points)
    leaf = wood.primitive[hits.triangle] == NONE
    return hits.xyz + draw.normal(size=hits.xyz.shape) * np.where(leaf, 0.04, 0.004)[:, None], leaf


@cache
def pooled_scan(kind: str, seed: int, points: int) -> Scan:
    from tile_segment.training.simulator import simulate

    if kind == "wood":
        xyz, foliage = scan_wood(seed, points)
    else:
        scan = simulate(kind, seed, points)
        xyz, foliage = scan.xyz, scan.instance < 0
    xyz = xyz - [*np.median(xyz[:, :2], axis=0), 0]
    distance = np.hypot(xyz[:, 0], xyz[:, 1])
    radius = float(np.quantile(distance, 0.995))  # a few far strays would claim a wide plot
    kept = distance <= radius
    return Scan(xyz[kept].astype(np.float32), radius, float(foliage[kept].mean()))


def choose_plots(layout: Layout, points: int, rng: np.random.Generator) -> list[Plot]:
    plots: list[Plot] = []
    total, foliage, built = 0, 0.0, 0
    while total < points:
        if foliage < layout.foliage * total or layout.foliage == 1:
            kind, turn = "wood", len(plots) - built
        else:
            kind, turn = layout.built[built % len(layout.built)], built // len(layout.built)
            built += 1
        scan = pooled_scan(kind, turn % VARIANTS, min(SCAN_POINTS, max(points // 10, 10_000)))
        plots.append(Plot(scan, min(len(scan.xyz), points - total), rng.uniform(0, 2 * np.pi)))
        total, foliage = total + plots[-1].points, foliage + plots[-1].points * scan.foliage
    return plots


def arrange(plots: list[Plot], name: str) -> tuple[list[Plot], float]:
    """Put the plots in rows. Returns them with the factor by which the layout shrinks the whole."""
    sides = np.array([2 * plot.scan.radius for plot in plots])
    if name == "corridor":
        sides *= max(1, CORRIDOR_METRES / sides.sum())
        along = np.cumsum(sides) - sides / 2
        across = max(plot.scan.radius for plot in plots)
        placed = [replace(plot, centre=(x, across)) for plot, x in zip(plots, along, strict=True)]
        return placed, CORRIDOR_METRES / sides.sum()
    width = max(np.sqrt(sides.sum() * sides.max()), sides.max())
    placed, x, y, depth = [], 0.0, 0.0, 0.0
    for plot, side in zip(plots, sides, strict=True):
        if x + side > width:
            x, y, depth = 0.0, y + depth, 0.0
        placed.append(replace(plot, centre=(x + side / 2, y + side / 2)))
        x, depth = x + side, max(depth, side)
    return placed, TILE_METRES / max(width, y + depth) if name == "one-tile" else 1.0


def shuffled_chunks(plots: list[Plot], rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Each chunk has an equal share of every plot, in random order."""
    chunks = -(-sum(plot.points for plot in plots) // CHUNK_POINTS)
    orders = {points: rng.permutation(points) for points in sorted({plot.points for plot in plots})}
    for chunk in range(chunks):
        xyz = np.concatenate([plot.place(orders[plot.points][chunk::chunks]) for plot in plots])
        yield xyz.take(rng.permutation(len(xyz)), axis=0)


def write_scene(path: Path, points: int, name: str) -> float:
    """LAS or LAZ by the suffix, in point format 6. Returns the share of foliage."""
    rng = np.random.default_rng(0)
    plots, shrink = arrange(choose_plots(LAYOUTS[name], points, rng), name)
    chunks = shuffled_chunks(plots, rng) if name == "shuffled" else (plot.place(slice(plot.points)) for plot in plots)
    header = laspy.LasHeader(point_format=6, version="1.4")
    header.scales, header.offsets = np.full(3, 0.001 * shrink), np.array([500_000.0, 4_000_000.0, 0.0])
    with laspy.open(path, "w", header=header) as writer:
        for xyz in chunks:
            record = laspy.PackedPointRecord.zeros(len(xyz), header.point_format)
            columns, first = record.array, writer.header.point_count
            columns["X"], columns["Y"], columns["Z"] = np.rint(xyz * 1000).astype(np.int32).T
            columns["bit_fields"] = 0x11  # the first of one return
            columns["intensity"] = rng.integers(0, 1024, len(xyz), np.uint16)
            columns["gps_time"] = np.arange(first, first + len(xyz)) * 1e-6
            writer.write_points(record)
    return sum(plot.points * plot.scan.foliage for plot in plots) / points


def point_count(text: str) -> int:
    """From text such as 100k or 500M."""
    count = int(float(text.lower().replace("k", "e3").replace("m", "e6")))
    if count < 1:
        raise ValueError(text)
    return count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("output", type=Path, help="a .las or .laz file")
    parser.add_argument("--points", type=point_count, default="10M")
    parser.add_argument("--layout", choices=LAYOUTS, default="mixed")
    options, started = parser.parse_args(), time.monotonic()
    foliage = write_scene(options.output, options.points, options.layout)
    seconds = time.monotonic() - started
    print(f"{'Scene':10} {options.layout}, {options.points:,} points, {foliage:.0%} foliage, made in {seconds:.1f} s")


if __name__ == "__main__":
    main()
