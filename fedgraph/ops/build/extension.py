"""Describes a kernel extension, and compiles it with `torch.utils.cpp_extension`."""

import hashlib
import os
import secrets
import shlex
import sysconfig
from collections.abc import Iterator, MutableMapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from fedgraph.ops.build.toolchain import (
    INSTRUCTION_SETS,
    BuildError,
    Tool,
    cuda_library_folders,
    find_ninja,
    find_nvcc,
)

# No -ffast-math: it would lose NaNs, and flush denormals for the whole process.
CXX_FLAGS = ("-O3", "-DNDEBUG", "-ffp-contract=fast", "-fno-math-errno", "-fvisibility=hidden")
NVCC_FLAGS = ("-O3", "-DNDEBUG")


def digest(*parts: object) -> str:
    """A short hash of values that have a stable `repr`."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def read_sources(folder: Path) -> dict[str, bytes]:
    """Every source and header under `folder`, read once so that what is hashed is what is compiled."""
    paths = sorted(path for path in folder.rglob("*") if path.suffix in (".cpp", ".cu", ".h", ".cuh", ".hpp"))
    if not paths:
        raise BuildError(f"There are no kernel sources in {folder}. Reinstall the package.")
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


@dataclass(frozen=True)
class Extension:
    """Everything but the compiler that decides what a built extension is.

    Args:
        kind: `cpu` or `cuda`.
        target: An instruction set, or a GPU architecture such as `sm_80`.
        sources: File contents by relative path.
    """

    kind: str
    target: str
    sources: dict[str, bytes]

    @property
    def cxx_flags(self) -> tuple[str, ...]:
        if self.kind != "cpu":
            return CXX_FLAGS
        # torch asks for C++20, whose headers are slower to read. The CPU kernels include none of its C++.
        return (*CXX_FLAGS, "-std=c++17", *INSTRUCTION_SETS[self.target])

    @property
    def nvcc_flags(self) -> tuple[str, ...]:
        if self.kind == "cpu":
            return ()
        virtual = self.target.replace("sm", "compute")  # which the driver can compile for a later GPU
        return (*NVCC_FLAGS, *(f"-gencode=arch={virtual},code={code}" for code in (self.target, virtual)))

    @property
    def name(self) -> str:
        """A folder name that changes with the sources, the flags, torch and the Python ABI."""
        abi = sysconfig.get_config_var("EXT_SUFFIX")
        key = digest(self.sources, self.cxx_flags, self.nvcc_flags, str(torch.__version__), abi)
        return f"{self.kind}-{self.target}-{key}"


@contextmanager
def _overriding(settings: MutableMapping[str, Any], **values: Any) -> Iterator[None]:
    before = {name: settings[name] for name in values if name in settings}
    settings.update(values)
    try:
        yield
    finally:
        for name in values.keys() - before.keys():
            del settings[name]
        settings.update(before)


def _pybind11_include() -> list[str]:
    """Where torch bundles pybind11, its headers must be compiled with that copy."""
    if (Path(torch.__file__).parent / "include" / "pybind11").is_dir():
        return []
    import pybind11

    return [pybind11.get_include()]


def build(extension: Extension, compiler: Tool, workspace: Path) -> Path:
    """Compile `extension` in the empty folder `workspace`, and return the shared library.

    Each build has a workspace of its own, so the lock file that a killed build leaves blocks no other.
    A failure leaves the compiler's output in the `__cause__` of the `BuildError`.
    """
    from torch.utils import cpp_extension  # slow to import, and a cached kernel does not need it

    if not (Path(sysconfig.get_path("include", "posix_prefix")) / "Python.h").exists():
        raise BuildError("Python.h is missing. Install Python's headers (apt install python3-dev).")
    for relative, content in extension.sources.items():
        path = workspace / "src" / relative
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    # torch skips or renames a build whose name it has seen in this process.
    name = f"fedgraph_{extension.kind}_{secrets.token_hex(4)}"
    link_flags = ["-shared"]
    if extension.kind == "cuda":
        for folder in map(shlex.quote, cuda_library_folders(find_nvcc())):
            link_flags += [f"-L{folder}", f"-Wl,-rpath,{folder}"]
    search_path = os.pathsep.join([str(find_ninja().path.parent), os.environ.get("PATH", os.defpath)])
    # `load` has no argument for ninja or the compiler, and hands the shell its own folder unquoted.
    with (
        _overriding(os.environ, PATH=search_path, CXX=str(compiler.path)),
        _overriding(vars(cpp_extension), TORCH_LIB_PATH=shlex.quote(cpp_extension.TORCH_LIB_PATH)),
    ):
        try:
            cpp_extension.load(
                name,
                [
                    str(workspace / "src" / path)
                    for path in extension.sources
                    if path.endswith((".cpp", ".cu"))
                ],
                extra_cflags=[*extension.cxx_flags, f"-DTORCH_EXTENSION_NAME={name}"],
                extra_cuda_cflags=list(extension.nvcc_flags),
                extra_ldflags=link_flags,
                extra_include_paths=[str(workspace / "src"), *_pybind11_include()],
                build_directory=str(workspace),
                # Link without importing, since the target may be another processor.
                is_python_module=False,
                is_standalone=True,
            )
        except Exception as error:  # torch raises many types for a broken toolchain
            lines = str(error).splitlines() or [repr(error)]
            first = next((line for line in lines if "error:" in line or "error :" in line), lines[-1])
            cause = first.replace(f"{workspace / 'src'}/", "").strip()[:300]
            raise BuildError(f"Compiling the {extension.kind} kernel failed: {cause}.") from error
    return (workspace / name).rename(workspace / f"{name}.so")
