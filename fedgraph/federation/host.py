"""Serves the coordinator's requests to train, answer, calibrate and score."""

from collections.abc import Iterable
from dataclasses import asdict

import torch
import torch.nn.functional as F

from fedgraph.federation.calibration.client import ClientCalibrator
from fedgraph.federation.ensemble import Ensemble, EnsembleModel
from fedgraph.federation.method import Method
from fedgraph.federation.payload import Payload, digest
from fedgraph.federation.runner import Request, Response
from fedgraph.training.client import ClientData
from fedgraph.training.model_pool import ModelPool
from fedgraph.training.trainer import Trainer

_ATTENTION_CLIPS = 8
# The key of a client's state that holds its optimisers' state. Methods never see it.
_OPTIMISERS = "$optimisers"


class ClientHost:
    """Runs a method's client half for the clients that this process holds."""

    def __init__(self, method: Method, pool: ModelPool, clients: Iterable[ClientData]) -> None:
        self._method = method
        self._pool = pool
        self._clients = {data.client.index: data for data in clients}

    def serve(self, request: Request) -> Response:
        with self._pool.settings():
            return self._serve(request)

    def _serve(self, request: Request) -> Response:
        self._pool.release_all()
        state = dict(request.state)
        optimisers = state.pop(_OPTIMISERS, ())
        data, training = self._clients[request.client], request.kind == "train"
        trainer = Trainer(self._pool, data, request.round_number, optimisers if training else ())
        if training:
            reply, state = self._method.train(trainer, request.message, state)
            trainer.finish_checks()
            if self._method.task.train.keep_optimizer_state:
                state = state | {_OPTIMISERS: trainer.optimiser_states()}
            return Response(request.client, reply, trainer.record, state)
        if request.kind == "ask":
            return Response(request.client, self._method.answer(trainer, request.message, state))
        if request.kind == "calibrate":
            return Response(request.client, self._calibrator(trainer).reply(request.message, state))
        return self._score(trainer, request, state)

    def _score(self, trainer: Trainer, request: Request, state: Payload) -> Response:
        ensemble = self._method.scored_model(trainer, request.message, state)
        reply: Payload = {"state_digest": digest(request.state)} if request.final else {}
        predictions = None
        if ensemble is not None and trainer.client.test_clips:
            scores, predictions = self._evaluate(trainer, ensemble, request.attention)
            reply |= scores
        model = dict(ensemble) if request.final and ensemble is not None else None
        calibration = None
        if ensemble is not None and request.calibration is not None:
            calibrator = self._calibrator(trainer)
            if fit := calibrator.fit(ensemble, request.calibration):
                calibration = asdict(fit)
                predictions = predictions and predictions | calibrator.judge(fit, predictions["logits"])
        return Response(request.client, reply, predictions=predictions, model=model, calibration=calibration)

    def _calibrator(self, trainer: Trainer) -> ClientCalibrator:
        return ClientCalibrator(
            self._method, trainer, self._clients[trainer.client.index], self._pool.autocast
        )

    @torch.no_grad()
    def _evaluate(self, trainer: Trainer, ensemble: Ensemble, attention: bool) -> tuple[Payload, Payload]:
        data = self._clients[trainer.client.index]
        members = [trainer.learner(weights, trained=()).model for weights in ensemble["members"]]
        model = EnsembleModel(members, ensemble["shares"], ensemble["averaged"])
        with self._pool.autocast():
            logits = trainer.test_logits(model).cpu()
        labels = torch.as_tensor(data.labels[data.test], dtype=torch.long)
        # The loss spans all classes, since a test clip may be of a class that `restrict` rules out.
        loss = float(F.cross_entropy(logits, labels))
        trainer.require_finite(loss)
        logits = trainer.restrict(logits)
        classes = logits.size(1)
        cells = torch.bincount(labels * classes + logits.argmax(dim=1), minlength=classes**2)
        scores = {"loss": loss, "confusion": cells.view(classes, classes)}
        if attention:
            spread = data.test[:: -(len(data.test) // -_ATTENTION_CLIPS)]
            seen = members[0].attention_map(data.load(spread, None).to(trainer.device))
            if seen is not None:
                scores["attention"] = seen.float().cpu()
        return scores, {
            "clips": torch.as_tensor(data.test, dtype=torch.long),
            "labels": labels,
            "subjects": [str(data.subjects[clip]) for clip in data.test],
            "sources": [data.sources[clip] if data.sources else "" for clip in data.test],
            "logits": logits,
        }
