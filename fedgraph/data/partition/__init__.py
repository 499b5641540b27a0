"""Dividing clips between training and testing, and among clients."""
