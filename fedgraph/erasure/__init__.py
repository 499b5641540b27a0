"""What `fedgraph data forget` looks for: the stores that hold a person, and the runs that used them."""
