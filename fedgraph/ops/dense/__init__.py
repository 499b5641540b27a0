"""The temporal convolution and the batch norm, with kernels for the CPU."""
