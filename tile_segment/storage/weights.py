"""Model weights and training checkpoints, as safetensors.

A model file holds the surface network, the object network under the prefix `objects.`, or both.
"""

import hashlib
import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file, save

from tile_segment.errors import TileSegmentError
from tile_segment.geometry.planes import CELL_WIDTH
from tile_segment.inference.network import weight_shapes

FORMAT, FIRST_FORMAT = "tile-segment weights 2", "tile-segment weights 1"
OBJECT_PREFIX = "objects."
SHIPPED = Path(__file__).parents[1] / "inference" / "primitivenet.safetensors"
SHIPPED_OBJECTS = Path(__file__).parents[1] / "objects" / "asnet.safetensors"
SCALE = Path(__file__).parents[1] / "inference" / "scale" / "scale.safetensors"
JUDGES = [Path(__file__).parents[1] / "merge" / "scene" / f"{name}.safetensors" for name in ("gaps", "shapes")]


@dataclass(frozen=True)
class Weights:
    tensors: dict[str, np.ndarray]
    metadata: dict[str, str]

    @property
    def digest(self) -> str:
        return hashlib.sha256(save(self.tensors)).hexdigest()[:16]

    @property
    def classes(self) -> dict[int, str]:
        """The object network's, in the order of its outputs: the value in `object_class`, and the name."""
        return {int(value): str(name) for value, name in json.loads(self.metadata.get("classes", "{}")).items()}

    def part(self, objects: bool) -> "Weights":
        """One of the two networks, without its prefix. It has no tensors if the file lacks it."""
        own = (name for name in self.tensors if name.startswith(OBJECT_PREFIX) == objects)
        return Weights({name.removeprefix(OBJECT_PREFIX): self.tensors[name] for name in own}, self.metadata)


def read_weights(path: str) -> Weights:
    """All that a file holds."""
    try:
        with safe_open(path, "numpy") as file:
            weights = Weights({name: file.get_tensor(name) for name in file.keys()}, file.metadata() or {})  # noqa: SIM118
        known = weights.metadata.get("format") in (FORMAT, FIRST_FORMAT) and all(
            0 <= value < 256 for value in weights.classes
        )
    except (OSError, SafetensorError, TypeError, ValueError, AttributeError) as error:
        raise TileSegmentError(f"{path} cannot be read as a safetensors model: {error}") from error
    if not known or not weights.tensors:
        raise _unusable(path)
    return _with_traits(weights) if weights.metadata["format"] == FIRST_FORMAT else weights


def _with_traits(weights: Weights) -> Weights:
    """Format 1 saw nothing of a cell's scale. Its layers get zeros for those inputs, which come last."""
    tensors = dict(weights.tensors)
    for name, tensor in weights.tensors.items():
        if re.fullmatch(r"(mean\.)?point[13]\.(near|far)\.weight", name) and tensor.ndim == 2:
            tensors[name] = np.pad(tensor, ((0, CELL_WIDTH - 16), (0, 0)))
    return Weights(tensors, weights.metadata)


def load_weights(path: str | None = None) -> Weights:
    """The surface network at `path`, or the shipped one if there is none."""
    weights = read_weights(path or str(SHIPPED)).part(objects=False)
    return _checked(weights, weight_shapes(), path) if weights.tensors else load_weights()


def load_object_weights(path: str | None = None) -> Weights:
    """The object network at `path`, or the shipped one if there is none."""
    from tile_segment.objects import network

    weights = read_weights(path or str(SHIPPED_OBJECTS)).part(objects=True)
    shapes = network.weight_shapes(len(weights.classes))
    return _checked(weights, shapes, path) if weights.tensors else load_object_weights()


@cache
def load_scale_weights() -> dict[str, np.ndarray]:
    """The shipped network that reads the scale of each place."""
    return load_file(SCALE)


def load_judges() -> list[dict[str, np.ndarray]]:
    """The shipped networks that judge gaps and shapes."""
    return [*map(load_file, JUDGES)]


def save_weights(path: str, tensors: dict[str, np.ndarray], metadata: dict[str, str]) -> None:
    """The file appears whole or not at all."""
    partial = Path(f"{path}.partial")
    partial.write_bytes(save(tensors, metadata | {"format": FORMAT}))
    os.replace(partial, path)


def _checked(weights: Weights, shapes: Mapping[str, tuple[int, ...]], path: str | None) -> Weights:
    """The kernels do not check bounds, so every shape is checked here."""
    for name, shape in shapes.items():
        tensor = weights.tensors.get(name)
        if tensor is None or (tensor.shape, tensor.dtype) != (shape, np.float32) or not np.isfinite(tensor).all():
            raise _unusable(path)
    return weights


def _unusable(path: str | None) -> TileSegmentError:
    return TileSegmentError(f"{path} is not a model for this version. Make one with `tile-segment train`.")
