"""How CPU kernels are compiled and run."""

import hashlib
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any

import numba

_njit: Any = numba.njit  # its stubs lack some options

_IMPORT = re.compile(rb"^from (tile_segment[\w.]*) import (\([^)]*|.*)", re.MULTILINE)

# A part that only kernels call. It is cached with its callers, and needs no Python entry point.
subroutine: Callable[[Callable[..., Any]], Any] = _njit(
    error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True
)
# The same for loops that should vectorise. Their sums may be taken in any order.
vectorised: Callable[[Callable[..., Any]], Any] = _njit(
    error_model="numpy",
    no_cpython_wrapper=True,
    no_cfunc_wrapper=True,
    _nrt=False,
    fastmath={"reassoc", "contract", "nsz"},
)
# The same for a hot part that allocates nothing: without reference counts it costs nothing to call.
inline: Callable[[Callable[..., Any]], Any] = _njit(
    error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True, forceinline=True, _nrt=False
)


def kernel(function: Callable[..., Any]) -> Any:
    """Kernels release the GIL and start no threads, so that Dask can run one job on each core."""
    compiled = _njit(cache=True, nogil=True, error_model="numpy")(function)
    # Numba stamps a cached kernel with its own file alone, although it holds code and constants from others too.
    compiled._cache._cache_file._source_stamp = _stamp(Path(function.__code__.co_filename))
    return compiled


@cache
def _stamp(module: Path) -> bytes:
    """A hash of a module's source, and of all that it imports from this package."""
    source = module.read_bytes()
    digest = hashlib.sha256(source)
    for origin, names in _IMPORT.findall(source):
        place = Path(__file__).parents[1].joinpath(*origin.decode().split("."))
        for path in [place / name for name in re.findall(r"\w+", names.decode())] if place.is_dir() else [place]:
            if path.with_suffix(".py").is_file():
                digest.update(_stamp(path.with_suffix(".py")))
    return digest.digest()


def spread(work: Callable[..., None], rows: int, threads: int, *arguments: Any) -> None:
    """Run `work(start, stop, *arguments)` over `rows` rows, on up to `threads` cores."""
    parts = max(1, min(threads, rows // 256))
    if parts == 1:
        work(0, rows, *arguments)
        return
    with ThreadPoolExecutor(parts) as pool:
        list(pool.map(lambda i: work(rows * i // parts, rows * (i + 1) // parts, *arguments), range(parts)))
