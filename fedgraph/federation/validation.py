"""What the server checks in a reply before any method sees it."""

import math
from typing import Any

from torch import Tensor

from fedgraph.federation.calibration.fit import fault_in_sums
from fedgraph.federation.method import Method
from fedgraph.federation.payload import Payload, named_tensors
from fedgraph.federation.runner import Kind, Response


def fault_in(response: Response, kind: Kind, method: Method) -> str | None:
    """Why a response must be rejected, or None."""
    if not _finite([response.reply, response.record]):
        return "it holds NaN or infinity"
    for path, tensor in named_tensors(response.reply):
        expected = method.task.initial.get(path[-1])
        if expected is not None and (tensor.shape, tensor.dtype) != (expected.shape, expected.dtype):
            return f"'{'/'.join(path)}' is {_describe(tensor)}, not {_describe(expected)}"
    if kind == "train":
        return _fault_in_model(response.reply.get("model", {}), method.shared) or method.fault_in(
            response.reply
        )
    if kind == "calibrate":
        return fault_in_sums(response.reply)
    if kind == "score" and "confusion" in response.reply:
        return _fault_in_scores(response.reply, method.task.template.classifier.out_features)
    return None


def _fault_in_model(model: Any, shared: frozenset[str]) -> str | None:
    if not isinstance(model, dict) or not all(isinstance(tensor, Tensor) for tensor in model.values()):
        return "its model is not a set of named tensors"
    if mismatched := sorted(shared.symmetric_difference(model)):
        return f"its model lacks or adds {len(mismatched)} tensors, such as '{mismatched[0]}'"
    return None


def _fault_in_scores(scores: Payload, classes: int) -> str | None:
    confusion = scores["confusion"]
    if not isinstance(confusion, Tensor) or confusion.shape != (classes, classes):
        return f"its confusion matrix is not {classes} by {classes}"
    if confusion.min() < 0 or confusion.sum() == 0 or not isinstance(scores.get("loss"), float):
        return "its scores are incomplete"
    return None


def _finite(value: Any) -> bool:
    if isinstance(value, Tensor):
        return bool(value.isfinite().all())
    if isinstance(value, dict | list | tuple):
        return all(map(_finite, value.values() if isinstance(value, dict) else value))
    return not isinstance(value, float) or math.isfinite(value)


def _describe(tensor: Tensor) -> str:
    return f"{tensor.dtype} of shape {tuple(tensor.shape)}"
