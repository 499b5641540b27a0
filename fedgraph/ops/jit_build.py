"""What to build, and one build of it through `torch.utils.cpp_extension`."""

import hashlib
import logging
import os
import secrets
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

import torch

from fedgraph.ops.jit_toolchain import INSTRUCTION_SETS, BuildError, Tool, find_ninja, openmp_flags

log = logging.getLogger("fedgraph")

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
class Recipe:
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
        return CXX_FLAGS + (INSTRUCTION_SETS[self.target] if self.kind == "cpu" else ())

    @property
    def nvcc_flags(self) -> tuple[str, ...]:
        if self.kind == "cpu":
            return ()
        return (*NVCC_FLAGS, f"-gencode=arch={self.target.replace('sm', 'compute')},code={self.target}")

    @property
    def name(self) -> str:
        """A folder name that changes with the sources, the flags, torch and the Python ABI."""
        abi = sysconfig.get_config_var("EXT_SUFFIX")
        key = digest(self.sources, self.cxx_flags, self.nvcc_flags, str(torch.__version__), abi)
        return f"{self.kind}-{self.target}-{key}"


@contextmanager
def _environment(**values: str) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in values}
    os.environ.update(values)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value


@contextmanager
def _torch_libraries_linked_into(cpp_extension: ModuleType, workspace: Path) -> Iterator[None]:
    """torch passes its library folder to the linker unquoted, which a space in the path breaks."""
    folder = cpp_extension.TORCH_LIB_PATH
    (workspace / "torch-lib").symlink_to(folder)
    vars(cpp_extension)["TORCH_LIB_PATH"] = "torch-lib"
    try:
        yield
    finally:
        vars(cpp_extension)["TORCH_LIB_PATH"] = folder


def _pybind11_include() -> list[str]:
    """Where torch bundles pybind11, its headers must be compiled with that copy."""
    if (Path(torch.__file__).parent / "include" / "pybind11").is_dir():
        return []
    import pybind11

    return [pybind11.get_include()]


def build(recipe: Recipe, compiler: Tool, workspace: Path) -> Path:
    """Compile `recipe` in the empty folder `workspace`, and return the shared library.

    Nobody else builds in `workspace`, so torch's lock file, which outlives a killed build, is never met.
    A failure leaves the compiler's output in the `__cause__` of the `BuildError`.
    """
    from torch.utils import cpp_extension  # slow to import, and a warm load does without it

    if not (Path(sysconfig.get_path("include", "posix_prefix")) / "Python.h").exists():
        raise BuildError("Python.h is missing. Install Python's headers (apt install python3-dev).")
    for relative, content in recipe.sources.items():
        path = workspace / "src" / relative
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    threading = openmp_flags(compiler) if recipe.kind == "cpu" else ()
    if recipe.kind == "cpu" and not threading:
        log.warning(f"{compiler.path} cannot use torch's OpenMP runtime; the kernel will use one thread.")
    # Under a name it has seen, torch would skip or rename the build.
    name = f"fedgraph_{recipe.kind}_{secrets.token_hex(4)}"
    search_path = os.pathsep.join([str(find_ninja().path.parent), os.environ.get("PATH", os.defpath)])
    with (
        _environment(PATH=search_path, CXX=str(compiler.path)),
        _torch_libraries_linked_into(cpp_extension, workspace),
    ):
        try:
            cpp_extension.load(
                name,
                [str(workspace / "src" / path) for path in recipe.sources if path.endswith((".cpp", ".cu"))],
                extra_cflags=[*recipe.cxx_flags, *threading],
                extra_cuda_cflags=list(recipe.nvcc_flags),
                extra_include_paths=_pybind11_include(),
                build_directory=str(workspace),
                is_python_module=False,
            )
        except Exception as error:  # torch raises many types for a broken toolchain
            lines = str(error).splitlines() or [repr(error)]
            first = next((line for line in lines if "error:" in line or "error :" in line), lines[-1])
            cause = first.replace(f"{workspace / 'src'}/", "").strip()[:300]
            raise BuildError(f"Compiling the {recipe.kind} kernel failed: {cause}.") from error
    return workspace / f"{name}.so"
