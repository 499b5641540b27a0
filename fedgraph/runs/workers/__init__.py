"""The processes of a sharded run: started by `--workers`, or by torchrun."""
