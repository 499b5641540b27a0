"""Logs each round's figures to the experiment trackers that the `tracking` key names."""
