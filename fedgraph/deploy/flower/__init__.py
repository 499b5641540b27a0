"""Carries messages over Flower: starts its processes, and runs the two relays inside them."""
