"""How CPU kernels are compiled and run."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numba

_njit: Any = numba.njit  # its stubs lack some options

# Kernels release the GIL and start no threads, so that Dask can run one job on each core.
kernel: Callable[[Callable[..., Any]], Any] = _njit(cache=True, nogil=True, error_model="numpy")
# A part that only kernels call. It is cached with its callers, and needs no Python entry point.
subroutine: Callable[[Callable[..., Any]], Any] = _njit(
    error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True
)
# The same for a hot part that allocates nothing: without reference counts it costs nothing to call.
inline: Callable[[Callable[..., Any]], Any] = _njit(
    error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True, forceinline=True, _nrt=False
)


def spread(work: Callable[..., None], rows: int, threads: int, *arguments: Any) -> None:
    """Run `work(start, stop, *arguments)` over `rows` rows, on up to `threads` cores."""
    parts = max(1, min(threads, rows // 256))
    if parts == 1:
        work(0, rows, *arguments)
        return
    with ThreadPoolExecutor(parts) as pool:
        list(pool.map(lambda i: work(rows * i // parts, rows * (i + 1) // parts, *arguments), range(parts)))
