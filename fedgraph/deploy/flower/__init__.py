"""Flower as the transport: its processes, and the two relays that run inside them."""
