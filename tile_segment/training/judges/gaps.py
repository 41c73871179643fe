"""Train the network that judges gaps: `python -m tile_segment.training.shadows OUTPUT.safetensors`."""

import sys

import numpy as np
import torch
from scipy.spatial import cKDTree

from tile_segment.configs.recipe import Recipe, load_recipe
from tile_segment.inference.cpu.engine import CpuEngine
from tile_segment.inference.job import score_edges
from tile_segment.merge.job.decisions import decide
from tile_segment.merge.job.merging import Ground, merge_job
from tile_segment.merge.scene.gaps import find_gaps, outline
from tile_segment.merge.scene.shadows import gap_features, opinions
from tile_segment.merge.scene.stitch import gather_samples
from tile_segment.storage.weights import load_scale_weights, load_weights, save_weights
from tile_segment.tiling.job import whole_job
from tile_segment.training.scenes import FIRST_SEED, simulated_scans
from tile_segment.training.simulator import Scan

# How many scans of each kind, and of how many points.
SCENES = {"room": 120, "plant": 80, "street": 60, "town": 60, "blocks": 900, "roof": 14000, "part": 2000, "gaps": 4000}
POINTS = {"gaps": 25_000, "blocks": 30_000, "room": 250_000, "plant": 250_000, "street": 250_000}
# Where the inside of a solid is sought: spans from the middle of a gap, across it and above it.
PLACES, LIFTS = (-0.2, 0, 0.2), (0, 0.2, 0.5)
MEMBERS, HIDDEN = 6, 64
JUDGE_STEPS = 12000


def gap_examples(scan: Scan, is_part: bool, engine: CpuEngine) -> np.ndarray:
    """A row for each gap in a simulated scan: its features, whether to join, and its weight."""
    job, scored = whole_job(scan.xyz), score_edges(scan.xyz, engine, load_scale_weights(), None)
    ground = Ground(scored.cloud, scored.cells, scored.neighbours)
    labels, pieces = merge_job(job, ground, decide(scored), "mean-linkage")
    shapes, groups = pieces.summaries.shape, gather_samples([pieces])
    outlines = outline(groups, shapes, pieces.summaries.points.astype(float))
    gaps = find_gaps(groups, shapes, outlines)

    pairs, counts = np.unique((labels.piece.astype(np.int64) + 1) << 32 | (scan.instance + 1), return_counts=True)
    truth, pairs = np.zeros(len(shapes) + 1, np.int64), pairs[np.argsort(counts)]
    truth[pairs >> 32] = pairs & 0xFFFFFFFF
    first, second = truth[gaps["first"] + 1] - 1, truth[gaps["second"] + 1] - 1
    # Faces of one surface are also one where a solid stands on the gap, as a wall on a floor. CAD faces are not.
    tree, up = cKDTree(scan.xyz), np.zeros((len(shapes) + 1, 3))
    np.add.at(up, labels.piece, scan.normal)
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


def fit_judge(examples: np.ndarray, steps: int = JUDGE_STEPS) -> dict[str, np.ndarray]:
    random, table = torch.Generator().manual_seed(0), torch.from_numpy(examples)
    judge = {}
    for layer, shape in enumerate([(table.shape[1] - 2, HIDDEN), (HIDDEN, HIDDEN), (HIDDEN, 1)]):
        judge[f"weight{layer}"] = (torch.randn(MEMBERS, *shape, generator=random) / shape[0] ** 0.5).requires_grad_()
        judge[f"bias{layer}"] = torch.zeros(MEMBERS, 1, shape[1], requires_grad=True)
    optimiser = torch.optim.AdamW(judge.values(), weight_decay=0.15)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.006, steps)
    for _ in range(steps):
        batch = table[torch.randint(len(table), (MEMBERS, 512), generator=random)]
        logit = opinions(judge, batch[..., :-2] + 0.1 * torch.randn(batch[..., :-2].shape, generator=random))
        optimiser.zero_grad()
        torch.nn.functional.binary_cross_entropy_with_logits(logit, batch[..., -2], batch[..., -1]).backward()
        optimiser.step()
        schedule.step()
    return {name: tensor.detach().numpy() for name, tensor in judge.items()}


def simulated_gaps(engine: CpuEngine) -> np.ndarray:
    """These scenes are new to the network, so its mistakes in them are those it makes in use."""
    rows = []
    for kind, count in SCENES.items():
        recipe = load_recipe(Recipe, scene_points=POINTS.get(kind)).model_copy(update={"scenes": {kind: count}})
        rows += [gap_examples(scan, kind == "part", engine) for scan, _ in simulated_scans(recipe, FIRST_SEED // 2)]
    return np.concatenate(rows)


if __name__ == "__main__":
    save_weights(sys.argv[1], fit_judge(simulated_gaps(CpuEngine(load_weights().tensors))), {})
