"""Decides for each run whether its models learned from a subject."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from pathlib import Path

from fedgraph.data.store.removal import StoreIndex
from fedgraph.data.subjects import is_subject
from fedgraph.errors import InputError
from fedgraph.report.wording import counted
from fedgraph.runs.folder import RunFolder, read_json
from fedgraph.runs.saved_run import SavedRun


class Use(IntEnum):
    """In rising order of what must be done about the run."""

    NONE = 0
    HELD_OUT = 1
    UNKNOWN = 2
    TRAINED = 3


@dataclass(frozen=True)
class Verdict:
    """How one run used the subject.

    Attributes:
        source: The run that it started from, under `model.init_from`.
        federation: The id that a coordinator's run shares with its sites' runs.
    """

    path: Path
    use: Use
    reason: str
    source: Path | None = None
    federation: str | None = None


def judge_runs(subject: str, folders: Iterable[Path], stores: Sequence[StoreIndex]) -> list[Verdict]:
    """The verdicts on these runs, and on those that they started from."""
    verdicts: dict[Path, Verdict] = {}
    pending = list(folders)
    while pending:
        if (path := pending.pop()) not in verdicts:
            verdicts[path] = verdict = _judge(subject, path, stores)
            if verdict.source and RunFolder(verdict.source).started:
                pending.append(verdict.source)
    # Weights pass from run to run, so this repeats until nothing changes.
    while changed := [new for old in verdicts.values() if (new := _inherited(old, verdicts)) != old]:
        verdicts |= {verdict.path: verdict for verdict in changed}
    return [verdicts[path] for path in sorted(verdicts)]


def _judge(subject: str, path: Path, stores: Sequence[StoreIndex]) -> Verdict:
    try:
        run, sites_file = SavedRun(path), RunFolder(path).sites_file
        source = Path(start).resolve() if (start := run.config.model.init_from) else None
        if sites_file.exists():
            reason = "it is a coordinator's run, and only the sites know who took part"
            return Verdict(path, Use.UNKNOWN, reason, source, read_json(sites_file).get("run"))
        use, reason = _recorded(subject, run) if run.setup.subjects else _deduced(subject, run, stores)
    except InputError as error:
        return Verdict(path, Use.UNKNOWN, str(error).rstrip("."))
    data = run.config.data
    where = f"{data.dataset} data{f' in {data.path}' if data.path else ''}"
    return Verdict(path, use, f"{reason} ({where})", source, run.setup.fingerprints.get("run"))


def _recorded(subject: str, run: SavedRun) -> tuple[Use, str]:
    uses = run.setup.subjects or []
    own = [each for each in uses if is_subject(subject, each.subject, each.site)]
    if trained := sum(each.train_clips for each in own):
        return Use.TRAINED, _clips_of(trained, (each.subject for each in own if each.train_clips))
    if any(each.train_clips and not each.subject for each in uses):
        return Use.UNKNOWN, "it was trained on clips without subject ids"
    if own:
        return Use.HELD_OUT, _clips_of(sum(each.test_clips for each in own), (each.subject for each in own))
    return Use.NONE, ""


def _deduced(subject: str, run: SavedRun, stores: Sequence[StoreIndex]) -> tuple[Use, str]:
    """For a run of release 0.1.0, which recorded only the clips that it scored."""
    scored = run.predictions
    fingerprint = run.setup.fingerprints.get("clips", "")
    store = next((each for each in stores if each.fingerprint == fingerprint), None)
    if store is None:
        own_ids = [name for name in (scored.subjects if scored else ()) if is_subject(subject, name, "")]
        if own_ids and not run.setup.shared_subjects:
            return Use.HELD_OUT, _clips_of(len(own_ids), own_ids)
        if run.setup.synthetic:
            return Use.NONE, ""
        return Use.UNKNOWN, "it does not record its subjects, and its clips are no longer in the cache"
    if not all(store.subjects):
        return Use.UNKNOWN, "it was trained on clips without subject ids"
    clips = set(range(len(store.subjects)))
    # In a trial, each site takes its own part of one data set.
    if run.config.data.clients_by == "site" and set(run.client_names) <= set(store.sites):
        clips = {clip for clip in clips if store.sites[clip] in run.client_names}
    own = clips.intersection(store.clips_of(subject))
    unscored = clips.difference(scored.clips.tolist() if scored else ())
    if not own & unscored:
        return Use.HELD_OUT if own else Use.NONE, _clips_of(len(own), (store.subjects[clip] for clip in own))
    found = _clips_of(len(own & unscored), (store.subjects[clip] for clip in own & unscored))
    if len(unscored) == sum(client.train_clips for client in run.setup.clients):
        return Use.TRAINED, found
    return Use.UNKNOWN, f"its data has {found}, and it does not record which clips it trained on"


def _inherited(verdict: Verdict, verdicts: dict[Path, Verdict]) -> Verdict:
    """The verdict, raised to that of a run whose weights reached this one."""
    others = [(Use.UNKNOWN, f"it started from {verdict.source}, which is gone")] if verdict.source else []
    if verdict.source in verdicts:
        others = [(verdicts[verdict.source].use, f"it started from {verdict.source}")]
    others += [
        (Use.TRAINED, f"it shares its federated model with {other.path}")
        for other in verdicts.values()
        if other.use == Use.TRAINED and verdict.federation and other.federation == verdict.federation
    ]
    use, reason = max(others, key=lambda other: other[0], default=(Use.NONE, ""))
    return replace(verdict, use=use, reason=reason) if use > max(verdict.use, Use.HELD_OUT) else verdict


def _clips_of(count: int, ids: Iterable[str]) -> str:
    names = " and ".join(repr(str(name)) for name in sorted(set(ids)))
    return f"{counted(count, 'clip')} of {names}"
