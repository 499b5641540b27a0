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
from fedgraph.config.privacy import PrivacyConfig
from fedgraph.console import log
from fedgraph.deploy.protocol import EnrolmentSettings, Plan, Profile, decode_message
from fedgraph.deploy.provisioning.credentials import read_private_key
from fedgraph.deploy.provisioning.folders import SiteFolder
from fedgraph.deploy.site.allowed import NotAllowedError, check_code, check_data
from fedgraph.deploy.site.audit_log import log_and_encode
from fedgraph.deploy.site.hash_chain import HashChain
from fedgraph.deploy.site.last_answer import LastAnswer
from fedgraph.deploy.site.limits import LimitError, Limits
from fedgraph.deploy.site.local_data import LocalData
from fedgraph.deploy.site.masking import Masking, introduction
from fedgraph.deploy.site.run_folder import SiteRun, initial_weights
from fedgraph.deploy.site.trust import add_authority
from fedgraph.deploy.site.withholding import (
    public_profile,
    public_reply,
    require_covered,
    warn_of_chosen_split,
)
from fedgraph.errors import InputError, RunError
from fedgraph.federation.host import ClientHost
from fedgraph.federation.payload import Payload, size_in_bytes
from fedgraph.federation.runner import Request
from fedgraph.ops.backend import resolve_backend
from fedgraph.privacy.coverage import clients_of_subjects
from fedgraph.privacy.ledger import BudgetSpentError
from fedgraph.privacy.secure_aggregation.messages import ProtocolError
from fedgraph.runs.assembly import Backend, assemble
from fedgraph.runs.clients import own_classes, subjects_of
from fedgraph.runs.folder import RunFolder
from fedgraph.runs.setup import DataDescription
from fedgraph.training.allocator import retained_heap
from fedgraph.training.client import Client
from fedgraph.training.device import reproducible_torch, resolve_device
from fedgraph.training.model_pool import ModelPool
from fedgraph.version import __version__

_LAST_ANSWER_FILE = "last-answer.safetensors"
_FAILURE_OF = {LimitError: "limits", NotAllowedError: "not_allowed"}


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
    masking: Masking | None


