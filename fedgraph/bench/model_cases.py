"""A training step of each model: forward, cross-entropy, backward and the optimiser's update."""

import copy
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch_geometric.data import Batch

from fedgraph.bench import flops
from fedgraph.bench.eager_freqmixformer import EagerBlock, EagerFreqMixFormer
from fedgraph.bench.eager_stgat import EagerSTGAT
from fedgraph.bench.measure import OURS, Variant, Workload
from fedgraph.bench.shapes import PERSONS, Shape
from fedgraph.data.graph import SkeletonGraph
from fedgraph.data.transfer import to_device
from fedgraph.models import STGAT, FreqMixFormer, SkeletonModel, load_authors_weights
from fedgraph.training.arithmetic import cloned
from fedgraph.training.cuda_graphs import PASSES_BEFORE_CAPTURE, CudaGraphs

CLASSES = 60
REPLAYED = f"{OURS}, replayed"
_CLIPS_PER_SECOND_PERSON = 8


def eager_twin(model: SkeletonModel) -> nn.Module:
    """The eager model of the same architecture. `model` is given its weights."""
    plan = model.architecture
    twin: nn.Module
    if isinstance(model, STGAT):
        settings = ("widths", "strides", "embedding", "heads", "window", "joint_embedding")
        twin = EagerSTGAT(model.layout, model.num_classes, **{name: plan[name] for name in settings})
    else:
        sizes = model.num_classes, model.num_frames, model.num_persons
        twin = EagerFreqMixFormer(model.layout, *sizes, plan["widths"], plan["depths"])
    load_authors_weights(model, twin.state_dict())
    return twin


def stgat(
    shape: Shape,
    size: str,
    *,
    dtype: torch.dtype = torch.float32,
    mostly_alone: bool = False,
    baselines: Sequence[str] = (),
) -> Workload:
    """`mostly_alone` leaves a second person in one clip of eight. `baselines` are timed beside eager."""
    model = STGAT(shape.layout, CLASSES, size, backend=shape.backend)
    clips, sequences = _clips(shape), shape.sequences
    if mostly_alone:
        alone = [clip for clip in range(shape.clips) if clip % _CLIPS_PER_SECOND_PERSON]
        clips[alone, 1] = 0
        sequences -= max(len(alone) - 1, 0)
    work = flops.stgat(model.architecture, sequences, shape.frames, shape.joints)
    return Workload(_variants(model, clips, dtype, baselines), work, dtype)


def freqmixformer(
    shape: Shape, size: str, *, dtype: torch.dtype = torch.float32, baselines: Sequence[str] = ()
) -> Workload:
    model = FreqMixFormer(shape.layout, CLASSES, size, num_frames=shape.frames, backend=shape.backend)
    work = flops.freqmixformer(model.architecture, shape.sequences, shape.frames, shape.joints)
    return Workload(_variants(model, _clips(shape), dtype, baselines), work, dtype)


def _clips(shape: Shape) -> Tensor:
    return shape.random(shape.clips, PERSONS, shape.frames, shape.joints, 3)


def _variants(
    model: SkeletonModel, clips: Tensor, dtype: torch.dtype, baselines: Sequence[str]
) -> dict[str, Variant]:
    baseline = eager_twin(model).to(clips.device)
    batch = Batch.from_data_list([SkeletonGraph.from_array(clip, model.layout) for clip in clips.cpu()])
    step = partial(
        training_step, labels=torch.randint(CLASSES, (len(clips),), device=clips.device), dtype=dtype
    )
    variants = {"eager": step(baseline, clips)}
    variants |= {name: step(BASELINES[name](copy.deepcopy(baseline)), clips) for name in baselines}
    model, batch = model.to(clips.device), to_device(batch, clips.device)
    variants[OURS] = step(model, batch)
    if clips.is_cuda:
        variants[REPLAYED] = step(copy.deepcopy(model), batch, graphs=CudaGraphs())
    return variants


def training_step(
    model: Any, inputs: Tensor | Batch, labels: Tensor, dtype: torch.dtype, graphs: CudaGraphs | None = None
) -> Variant:
    """With `graphs`, the passes are replayed, as a run does under `FEDGRAPH_CUDA_GRAPHS=1`."""
    named = dict(model.named_parameters())
    parameters = list(named.values())
    # The rate is small so that a few steps on random labels cannot lead to infinities or subnormals.
    optimiser = torch.optim.SGD(parameters, 1e-4, momentum=0.9, nesterov=True, weight_decay=5e-4, fused=True)

    def forward() -> Tensor:
        with torch.autocast(labels.device.type, torch.bfloat16, enabled=dtype == torch.bfloat16):
            return model(inputs) if graphs is None else graphs.logits(model, inputs, parameters)

    def backward(logits: Tensor) -> None:
        loss = F.cross_entropy(logits.float(), labels)
        if graphs is None:
            loss.backward()
        else:
            gradients = dict(zip(named, torch.autograd.grad(loss, parameters), strict=True))
            for name, gradient in cloned(gradients, layout=named).items():
                named[name].grad = gradient
        optimiser.step()
        optimiser.zero_grad()

    for _ in range(0 if graphs is None else PASSES_BEFORE_CAPTURE):
        torch.autograd.grad(forward().sum(), parameters, allow_unused=True)
    return Variant(forward, backward, parameters)


def _channels_last(model: nn.Module) -> nn.Module:
    for module in model.modules():
        if isinstance(module, nn.Conv2d):
            module.weight = nn.Parameter(module.weight.detach().to(memory_format=torch.channels_last))
    return model


def _compiled(model: nn.Module) -> nn.Module:
    """Block by block, so that blocks of one shape share their compiled code."""
    if isinstance(model, EagerSTGAT):
        blocks = list(model.graph_layers.children())
    else:
        blocks = [module for module in model.children() if isinstance(module, EagerBlock)]
    for block in blocks:
        block.compile(fullgraph=True, dynamic=False)
    return model


BASELINES: dict[str, Callable[[nn.Module], nn.Module]] = {
    "channels-last": _channels_last,
    "compiled": _compiled,
}
