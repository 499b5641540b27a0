"""`fedgraph run`."""

from fedgraph.cli import options
from fedgraph.errors import RunError


def command(
    method: options.Method = None,
    dataset: options.Dataset = None,
    data: options.Data = None,
    layout: options.Layout = None,
    model: options.Model = None,
    size: options.Size = None,
    clients_by: options.ClientsBy = None,
    clients: options.Clients = None,
    batch_size: options.BatchSize = None,
    split: options.Split = None,
    rounds: options.Rounds = None,
    seed: options.Seed = None,
    device: options.Device = None,
    precision: options.Precision = None,
    backend: options.Backend = None,
    workers: options.Workers = None,
    threads: options.Threads = None,
    config: options.Config = None,
    settings: options.Settings = None,
    out: options.Out = None,
    resume: options.Resume = False,
) -> None:
    """Train a federation, and score each client on its held-out clips."""
    arguments = dict(locals())
    try:
        from fedgraph.api import run
        from fedgraph.cli.results import print_result

        print_result(run(**arguments))
    except KeyboardInterrupt:
        raise RunError("Interrupted. Repeat the command with --resume to continue.") from None
