"""Forward and backward through each attention layer."""

from torch import nn

from fedgraph.bench import flops
from fedgraph.bench.eager_freqmixformer import EagerFrequencyAttention
from fedgraph.bench.eager_stgat import EagerAttention
from fedgraph.bench.measure import OURS, Variant, Workload
from fedgraph.bench.shapes import Shape, differentiated, eager
from fedgraph.models.authors_keys import FREQMIX_SPATIAL, STGAT_BLOCK, KeyTable
from fedgraph.nn import FrequencyAttention, STGATConv


def stgat_conv(shape: Shape) -> Workload:
    channels, layout = shape.channels, shape.layout
    theirs = EagerAttention(channels, channels, layout, flops.HEADS, flops.WINDOW)
    ours = STGATConv(
        channels, channels, layout.edge_index, shape.joints, flops.HEADS, flops.WINDOW, backend=shape.backend
    )
    work = flops.stgat_conv(shape.nodes, shape.joints, channels, channels)
    return Workload(_variants(theirs, ours, STGAT_BLOCK, shape), work)


def frequency_attention(shape: Shape) -> Workload:
    channels, layout = shape.channels, shape.layout
    theirs = EagerFrequencyAttention(channels, channels, layout)
    ours = FrequencyAttention(
        channels, channels, layout.edge_index, shape.joints, root=layout.root, backend=shape.backend
    )
    work = flops.frequency_attention(shape.nodes, shape.joints, channels, channels)
    return Workload(_variants(theirs, ours, FREQMIX_SPATIAL, shape), work)


def _variants(theirs: nn.Module, ours: nn.Module, names: KeyTable, shape: Shape) -> dict[str, Variant]:
    for key, parameter in ours.named_parameters():
        part, dot, leaf = key.partition(".")
        source = theirs.get_parameter(names[f"attention.{part}"][0] + dot + leaf)
        parameter.detach().copy_(source.detach().view_as(parameter))
    theirs, ours = theirs.to(shape.device), ours.to(shape.device)
    x, grad = shape.activations(), shape.activations()
    return {
        "eager": eager(theirs, [x], grad, list(theirs.parameters())),
        OURS: differentiated(ours, [x], grad, list(ours.parameters())),
    }
