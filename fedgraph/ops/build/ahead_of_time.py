"""The ahead-of-time build that `setup.py` runs when `FEDGRAPH_AOT` is set."""

import re
import shutil
import tempfile
from pathlib import Path

from fedgraph.errors import unknown_name
from fedgraph.ops.build.extension import Extension, build, read_sources
from fedgraph.ops.build.toolchain import architecture_instruction_sets, find_compiler
from fedgraph.paths import bundled_dir


def extensions_for(targets: str) -> list[Extension]:
    """The builds named by a list such as `cpu,sm_80`. `cpu` is every instruction set of this family."""
    instruction_sets = architecture_instruction_sets()
    wanted = []
    for target in targets.replace(",", " ").split():
        if target == "cpu":
            wanted += [("cpu", name) for name in instruction_sets]
        elif target in instruction_sets:
            wanted.append(("cpu", target))
        elif re.fullmatch(r"sm_([89]\d|\d{3})", target):
            wanted.append(("cuda", target))
        else:
            raise unknown_name("FEDGRAPH_AOT target", target, ["cpu", *instruction_sets, "sm_80", "sm_90"])
    return [
        Extension(kind, name, read_sources(bundled_dir("csrc") / kind))
        for kind, name in dict.fromkeys(wanted)
    ]


def build_ahead(targets: str, folder: Path) -> None:
    """Put a library for each of `targets` under `folder`, where `load_extension` looks first."""
    for extension in extensions_for(targets):
        with tempfile.TemporaryDirectory() as workspace:
            library = build(extension, find_compiler(), Path(workspace))
            (folder / extension.name).mkdir(parents=True)
            shutil.copy(library, folder / extension.name)
