"""`fedgraph bench`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from fedgraph.cli.options import Json
from fedgraph.console import log


def command(
    cases: Annotated[
        list[str] | None,
        Argument(help="Names, families such as mix, patterns, or all. Without any, two minutes' worth."),
    ] = None,
    list_only: Annotated[bool, Option("--list", help="Name the cases, and time nothing.")] = False,
    device: Annotated[str, Option(help="auto, cpu, cuda or cuda:N.")] = "auto",
    backend: Annotated[str, Option(help="auto, fused or reference.")] = "auto",
    threads: Annotated[int | None, Option(min=1, help="CPU threads.")] = None,
    clips: Annotated[int | None, Option(min=1, help="Clips per step: 8, or 32 on a GPU.")] = None,
    seconds: Annotated[float, Option(min=0, help="How long to repeat a case, after three rounds.")] = 1.0,
    out: Annotated[Path | None, Option(help="The folder for bench.json and bench.png.")] = None,
    as_json: Json = False,
) -> None:
    """Time the operators, layers and models against plain PyTorch."""
    import torch

    from fedgraph.bench.cases import Case, select
    from fedgraph.bench.files import prepare_folder, save
    from fedgraph.bench.suite import run_cases
    from fedgraph.bench.table import render
    from fedgraph.ops.backend import resolve_backend
    from fedgraph.training.device import resolve_device

    if list_only:
        names = [case.name for case in select(cases or ["all"])]
        print(json.dumps(names) if as_json else "\n".join(names))
        return
    chosen, where = select(cases or []), resolve_device(device)
    resolve_backend(backend, where)  # so that its error leaves no empty folder
    folder = prepare_folder(out)
    if threads:
        torch.set_num_threads(threads)

    # A line per case, since redrawing a progress bar would take time from the kernels.
    def announce(case: Case) -> None:
        log.info("Timing %s (%d of %d)", case.name, chosen.index(case) + 1, len(chosen))

    report = run_cases(chosen, where, clips, seconds, announce, backend)
    print(json.dumps(report.to_dict(), indent=2) if as_json else render(report))
    save(report, folder)
    log.info("Wrote bench.json and bench.png to %s.", folder)
