"""Finding files in folders and zips, and noticing when they change."""
