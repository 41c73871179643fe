"""Inference for one job: from its points to a score for every edge between its cells."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from tile_segment.geometry.cells import Cells, Layout, make_cells
from tile_segment.geometry.cloud import Cloud, sort_points
from tile_segment.inference.gpu.halves import run_within_memory
from tile_segment.inference.network import Engine, predict
from tile_segment.inference.scale.fields import lay_out


@dataclass(frozen=True)
class Scored:
    """The arrays have a row for each cell, and are those of `network.Graph` and `network.Prediction`."""

    cloud: Cloud
    layout: Layout
    cells: Cells
    neighbours: np.ndarray
    planes: np.ndarray
    types: np.ndarray
    edges: np.ndarray


def score_edges(xyz: np.ndarray, engine: Engine, scale: Mapping[str, np.ndarray], finest: float | None) -> Scored:
    """`scale` is the scale network's weights, and `finest` the least size of a cell in metres, if one was chosen."""
    cloud = sort_points(xyz, finest)
    layout = lay_out(cloud, scale, finest)
    cells = make_cells(cloud, layout)
    return Scored(cloud, layout, cells, *run_within_memory(partial(_run_network, engine), cells))


def _run_network(engine: Engine, cells: Cells) -> list[np.ndarray]:
    with engine.turn():
        graph = engine.graph(cells)
        prediction = predict(engine, graph)
        on_host = list(map(engine.to_host, [graph.neighbours, prediction.planes, prediction.types, prediction.edges]))
        del graph, prediction  # before the next job's turn
    return on_host
