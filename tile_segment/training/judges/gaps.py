"""The judge of gaps learns whether two regions on one shape are one surface."""

import numpy as np
import torch
from scipy.spatial import cKDTree

from tile_segment.configs.recipe import Recipe, load_recipe
from tile_segment.inference.cpu.engine import CpuEngine
from tile_segment.merge.scene.gaps import find_gaps, outline
from tile_segment.merge.scene.shadows import gap_features
from tile_segment.merge.scene.stitch import gather_samples
from tile_segment.training.judges.ensemble import Build, fit_judge
from tile_segment.training.judges.scans import merged, new_scans
from tile_segment.training.judges.truth import Matches
from tile_segment.training.simulator import Scan

BUILD = Build(members=6, outputs=1, steps=12_000, decay=0.15, jitter=0.1)
# How many scans of each kind, and of how many points.
SCENES = {"room": 120, "plant": 80, "street": 60, "town": 60, "blocks": 900, "roof": 14000, "part": 2000, "gaps": 4000}
POINTS = {"gaps": 25_000, "blocks": 30_000, "room": 250_000, "plant": 250_000, "street": 250_000}
# Where the inside of a solid is sought: spans from the middle of a gap, across it and above it.
PLACES, LIFTS = (-0.2, 0, 0.2), (0, 0.2, 0.5)


def train_gap_judge(engine: CpuEngine) -> dict[str, np.ndarray]:
    scans = new_scans(load_recipe(Recipe).model_copy(update={"scenes": SCENES}), POINTS)
    return fit_gap_judge(np.concatenate([gap_examples(scan, kind == "part", engine) for kind, scan, _ in scans]), BUILD)


def fit_gap_judge(examples: np.ndarray, build: Build) -> dict[str, np.ndarray]:
    def loss(said: torch.Tensor, truth: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.binary_cross_entropy_with_logits(said[..., 0], truth[..., 0], truth[..., 1])

    return fit_judge(examples[:, None, :-2], examples[:, None, -2:], loss, build)


def gap_examples(scan: Scan, is_part: bool, engine: CpuEngine) -> np.ndarray:
    """A row for each gap in a simulated scan: its features, whether to join, and its weight."""
    piece, pieces = merged(scan.xyz, engine)
    shapes, groups = pieces.summaries.shape, gather_samples([pieces.samples], np.array([0, len(pieces)]))
    outlines = outline(groups, shapes, pieces.summaries.points.astype(float))
    gaps = find_gaps(groups, shapes, outlines, np.ones(len(shapes), bool))

    truth = Matches.of(scan, piece, len(shapes)).instance
    first, second = truth[gaps["first"]], truth[gaps["second"]]
    # Faces of one surface are also one where a solid stands on the gap, as a wall on a floor. CAD faces are not.
    tree, up = cKDTree(scan.xyz), np.zeros((len(shapes) + 1, 3))
    np.add.at(up, piece, scan.normal)
    outward = gaps["normal"] * np.sign((gaps["normal"] * up[gaps["first"]]).sum(axis=1))[:, None]
    across = (gaps["there"] - gaps["here"]) * np.array(PLACES)[:, None, None]
    probe = gaps["middle"] + across[:, None] + np.array(LIFTS)[:, None, None] * gaps["span"][:, None] * outward
    near, noise = tree.query(probe, 16)[1], shapes["noise"][gaps["first"], None]
    others = (
        (scan.instance[near] >= 0) & (scan.instance[near] != first[:, None]) & (scan.instance[near] != second[:, None])
    )
    behind = ((probe[..., None, :] - scan.clean[near]) * scan.normal[near]).sum(axis=-1) < noise
    above = ((scan.clean[near] - gaps["middle"][:, None]) * outward[:, None]).sum(axis=-1) > -2 * noise
    inside = (others & behind & above).sum(axis=-1) > np.maximum(0.75 * others.sum(axis=-1), 1)
    buried = inside.any(axis=1).all(axis=0)
    buried &= scan.surfaces[first].coincide(scan.surfaces[second]) & (not is_part)
    join = ((first == second) | buried) & (first >= 0) & (second >= 0)
    # A small region matters less, and so does each of many gaps beside one region.
    size = pieces.summaries.points[gaps["second"]] / 30
    weight = np.minimum(size, size**0.3) / np.bincount(gaps["second"])[gaps["second"]] ** 0.5
    return np.column_stack([gap_features(groups, shapes, outlines, gaps), join, weight]).astype(np.float32)
