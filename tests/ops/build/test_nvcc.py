"""The just-in-time CUDA build, as far as it goes without a GPU."""

import os
import subprocess
from pathlib import Path

import pytest
import torch

from fedgraph.ops.build import loader, toolchain
from fedgraph.ops.cuda import Queue


@pytest.mark.slow
@pytest.mark.skipif(torch.cuda.is_available(), reason="`make gpu-check` builds and runs the kernels")
def test_nvcc_builds_the_binding_and_a_failed_launch_is_reported(tmp_path, monkeypatch):
    from torch.utils import cpp_extension

    try:
        nvcc = toolchain.find_nvcc()
    except loader.BuildError as error:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(str(error))
    # torch links its own CUDA libraries, which a CPU build lacks. The kernels need nothing from them.
    for library in Path(cpp_extension.TORCH_LIB_PATH).iterdir():
        (tmp_path / library.name).symlink_to(library)
    for name in ("libc10_cuda", "libtorch_cuda"):
        if not (tmp_path / f"{name}.so").exists():
            subprocess.run(["ar", "rc", tmp_path / f"{name}.a"], check=True)
    monkeypatch.setattr(cpp_extension, "TORCH_LIB_PATH", str(tmp_path))
    monkeypatch.setattr(cpp_extension, "CUDA_HOME", str(nvcc.path.parents[1]))  # None in a CPU build
    monkeypatch.setattr(loader, "usable_gpu_architectures", lambda: ["sm_90"])

    kernels, x = loader.load_extension.__wrapped__("cuda"), torch.zeros(1, 2, 5, 8)
    with pytest.raises(RuntimeError, match=r"CUDA kernel correlate: .*(driver|device)"):
        kernels.correlate(Queue("float32", 0), x, x, 3, torch.zeros(1, 1, 1, 5, 15))
