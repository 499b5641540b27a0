"""Chooses backend `auto` on a GPU: checks the kernels, times them, and stores the choice."""

import json
import logging
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import torch
from filelock import FileLock

from fedgraph.files import write_text
from fedgraph.ops import gpu_trial
from fedgraph.ops.attention import trial
from fedgraph.ops.build.extension import digest
from fedgraph.ops.build.loader import load_extension
from fedgraph.ops.cuda import uses_tf32
from fedgraph.ops.precision import PRECISIONS, gpu_settings
from fedgraph.paths import cache_dir

log = logging.getLogger("fedgraph")

FORMAT_VERSION = 1
CHECKED_SIZES = trial.Sizes()
# A block of the paper-size STGAT, on 32 clips of two persons.
TIMED_SIZES = trial.Sizes(clips=64, frames=64, joints=25, heads=8, head_width=16, inputs=128, outputs=128)


def gpu_fallback_reason(device: torch.device, precision: str, *, afresh: bool = False) -> str | None:
    """Why the reference is the better choice on `device`, or None if the kernels are right and faster.

    The choice is stored for this precision, GPU model, torch and build. `afresh` replaces it.
    """
    path = _choice_path(device, precision)
    with ExitStack() as stack:
        # Workers that start together must make the same choice, and must not disturb each other's timing.
        with suppress(OSError):  # a cache that cannot be written is reported below
            path.parent.mkdir(parents=True, exist_ok=True)
            stack.enter_context(FileLock(path.with_suffix(".lock")))
        if not afresh:
            # If it is absent or damaged, the trial replaces it.
            with suppress(OSError, ValueError, KeyError, TypeError):
                saved = json.loads(path.read_text(encoding="utf-8"))
                if saved["format_version"] == FORMAT_VERSION:
                    return _with_remedy(saved["reason"])
        return _choose_and_store(device, precision, path)


def _choose_and_store(device: torch.device, precision: str, path: Path) -> str | None:
    log.info(f"Checking and timing the CUDA kernels on {device}, in {precision}. The result is remembered.")
    try:
        # A new thread has none of the caller's modes: no_grad, autocast, saved-tensor hooks.
        with ThreadPoolExecutor(1) as pool:
            reason = pool.submit(_check_and_time, _indexed(device), precision).result()
    except torch.OutOfMemoryError:
        return "There is too little free GPU memory to check and time the CUDA kernels."
    try:
        write_text(path, json.dumps({"format_version": FORMAT_VERSION, "reason": reason}))
    except OSError as error:
        log.warning(f"Cannot remember the result in {path} ({error.strerror}). Set FEDGRAPH_CACHE.")
    return _with_remedy(reason)


def _indexed(device: torch.device) -> torch.device:
    """`cuda` means the calling thread's current GPU."""
    return torch.empty(0, device=device).device


def _choice_path(device: torch.device, precision: str) -> Path:
    build = Path(str(load_extension("cuda").__file__)).parent.name
    key = digest(torch.cuda.get_device_name(device), str(torch.__version__), build, precision, uses_tf32())
    return cache_dir("backend") / f"{key}.json"


def _with_remedy(reason: str | None) -> str | None:
    return reason and f"{reason} `fedgraph doctor` tries them again."


def _check_and_time(device: torch.device, precision: str) -> str | None:
    dtype = PRECISIONS[precision]
    try:
        with gpu_settings(precision):
            error = gpu_trial.largest_error(CHECKED_SIZES, device, dtype)
            if error > trial.tolerance(device, dtype):
                return f"The CUDA kernels differ from the reference by {error:.2g} in {precision}."
            fused, plain = gpu_trial.Cases(TIMED_SIZES, device, dtype).block().best_seconds()
    except torch.OutOfMemoryError:
        raise
    except RuntimeError as failure:
        first_line = str(failure).partition("\n")[0]
        return f"The CUDA kernels failed ({first_line})."
    if fused > plain:
        return f"In {precision}, the CUDA kernels take {fused / plain:.2f} times as long as the reference."
    return None
