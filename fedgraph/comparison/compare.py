"""Trains the runs that a comparison lacks, then writes its tables and figures."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fedgraph.comparison.figure import accuracy_picture
from fedgraph.comparison.formats import csv_text, latex, markdown
from fedgraph.comparison.plan import PlannedRun, plan_runs
from fedgraph.comparison.results import Result, compile_results
from fedgraph.comparison.stored_options import store_options
from fedgraph.comparison.tables import TextTable, text_tables
from fedgraph.comparison.trials import Trial
from fedgraph.config import RunConfig
from fedgraph.console import log
from fedgraph.errors import InputError
from fedgraph.files import write_text
from fedgraph.report.html import render
from fedgraph.report.wording import counted, data_caveats, scoring_sentences
from fedgraph.runs.configuration import load_run_config, method_settings
from fedgraph.runs.folder import RUNS, RunFolder
from fedgraph.runs.saved_run import SavedRun
from fedgraph.runs.summary import RunResult


@dataclass(frozen=True)
class Comparison:
    path: Path
    results: list[Result]
    tables: list[TextTable]
    notes: list[str]


def compare(
    train: Callable[..., RunResult],
    methods: str,
    seeds: str,
    *,
    folds: int | None = None,
    streams: str | None = None,
    validation: bool = False,
    real_names: bool = False,
    settings: Sequence[str] | None = None,
    out: Path | None = None,
    **options: Any,
) -> Comparison:
    """`train` is `fedgraph.run`, and takes `options`. Finished runs are kept, and interrupted ones resume."""
    plan = plan_runs(methods, seeds, folds, streams)
    shared = [*(settings or ()), *(["data.validation=true"] if validation else [])]
    # Every run is checked before the first one trains.
    configs = {planned: _checked_config(planned, shared, folds, options) for planned in plan}
    config = configs[plan[0]]
    if config.data.seed is None:
        shared.insert(0, "data.seed=0")  # the same split under every seed
    out = out or RUNS / f"compare-{config.data.dataset}"
    if RunFolder(out).started:
        raise InputError(f"{out} holds a single run. Choose another --out for the comparison.")
    store_options(out, configs)
    runs = {}
    for number, planned in enumerate(plan, start=1):
        log.info("Run %d of %d", number, len(plan))
        result = train(**options, **planned.options(shared, folds), out=out / planned.folder, resume=True)
        runs[planned] = SavedRun(result.path)
    results = compile_results(_trials(runs, real_names))
    comparison = Comparison(out, results, text_tables(results), _notes(runs))
    _write_files(comparison, runs[plan[0]])
    return comparison


def _checked_config(planned: PlannedRun, shared: list[str], folds: int | None, options: Any) -> RunConfig:
    config = load_run_config(required=("dataset",), **options, **planned.options(shared, folds))
    if (config.seed, config.method["name"]) != (planned.seed, planned.method):
        raise InputError("A setting changes the seed or the method. Choose those with --seeds and --methods.")
    try:
        method_settings(config)
    except InputError as error:
        if not any(setting.startswith("method.") for setting in shared):
            raise
        hint = "To give a setting to one method alone, write --set methods.NAME.KEY=VALUE."
        raise InputError(f"For {planned.variant}: {error} {hint}") from None
    return config


def _trials(runs: dict[PlannedRun, SavedRun], real_names: bool) -> dict[str, list[Trial]]:
    nested: Any = defaultdict(lambda: defaultdict(lambda: defaultdict(list)))
    for planned, saved in runs.items():
        nested[planned.variant][planned.seed][planned.fold].append(saved)
    return {
        variant: [Trial.of(list(by_fold.values()), real_names) for by_fold in by_seed.values()]
        for variant, by_seed in nested.items()
    }


def _notes(runs: dict[PlannedRun, SavedRun]) -> list[str]:
    summaries = {planned.variant: saved.summary or {} for planned, saved in runs.items()}
    notes = _grouped({variant: data_caveats(summary) for variant, summary in summaries.items()})
    seeds, folds = ({getattr(planned, key) for planned in runs} for key in ("seed", "fold"))
    notes.append(
        f"Figures are means over {counted(len(seeds), 'seed')}, and ± is the standard deviation over seeds."
        if len(seeds) > 1
        else "There is one seed, so the intervals leave out the noise between seeds."
    )
    notes.append("Intervals resample whole subjects and seeds. One that holds 0 is within noise.")
    if len(folds) > 1:
        notes.append(f"Each subject is scored once, in one of {len(folds)} folds.")
    if streams := list(dict.fromkeys(planned.stream for planned in runs if planned.stream)):
        notes.append(f"Each row adds the logits of one model per stream: {', '.join(streams)}.")
    return notes + _grouped({variant: scoring_sentences(summary) for variant, summary in summaries.items()})


def _grouped(sentences: dict[str, list[str]]) -> list[str]:
    """Each sentence once, prefixed with the variants that it applies to, unless it applies to all."""
    variants = defaultdict(list)
    for variant, own in sentences.items():
        for sentence in own:
            variants[sentence].append(variant)
    return [s if len(who) == len(sentences) else f"{', '.join(who)}: {s}" for s, who in variants.items()]


def _write_files(comparison: Comparison, first: SavedRun) -> None:
    tables, notes, picture = comparison.tables, comparison.notes, accuracy_picture(comparison.results)
    data = first.config.data
    context = {"dataset": data.dataset, "synthetic": first.setup.synthetic, "validation": data.validation}
    for extension, text in {
        "md": markdown(tables, notes),
        "tex": latex(tables, notes),
        "csv": csv_text(comparison.results, context),
        "html": render("comparison", dataset=data.dataset, tables=tables, notes=notes, pictures=[picture]),
        "svg": picture.svg.decode(),
    }.items():
        write_text(comparison.path / f"comparison.{extension}", text)
