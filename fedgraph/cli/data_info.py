"""`fedgraph data info`"""

import json
from typing import Any

from fedgraph.cli import options

_SUBJECTS_NAMED = 6


def command(
    dataset: options.Dataset = None,
    data: options.Data = None,
    layout: options.Layout = None,
    clients_by: options.ClientsBy = None,
    clients: options.Clients = None,
    split: options.Split = None,
    seed: options.Seed = None,
    config: options.Config = None,
    settings: options.Settings = None,
    as_json: options.Json = False,
) -> None:
    """Show a data set's clips, classes and clients, as a run with these options would have them."""
    from fedgraph.config import load_config
    from fedgraph.data.federated import load_federated_data
    from fedgraph.data.summary import summarise

    chosen = load_config(
        config,
        settings,
        dataset=dataset,
        data=data,
        layout=layout,
        clients_by=clients_by,
        clients=clients,
        split=split,
        seed=seed,
    )
    summary = summarise(load_federated_data(chosen.data, chosen.seed))
    if as_json:
        print(json.dumps(summary, indent=2))
    else:
        _print(summary, scored="validation" if chosen.data.validation else "test")


def _print(summary: dict[str, Any], scored: str) -> None:
    from rich.table import Column, Table

    from fedgraph.console import stdout

    def table(first: str, *others: str) -> Table:
        columns = (Column(heading, justify="right", overflow="fold") for heading in others)
        return Table(Column(first, overflow="fold"), *columns, box=None, pad_edge=False)

    frames, subjects = summary["frames"], summary["subjects"]
    stdout.print(
        f"{summary['dataset']}{' (synthetic)' if summary['synthetic'] else ''}: {summary['clips']:,} clips, "
        f"{len(summary['classes'])} classes, {len(subjects) or 'unknown'} subjects\n"
        f"{summary['joints']} joints ({summary['layout']}), {summary['persons']} person(s), "
        f"{frames['min']:,} to {frames['max']:,} frames (median {frames['median']:,})\n"
    )
    classes = table("class", "clips")
    for name, count in zip(summary["classes"], summary["class_clips"], strict=True):
        classes.add_row(name, f"{count:,}")
    stdout.print(classes)

    stdout.print(f"\nClients by {summary['clients_by']}, split '{summary['split']}':")
    clients = table("client", "train clips", f"{scored} clips", "train subjects", f"{scored} subjects")
    for client in summary["clients"]:
        held_out = client["test_subjects"]
        named = f" ({', '.join(held_out)})" if 0 < len(held_out) <= _SUBJECTS_NAMED else ""
        counts = client["train_clips"], client["test_clips"], len(client["train_subjects"])
        clients.add_row(client["name"], *(f"{count:,}" for count in counts), f"{len(held_out)}{named}")
    stdout.print(clients)

    if summary["skipped"]:
        stdout.print(f"\nSkipped ({len(summary['skipped']):,}):")
        for clip in summary["skipped"]:
            stdout.print(f"  {clip['path']}: {clip['reason']}")
