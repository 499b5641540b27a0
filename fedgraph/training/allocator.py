"""Keeping a step's memory for the next one."""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager

# From glibc's malloc.h.
_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3
# Left to itself, glibc raises its two thresholds with use, as far as this and twice this.
_LARGEST_HEAP_BLOCK = 32 << 20
_NEVER = -1
_USERS_SETTINGS = ("MALLOC_TRIM_THRESHOLD_", "MALLOC_MMAP_THRESHOLD_")


@contextmanager
def retained_heap() -> Iterator[None]:
    """Hand freed memory back to the system only at the end.

    Otherwise glibc returns the activations after each backward pass, and the next step faults their pages
    in again. Other allocators, and thresholds that the user has set, are left alone.
    """
    if platform.libc_ver()[0] != "glibc" or _tuned_by_user():
        yield
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(_MMAP_THRESHOLD, _LARGEST_HEAP_BLOCK)
    libc.mallopt(_TRIM_THRESHOLD, _NEVER)
    try:
        yield
    finally:
        libc.mallopt(_TRIM_THRESHOLD, 2 * _LARGEST_HEAP_BLOCK)
        libc.malloc_trim(ctypes.c_size_t(0))


def _tuned_by_user() -> bool:
    tunables = os.environ.get("GLIBC_TUNABLES", "")
    return "glibc.malloc." in tunables or any(name in os.environ for name in _USERS_SETTINGS)
