"""Runs: building one from a configuration, training it in its folder, and reading that folder."""
