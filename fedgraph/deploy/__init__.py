"""Federations of real sites, each of which keeps its own data. Only `flower` knows the transport."""
