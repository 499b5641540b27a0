import os
import subprocess
import sys
from pathlib import Path

import pytest

from fedgraph.ops.build.toolchain import usable_instruction_sets


@pytest.mark.slow
def test_the_kernels_pass_their_tests_when_built_for_avx2():
    """It has half the registers, no masked loads and no bfloat16, so it takes other paths than AVX-512."""
    if "avx2" not in usable_instruction_sets()[1:]:
        pytest.skip("AVX2 is missing, or is what the other tests ran on")
    files = sorted(Path(__file__).parent.glob("*/test_cpu.py"))
    command = [sys.executable, "-m", "pytest", "-q", "-x", "-k", "not opcheck", *files]
    done = subprocess.run(command, env=os.environ | {"FEDGRAPH_ISA": "avx2"}, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
