"""`fedgraph data forget`"""

from difflib import get_close_matches
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from fedgraph.console import stdout
from fedgraph.errors import InputError, RunError
from fedgraph.report.wording import counted

if TYPE_CHECKING:
    from fedgraph.data.store.removal import StoreIndex
    from fedgraph.erasure.runs import Verdict

_FILES_NAMED = 10


def command(
    subject: Annotated[str, Option(metavar="ID", help="The person's subject id.")],
    folders: Annotated[
        list[Path] | None,
        Argument(
            metavar="[FOLDER]...",
            help="Where else to look for runs and caches, such as a site's folder. By default, here.",
        ),
    ] = None,
    yes: Annotated[bool, Option("--yes", help="Delete without asking.")] = False,
) -> None:
    """Remove a person's motion from the cache, and list the runs that were trained on them."""
    if not subject.strip():
        raise InputError("--subject is empty. Give the person's id, as `fedgraph data info --json` lists it.")
    from fedgraph.data.store.removal import delete_store
    from fedgraph.erasure.runs import judge_runs
    from fedgraph.erasure.search import search
    from fedgraph.paths import cache_dir

    folders = folders or [Path.cwd()]
    found = search(folders)
    stdout.print(
        f"Found {counted(len(found.stores), 'store')} and {counted(len(found.runs), 'run')} through the "
        f"cache in {cache_dir('stores').parent} and under {', '.join(map(str, folders))}."
    )
    _print_runs(subject, judge_runs(subject, found.runs, found.stores))
    _print_stores(subject, found.stores)
    doomed = [store for store in found.stores if store.may_hold(subject)]
    if not doomed:
        return
    if not (yes or _confirmed()):
        raise InputError("Nothing was deleted. Answer yes, or repeat the command with --yes.")
    failures = []
    for store in doomed:
        try:
            delete_store(store.folder)
        except RunError as error:
            failures.append(str(error))
    stdout.print(f"Deleted {counted(len(doomed) - len(failures), 'store')}.")
    if failures:
        raise RunError("\n".join(failures))


def _confirmed() -> bool:
    try:
        return stdout.input("\nDelete the stores? [y/N] ", markup=False).strip().lower() in ("y", "yes")
    except EOFError:
        return False


def _print_list(heading: str, lines: list[str], conclusion: str) -> None:
    if lines:
        stdout.print("\n".join([f"\n{heading}:", *(f"  {line}" for line in lines), conclusion]))


def _print_runs(subject: str, verdicts: list["Verdict"]) -> None:
    from fedgraph.erasure.runs import Use

    def lines(use: Use) -> list[str]:
        return [f"{verdict.path}: {verdict.reason}" for verdict in verdicts if verdict.use == use]

    if not lines(Use.TRAINED) + lines(Use.UNKNOWN):
        stdout.print(f"\nNo run that was found was trained on {subject!r}.")
    advice = (
        "These models must be trained again without this person, since nothing can take a person out of "
        "trained weights. This command leaves the runs as they are. Delete them and every copy or export of "
        "their models, and do not resume them or start from them."
    )
    if any(verdict.federation for verdict in verdicts if verdict.use == Use.TRAINED):
        advice += " Tell the coordinator: its model and the other sites' models must be trained again too."
    _print_list(f"Runs that were trained on {subject!r}", lines(Use.TRAINED), advice)
    _print_list(
        f"Runs that may have been trained on {subject!r}",
        lines(Use.UNKNOWN),
        "Unless you know that this person was not in their training data, these must be trained again.",
    )
    _print_list(
        f"Runs that only scored {subject!r}",
        lines(Use.HELD_OUT),
        "Their models did not learn from this person, but they hold the id and each clip's prediction.",
    )


def _print_stores(subject: str, stores: list["StoreIndex"]) -> None:
    files = sorted({str(file) for store in stores for file in store.remaining_files(subject)})
    if len(files) > _FILES_NAMED:
        files[_FILES_NAMED:] = [f"and {len(files) - _FILES_NAMED:,} more"]
    _print_list(
        f"Files that {subject!r} was read from, and that still exist",
        files,
        "This command deletes no recording. Remove this person's clips from these files and from any "
        "clips.csv, or the next run will read them into the cache again.",
    )
    _print_list(
        "Stores with clips that have no subject id",
        [str(store.folder) for store in stores if not all(store.subjects) and not store.may_hold(subject)],
        "They are kept. If this person may be in one, delete its folder.",
    )
    doomed = [f"{store.folder}: {_content(subject, store)}" for store in stores if store.may_hold(subject)]
    _print_list(
        "Stores to delete",
        doomed,
        "Each is deleted whole. The next run reads the other people's clips from their files again.",
    )
    if not any(store.clips_of(subject) for store in stores):
        similar = get_close_matches(subject, {name for store in stores for name in store.subjects}, n=3)
        hint = f" Similar ids are {', '.join(map(repr, similar))}." if similar else ""
        stdout.print(f"\nNo store lists the subject {subject!r}.{hint}")


def _content(subject: str, store: "StoreIndex") -> str:
    if store.fingerprint is None:
        return "it is unfinished or damaged, and may hold anyone"
    clips = store.clips_of(subject)
    ids = " and ".join(map(repr, sorted({store.subjects[clip] for clip in clips})))
    return f"{ids} in {len(clips):,} of its {counted(len(store.subjects), 'clip')}"
