"""The steps from a stored clip to a model's input. Missing joints are NaN throughout."""
