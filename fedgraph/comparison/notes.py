"""The notes under a comparison's tables, which say how its numbers were obtained."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from fedgraph.comparison.bootstrap import ENOUGH_SAMPLES
from fedgraph.comparison.plan import PlannedRun
from fedgraph.comparison.results import Result
from fedgraph.report.wording import counted, data_caveats, scoring_sentences, target_percent
from fedgraph.runs.saved_run import SavedRun


def comparison_notes(
    runs: Mapping[PlannedRun, SavedRun], results: Sequence[Result], target: float
) -> list[str]:
    names = {result.variant: result.name for result in results}
    summaries = {names[planned.variant]: saved.summary or {} for planned, saved in runs.items()}
    return [
        *_grouped({name: data_caveats(summary) for name, summary in summaries.items()}),
        *_grouped({result.name: _duplicate_notes(result) for result in results}),
        *_design_notes(list(runs)),
        "Balanced accuracy is a mean over clients. Macro-F1 and AUC are means over classes, from all clips.",
        f"Rounds are counted up to the first scored one with {target_percent(target)} of all clips correct.",
        *_grouped({names[planned.variant]: _interval_notes(saved) for planned, saved in runs.items()}),
        *_grouped({name: scoring_sentences(summary) for name, summary in summaries.items()}),
        *_grouped({name: summary.get("privacy_statement", []) for name, summary in summaries.items()}),
        *(
            f"The row called {name} was run as {variant}."
            for variant, name in names.items()
            if name.lower() != variant.lower()
        ),
    ]


def _duplicate_notes(result: Result) -> list[str]:
    if not result.duplicates:
        return []
    return [
        f"The training clips hold an exact copy of {counted(result.duplicates, 'held-out clip')}. "
        "Only the accuracy without duplicates leaves such clips out."
    ]


def _interval_notes(run: SavedRun) -> list[str]:
    every = run.config.federation.score_every
    if min(every, run.config.train.rounds) == 1:
        return []
    scored = "the last round" if every >= run.config.train.rounds else f"one round in {every}"
    return [f"Only {scored} was scored, so the target may have been reached earlier."]


def _design_notes(plan: Sequence[PlannedRun]) -> Iterator[str]:
    seeds, folds = len({planned.seed for planned in plan}), len({planned.fold for planned in plan})
    if seeds > 1:
        yield f"Figures are means over {seeds} seeds, and ± is the standard deviation over seeds."
    else:
        yield "There is one seed, so the intervals leave out the noise between seeds."
    yield "Intervals resample whole subjects and seeds."
    if seeds < ENOUGH_SAMPLES:
        yield (
            f"With fewer than {ENOUGH_SAMPLES} seeds, an interval that holds 0 says little. "
            "List more in --seeds."
        )
    if folds > 1:
        yield f"Each subject is scored once, in one of {folds} folds."
    if streams := list(dict.fromkeys(planned.stream for planned in plan if planned.stream)):
        yield f"Each row adds the logits of one model per stream: {', '.join(streams)}."
    if len(streams) > 1:
        yield "Accuracy by round, and so the rounds to the target, is the mean of the streams scored apart."


def _grouped(sentences: Mapping[str, list[str]]) -> list[str]:
    """Each sentence once, prefixed with the rows that it applies to, unless it applies to all."""
    rows = defaultdict(list)
    for name, own in sentences.items():
        for sentence in own:
            rows[sentence].append(name)
    return [s if len(names) == len(sentences) else f"{', '.join(names)}: {s}" for s, names in rows.items()]
