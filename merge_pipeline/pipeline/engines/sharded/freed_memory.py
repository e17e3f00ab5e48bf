"""Having a worker give the memory that it has freed back to the system, once it runs short.

Allocators keep what is freed, to use it again. Dask counts that against the worker's limit, and pauses a worker that is
near it. One that is paused frees nothing more, so the run would wait for ever.
"""

import ctypes
import platform

import distributed
import psutil
import pyarrow as pa
from tornado.ioloop import PeriodicCallback

_SHARE_OF_THE_LIMIT = 0.5  # Dask starts to spill at 0.7, and pauses at 0.8
_EVERY_MILLISECONDS = 250


class ReturnFreedMemory(distributed.WorkerPlugin):
    def setup(self, worker: distributed.Worker) -> None:
        if limit := worker.memory_manager.memory_limit:
            self._looking = PeriodicCallback(lambda: _return_above(_SHARE_OF_THE_LIMIT * limit), _EVERY_MILLISECONDS)
            self._looking.start()

    def teardown(self, worker: distributed.Worker) -> None:
        if worker.memory_manager.memory_limit:
            self._looking.stop()


def _return_above(most_bytes: float) -> None:
    if psutil.Process().memory_info().rss > most_bytes:
        pa.default_memory_pool().release_unused()
        if platform.libc_ver()[0] == "glibc":
            ctypes.CDLL(None).malloc_trim(0)
