"""Each case has a process of its own, since the allocator's settings cannot be undone."""

import json
import os
import platform
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc is tuned")

BLOCKS = 200
PROGRAM = f"""
import json, psutil
from fedgraph.training.allocator import retained_heap

def megabytes():
    return psutil.Process().memory_info().rss >> 20

def left_by_a_step():
    activations = [None] * {BLOCKS}  # whole at once: a growing list could land above the blocks and pin them
    for index in range({BLOCKS}):
        activations[index] = b"x" * 2**20
    del activations
    return megabytes() - start

start = megabytes()
before = left_by_a_step()
with retained_heap():
    during = left_by_a_step()
print(json.dumps([before, during, megabytes() - start, left_by_a_step()]))
"""


def megabytes_left(**settings):
    allocators = ("MALLOC_", "GLIBC_", "LD_PRELOAD")
    own = {name: value for name, value in os.environ.items() if not name.startswith(allocators)}
    return json.loads(subprocess.check_output([sys.executable, "-c", PROGRAM], env=own | settings))


def test_freed_memory_is_kept_during_a_run_and_returned_after():
    before, during, *after = megabytes_left()
    assert during > 0.9 * BLOCKS
    assert max(before, *after) < 0.1 * BLOCKS


@pytest.mark.parametrize(
    "setting",
    [{"MALLOC_TRIM_THRESHOLD_": "131072"}, {"GLIBC_TUNABLES": "glibc.malloc.trim_threshold=131072"}],
)
def test_the_users_own_setting_stands(setting):
    assert max(megabytes_left(**setting)) < 0.1 * BLOCKS
