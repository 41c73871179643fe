"""The network on a GPU, as torch operations and Triton kernels."""
