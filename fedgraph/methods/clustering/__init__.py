"""Parts that the clustered methods share."""
