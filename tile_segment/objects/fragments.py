"""Fragments: touching patches that surely lie on one object. They are what AS-Net assigns, in place of points."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.special import expit, softmax

from tile_segment.merge.job.fragments import CERTAIN, Decisions
from tile_segment.merge.job.linkage import mean_linkage
from tile_segment.objects.blobs import Blobs
from tile_segment.objects.graph import Graph
from tile_segment.objects.network import Prediction
from tile_segment.objects.operations import Operations, sum_rows

Contacts = tuple[np.ndarray, np.ndarray, np.ndarray]  # both patches and the logit, of each touching pair


@dataclass(frozen=True)
class Fragments:
    """What the network says of a fragment is the mean over its patches."""

    of_patch: np.ndarray  # int32
    share: np.ndarray  # float32: each patch's part of its fragment's area
    blobs: Blobs
    contacts: Decisions  # between fragments
    surfaces: csr_array  # (fragments, surfaces): the part of the fragment's area that lies on each
    classes: np.ndarray  # (f, classes) probabilities
    embedding: np.ndarray
    centroid: np.ndarray  # (f, 3) of the object
    radius: np.ndarray  # of the object
    error: np.ndarray  # of the centroid, in radii
    metres: np.ndarray

    def __len__(self) -> int:
        return len(self.radius)

    def shapes(self) -> np.ndarray:
        """(f, SHAPE_WIDTH) inputs for the network."""
        inward = self.centroid - self.blobs.xyz
        lengths = [inward[:, 2], np.hypot(*inward[:, :2].T), self.radius, *_plan_extents(self.blobs.covariance).T]
        rest = [np.log(self.metres / 0.08) / 2, self.error, np.sqrt(np.square(self.surfaces).sum(axis=1))]
        return np.column_stack([self.blobs.outline(4), _squeeze(np.column_stack(lengths)), *rest]).astype(np.float32)

    def relations(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """(pairs, RELATION_WIDTH) inputs for the network: how fragment b lies to fragment a."""
        blobs, edge, meant = self.blobs, self.blobs.xyz[b] - self.blobs.xyz[a], self.centroid[b] - self.centroid[a]
        apart = np.linalg.norm(edge, axis=1)
        way = edge / (apart[:, None] + 1e-6)
        reaches = [np.sqrt(3 * abs(np.einsum("ni,nij,nj->n", way, blobs.covariance[end], way))) for end in (a, b)]
        above, below = ((blobs.normal[end] * edge).sum(axis=1) for end in (a, b))
        part = (blobs.area[a] / (blobs.area[a] + blobs.area[b]))[:, None, None]
        both = part * blobs.covariance[a] + (1 - part) * (blobs.covariance[b] + part * edge[:, None] * edge[..., None])
        lengths = [
            *(edge[:, 2], np.hypot(*edge[:, :2].T), meant[:, 2], np.hypot(*meant[:, :2].T)),
            *(apart - reaches[0] - reaches[1], *reaches, 4 * abs(above), 4 * abs(below)),
            *(above * blobs.normal[a, 2], below * blobs.normal[b, 2]),
            *(blobs.bottom[b] - blobs.bottom[a], blobs.top[b] - blobs.top[a]),
            *(blobs.bottom[b] - blobs.top[a], blobs.top[b] - blobs.bottom[a]),
            *(*_plan_extents(both).T, np.sqrt(both[:, 2, 2])),
            *(np.linalg.norm(self.centroid[i] - blobs.xyz[j], axis=1) for i, j in ((a, b), (b, a))),
        ]
        row = self._contact_rows(a, b)
        edges, score = (np.append(0, values)[row] for values in (self.contacts.edges, self.contacts.mean))
        others = [
            np.log(np.linalg.norm(meant, axis=1) / (self.radius[a] + self.radius[b]) + 0.05),
            np.log(np.linalg.norm(self.embedding[a] - self.embedding[b], axis=1) + 0.1),
            abs(np.log(self.radius[a] / self.radius[b])),
            abs((blobs.normal[a] * blobs.normal[b]).sum(axis=1)),
            np.sqrt(self.classes[a] * self.classes[b]).sum(axis=1) * 2,
            np.sqrt(self.surfaces[a] * self.surfaces[b]).sum(axis=1) * 2,
            *(edges > 0, np.log1p(edges) / 2, np.log((score + 0.01) / (1.01 - score)) / 2 * (edges > 0)),
            *(np.arcsinh(edges / np.sqrt(blobs.area[end])) / 2 for end in (a, b)),
            part[:, 0, 0],
        ]
        return np.column_stack([_squeeze(np.column_stack(lengths)), *others]).astype(np.float32)

    def _contact_rows(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """From 1; 0 for fragments that do not touch."""
        ends = self.contacts.first, self.contacts.second
        table = csr_array((np.arange(len(ends[0])) + 1, ends), (len(self), len(self)))
        return table[np.minimum(a, b), np.maximum(a, b)] if len(a) else a


def decide(first: np.ndarray, second: np.ndarray, logits: np.ndarray) -> Decisions:
    return Decisions(first, second, np.ones_like(first), np.rint(expit(logits) * CERTAIN).astype(np.int64))


def link_patches(graph: Graph, contacts: Contacts, caution: float) -> np.ndarray:
    """Each patch's fragment. `caution` is taken off the logits."""
    first, second, logits = contacts
    return mean_linkage(len(graph.blobs), decide(first, second, logits - caution))


def make_fragments(
    ops: Operations, graph: Graph, said: Prediction, classes: int, contacts: Contacts, of_patch: np.ndarray
) -> Fragments:
    blobs, share = graph.blobs.pooled(of_patch), graph.blobs.shares(of_patch)

    def mean(values: np.ndarray) -> np.ndarray:
        rows = np.ascontiguousarray(values.reshape(len(share), -1), np.float32)
        return sum_rows(rows, of_patch, share, len(blobs)).reshape(-1, *values.shape[1:])

    return Fragments(
        of_patch,
        share,
        blobs,
        decide(*contacts).between(of_patch),
        csr_array((share, (of_patch, graph.surface))),
        classes=mean(softmax(ops.to_host(said.classes)[:, :classes], axis=1)),
        embedding=mean(ops.to_host(said.embedding)),
        centroid=blobs.xyz + mean(ops.to_host(said.offset)),
        radius=np.exp(mean(ops.to_host(said.radius)).clip(-2, 6)),
        error=mean(ops.to_host(said.error)),
        metres=mean(graph.metres),
    )


def _squeeze(lengths: np.ndarray) -> np.ndarray:
    return np.arcsinh(lengths.astype(np.float32)) / 2


def _plan_extents(covariance: np.ndarray) -> np.ndarray:
    """(m, 2) the least and the greatest standard deviation, seen from above."""
    xx, xy, yy = covariance[:, 0, 0], covariance[:, 0, 1], covariance[:, 1, 1]
    return np.sqrt(abs((xx + yy)[:, None] / 2 + np.hypot((xx - yy) / 2, xy)[:, None] * [-1, 1]))
