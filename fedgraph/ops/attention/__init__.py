"""STGAT's attention operators, with kernels for the CPU and for CUDA."""
