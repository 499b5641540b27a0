"""Clients shared out among worker processes, which talk to one coordinator over torch.distributed."""
