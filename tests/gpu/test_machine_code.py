"""The instructions that nvcc makes of the two matrix kernels."""

import os
import re
import shutil
import subprocess
import sysconfig
from pathlib import Path

import pytest

from fedgraph.ops.build import toolchain
from fedgraph.paths import bundled_dir

pytestmark = pytest.mark.slow
# The widest instruction for each element type.
PRODUCTS = {
    "13__nv_bfloat16": "HMMA.16816.F32.BF16",
    "6__half": "HMMA.16816.F32",
    "4Tf32": "HMMA.1688.F32.TF32",
}


@pytest.fixture(scope="module")
def tools():
    """nvcc, and nvdisasm from the toolkit or from NVIDIA's wheel."""
    stop = pytest.fail if os.environ.get("CI") else pytest.skip
    try:
        nvcc = toolchain.find_nvcc().path
    except toolchain.BuildError as error:
        stop(str(error))
    wheels = Path(sysconfig.get_path("purelib")).glob("nvidia/*/bin/nvdisasm")
    return nvcc, shutil.which("nvdisasm") or next(wheels, None) or stop("nvdisasm was not found")


def kernels_in(source, tools, folder):
    """Each kernel's machine code for the H100, by its mangled name."""
    (nvcc, disassembler), cubin = tools, folder / "kernels.cubin"
    includes = f"-I{bundled_dir('csrc') / 'cuda'}"
    subprocess.run(
        [nvcc, "-std=c++17", "-O3", "-arch=sm_90", includes, "-cubin", "-o", cubin, source], check=True
    )
    listing = subprocess.run([disassembler, "-c", cubin], capture_output=True, text=True, check=True).stdout
    _, *parts = re.split(r"^\.text\.(\w+):$", listing, flags=re.MULTILINE)
    return dict(zip(parts[::2], parts[1::2], strict=True))


def innermost_product_loop(code):
    """The instructions from a label to the last branch back to it, for the shortest loop with an HMMA."""
    loops = [
        code[label.end() : code.rfind(f"`({label[1]})")]
        for label in re.finditer(r"^(\.L_x_\d+):$", code, re.MULTILINE)
    ]
    loop = min((each for each in loops if "HMMA" in each), key=len)
    return set(re.findall(r"\*/\s+(?:@!?U?P\d+\s+)?([A-Z][\w.]*)", loop))


def faults(name, code):
    loop = innermost_product_loop(code)
    expected = next((product for kind, product in PRODUCTS.items() if kind in name), PRODUCTS["4Tf32"])
    families = {instruction.partition(".")[0] for instruction in loop}
    checks = {
        "a narrow product": {each for each in loop if each.startswith("HMMA")} == {expected},
        "no LDSM": "LDSM" in families,
        "no asynchronous copy": "LDGSTS" in families,
        "a generic load": "LD" not in families,
        "a spill": not re.search(r"\b(STL|LDL)\b", code),
    }
    return [fault for fault, passed in checks.items() if not passed]


@pytest.mark.parametrize("file", ["aggregate.cu", "correlate.cu"])
def test_inner_loops_load_with_ldsm_and_multiply_at_full_width(file, tools, tmp_path):
    kernels = kernels_in(bundled_dir("csrc") / "cuda" / file, tools, tmp_path)
    assert len(kernels) == 8  # four element types, two tile shapes
    assert {name: faults(name, code) for name, code in kernels.items()} == {name: [] for name in kernels}


def test_wmma_fails_the_same_check(tools, tmp_path):
    source = tmp_path / "wmma.cu"
    source.write_text("""
        #include <mma.h>
        using namespace nvcuda::wmma;
        __global__ void product(const float* in, float* out, int steps) {
          fragment<matrix_a, 16, 16, 8, precision::tf32, row_major> a;
          fragment<matrix_b, 16, 16, 8, precision::tf32, row_major> b;
          fragment<accumulator, 16, 16, 8, float> sums;
          fill_fragment(sums, 0);
          for (int i = 0; i < steps; ++i) {
            load_matrix_sync(a, in + 256 * i, 16);
            load_matrix_sync(b, in + 256 * i + 128, 16);
            mma_sync(sums, a, b, sums);
          }
          store_matrix_sync(out, sums, 16, mem_row_major);
        }""")
    ((name, code),) = kernels_in(source, tools, tmp_path).items()
    assert {"a narrow product", "no LDSM"} <= set(faults(name, code))
