"""AS-Net (Jiang, Yan, Cai, Zheng and Xiao, CVPR 2020) on a sparse U-Net over patches."""

from dataclasses import dataclass

import numpy as np

from tile_segment.geometry.arrays import Array
from tile_segment.objects.graph import NODE_PAIR_WIDTH, NODE_WIDTH, PATCH_WIDTH, SIZES, Graph, Level
from tile_segment.objects.operations import CHANNELS, Operations

BLOCKS = (2, 2, 2, 1)  # at each level, on the way down and again on the way up
BRANCH, EMBEDDING = 32, 8
BRANCHES = ("semantic", "instance", "centroid", "distance")
FRAGMENT_WIDTH, RELATION_WIDTH = 16, 32  # of a fragment, and of a pair of them
STRIDE = 8  # patch sizes for each unit of the centroid branch's output


@dataclass(frozen=True)
class Prediction:
    """A row for each patch."""

    latent: Array  # for scoring contacts
    refined: list[Array]  # the features of the semantic, instance-aware and centroid-aware branches
    classes: Array  # logits; the columns beyond the model's classes are padding
    embedding: Array  # (m, EMBEDDING)
    offset: Array  # (m, 3) to the object's centroid
    radius: Array  # (m,) the logarithm of the object's
    error: Array  # (m,) the expected error of `offset`, in such radii


def predict(ops: Operations, graph: Graph) -> Prediction:
    x = ops.linear("embed", ops.linear("input", graph.levels[0].features, graph.features), relu=False)
    x = _unet(ops, graph.levels, 0, x)
    hidden = [ops.linear(f"{name}.hidden", x) for name in BRANCHES]
    classes, embedding, centroid, error = (
        ops.linear(f"{name}.out", each, relu=False) for name, each in zip(BRANCHES, hidden, strict=True)
    )
    offset = centroid[:, :3] * STRIDE
    latent = ops.linear("contact.latent", x, relu=False)
    return Prediction(latent, hidden[:3], classes, embedding[:, :EMBEDDING], offset, centroid[:, 3] + 2, error[:, 0])


def _unet(ops: Operations, levels: list[Level], depth: int, x: Array) -> Array:
    def blocks(way: str, x: Array) -> Array:
        for number in range(BLOCKS[depth]):
            name = f"{way}{depth}.{number}"
            near, far = ops.linear(f"{name}.near", x, relu=False), ops.linear(f"{name}.far", x, relu=False)
            x = x + ops.linear(f"{name}.out", ops.gather(name, level, near, far), relu=False)
            if depth == number == 0:  # what is known of a patch spreads over its whole surface
                x = x + ops.take(mix(f"{way}.surface", ops.pool(x, level.parent, level.share)), level.parent)
        return x

    def mix(name: str, *inputs: Array) -> Array:
        return ops.linear(f"{name}.out", ops.linear(f"{name}.hidden", *inputs), relu=False)

    level = levels[depth]
    x = blocks("down", x)
    if depth + 1 < len(levels):
        above = levels[depth + 1]
        coarse = mix(f"pool{depth}", ops.pool(x, above.parent, above.share), above.features)
        x = x + ops.take(_unet(ops, levels, depth + 1, coarse), above.parent)
    return blocks("up", x)


def score_contacts(ops: Operations, graph: Graph, said: Prediction, edges: np.ndarray) -> Array:
    """The logit that both ends of each edge lie on one object."""
    first, second = graph.ends(edges)
    one, other = ops.take(said.latent, first), ops.take(said.latent, second)
    pairs = graph.levels[0].pairs.reshape(-1, NODE_PAIR_WIDTH).take(edges, axis=0)
    hidden = ops.linear("contact.hidden", abs(one - other), one[:, :16], other[:, :16], pairs)
    return ops.linear("contact.out", hidden, relu=False)[:, 0]


def encode_fragments(
    ops: Operations, said: Prediction, fragment: np.ndarray, share: np.ndarray, shapes: Array
) -> Array:
    return ops.linear("fragment", *(ops.pool(part, fragment, share) for part in said.refined), shapes)


def compare(ops: Operations, module: str, x: Array, first: np.ndarray, second: np.ndarray, relations: Array) -> Array:
    """The suppression or the assignment module: the logit that two fragments lie on one object."""
    x = ops.linear(f"{module}.encode", x, relu=False)
    one, other = ops.take(x, first), ops.take(x, second)
    hidden = ops.linear(f"{module}.first", abs(one - other), one, other, relations)
    return ops.linear(f"{module}.out", ops.linear(f"{module}.second", hidden), relu=False)[:, 0]


def weight_shapes(classes: int) -> dict[str, tuple[int, ...]]:
    """Every tensor of a model. Output widths are multiples of 16, for the vector kernels."""
    square = (CHANNELS, CHANNELS)
    dense = {"input": (NODE_WIDTH + PATCH_WIDTH, CHANNELS), "embed": square}
    shapes: dict[str, tuple[int, ...]] = {}
    for way in ("down", "up"):
        dense |= {f"{way}.surface.hidden": square, f"{way}.surface.out": square}
        for name in (f"{way}{depth}.{number}" for depth, count in enumerate(BLOCKS) for number in range(count)):
            dense |= {f"{name}.{part}": square for part in ("near", "far", "out")}
            shapes[f"{name}.pair"] = (NODE_PAIR_WIDTH, CHANNELS)
    for depth in range(len(SIZES) - 1):
        dense |= {f"pool{depth}.hidden": (CHANNELS + NODE_WIDTH, CHANNELS), f"pool{depth}.out": square}
    for name in BRANCHES:
        dense |= {f"{name}.hidden": (CHANNELS, BRANCH), f"{name}.out": (BRANCH, 16)}
    dense["semantic.out"] = (BRANCH, -(-classes // 16) * 16)
    dense |= {"contact.latent": (CHANNELS, 32), "contact.hidden": (64 + NODE_PAIR_WIDTH, 32), "contact.out": (32, 16)}
    dense["fragment"] = (3 * BRANCH + FRAGMENT_WIDTH, 96)
    for name in ("suppress", "assign"):
        dense |= {f"{name}.encode": (96, 32), f"{name}.first": (96 + RELATION_WIDTH, 96)}
        dense |= {f"{name}.second": (96, 48), f"{name}.out": (48, 16)}
    for name, shape in dense.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[1:]}
    return shapes
