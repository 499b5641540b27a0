"""Builds the kernels in `csrc`, caches them and loads them."""
