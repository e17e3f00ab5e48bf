"""Having a worker give the memory that it has freed back to the system, once it runs short.

Allocators keep what is freed, to use it again. Dask counts that against the worker's limit, and pauses a worker that is
near it. One that is paused frees nothing more, so the run would wait for ever.
"""

import asyncio
import ctypes
import platform

import distributed
import psutil
import pyarrow as pa

_SHARE_OF_THE_LIMIT = 0.5  # Dask starts to spill at 0.7, and pauses at 0.8
_SECONDS_BETWEEN_LOOKS = 0.25


class ReturnFreedMemory(distributed.WorkerPlugin):
    def setup(self, worker: distributed.Worker) -> None:
        limit = worker.memory_manager.memory_limit or 0
        self._looking = asyncio.create_task(_keep_below(_SHARE_OF_THE_LIMIT * limit))

    def teardown(self, worker: distributed.Worker) -> None:
        self._looking.cancel()


async def _keep_below(most_bytes: float) -> None:
    """0 stands for no limit."""
    while most_bytes:
        await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)
        if psutil.Process().memory_info().rss > most_bytes:
            pa.default_memory_pool().release_unused()
            if platform.libc_ver()[0] == "glibc":
                ctypes.CDLL(None).malloc_trim(0)
