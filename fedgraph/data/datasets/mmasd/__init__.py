"""MMASD and MMASD+."""
