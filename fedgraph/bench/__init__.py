"""Benchmarks of the operators, layers and models against plain-PyTorch baselines."""
