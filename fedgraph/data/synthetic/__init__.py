"""The generated people of the demo data set."""
