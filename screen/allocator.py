"""Keeping the memory that one image frees for the next, and the garbage collector out of the way."""

import ctypes
import platform

_TRIM_THRESHOLD, _TOP_PAD, _MMAP_THRESHOLD = -1, -2, -3
_kept = 0
RARE_COLLECTION = 50_000
"""In our own processes, the new objects between searches for cycles. Python's default is 700."""


def keep_freed_memory(megabytes: int = 256) -> None:
    """By default, and more so under a Dask nanny, each layer's maps come as fresh pages from the kernel.

    Faulting them in takes about as long as the network's arithmetic. The amount is only ever raised.
    """
    global _kept
    if megabytes <= _kept:
        return
    _kept = megabytes
    if platform.system() == "Linux" and hasattr(libc := ctypes.CDLL(None), "mallopt"):
        libc.mallopt(_MMAP_THRESHOLD, megabytes // 8 * 2**20)
        # The argument is a C int. -1 turns trimming off.
        libc.mallopt(_TRIM_THRESHOLD, megabytes * 2**20 if megabytes < 2048 else -1)
        libc.mallopt(_TOP_PAD, 64 * 2**20)
