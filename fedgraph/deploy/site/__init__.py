"""A site in a real federation."""
