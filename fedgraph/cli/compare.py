"""`fedgraph compare`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from fedgraph.cli import options
from fedgraph.cli.results import print_table
from fedgraph.console import stdout
from fedgraph.errors import RunError


def command(
    methods: Annotated[str, Option(help="As in local,fedavg,apfl. A variant is METHOD+KEY=VALUE.")],
    seeds: Annotated[str, Option(help="Each method runs once per seed.")] = "0,1,2",
    folds: Annotated[int | None, Option(help="Cross-validate over this many folds of subjects.")] = None,
    validation: Annotated[
        bool, Option("--validation", help="Score held-out training subjects, never the test subjects.")
    ] = False,
    streams: Annotated[str | None, Option(help="An ensemble, as in joint,bone,motion.")] = None,
    baselines: Annotated[
        list[str] | None,
        Option(
            "--baseline",
            metavar="ROW",
            help="Take differences from this row, not fedavg and local. May be repeated.",
        ),
    ] = None,
    names: Annotated[
        list[str] | None,
        Option("--name", metavar="ROW=NAME", help="A row's name in tables and figures. May be repeated."),
    ] = None,
    target_accuracy: Annotated[
        float | None,
        Option(help="Count rounds up to this accuracy, as in 0.6. By default, 90% of the best row's."),
    ] = None,
    real_names: options.RealNames = False,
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
    device: options.Device = None,
    precision: options.Precision = None,
    backend: options.Backend = None,
    workers: options.Workers = None,
    threads: options.Threads = None,
    config: options.Config = None,
    settings: options.Settings = None,
    out: Annotated[Path | None, Option(help="By default, runs/compare-DATASET.")] = None,
    resume: Annotated[bool, Option("--resume", help="Implied: finished runs are always kept.")] = False,
) -> None:
    """Run methods × seeds on identical splits, and say which differences are real."""
    arguments = {name: value for name, value in locals().items() if name != "resume"}
    try:
        from fedgraph.api import run
        from fedgraph.comparison.compare import compare

        comparison = compare(run, **arguments)
    except KeyboardInterrupt:
        raise RunError("Interrupted. Repeat the command to continue.") from None
    # The long tables go first, so that the main ones stay on the screen.
    for table in (*comparison.class_tables, *comparison.tables):
        stdout.print(table.title)
        print_table(table.header, table.rows)
    for note in comparison.notes:
        stdout.print(note)
    stdout.print(
        f"Saved as {comparison.path / 'comparison'}.html, .md, .tex and .csv, with figures in SVG and PDF."
    )
