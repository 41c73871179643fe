"""Model weights and training checkpoints, as safetensors."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file, save

from tile_segment.errors import TileSegmentError
from tile_segment.inference.network import weight_shapes

FORMAT = "tile-segment weights 1"
SHIPPED = Path(__file__).parents[1] / "inference" / "primitivenet.safetensors"
JUDGE = Path(__file__).parents[1] / "merge" / "shadows.safetensors"


@dataclass(frozen=True)
class Weights:
    tensors: dict[str, np.ndarray]
    metadata: dict[str, str]

    @property
    def digest(self) -> str:
        return hashlib.sha256(save(self.tensors)).hexdigest()[:16]


def load_weights(path: str | None = None) -> Weights:
    """The shipped model, or the one at `path`."""
    path = path or str(SHIPPED)
    try:
        with safe_open(path, "numpy") as file:
            weights = Weights({name: file.get_tensor(name) for name in file.keys()}, file.metadata() or {})  # noqa: SIM118
    except (OSError, SafetensorError, TypeError) as error:
        raise TileSegmentError(f"{path} cannot be read as a safetensors model: {error}") from error
    # The kernels do not check bounds, so every shape is checked here.
    found = {name: (tensor.shape, tensor.dtype) for name, tensor in weights.tensors.items()}
    if weights.metadata.get("format") != FORMAT or any(
        found.get(name) != (shape, np.float32) or not np.isfinite(weights.tensors[name]).all()
        for name, shape in weight_shapes().items()
    ):
        raise TileSegmentError(f"{path} is not a model for this version. Make one with `tile-segment train`.")
    return weights


def load_judge() -> dict[str, np.ndarray]:
    """The shipped network that judges gaps."""
    return load_file(JUDGE)


def save_weights(path: str, tensors: dict[str, np.ndarray], metadata: dict[str, str]) -> None:
    """The file appears whole or not at all."""
    partial = Path(f"{path}.partial")
    partial.write_bytes(save(tensors, metadata | {"format": FORMAT}))
    os.replace(partial, path)
