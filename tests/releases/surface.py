"""What programs may rely on, as a set of lines. A line that goes missing is a broken program."""

import inspect
import json
from dataclasses import asdict, fields, is_dataclass
from tempfile import TemporaryDirectory
from typing import ClassVar

from typer.main import get_command

import fedgraph
from fedgraph.cli.app import app
from fedgraph.config import RunConfig
from fedgraph.config.fields import flatten
from fedgraph.config.loading import FLAG_KEYS
from fedgraph.methods import FedAvg
from fedgraph.methods.registry import METHODS
from tests.public import public_packages
from tests.releases.stored import PROBE, SITES, command


def surface(folder):
    """`folder` has been filled by `write_everything`."""
    commands = _commands(get_command(app), "fedgraph")
    return {*_python(), *_attributes(folder), *commands, *_settings(), *_json(folder)}


def tool_surface(scratch):
    """The JSON keys of `bench` and `doctor`. They are apart from the rest, because they take seconds."""
    bench = ("bench", "growth/stgat", "--clips", 1, "--seconds", 0, "--device", "cpu", "--out", scratch)
    return {
        *_keys(json.loads(command(*bench, "--json")), "json bench"),
        *_keys(json.loads(command("doctor", "--json")), "json doctor"),
    }


class Spy(FedAvg):
    """Keeps the objects that a user's method is handed."""

    _seen: ClassVar = {}

    def train(self, trainer, message, state):
        self._seen.update(method=self, trainer=trainer, learner=trainer.learner(message["model"]))
        return super().train(trainer, message, state)


def _attributes(folder):
    """Those of the objects that programs are handed, which no import reaches or only an instance has."""
    run = folder / "runs" / "fedavg-stgat"
    with TemporaryDirectory() as out:
        result = fedgraph.run(config=run / "config.yaml", method=Spy, rounds=1, out=out)
    method, trainer, learner = (Spy._seen[name] for name in ("method", "trainer", "learner"))
    predictor = fedgraph.load(run)
    whole = {"result": result, "predictor": predictor, "method": method}
    whole |= {"trainer": trainer, "learner": learner, "client": trainer.client}
    for path, found in whole.items():
        for name in (name for name in dir(found) if not name.startswith("_")):
            yield f"attribute {path}.{name}"
            if found is learner and name != "model" and callable(member := getattr(found, name)):
                yield from _arguments(member, f"attribute {path}.{name}")
    # Of these, only what the docs name is public.
    documented = {
        "task": (method.task, ["initial", "names"]),
        "task.names": (method.task.names, ["all", "parameters", "norm", "head"]),
        "model": (predictor.model, ["layout", "num_classes", "num_frames", "num_persons", "architecture"]),
    }
    for path, (found, names) in documented.items():
        yield from (f"attribute {path}.{name}" for name in names if hasattr(found, name))


def _python():
    for module in public_packages():
        for name in module.__all__:
            found, path = getattr(module, name), f"python {module.__name__}.{name}"
            yield path
            if inspect.isfunction(found):
                yield from _arguments(found, path)
            elif inspect.isclass(found):
                yield from _members(found, path)
    yield from (f"python fedgraph.run({option})" for option in FLAG_KEYS)


def _members(cls, path):
    ours = [base for base in cls.__mro__ if base.__module__.startswith("fedgraph")]
    names = {name for base in ours for name in vars(base) if name == "__init__" or not name.startswith("_")}
    for name in names | {field.name for field in (fields(cls) if is_dataclass(cls) else ())}:
        yield f"{path}.{name}"
        member = getattr(cls, name, None)
        if inspect.isfunction(member) or inspect.ismethod(member):
            yield from _arguments(member, f"{path}.{name}")


def _arguments(function, path):
    for place, (name, argument) in enumerate(inspect.signature(function).parameters.items()):
        if name == "self" or argument.kind in (argument.VAR_KEYWORD, argument.VAR_POSITIONAL):
            continue
        yield f"{path}({name})"
        if argument.kind is not argument.KEYWORD_ONLY:
            yield f"{path}({name}) at {place}"
        if argument.default is not argument.empty:
            yield f"{path}({name}) is optional"


def _commands(group, path):
    yield f"command {path}"
    for parameter in group.params:
        yield from (f"command {path} {spelling}" for spelling in parameter.opts + parameter.secondary_opts)
    for name, child in getattr(group, "commands", {}).items():
        yield from _commands(child, f"{path} {name}")


def _settings():
    yield from (f"config {key}" for key in flatten(asdict(RunConfig())))
    for name, method in METHODS.items():
        yield f"method {name}"
        yield from (f"method {name} {field.name}" for field in fields(method.Settings))


def _json(folder):
    for run in (folder / "runs").iterdir():
        yield from _keys(json.loads((run / "summary.json").read_text()), "json summary")
        for line in (run / "metrics.jsonl").read_text().splitlines():
            yield from _keys(json.loads(line), "json metrics")
    predict = ("predict", folder / "runs" / "fedavg-stgat", folder / PROBE, "--top", 2, "--window", 4)
    yield from _keys(json.loads(command(*predict, "--json")), "json predict")
    info = ("data", "info", "--dataset", "folder", "--data", folder / "clips")
    yield from _keys(json.loads(command(*info, "--json")), "json info")
    run = folder / "runs" / "fedavg-stgat"
    for name, arguments in (("episodes", (run, folder / PROBE, "--fps", 4)), ("audit", (run,))):
        yield from _keys(json.loads(command(name, *arguments, "--json")), f"json {name}")
    with TemporaryDirectory() as scratch:
        command("federation", "init", scratch, "--sites", "north")
        for party in ("coordinator", "north"):
            status = command("federation", "status", f"{scratch}/{party}", "--json")
            yield from _keys(json.loads(status), "json status")


def _keys(value, path):
    if isinstance(value, list):
        for item in value:
            yield from _keys(item, path)
    elif isinstance(value, dict):
        for key, item in value.items():
            below = f"{path}.{'CLIENT' if key in SITES else key}"
            yield below
            yield from _keys(item, below)
