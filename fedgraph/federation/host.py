"""Serves the coordinator's requests to train, answer and score."""

from collections.abc import Iterable

import torch
import torch.nn.functional as F

from fedgraph.federation.ensemble import Ensemble, EnsembleModel
from fedgraph.federation.method import Method
from fedgraph.federation.payload import Payload, digest
from fedgraph.federation.runner import Request, Response
from fedgraph.training.client import ClientData
from fedgraph.training.model_pool import ModelPool
from fedgraph.training.trainer import Trainer

_ATTENTION_CLIPS = 8


class ClientHost:
    """Runs a method's client half for the clients that this process holds."""

    def __init__(self, method: Method, pool: ModelPool, clients: Iterable[ClientData]) -> None:
        self._method = method
        self._pool = pool
        self._clients = {data.client.index: data for data in clients}

    def serve(self, request: Request) -> Response:
        self._pool.release_all()
        trainer = Trainer(self._pool, self._clients[request.client], request.round_number)
        if request.kind == "train":
            reply, state = self._method.train(trainer, request.message, request.state)
            return Response(request.client, reply, trainer.record, state)
        if request.kind == "ask":
            return Response(request.client, self._method.answer(trainer, request.message, request.state))
        return self._score(trainer, request)

    def _score(self, trainer: Trainer, request: Request) -> Response:
        ensemble = self._method.scored_model(trainer, request.message, request.state)
        reply: Payload = {"state_digest": digest(request.state)} if request.final else {}
        predictions = None
        if ensemble is not None and trainer.client.test_clips:
            scores, predictions = self._evaluate(trainer, ensemble, request.attention)
            reply |= scores
        model = dict(ensemble) if request.final and ensemble is not None else None
        return Response(request.client, reply, predictions=predictions, model=model)

    @torch.no_grad()
    def _evaluate(self, trainer: Trainer, ensemble: Ensemble, attention: bool) -> tuple[Payload, Payload]:
        data = self._clients[trainer.client.index]
        members = [trainer.learner(weights, trained=()).model for weights in ensemble["members"]]
        model = EnsembleModel(members, ensemble["shares"], ensemble["averaged"])
        with self._pool.autocast():
            logits = torch.cat([model(batch) for batch in trainer.plain_batches(data.test)]).cpu()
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
            "logits": logits,
        }
