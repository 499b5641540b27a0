import pytest

from fedgraph.errors import InputError
from fedgraph.ops.build.ahead_of_time import extensions_for
from fedgraph.ops.build.toolchain import architecture_instruction_sets


def test_each_target_is_built_once():
    names = architecture_instruction_sets()
    extensions = extensions_for(f"cpu, {names[0]},sm_90")
    assert [(e.kind, e.target) for e in extensions] == [*(("cpu", name) for name in names), ("cuda", "sm_90")]


@pytest.mark.parametrize("target", ["1", "cuda", "sm_75"])
def test_an_unknown_target_is_refused(target):
    with pytest.raises(InputError, match=f"Unknown FEDGRAPH_AOT target '{target}'.*Choose from: cpu"):
        extensions_for(target)
