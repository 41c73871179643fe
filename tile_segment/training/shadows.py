"""Train the network that judges gaps: `python -m tile_segment.training.shadows OUTPUT.safetensors`."""

import sys

import numpy as np
import torch
from scipy.spatial import cKDTree

from tile_segment.inference.cpu.engine import CpuEngine
from tile_segment.inference.scale import estimate_scale
from tile_segment.merge.job.decisions import infer_job
from tile_segment.merge.job.merging import merge_job
from tile_segment.merge.scene.gaps import find_gaps, outline
from tile_segment.merge.scene.shadows import gap_features, hidden_logit
from tile_segment.merge.scene.stitch import gather_samples
from tile_segment.storage.weights import load_weights, save_weights
from tile_segment.tiling.job import whole_job
from tile_segment.training.datasets import FIRST_SEED
from tile_segment.training.simulator import simulate

SCENES = {"room": 30, "plant": 24, "street": 24, "town": 16, "clutter": 4, "part": 400, "gaps": 500}
POINTS = {"gaps": 15_000}
HIDDEN = 48
STEPS = 6000


def gap_examples(kind: str, seed: int, engine: CpuEngine) -> np.ndarray:
    """A row for each gap in a simulated scan: its features, whether to join, and its weight."""
    scan = simulate(kind, seed, POINTS.get(kind, 300_000))
    scale = estimate_scale([scan.xyz])
    job, noise = whole_job(scan.xyz, scale.voxel), scale.noise / scale.voxel
    labels, pieces = merge_job(job, infer_job(job, engine), noise, "mean-linkage")
    shapes, groups = pieces.summaries.shape, gather_samples([pieces])
    outlines = outline(groups, shapes, pieces.summaries.cells)
    gaps = find_gaps(groups, shapes, outlines)

    pairs, counts = np.unique((labels.piece.astype(np.int64) + 1) << 32 | (scan.instance + 1), return_counts=True)
    truth, pairs = np.zeros(len(shapes) + 1, np.int64), pairs[np.argsort(counts)]
    truth[pairs >> 32] = pairs & 0xFFFFFFFF
    first, second = truth[gaps.first + 1] - 1, truth[gaps.second + 1] - 1
    # Faces of one surface are also one where a solid stands on the gap, as a wall on a floor. CAD faces are not.
    near = cKDTree(job.xyz).query(gaps.middle, 8)[1]
    height = ((gaps.middle[:, None] - job.xyz[near]) * scan.normal[near]).sum(axis=2)
    buried = ((height < -3 * noise) & (scan.instance[near] >= 0)).mean(axis=1) > 0.8
    buried &= scan.surfaces[first].coincide(scan.surfaces[second]) & (kind != "part")
    join = ((first == second) | buried) & (first >= 0) & (second >= 0)
    # A small region matters less, and so does each of many gaps beside one region.
    size = pieces.summaries.points[gaps.second] / 30
    weight = np.minimum(size, size**0.3) / np.bincount(gaps.second)[gaps.second] ** 0.5
    return np.column_stack([gap_features(groups, shapes, outlines, gaps), join, weight]).astype(np.float32)


def fit_judge(examples: np.ndarray, steps: int = STEPS) -> dict[str, np.ndarray]:
    random, table = torch.Generator().manual_seed(0), torch.from_numpy(examples)
    judge = {}
    for layer, shape in enumerate([(table.shape[1] - 2, HIDDEN), (HIDDEN, HIDDEN), (HIDDEN,)]):
        judge[f"weight{layer}"] = (torch.randn(shape, generator=random) / shape[0] ** 0.5).requires_grad_()
        judge[f"bias{layer}"] = torch.zeros(shape[1:] or 1, requires_grad=True)
    optimiser = torch.optim.AdamW(judge.values(), weight_decay=0.15)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.006, steps)
    for _ in range(steps):
        batch = table[torch.randint(len(table), (512,), generator=random)]
        logit = hidden_logit(judge, batch[:, :-2] + 0.08 * torch.randn(batch[:, :-2].shape, generator=random))
        optimiser.zero_grad()
        torch.nn.functional.binary_cross_entropy_with_logits(logit, batch[:, -2], batch[:, -1]).backward()
        optimiser.step()
        schedule.step()
    return {name: tensor.detach().numpy() for name, tensor in judge.items()}


if __name__ == "__main__":
    network = CpuEngine(load_weights().tensors)
    # These scenes are new to the network, so its mistakes in them are those it makes in use.
    rows = [gap_examples(kind, FIRST_SEED // 2 + i, network) for kind, count in SCENES.items() for i in range(count)]
    save_weights(sys.argv[1], fit_judge(np.concatenate(rows)), {})
