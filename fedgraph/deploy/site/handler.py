"""A site's side of the federation: a letter in, an answer out, whatever carries them."""

import re
import time
import traceback
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch

from fedgraph.config import RunConfig
from fedgraph.config.fields import build
from fedgraph.console import log
from fedgraph.deploy.protocol import Plan, Terms, unseal
from fedgraph.deploy.provisioning.folders import SiteHome
from fedgraph.deploy.site.audit_log import dispatch
from fedgraph.deploy.site.local_data import Holding
from fedgraph.deploy.site.run_folder import SiteRun, initial_weights
from fedgraph.errors import InputError, RunError
from fedgraph.federation.host import ClientHost
from fedgraph.federation.payload import Payload, size_in_bytes
from fedgraph.federation.runner import Request
from fedgraph.ops.backend import resolve_backend
from fedgraph.runs.assembly import Backend, assemble
from fedgraph.runs.clients import own_classes
from fedgraph.runs.folder import RunFolder
from fedgraph.runs.setup import DataDescription
from fedgraph.training.allocator import retained_heap
from fedgraph.training.device import reproducible_torch, resolve_device
from fedgraph.training.model_pool import ModelPool
from fedgraph.version import __version__


@dataclass(frozen=True)
class Choices:
    """What a site decides for itself. None leaves it to the coordinator.

    Attributes:
        data: Its `data.*` keys.
        out: Its run folder. By default, one for each run in its own `runs`.
    """

    data: dict[str, Any]
    device: str = "auto"
    backend: str | None = None
    threads: int | None = None
    out: Path | None = None


@dataclass(frozen=True)
class _Part:
    """This site's part in one run."""

    plan: Plan
    config: RunConfig
    host: ClientHost
    run: SiteRun


class Site:
    """Holds nothing that is not on disk or in the next letter, so it may be restarted at any time.

    Attributes:
        ending: Once there is no more to do: the folder of the finished run, or why the site must stop.
    """

    def __init__(self, home: SiteHome, choices: Choices) -> None:
        self.ending: RunFolder | InputError | None = None
        self._home, self._choices, self._name = home, choices, home.settings.name
        self._device = resolve_device(choices.device)
        self._part: _Part | None = None
        self._held: tuple[Terms, Holding] | None = None

    def answer(self, content: bytes) -> bytes:
        letter = unseal(content) or {"version": "(unknown)"}
        about = {"kind": letter.get("kind")}
        try:
            answer = self._handle(letter, about)
        except InputError as error:
            self.ending, answer = error, {"failure": "input"}
        except RunError as error:
            log.warning("%s", error)
            answer = {"failure": "training"}
        except Exception:  # the next round may well succeed, as after a full GPU
            log.warning("This site sits the exchange out, after an error.\n%s", traceback.format_exc())
            answer = {"failure": "error"}
        return dispatch(self._home.sent_log, answer, about)

    def _handle(self, letter: Payload, about: Payload) -> Payload:
        started = time.monotonic()
        if letter["version"] != __version__:
            raise InputError(
                f"The coordinator runs fedgraph {letter['version']}, and this site {__version__}. "
                "Install the coordinator's version, and join again."
            )
        if letter["kind"] == "ping":
            return {}
        if letter["kind"] == "refuse":
            self.ending = InputError(letter["reason"])
            return {}
        if letter["kind"] == "enrol":
            terms = Terms(**letter["terms"])
            backend = resolve_backend(self._choices.backend or terms.backend, self._device)
            return {"profile": vars(self._holding(terms).profile(backend))}

        plan = Plan(**letter["plan"])
        about["run"] = plan.run
        if self._part is None or self._part.plan != plan:
            self._part = self._take_part(plan, letter["pretrained"])
        if letter["kind"] == "finish":
            self.ending = self._part.run.folder
            return {}
        request = Request(**letter["request"])
        about["round"] = request.round_number
        return self._serve(self._part, request, started)

    def _serve(self, part: _Part, request: Request, started: float) -> Payload:
        accepted = request.state.get("name", "")
        own = replace(request, state=part.run.states.get(accepted), attention=request.final)
        with reproducible_torch(part.config.threads or 1), retained_heap():
            response = part.host.serve(own)
        state = response.state
        name = None if state is None else part.run.states.put(state, request.round_number, accepted)
        # The attention map comes from a handful of clips, and a record may hold APFL's α. Both stay here.
        reply = dict(response.reply)
        if request.kind == "score":
            reply.pop("attention", None)
        record = {key: value for key, value in response.record.items() if key == "loss"}
        traffic = size_in_bytes(request.message), size_in_bytes(reply)
        part.run.note(request, response, time.monotonic() - started, *traffic)
        if request.kind == "train":
            loss = f", training loss {record['loss']:.3f}" if record else ""
            log.info("Round %d/%d%s", request.round_number, part.config.train.rounds, loss)
        return {"reply": reply, "record": record, "state": name, "seconds": time.monotonic() - started}

    def _holding(self, terms: Terms) -> Holding:
        if self._held is None or self._held[0] != terms:
            self._held = terms, Holding.load(self._name, self._choices.data, terms)
        return self._held[1]

    def _take_part(self, plan: Plan, sent: Payload | None) -> _Part:
        choices, agreed = self._choices, build(RunConfig, plan.config)
        holding = self._holding(Terms(**plan.terms))
        config = replace(
            agreed,
            data=holding.data.config,
            device=choices.device,
            backend=choices.backend or agreed.backend,
            threads=choices.threads or agreed.threads or torch.get_num_threads(),
        )
        data = holding.client_data(config, plan)
        trained = own_classes(config, [data]).get(self._name)
        description = DataDescription(
            layout=holding.data.layout,
            classes=plan.classes,
            clients=[replace(data.client, index=0)],
            synthetic=holding.data.synthetic,
            fingerprints=holding.fingerprints | {"run": plan.run},
            # `predict` looks under the empty name when it is given no client.
            own_classes={self._name: trained, "": trained} if trained else {},
            shared_subjects=holding.data.shared_subjects,
            file_layouts=holding.data.store.file_layouts,
        )
        path = choices.out or self._home.runs / _folder_name(config, plan)
        pretrained = None if plan.pretrained is None else initial_weights(path, plan.pretrained, sent)
        run = assemble(config, description, Backend.on(self._device, config.backend), pretrained)
        site_run = SiteRun(path, run.config, run.setup, sent)
        log.info(
            f"{config.method['name']}, with {data.client.train_clips} training and {data.client.test_clips} "
            f"test clips of this site\nbackend: {run.setup.backend}\nrun folder: {path}"
        )
        host = ClientHost(run.method, ModelPool(run.method.task, self._device, config.precision), [data])
        return _Part(plan, config, host, site_run)


def _folder_name(config: RunConfig, plan: Plan) -> str:
    name = f"{config.method['name'].rpartition(':')[2].lower()}-{plan.run[:8]}"
    return re.sub(r"[^\w-]", "_", name)
