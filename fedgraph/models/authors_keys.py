"""Where the authors' checkpoints keep each of our tensors.

A table maps one of our modules or tensors to one or more of theirs. Several are joined along their first
axis, because we run some of their side-by-side layers as one.
"""

import re

KeyTable = dict[str, list[str]]

# Tensors that the authors' models store but never read.
UNUSED = re.compile(
    r"graph_layers\.\d+\.(atts|pes\.pe)"
    r"|l\d+\.spa_mixf\.(alpha|fc\.\w+|Spa_Att\.bn\.\w+)"
    r"|l\d+\.tem_mixf\.branches\.4\.0\.bn\.\w+"
)

_STGAT_SIGNALS = ["input_map", "diff_map1", "diff_map2", "diff_map3", "diff_map4"]
STGAT_BLOCK = {
    "attention.query": ["in_nets_upfold"],
    "attention.key": ["in_nets"],
    "attention.gate": ["diff_net"],
    "attention.prior": ["attention0s"],
    "attention.output": ["out_nets.0"],
    "attention_norm": ["out_nets.1"],
    "feed_forward": ["ff_nets.0"],
    "feed_forward_norm": ["ff_nets.1"],
    "temporal": ["out_nett.0"],
    "temporal_norm": ["out_nett.1"],
    "shortcuts.0.conv": ["downs1.0"],
    "shortcuts.0.norm": ["downs1.1"],
    "shortcuts.1.conv": ["downs2.0"],
    "shortcuts.1.norm": ["downs2.1"],
    "shortcuts.2.conv": ["downt2.0"],
    "shortcuts.2.norm": ["downt2.1"],
}

FREQMIX_SPATIAL = {
    "attention.values": ["conv"],
    "attention.self_map": ["Spa_Att.linear"],
    "attention.cross_map": ["linear"],
    "attention.prior": ["A_GEME"],
    "attention.gate_taps": ["ChaRef_conv.weight"],
    "attention_norm": ["bn"],
    "inner_shortcut.conv": ["down.0"],
    "inner_shortcut.norm": ["down.1"],
}
_FREQMIX_TEMPORAL = {
    "temporal.local": ["0.0", "1.0", "2.0"],
    "temporal.local_norm": ["0.1", "1.1", "2.1"],
    "temporal.near": ["0.3.conv"],
    "temporal.far": ["1.3.conv"],
    "temporal.framewise": ["3.0.conv", "4.0.conv"],
    "temporal.attention.frame_map": ["3.0.linear"],
    "temporal.attention_norm": ["3.0.bn"],
    "temporal.gate": ["4.0.combine_conv"],
    "temporal_norm": ["0.3.bn", "1.3.bn", "2.4", "3.1", "4.1"],
}
_FREQMIX_SHORTCUT = {"shortcut.conv": ["conv"], "shortcut.norm": ["bn"]}


def stgat_keys(blocks: int) -> KeyTable:
    table = {f"embedding.signals.{index}": [f"{name}.0"] for index, name in enumerate(_STGAT_SIGNALS)}
    table |= {"embedding.norm": [f"{name}.1" for name in _STGAT_SIGNALS], "classifier": ["fc"]}
    table["joint_embedding"] = [
        "joint_embedding"
    ]  # the benchmarks' eager model has one; the authors' lack it
    for index in range(blocks):
        table |= _nested(STGAT_BLOCK, f"blocks.{index}", f"graph_layers.{index}")
    return table


def freqmixformer_keys(blocks: int) -> KeyTable:
    table = {
        "embedding.coordinates": ["to_joint_embedding"],
        "embedding.joints": ["pos_embedding"],
        "embedding.norm": ["data_bn"],
        "taps.0.conv": ["first_tram.1"],
        "taps.0.norm": ["first_tram.2"],
        "taps.1.conv": ["second_tram.1"],
        "taps.1.norm": ["second_tram.2"],
        "classifier": ["fc"],
    }
    for index in range(blocks):
        table |= _nested(FREQMIX_SPATIAL, f"blocks.{index}", f"l{index + 1}.spa_mixf")
        table |= _nested(_FREQMIX_TEMPORAL, f"blocks.{index}", f"l{index + 1}.tem_mixf.branches")
        table |= _nested(_FREQMIX_SHORTCUT, f"blocks.{index}", f"l{index + 1}.residual")
    return table


def _nested(table: KeyTable, ours: str, theirs: str) -> KeyTable:
    return {f"{ours}.{key}": [f"{theirs}.{name}" for name in names] for key, names in table.items()}
