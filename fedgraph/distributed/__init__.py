"""Sharded runs: the clients are divided among worker processes, started by `--workers` or torchrun."""
