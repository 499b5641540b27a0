"""PyTorch Geometric layers for skeleton sequences."""
