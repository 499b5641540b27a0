"""The clip store: a data set's clips, read once into a memory-mapped file."""
