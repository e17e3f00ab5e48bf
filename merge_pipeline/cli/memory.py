"""Settings for a process that is ours alone. A library call may not make them."""

import atexit
import ctypes
import functools
import gc
import importlib
import mmap
import os
import platform
from pathlib import Path

# glibc's names for mallopt.
_M_TRIM_THRESHOLD = -1
_M_MMAP_MAX = -4
_M_ARENA_MAX = -8
_NEVER = -1
_HUGE_PAGES = Path("/sys/kernel/mm/transparent_hugepage/enabled")
_ARROW_POOL = "ARROW_DEFAULT_MEMORY_POOL"


def collect_garbage_seldom() -> None:
    """Our libraries import a million objects. Searching those for garbage, and again at the exit, takes a second."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


@functools.cache
def reuse_freed_memory() -> None:
    """Give NumPy and Arrow one heap, which keeps what they free.

    Without this, each large array is asked of the system, cleared and given back, which is a tenth of a large day's
    time. Arrow chooses its allocator once, so this must run before it is imported.
    """
    if platform.libc_ver()[0] != "glibc":
        return
    libc = ctypes.CDLL(None)
    for setting, value in ((_M_MMAP_MAX, 0), (_M_TRIM_THRESHOLD, _NEVER), (_M_ARENA_MAX, 1)):
        libc.mallopt(setting, value)
    if _ARROW_POOL not in os.environ and _use_huge_pages(libc):  # without which Arrow's own allocator is quicker
        os.environ[_ARROW_POOL] = "system"
        importlib.import_module("pyarrow").default_memory_pool()
        del os.environ[_ARROW_POOL]  # Dask's workers have no such heap


def _use_huge_pages(libc: ctypes.CDLL) -> bool:
    """Mark the addresses into which the heap will grow. They take no memory until they are used."""
    if not _HUGE_PAGES.exists() or "[never]" in _HUGE_PAGES.read_text():
        return False
    size = ctypes.c_size_t(os.sysconf("SC_PHYS_PAGES") // 2 * mmap.PAGESIZE)
    libc.valloc.restype = ctypes.c_void_p
    start = ctypes.c_void_p(libc.valloc(size))
    is_marked = bool(start) and libc.madvise(start, size, mmap.MADV_HUGEPAGE) == 0
    libc.free(start)
    return is_marked
