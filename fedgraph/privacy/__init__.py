"""Differential privacy and secure aggregation, which wrap a method without its knowledge."""
