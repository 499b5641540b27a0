"""Reports the installation's tools and kernels, and whether the kernels agree with the reference."""

import math
import platform
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal

import torch

from fedgraph.nn.selfcheck import largest_block_error
from fedgraph.ops import gpu_selection, selfcheck
from fedgraph.ops.attention import trial
from fedgraph.ops.build import loader, toolchain
from fedgraph.ops.build.toolchain import BuildError, Tool
from fedgraph.paths import cache_dir
from fedgraph.version import __version__

FORMAT_VERSION = 1
_DTYPES = (torch.float32, torch.bfloat16, torch.float16)
_RUN_PRECISIONS = ("fp32", "tf32", "bf16")


def diagnose() -> dict[str, Any]:
    """The report of `fedgraph doctor`, in plain values. It builds the kernels if they are not built."""
    kernels = {"cpu": _examine("cpu"), "cuda": _examine("cuda")}
    return {
        "format_version": FORMAT_VERSION,
        "healthy": all(check["passed"] for kernel in kernels.values() for check in kernel["checks"]),
        "versions": {
            "fedgraph": __version__,
            "python": platform.python_version(),
            "torch": str(torch.__version__),
            "torch_geometric": version("torch-geometric"),
        },
        "platform": f"{platform.system()} {platform.machine()}",
        "threads": torch.get_num_threads(),
        "instruction_set": toolchain.usable_instruction_sets()[0],
        "gpus": [torch.cuda.get_device_name(index) for index in range(torch.cuda.device_count())],
        "tools": {
            "compiler": _describe(toolchain.find_compiler),
            "ninja": _describe(toolchain.find_ninja),
            "nvcc": _describe(toolchain.find_nvcc),
        },
        "cache": str(cache_dir("kernels").parent),
        "kernels": kernels,
    }


def _describe(find: Callable[[], Tool]) -> dict[str, str | None]:
    try:
        tool = find()
    except BuildError as error:
        return {"path": None, "version": None, "problem": str(error)}
    return {"path": str(tool.path), "version": tool.version, "problem": None}


def _examine(kind: Literal["cpu", "cuda"]) -> dict[str, Any]:
    try:
        library = Path(str(loader.load_extension(kind).__file__))
    except BuildError as error:
        return {
            "backend": "reference",
            "reason": str(error),
            "library": None,
            "prebuilt": False,
            "checks": [],
        }
    device = torch.device(kind)
    checks = [_check(device, dtype) for dtype in _DTYPES]
    tried = _RUN_PRECISIONS if kind == "cuda" else ()
    reasons = [gpu_selection.gpu_fallback_reason(device, precision, afresh=True) for precision in tried]
    return {
        "backend": "reference" if reasons and all(reasons) else f"fused-{kind}",
        "reason": " ".join(dict.fromkeys(filter(None, reasons))) or None,
        "library": str(library),
        "prebuilt": library.is_relative_to(loader.PREBUILT),
        "checks": checks,
    }


def _check(device: torch.device, dtype: torch.dtype) -> dict[str, Any]:
    failure = None
    try:
        error = selfcheck.largest_error(device, dtype)
        if (device.type, dtype) == ("cpu", torch.float32):
            error = max(error, largest_block_error())
    except RuntimeError as raised:
        error, failure = math.inf, str(raised)
    tolerance = trial.tolerance(device, dtype)
    return {
        "dtype": str(dtype).removeprefix("torch."),
        "error": error if math.isfinite(error) else None,
        "tolerance": tolerance,
        "failure": failure,
        "passed": error <= tolerance,
    }
