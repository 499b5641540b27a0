"""Trains the runs that a comparison lacks, then writes its tables and figures."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fedgraph.comparison.figures import accuracy_picture, rounds_picture
from fedgraph.comparison.formats import classes_csv, latex, markdown, results_csv
from fedgraph.comparison.notes import comparison_notes
from fedgraph.comparison.plan import PlannedRun, plan_runs
from fedgraph.comparison.results import DEFAULT_BASELINES, Result, compile_results, default_target
from fedgraph.comparison.rows import baseline_variants, row_names
from fedgraph.comparison.stored_options import store_options, stored_defaults_version
from fedgraph.comparison.tables import TextTable, class_tables, text_tables
from fedgraph.comparison.trials import Trial
from fedgraph.config import RunConfig
from fedgraph.console import log
from fedgraph.errors import InputError, RunError
from fedgraph.files import write_text
from fedgraph.report.html import render
from fedgraph.report.style import drawing
from fedgraph.runs.configuration import check_config, load_run_config, method_settings
from fedgraph.runs.folder import RUNS, RunFolder
from fedgraph.runs.saved_run import SavedRun
from fedgraph.runs.summary import RunResult


@dataclass(frozen=True)
class Comparison:
    """A finished comparison. `target` is the accuracy that rounds are counted up to."""

    path: Path
    results: list[Result]
    target: float
    tables: list[TextTable]
    class_tables: list[TextTable]
    notes: list[str]


def compare(
    train: Callable[..., RunResult],
    methods: str,
    seeds: str,
    *,
    folds: int | None = None,
    streams: str | None = None,
    validation: bool = False,
    baselines: Sequence[str] | None = None,
    names: Sequence[str] | None = None,
    target_accuracy: float | None = None,
    real_names: bool = False,
    settings: Sequence[str] | None = None,
    out: Path | None = None,
    **options: Any,
) -> Comparison:
    """`train` is `fedgraph.run`, and takes `options`. Finished runs are kept, and interrupted ones resume."""
    plan = plan_runs(methods, seeds, folds, streams)
    shown = row_names(list(dict.fromkeys(planned.variant for planned in plan)), names or ())
    against = baseline_variants(shown, baselines) if baselines else DEFAULT_BASELINES
    if target_accuracy is not None and not 0 < target_accuracy <= 1:
        raise InputError(f"--target-accuracy is {target_accuracy:g}. Give a fraction, as in 0.6 for 60%.")
    shared = [*(settings or ()), *(["data.validation=true"] if validation else [])]
    config = _checked_config(plan[0], shared, folds, options)
    out = out or RUNS / f"compare-{config.data.dataset}"
    if (version := stored_defaults_version(out)) is not None:
        shared.insert(0, f"defaults_version={version}")  # a comparison keeps the defaults that it began with
    # Every run is checked before the first one trains.
    configs = {planned: _checked_config(planned, shared, folds, options) for planned in plan}
    if config.data.seed is None:
        shared.insert(0, "data.seed=0")  # the same split under every seed
    if RunFolder(out).started:
        raise InputError(f"{out} holds a single run. Choose another --out for the comparison.")
    store_options(out, configs)
    runs = {}
    for number, planned in enumerate(plan, start=1):
        log.info("Run %d of %d", number, len(plan))
        result = train(**options, **planned.options(shared, folds), out=out / planned.folder, resume=True)
        runs[planned] = SavedRun(result.path)
    trials, first = _trials(runs, real_names), runs[plan[0]]
    target = target_accuracy or default_target(trials)
    results = compile_results(trials, target, against, shown)
    tables, by_class = text_tables(results, target), class_tables(results)
    comparison = Comparison(out, results, target, tables, by_class, comparison_notes(runs, results, target))
    try:
        _write_files(comparison, first)
    except OSError as error:
        raise RunError(
            f"Cannot write the tables in {out}: {error.strerror}. The runs are safe. "
            "Remove the cause, then repeat the command."
        ) from None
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
    check_config(config)
    return config


def _trials(runs: dict[PlannedRun, SavedRun], real_names: bool) -> dict[str, list[Trial]]:
    nested: Any = defaultdict(lambda: defaultdict(lambda: defaultdict(list)))
    for planned, saved in runs.items():
        nested[planned.variant][planned.seed][planned.fold].append(saved)
    return {
        variant: [Trial.of(list(by_fold.values()), real_names) for by_fold in by_seed.values()]
        for variant, by_seed in nested.items()
    }


def _write_files(comparison: Comparison, first: SavedRun) -> None:
    results, notes, data = comparison.results, comparison.notes, first.config.data
    with drawing():
        pictures = [accuracy_picture(results), rounds_picture(results, comparison.target)]
    context = {"dataset": data.dataset, "synthetic": first.setup.synthetic, "validation": data.validation}
    tables = [*comparison.tables, *comparison.class_tables]
    for name, text in {
        "comparison.md": markdown(tables, notes),
        "comparison.tex": latex(tables, notes),
        "comparison.csv": results_csv(results, context | {"target_accuracy": comparison.target}),
        "comparison-classes.csv": classes_csv(results),
        "comparison.html": render(
            "comparison", dataset=data.dataset, comparison=comparison, pictures=pictures
        ),
    }.items():
        write_text(comparison.path / name, text)
    for picture in pictures:
        picture.save(comparison.path)
