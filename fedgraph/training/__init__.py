"""Local training at one client: the loop, the learner, the optimiser and the loss."""
