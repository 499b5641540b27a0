"""Finds this machine's instruction sets, GPU architectures, compilers and ninja."""

import os
import platform
import re
import shutil
import subprocess
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path

import torch

from fedgraph.errors import InputError, unknown_name

_AVX2 = ("-mavx2", "-mfma", "-mf16c")
_AVX512 = (*_AVX2, "-mavx512f", "-mavx512bw", "-mavx512dq", "-mavx512vl", "-mprefer-vector-width=512")

INSTRUCTION_SETS: dict[str, tuple[str, ...]] = {
    "avx512-bf16": (*_AVX512, "-mavx512bf16"),
    "avx512": _AVX512,
    "avx2": _AVX2,
    "neon": (),
    "generic": (),
}


class BuildError(RuntimeError):
    """A kernel cannot be built or loaded. The message gives the cause and the remedy."""


@dataclass(frozen=True)
class Tool:
    """A program and its version line."""

    path: Path
    version: str


def architecture_instruction_sets() -> list[str]:
    """Every instruction set of this processor family, best first."""
    machine = platform.machine().lower()
    if machine in ("x86_64", "amd64"):
        return ["avx512-bf16", "avx512", "avx2", "generic"]
    return ["neon"] if machine in ("aarch64", "arm64") else ["generic"]


def usable_instruction_sets() -> list[str]:
    """The instruction sets that this processor runs, best first; or the one that `FEDGRAPH_ISA` names."""
    capability = torch.backends.cpu.get_cpu_capability()
    present = {
        "avx512-bf16": capability == "AVX512" and torch.cpu._is_avx512_bf16_supported(),
        "avx512": capability == "AVX512",
        "avx2": capability in ("AVX512", "AVX2"),
    }
    usable = [name for name in architecture_instruction_sets() if present.get(name, True)]
    forced = os.environ.get("FEDGRAPH_ISA")
    if not forced:
        return usable
    if forced not in INSTRUCTION_SETS:
        raise unknown_name("FEDGRAPH_ISA", forced, INSTRUCTION_SETS)
    if forced not in usable:
        raise InputError(
            f"FEDGRAPH_ISA={forced} cannot run here. Unset it or choose from: {', '.join(usable)}."
        )
    return [forced]


def usable_gpu_architectures() -> list[str]:
    """The architectures whose code runs on every capable GPU here, best first."""
    if torch.version.cuda is None:
        raise BuildError(f"torch {torch.__version__} was built without CUDA. Install a CUDA build of torch.")
    if not torch.cuda.is_available():
        raise BuildError("torch sees no GPU. Check the driver and CUDA_VISIBLE_DEVICES.")
    capabilities = [torch.cuda.get_device_capability(index) for index in range(torch.cuda.device_count())]
    capable = [10 * major + minor for major, minor in capabilities if major >= 8]
    if not capable:
        raise BuildError("The CUDA kernels need a GPU of compute capability 8.0 (Ampere) or later.")
    return [f"sm_{number}" for number in range(min(capable), 79, -1)]


def _identify(path: str, version_line: int = 0) -> Tool:
    try:
        answer = subprocess.run(
            [path, "--version"], capture_output=True, text=True, errors="replace", timeout=30, check=True
        )
    except (OSError, subprocess.SubprocessError) as error:
        raise BuildError(f"'{path} --version' failed ({error}). Repair or reinstall it.") from error
    return Tool(Path(path).absolute(), (answer.stdout.strip().splitlines() or ["unknown"])[version_line])


def find_compiler() -> Tool:
    """The C++ compiler: `CXX`, or else the first on PATH."""
    if sys.platform == "win32":
        raise BuildError("The kernels need GCC or Clang on Linux or macOS. On Windows, use WSL.")
    if chosen := os.environ.get("CXX"):
        if path := shutil.which(chosen):
            return _identify(path)
        raise BuildError(f"No C++ compiler: CXX is '{chosen}', which is not a program. Correct or unset CXX.")
    for name in ("clang++", "c++") if sys.platform == "darwin" else ("g++", "c++", "clang++"):
        if path := shutil.which(name):
            return _identify(path)
    remedy = (
        "xcode-select --install" if sys.platform == "darwin" else "apt install g++, or dnf install gcc-c++"
    )
    raise BuildError(f"No C++ compiler was found on PATH. Install one ({remedy}) or set CXX.")


def find_ninja() -> Tool:
    """ninja, which is beside Python but not on PATH when the environment is not activated."""
    folders = [sysconfig.get_path("scripts"), str(Path(sys.executable).parent), os.environ.get("PATH", "")]
    folders.append(sysconfig.get_path("scripts", sysconfig.get_preferred_scheme("user")))
    if path := shutil.which("ninja", path=os.pathsep.join(folders)):
        return _identify(path)
    raise BuildError(f"ninja was not found. Install it: {sys.executable} -m pip install ninja")


def find_nvcc() -> Tool:
    """The CUDA compiler, in the order in which `torch.utils.cpp_extension` looks for it."""
    if home := os.environ.get("CUDA_HOME") or os.environ.get("CUDA_PATH"):
        path = shutil.which("nvcc", path=Path(home) / "bin")
    else:
        path = shutil.which("nvcc") or shutil.which("/usr/local/cuda/bin/nvcc")
    if not path:
        release = torch.version.cuda or "13.0"  # nvcc's must match torch's
        raise BuildError(
            f"nvcc was not found. Install the CUDA {release} toolkit: `apt install cuda-toolkit-"
            f"{release.replace('.', '-')}` from NVIDIA's repository, or without root `conda install -c "
            f"conda-forge cuda-toolkit={release}`. If you have it, point CUDA_HOME at it."
        )
    return _identify(path, version_line=-1)


def cuda_library_folders(nvcc: Tool) -> list[str]:
    """The toolkit's library folders. torch derives them from nvcc's path, which fails for a wrapper."""
    plan = subprocess.run(
        [nvcc.path, "--dryrun", "-c", "-x", "cu", os.devnull], capture_output=True, text=True, check=False
    )
    return [folder for folder in re.findall(r'"-L([^"]+)"', plan.stderr) if not folder.endswith("stubs")]