class Site:
    """Answers messages. All that it needs is on disk or in the message, so it can restart at any time.

    Attributes:
        outcome: None while the site takes part. Then its finished run's folder, or why it must stop.
    """

    def __init__(self, folder: SiteFolder, options: SiteOptions) -> None:
        self.outcome: RunFolder | InputError | None = None
        self._folder, self._options, self._name = folder, options, folder.settings.name
        self._device = resolve_device(options.device)
        self._limits = Limits(folder, set(options.data))
        self._key = read_private_key(folder.private_key)
        self._active: _ActiveRun | None = None
        self._loaded: tuple[EnrolmentSettings, LocalData] | None = None

    def for_next_run(self) -> "Site":
        """It reads no recordings until a run asks, so they may be out of reach in between."""
        return Site(self._folder, self._options)

    def answer(self, content: bytes) -> bytes:
        message = decode_message(content) or {"version": "(unknown)"}
        about = {"kind": message.get("kind")}
        try:
            answer = self._handle(message, about)
        except InputError as error:
            self.outcome, answer = error, {"failure": _FAILURE_OF.get(type(error), "input")}
        except BudgetSpentError as error:
            log.warning("%s It does not train, and waits for the run's final model.", error)
            answer = {"failure": "budget"}
        except ProtocolError as error:
            log.warning("This site refuses a request, since %s.", error)
            answer = {"failure": "refused"}
        except RunError as error:
            log.warning("%s", error)
            answer = {"failure": "training"}
        except Exception:  # the next round may well succeed, as after a full GPU
            log.warning("This site skips the exchange, after an error.\n%s", traceback.format_exc())
            answer = {"failure": "error"}
        return log_and_encode(HashChain(self._folder.sent_log), self._key, answer, about)

    def _handle(self, message: Payload, about: Payload) -> Payload:
        started = time.monotonic()
        if message["version"] != __version__:
            raise InputError(
                f"The coordinator runs fedgraph {message['version']}, and this site {__version__}. "
                "Install the coordinator's version, and join again."
            )
        if message["kind"] == "ping":
            return {}
        if message["kind"] == "trust":
            return {"trusted": add_authority(self._folder, message["authority"])}
        if message["kind"] == "refuse":
            self.outcome = InputError(message["reason"])
            return {}
        if message["kind"] == "enrol":
            return {"profile": vars(self._profile(message))}

        plan = Plan(**message["plan"])
        about["run"] = plan.run
        if self._active is None or self._active.plan != plan:
            self._active = self._load_run(plan, message["pretrained"])
        active, masking = self._active, self._active.masking
        if message["kind"] == "finish":
            self._limits.log_spending()
            self.outcome = active.run.folder
            return {}
        if masking and "request" not in message:
            answer = masking.step(message)
        else:
            request = Request(**message["request"])
            about["round"] = request.round_number
            roster = masking.roster_for(request, message) if masking else None
            answer = self._serve_once(active, request)
            answer = masking.masked(request, roster, answer) if masking else answer
        answer |= masking.offers(message) if masking else {}
        # The time of the work follows from the number of clips.
        return answer | {"seconds": 0.0 if active.config.privacy.differential else time.monotonic() - started}

    def _profile(self, message: Payload) -> Profile:
        settings, privacy = EnrolmentSettings(**message["terms"]), build(PrivacyConfig, message["privacy"])
        check_code(self._folder, message["method"], message["model"])
        self._limits.check_enrolment(message["run"], privacy, settings)
        self._loaded = None  # the recordings may have changed since an earlier run
        backend = resolve_backend(self._options.backend or settings.backend, self._device)
        local = self._local_data(settings)
        profile = replace(
            local.profile(backend),
            min_contributors=self._folder.settings.privacy.min_contributors or 0,
            member=introduction(self._folder, message["run"]) if privacy.secure_aggregation else None,
        )
        if privacy.differential:
            warn_of_chosen_split(profile)
            return public_profile(profile, RunConfig(data=local.data.config, privacy=privacy))
        return profile

    def _serve_once(self, active: _ActiveRun, request: Request) -> Payload:
        privacy = active.config.privacy
        if privacy.differential:
            require_covered(request, active.config, self._name)
        if privacy.differential and request.kind == "score":
            return self._score_in_secret(active, request)
        if request.kind != "train" or not (privacy.differential or privacy.secure_aggregation):
            return self._serve(active, request)
        last = LastAnswer(active.run.folder.path / _LAST_ANSWER_FILE)
        if (answer := last.to(active.plan, request)) is None:
            last.keep(active.plan, request, answer := self._serve(active, request))
        return answer

    def _score_in_secret(self, active: _ActiveRun, request: Request) -> Payload:
        """One test clip can make scoring fail, so the answer is the same whether or not it does."""
        own = replace(request, state=active.run.states.get(request.state.get("name", "")))
        try:
            self._serve(active, request)
        except Exception:
            log.warning("This site could not score its model.\n%s", traceback.format_exc())
        return {"reply": public_reply(own, {}), "record": {}, "state": None}

    def _serve(self, active: _ActiveRun, request: Request) -> Payload:
        started, differential = time.monotonic(), active.config.privacy.differential
        accepted = request.state.get("name", "")
        own = replace(request, state=active.run.states.get(accepted), attention=request.final)
        with reproducible_torch(active.config.threads or 1), retained_heap():
            response = active.host.serve(own)
        state = response.state
        name = None if state is None else active.run.states.put(state, request.round_number, accepted)
        # The attention map comes from a handful of clips, and a record may hold APFL's α. Both stay here.
        reply = public_reply(own, response.reply) if differential else dict(response.reply)
        if request.kind == "score":
            reply.pop("attention", None)
        record = {key: value for key, value in response.record.items() if key == "loss"}
        traffic = size_in_bytes(request.message), size_in_bytes(reply)
        active.run.record_exchange(request, response, time.monotonic() - started, *traffic)
        if request.kind == "train":
            loss = f", training loss {record['loss']:.3f}" if record else ""
            log.info("Round %d/%d%s", request.round_number, active.config.train.rounds, loss)
        return {"reply": reply, "record": {} if differential else record, "state": name}

    def _local_data(self, settings: EnrolmentSettings) -> LocalData:
        check_data(self._folder, settings, self._options.data)
        if self._loaded is None or self._loaded[0] != settings:
            self._loaded = settings, LocalData.load(self._name, self._options.data, settings)
        return self._loaded[1]

    def _load_run(self, plan: Plan, sent: Payload | None) -> _ActiveRun:
        check_code(self._folder, plan.config["method"]["name"], plan.config["model"]["name"])
        options, planned = self._options, build(RunConfig, plan.config)
        self._limits.check_run(plan, planned.privacy)
        if planned.model.init_from is not None:
            raise ProtocolError("the run would start from a model on this site's own disk")
        masking = Masking(self._folder, plan) if planned.privacy.secure_aggregation else None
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
            clients=[replace(data.client, index=0, first_round=Client(**plan.client).first_round)],
            synthetic=local.data.synthetic,
            fingerprints=local.fingerprints | {"run": plan.run},
            # `predict` looks under the empty name when it is given no client.
            own_classes={self._name: trained, "": trained} if trained else {},
            shared_subjects=local.data.shared_subjects,
            file_layouts=local.data.store.file_layouts,
            bodies=local.bodies,
            duplicates=local.data.duplicates.tolist(),
            warnings=local.data.notices,
            subjects=subjects_of(local.data.store, [data]),
            real_sites=True,
        )
        path = options.out or self._folder.runs / _folder_name(config, plan)
        pretrained = None if plan.pretrained is None else initial_weights(path, plan.pretrained, sent)
        backend = Backend.on(self._device, config.backend, config.precision)
        noise, subjects = self._limits.noise_for(plan, config), clients_of_subjects(config.privacy, [data])
        run = assemble(config, description, backend, pretrained, noise, subjects)
        site_run = SiteRun(path, run.config, run.setup, sent)
        self._folder.status.update(run=str(path.absolute()))
        log.info(
            f"{config.method['name']}, with {data.client.train_clips} training and {data.client.test_clips} "
            f"test clips of this site\nbackend: {run.setup.backend}\nrun folder: {path}"
        )
        self._limits.log_spending()
        host = ClientHost(run.method, ModelPool(run.method.task, self._device, config.precision), [data])
        return _ActiveRun(plan, config, host, site_run, masking)


def _folder_name(config: RunConfig, plan: Plan) -> str:
    name = f"{config.method['name'].rpartition(':')[2].lower()}-{plan.run[:8]}"
    return re.sub(r"[^\w-]", "_", name)
