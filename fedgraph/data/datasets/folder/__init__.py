"""The user's own recordings, listed in a manifest."""
