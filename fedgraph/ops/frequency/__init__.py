"""FreqMixFormer's operators, with kernels for the CPU."""
