"""Lets a loop over large tensors reuse its memory.

glibc hands each large block back to the system when it is freed, and every page of the next one
then faults. That costs a training step of the paper's model up to a quarter of its time.
"""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager

TRIM_THRESHOLD, MMAP_THRESHOLD, MMAP_MAX = -1, -3, -4  # mallopt's parameters, from malloc.h
KEEP = {MMAP_MAX: 0, TRIM_THRESHOLD: -1}
# Any call of mallopt ends glibc's own tuning, so these are the limits that it would tune towards.
USUAL = {MMAP_MAX: 65_536, MMAP_THRESHOLD: 32 << 20, TRIM_THRESHOLD: 64 << 20}


@contextmanager
def reused_memory() -> Iterator[None]:
    """While this is open, freed memory stays with the process. Afterwards it is handed back."""
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    libc = ctypes.CDLL(None)
    for setting in KEEP.items():
        libc.mallopt(*setting)
    try:
        yield
    finally:
        for setting in USUAL.items():
            libc.mallopt(*setting)
        libc.malloc_trim(0)
