"""`runs.json`: the options that each run of a comparison was asked for.

A resumed run keeps any stored setting that the command leaves out. In a comparison, that would show
old results as those of the new command.
"""

import json
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path

from fedgraph.comparison.plan import PlannedRun
from fedgraph.config import RunConfig
from fedgraph.errors import InputError
from fedgraph.files import write_text
from fedgraph.runs.differences import Facts, config_facts, differences
from fedgraph.runs.folder import RunFolder, read_json

FORMAT_VERSION = 1


def stored_defaults_version(out: Path) -> int | None:
    """The `defaults_version` that the runs in `out` began with, or None if none has begun."""
    path = out / "runs.json"
    for name, options in (read_json(path)["runs"] if path.exists() else {}).items():
        if RunFolder(out / name).started:
            return int(options.get("defaults_version", RunConfig.defaults_version))
    return None


def store_options(out: Path, configs: Mapping[PlannedRun, RunConfig]) -> None:
    """Store each run's options. Refuse them if a run already in `out` was started with others."""
    path = out / "runs.json"
    stored = read_json(path)["runs"] if path.exists() else {}
    # A key that came with a later release had its default.
    defaults = _facts(RunConfig())
    for planned, config in configs.items():
        name, asked = planned.folder.as_posix(), _facts(config)
        started = name in stored and RunFolder(out / name).started
        if started and (changes := differences(defaults | stored[name], asked)):
            raise InputError(
                f"{out / name} was run with other options:\n{changes}\n"
                "Repeat the options that it was run with, or choose another --out."
            )
        stored[name] = asked
    try:
        out.mkdir(parents=True, exist_ok=True)
        write_text(path, json.dumps({"format_version": FORMAT_VERSION, "runs": stored}, indent=1) + "\n")
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another --out.") from None


def _facts(config: RunConfig) -> Facts:
    """The options as JSON returns them, with lists for tuples."""
    return json.loads(json.dumps(config_facts(asdict(config))))
