"""PrimitiveNet (Huang, Zhang and Sun, ICCV 2021), written once over an engine that supplies the operations."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from tile_segment.geometry.arrays import Array
from tile_segment.geometry.cells import Cells
from tile_segment.geometry.planes import CELL_WIDTH, PAIR_WIDTH
from tile_segment.geometry.pyramid import VOXEL_CELLS, Level


@dataclass(frozen=True)
class Graph:
    """What the network takes. Planes are (m, 8), with the columns of `planes.Planes`."""

    cells: Cells
    neighbours: Array  # (m, 16) int32, nearest first: the edges
    pyramid: list[Level]
    smooth: Array  # the plane through all of a cell's neighbours
    sharp: Array  # the plane through those that agree best


@dataclass(frozen=True)
class Prediction:
    planes: Array  # (m, 8): the normal, and the offset from the clean point
    types: Array  # (m, 7) logits, by `primitives`
    drafts: Array  # (m, 16) logits that both ends of an edge lie on one instance, before the planes are refitted
    edges: Array  # (m, 16) the same, final


class Engine(Protocol):
    """The operations of the network on one device. `name` picks the weights."""

    def turn(self) -> AbstractContextManager[object]:
        """Held while a job uses the device."""

    def graph(self, cells: Cells) -> Graph:
        """The cells are on the host."""

    def to_host(self, array: Array) -> np.ndarray: ...

    def linear(self, name: str, *inputs: Array, relu: bool = True) -> Array:
        """A dense layer over the inputs side by side."""

    def convolve(self, name: str, x: Array, level: Level) -> Array:
        """x + relu(3x3x3 convolution of x)."""

    def pool(self, x: Array, level: Level) -> Array:
        """The mean of each voxel's rows."""

    def unpool(self, x: Array, coarse: Array, level: Level) -> Array:
        """x, plus the coarse row of each row's voxel. It may overwrite x."""

    def describe(self, graph: Graph, one: Array, other: Array) -> Array:
        """`planes.cell_features`."""

    def orientation(self, planes: Array) -> Array:
        """The six entries of n nT, which is the same for both signs of the normal."""

    def pairs(self, graph: Graph, planes: Array) -> Array:
        """`planes.pair_features` of every edge, in a form that only this engine needs to understand."""

    def pointnet(self, name: str, graph: Graph, pairs: Array, near: Array, far: Array) -> Array:
        """The maximum and the mean over a cell's edges of relu(pairs W + near[cell] + far[neighbour])."""

    def score(self, name: str, graph: Graph, pairs: Array, near: Array, far: Array) -> Array:
        """The same hidden layer, then one logit for each edge."""

    def refit(self, graph: Graph, logits: Array) -> Array:
        """Each cell's plane through the neighbours that the logits trust."""


def predict(engine: Engine, graph: Graph) -> Prediction:
    def ends(name: str, *x: Array) -> tuple[Array, Array]:
        return engine.linear(f"{name}.near", *x, relu=False), engine.linear(f"{name}.far", *x, relu=False)

    sharp = engine.pairs(graph, graph.sharp)
    x = engine.describe(graph, graph.smooth, graph.sharp)
    x = engine.pointnet("point1", graph, engine.pairs(graph, graph.smooth), *ends("point1", x))
    y = engine.pointnet("point2", graph, sharp, *ends("point2", x))
    context = _unet(engine, graph.pyramid, engine.linear("embed", y, engine.orientation(graph.sharp)))
    x = engine.linear("mix", x, context)
    del y, context

    # The geometry head: the clean point and the normal come from a plane through the trusted neighbours.
    drafts = engine.score("draft", graph, sharp, *ends("draft", x))
    planes = engine.refit(graph, drafts)
    refined = engine.pairs(graph, planes)
    y = engine.pointnet("point3", graph, refined, *ends("point3", x, engine.describe(graph, graph.sharp, planes)))
    x = engine.linear("latent", x, y)
    del y
    edges = engine.score("discriminator", graph, refined, *ends("discriminator", x))
    return Prediction(planes, engine.linear("type", x, relu=False)[:, :7], drafts, edges)


def _unet(engine: Engine, pyramid: list[Level], x: Array) -> Array:
    if not pyramid:
        return x
    level, depth = pyramid[0], len(VOXEL_CELLS) - len(pyramid)
    coarse = engine.convolve(f"down{depth}", engine.pool(x, level), level)
    coarse = engine.convolve(f"up{depth}", _unet(engine, pyramid[1:], coarse), level)
    return engine.unpool(x, coarse, level)


def weight_shapes() -> dict[str, tuple[int, ...]]:
    """Every tensor of a model. Output widths are multiples of 16, for the CPU's vector kernels."""
    dense = {"embed": (38, 32), "mix": (64, 32), "latent": (64, 32), "type": (32, 16)}
    pair = {
        "point1": (CELL_WIDTH, 16),
        "point2": (32, 16),
        "point3": (32 + CELL_WIDTH, 16),
        "draft": (32, 16),
        "discriminator": (32, 32),
    }
    shapes: dict[str, tuple[int, ...]] = {}
    for name, (inputs, hidden) in pair.items():
        dense |= {f"{name}.near": (inputs, hidden), f"{name}.far": (inputs, hidden)}
        shapes[f"{name}.pair"] = (PAIR_WIDTH, hidden)
    for name in ("draft", "discriminator"):
        shapes |= {f"{name}.out": (pair[name][1],), f"{name}.bias": (1,)}
    dense |= {f"{way}{depth}": (27 * 32, 32) for way in ("down", "up") for depth in range(len(VOXEL_CELLS))}
    for name, shape in dense.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[1:]}
    return shapes
