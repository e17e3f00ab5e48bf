"""Settings for a process that is ours alone. A library call may not make them."""

import atexit
import ctypes
import gc
import platform

# glibc's names for mallopt.
_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8
_BYTES_KEPT = 1 << 28


def collect_garbage_seldom() -> None:
    """Our libraries import a million objects. Searching those for garbage, and again at the exit, takes a second."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


def reuse_freed_memory() -> None:
    """Or each large array is asked of the system, cleared and given back, which is a tenth of a large day's time."""
    if platform.libc_ver()[0] == "glibc":
        for setting, value in ((_M_MMAP_MAX, 0), (_M_TRIM_THRESHOLD, _BYTES_KEPT), (_M_ARENA_MAX, 1)):
            ctypes.CDLL(None).mallopt(setting, value)
