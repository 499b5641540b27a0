"""Divides a simulation's clients among worker processes, started by `--workers` or by torchrun.

Read `coordinator` and `worker` first: they are the two sides of a run, and `protocol` lists their messages.
The coordinator's round loop calls `runner`, which reaches the workers through `worker_pool`. Each worker
answers in its `worker_loop`. Between the coordinator and each worker lies one `connection`.
"""
