"""`fedgraph audit`: how well a run's model tells the people that it was trained on from others."""
