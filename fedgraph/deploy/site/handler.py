"""Handles the coordinator's requests at a site."""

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
from fedgraph.deploy.protocol import EnrolmentSettings, Plan, decode_message
from fedgraph.deploy.provisioning.folders import SiteFolder
from fedgraph.deploy.site.audit_log import log_and_encode
from fedgraph.deploy.site.local_data import LocalData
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
class SiteOptions:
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
class _ActiveRun:
    """What this site keeps loaded for one run."""

    plan: Plan
    config: RunConfig
    host: ClientHost
    run: SiteRun


class Site:
    """Answers messages. All that it needs is on disk or in the message, so it can restart at any time.

    Attributes:
        outcome: None while the site takes part. Then its finished run's folder, or why it must stop.
    """

    def __init__(self, folder: SiteFolder, options: SiteOptions) -> None:
        self.outcome: RunFolder | InputError | None = None
        self._folder, self._options, self._name = folder, options, folder.settings.name
        self._device = resolve_device(options.device)
        self._active: _ActiveRun | None = None
        self._loaded: tuple[EnrolmentSettings, LocalData] | None = None

    def answer(self, content: bytes) -> bytes:
        message = decode_message(content) or {"version": "(unknown)"}
        about = {"kind": message.get("kind")}
        try:
            answer = self._handle(message, about)
        except InputError as error:
            self.outcome, answer = error, {"failure": "input"}
        except RunError as error:
            log.warning("%s", error)
            answer = {"failure": "training"}
        except Exception:  # the next round may well succeed, as after a full GPU
            log.warning("This site skips the exchange, after an error.\n%s", traceback.format_exc())
            answer = {"failure": "error"}
        return log_and_encode(self._folder.sent_log, answer, about)

    def _handle(self, message: Payload, about: Payload) -> Payload:
        started = time.monotonic()
        if message["version"] != __version__:
            raise InputError(
                f"The coordinator runs fedgraph {message['version']}, and this site {__version__}. "
                "Install the coordinator's version, and join again."
            )
        if message["kind"] == "ping":
            return {}
        if message["kind"] == "refuse":
            self.outcome = InputError(message["reason"])
            return {}
        if message["kind"] == "enrol":
            settings = EnrolmentSettings(**message["terms"])
            backend = resolve_backend(self._options.backend or settings.backend, self._device)
            return {"profile": vars(self._local_data(settings).profile(backend))}

        plan = Plan(**message["plan"])
        about["run"] = plan.run
        if self._active is None or self._active.plan != plan:
            self._active = self._load_run(plan, message["pretrained"])
        if message["kind"] == "finish":
            self.outcome = self._active.run.folder
            return {}
        request = Request(**message["request"])
        about["round"] = request.round_number
        return self._serve(self._active, request, started)

    def _serve(self, active: _ActiveRun, request: Request, started: float) -> Payload:
        accepted = request.state.get("name", "")
        own = replace(request, state=active.run.states.get(accepted), attention=request.final)
        with reproducible_torch(active.config.threads or 1), retained_heap():
            response = active.host.serve(own)
        state = response.state
        name = None if state is None else active.run.states.put(state, request.round_number, accepted)
        # The attention map comes from a handful of clips, and a record may hold APFL's α. Both stay here.
        reply = dict(response.reply)
        if request.kind == "score":
            reply.pop("attention", None)
        record = {key: value for key, value in response.record.items() if key == "loss"}
        traffic = size_in_bytes(request.message), size_in_bytes(reply)
        active.run.record_exchange(request, response, time.monotonic() - started, *traffic)
        if request.kind == "train":
            loss = f", training loss {record['loss']:.3f}" if record else ""
            log.info("Round %d/%d%s", request.round_number, active.config.train.rounds, loss)
        return {"reply": reply, "record": record, "state": name, "seconds": time.monotonic() - started}

    def _local_data(self, settings: EnrolmentSettings) -> LocalData:
        if self._loaded is None or self._loaded[0] != settings:
            self._loaded = settings, LocalData.load(self._name, self._options.data, settings)
        return self._loaded[1]

    def _load_run(self, plan: Plan, sent: Payload | None) -> _ActiveRun:
        options, planned = self._options, build(RunConfig, plan.config)
        if planned.privacy.enabled:
            raise InputError("The run has privacy settings, which this site does not support.")
        local = self._local_data(EnrolmentSettings(**plan.terms))
        config = replace(
            planned,
            data=local.data.config,
            device=options.device,
            backend=options.backend or planned.backend,
            threads=options.threads or planned.threads or torch.get_num_threads(),
        )
        data = local.client_data(config, plan)
        trained = own_classes(config, [data]).get(self._name)
        description = DataDescription(
            layout=local.data.layout,
            classes=plan.classes,
            clients=[replace(data.client, index=0)],
            synthetic=local.data.synthetic,
            fingerprints=local.fingerprints | {"run": plan.run},
            # `predict` looks under the empty name when it is given no client.
            own_classes={self._name: trained, "": trained} if trained else {},
            shared_subjects=local.data.shared_subjects,
            file_layouts=local.data.store.file_layouts,
            bodies=local.bodies,
            duplicates=local.data.duplicates.tolist(),
            warnings=local.data.notices,
        )
        path = options.out or self._folder.runs / _folder_name(config, plan)
        pretrained = None if plan.pretrained is None else initial_weights(path, plan.pretrained, sent)
        run = assemble(
            config, description, Backend.on(self._device, config.backend, config.precision), pretrained
        )
        site_run = SiteRun(path, run.config, run.setup, sent)
        log.info(
            f"{config.method['name']}, with {data.client.train_clips} training and {data.client.test_clips} "
            f"test clips of this site\nbackend: {run.setup.backend}\nrun folder: {path}"
        )
        host = ClientHost(run.method, ModelPool(run.method.task, self._device, config.precision), [data])
        return _ActiveRun(plan, config, host, site_run)


def _folder_name(config: RunConfig, plan: Plan) -> str:
    name = f"{config.method['name'].rpartition(':')[2].lower()}-{plan.run[:8]}"
    return re.sub(r"[^\w-]", "_", name)
