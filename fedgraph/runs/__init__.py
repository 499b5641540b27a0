"""A run from start to finish: its configuration becomes a federation, and its results a folder."""
