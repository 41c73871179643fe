"""The formulas of `planes.py` as Triton functions. Lanes are (cells, 16) blocks, and single values (cells, 1)."""

from types import FunctionType
from typing import Any

import triton
import triton.language as tl

from tile_segment.geometry import lanes, planes

WIDTH = tl.constexpr(lanes.WIDTH)
# A kernel that takes any number of rows without compiling again.
kernel = triton.jit(do_not_specialize=["count"])


@triton.jit
def total(a: tl.tensor) -> tl.tensor:
    return tl.sum(a, 1, keep_dims=True)


@triton.jit
def lowest(a: tl.tensor) -> tl.tensor:
    return tl.min(a, 1, keep_dims=True)


@triton.jit
def root(a: tl.tensor) -> tl.tensor:
    return tl.sqrt(a)


@triton.jit
def magnitude(a: tl.tensor) -> tl.tensor:
    return tl.abs(a)


@triton.jit
def at_most(a: tl.tensor, b: tl.tensor) -> tl.tensor:
    return (a <= b).to(tl.float32)


@triton.jit
def lane(a: tl.tensor, index: tl.tensor) -> tl.tensor:
    return total(tl.where(tl.arange(0, WIDTH)[None, :] == index, a, 0.0))


def _translate() -> dict[str, Any]:
    """Compile the source of each formula in a scope where its names mean Triton's operations."""
    scope: dict[str, Any] = {"__name__": planes.__name__, "tl": tl, "abs": magnitude}
    scope |= {"total": total, "lowest": lowest, "root": root, "at_most": at_most, "lane": lane}
    scope |= dict.fromkeys(("Lanes", "Vector", "Plane"), tl.tensor)
    for name, value in vars(planes).items():
        if type(value) in (int, float):
            scope[name] = tl.constexpr(value)
        elif isinstance(value, FunctionType) and value.__module__ == planes.__name__:
            scope[name] = triton.jit(FunctionType(value.__code__, scope, name))
    return scope


_scope = _translate()
fit_plane, sharp_weights, trusted_weights = _scope["fit_plane"], _scope["sharp_weights"], _scope["trusted_weights"]
pair_features, cell_features = _scope["pair_features"], _scope["cell_features"]
