"""The network on a CPU, as Numba kernels."""
