"""The judge of shapes learns which candidates are real, and how far their sizes are from the truth.

It sees each scan twice, the second time turned and thinned. A surface counts by how well the two views agree on it,
and the judge is held to one opinion of both.
"""

from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy.spatial.transform import Rotation

from tile_segment.configs.recipe import JudgeRecipe, load_recipe
from tile_segment.geometry.union_find import relabel
from tile_segment.inference.cpu.engine import CpuEngine
from tile_segment.merge.pieces import Pieces
from tile_segment.merge.scene.candidates import Candidates, find_candidates
from tile_segment.merge.scene.judge import Judge
from tile_segment.merge.scene.stitch import join_pieces
from tile_segment.merge.scene.verdicts import ERRORS, REAL, SURFACE, WHOLE
from tile_segment.primitives import FREE_FORM, PLANE, SPHERE
from tile_segment.training.judges.ensemble import Build, fit_judge
from tile_segment.training.judges.scans import merged, new_scans
from tile_segment.training.judges.truth import Matches, true_errors
from tile_segment.training.simulator import Scan

BUILD = Build(members=5, outputs=5, steps=10_000, decay=0.1, jitter=0.05)
POINTS = {"gaps": 25_000, "blocks": 30_000}
LEAST_POINTS = 15
COVERED = 0.95  # the share of true errors that two stated errors must cover
AGREEING = 6.0  # the weight of the two views' squared disagreement
WEIGHTS = 0.7, 0.7, 0.3, 0.5  # of the three logits, and of the errors
# The truth has the judge's outputs, whether each of the two errors is known, and a weight.
KNOWN, WEIGHT = slice(5, 7), 7


@dataclass(frozen=True)
class View:
    region: np.ndarray  # of each point
    candidates: Candidates
    truth: np.ndarray  # a row for each candidate


def train_shape_judge(engine: CpuEngine, gaps: Judge) -> dict[str, np.ndarray]:
    scans = new_scans(load_recipe(JudgeRecipe), POINTS)
    features, truth = zip(*(shape_examples(scan, random, engine, gaps) for _, scan, random in scans), strict=True)
    return fit_judge(np.concatenate(features), np.concatenate(truth), shape_loss, BUILD)


def shape_examples(
    scan: Scan, random: np.random.Generator, engine: CpuEngine, gaps: Judge
) -> tuple[np.ndarray, np.ndarray]:
    kept = random.random(len(scan.xyz)) < random.uniform(0.8, 1)
    turn = Rotation.from_euler("z", random.uniform(0, 2 * np.pi)).as_matrix()
    # Only these three of its fields are read.
    other = replace(
        scan, xyz=scan.xyz[kept] @ turn.T, instance=scan.instance[kept], surfaces=scan.surfaces.moved(turn, 0)
    )
    first, second = (view_of(each, *merged(each.xyz, engine), gaps) for each in (scan, other))
    return paired(replace(first, region=first.region[kept]), second)


def view_of(scan: Scan, piece: np.ndarray, pieces: Pieces, gaps: Judge) -> View:
    joined = join_pieces([pieces], np.ones(len(pieces), bool), gaps)
    region, which = relabel(piece, joined.of_piece), np.flatnonzero(joined.regions.points >= LEAST_POINTS)
    found = find_candidates(joined.groups, joined.regions, which)
    found = replace(found, region=which[found.region])
    matches, shape = Matches.of(scan, region, len(joined.shapes)).at(found.region), found.shape
    errors = true_errors(scan, matches.instance, shape["centre"], shape["axis"], shape["radius"])
    is_real, kind, truth = matches.is_real(shape["kind"]), shape["kind"], np.zeros((len(shape), WEIGHT + 1), np.float32)
    truth[:, WHOLE], truth[:, REAL], truth[:, SURFACE] = matches.is_whole(kind), is_real, matches.is_surface
    truth[:, ERRORS] = np.log((errors + 1e-12) / found.errors).clip(-8, 8)
    truth[:, KNOWN] = (is_real & (kind != FREE_FORM))[:, None] & (kind[:, None] != [PLANE, SPHERE])
    truth[:, WEIGHT] = np.clip(matches.points / 100, 0.2, 100) ** 0.3
    return View(region, found, truth)


def paired(first: View, second: View) -> tuple[np.ndarray, np.ndarray]:
    """Features and truth, (examples, 2, ...): a candidate in both views, or twice in the only one that has it."""
    pairs, shared = np.unique((first.region.astype(np.int64) + 1) << 32 | (second.region + 1), return_counts=True)
    a, b = pairs >> 32, pairs & 0xFFFFFFFF
    iou = shared / (np.bincount(a, shared)[a] + np.bincount(b, shared)[b] - shared)
    partner = {i - 1: (j - 1, overlap) for i, j, overlap in zip(a, b, iou, strict=True) if overlap > 0.5}
    ones, others = (
        [*zip(each.candidates.region, each.candidates.shape["kind"], strict=True)] for each in (first, second)
    )
    rows = {key: len(ones) + row for row, key in enumerate(others)}
    twin, agreement = np.arange(len(ones) + len(others)), np.zeros(len(ones) + len(others))
    for row, (region, kind) in enumerate(ones):
        if region in partner and (other := rows.get((partner[region][0], kind))):
            twin[[row, other]], agreement[[row, other]] = (other, row), partner[region][1]
    features, truth = (
        np.vstack([first.candidates.features, second.candidates.features]),
        np.vstack([first.truth, second.truth]),
    )
    truth[:, WHOLE] *= agreement
    truth[twin == np.arange(len(twin)), WEIGHT] /= 2
    both = np.column_stack([np.arange(len(twin)), twin])[twin >= np.arange(len(twin))]
    return features[both], truth[both]


def shape_loss(said: torch.Tensor, truth: torch.Tensor) -> torch.Tensor:
    logits = slice(ERRORS.start)
    wrong = torch.nn.functional.binary_cross_entropy_with_logits(
        said[..., logits], truth[..., logits], reduction="none"
    )
    excess = truth[..., ERRORS] - np.log(2) - said[..., ERRORS]
    pinball = (torch.maximum(COVERED * excess, (COVERED - 1) * excess) * truth[..., KNOWN]).sum(-1, keepdim=True)
    losses = torch.cat([wrong * truth[..., WEIGHT, None], pinball], dim=-1) @ torch.tensor(WEIGHTS)
    return losses.mean() + AGREEING * torch.sigmoid(said[..., [WHOLE, REAL]]).diff(dim=2).square().mean()
