"""Checkpoints: one folder for each round, which appears whole or not at all."""
