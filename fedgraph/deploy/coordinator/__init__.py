"""The coordinator of a federation of real sites."""
