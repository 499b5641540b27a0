import sys

import pytest
import torch

from fedgraph.ops.build import loader
from fedgraph.ops.build.extension import Extension, read_sources
from fedgraph.paths import bundled_dir
from tests.gpu.simulated import GPU, simulated_gpu

on_gpu = [pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")]
on_shim = [pytest.mark.shim, pytest.mark.slow]
only_on_gpu = pytest.mark.parametrize("device", [pytest.param("gpu", marks=on_gpu)], indirect=True)


@pytest.fixture(scope="session")
def shim():
    """The real binding and kernels, compiled as C++ against the shim's headers."""
    if sys.platform != "linux":
        pytest.skip("the shim needs Linux")
    csrc = bundled_dir("csrc")
    sources = read_sources(csrc / "cuda") | read_sources(csrc / "tests" / "shim")
    sources = {name + ".cpp" * name.endswith(".cu"): text for name, text in sources.items()}
    return loader._load_or_build(Extension("cpu", "generic", sources))


@pytest.fixture(params=[pytest.param("shim", marks=on_shim), pytest.param("gpu", marks=on_gpu)])
def device(request):
    if request.param == "gpu":
        yield GPU
        return
    with simulated_gpu(request.getfixturevalue("shim")):
        yield GPU
