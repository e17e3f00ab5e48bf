"""A Dask cluster for the length of one run."""

import contextlib
import logging
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, TypeVar

from merge_pipeline.errors import MergeError, TransientError
from merge_pipeline.pipeline.engines.sharded import components
from merge_pipeline.records import paths
from merge_pipeline.spec import Spec
from merge_pipeline.spec.environment import expand
from merge_pipeline.store.folder import Folder

try:
    import dask
    import dask.system
    import distributed
    from dask.utils import funcname

    from merge_pipeline.pipeline.engines.sharded.freed_memory import ReturnFreedMemory
except ImportError:
    raise MergeError("`engine` asks for Dask. Install merge-pipeline with the extra `dask`.") from None

Future = distributed.Future
T = TypeVar("T")
R = TypeVar("R")
# By default, Dask has every freed array handed back to the system at once, and much of the time then goes into
# asking for it again. It also gives Arrow one thread, although some steps run on one worker while the others wait.
_WORKER_ENVIRONMENT = {
    "MALLOC_TRIM_THRESHOLD_": 512 << 20,
    "MALLOC_MMAP_THRESHOLD_": 32 << 20,
    "MALLOC_ARENA_MAX": 1,
    "OMP_NUM_THREADS": 2,
}


class Workers:
    """Every task writes only files of its own, so Dask can repeat any that a dead worker took with it."""

    def __init__(self, spec: Spec, folder: Folder) -> None:
        self.settings = spec.engine
        self.folder = folder
        self._scratch = paths.scratch(uuid.uuid4().hex)
        self._open = contextlib.ExitStack()

    @cached_property
    def _client(self) -> distributed.Client:
        address: Any = expand(self.settings.run_on)
        if address == "dask":
            self._open.enter_context(dask.config.set({"distributed.nanny.pre-spawn-environ": _WORKER_ENVIRONMENT}))
            address = distributed.LocalCluster(
                n_workers=self.settings.workers or dask.system.CPU_COUNT,  # which heeds a container's limit
                threads_per_worker=1,
                memory_limit=self.settings.worker_memory or "auto",
                host="127.0.0.1",
                dashboard_address=None,
                scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
                silence_logs=logging.ERROR,
            )
            self._open.enter_context(address)
        self._open.callback(self.folder.delete_folder, self._scratch)
        client = self._open.enter_context(distributed.Client(address, set_as_default=False))
        client.register_plugin(ReturnFreedMemory(), name="merge-pipeline-freed-memory")  # in place of an earlier run's
        return client

    def close(self) -> None:
        self._open.close()

    def scratch_file(self) -> str:
        return f"{self._scratch}/{uuid.uuid4().hex}.arrow"

    def start(self, work: Callable[..., Any], *arguments: Any) -> Future:
        """A future among the arguments arrives as its result, which never passes through this process."""
        return self._client.submit(work, *arguments, key=f"{funcname(work)}-{uuid.uuid4().hex}")

    def finish(self, work: Callable[..., Any], *arguments: Any) -> Future:
        """As `start`, but it waits. A task that is alone runs where its arguments are, so they are not copied."""
        future = self.start(work, *arguments)
        future.exception()  # which waits, and leaves any error to whoever asks for the result
        return future

    def compute(self, delayed: Sequence[object]) -> list[Future]:
        return self._client.compute(delayed)

    def result(self, futures: Any) -> Any:
        try:
            return self._client.gather(futures)
        except distributed.KilledWorker as error:
            raise TransientError(
                f"workers kept dying in {str(error.task).partition('-')[0]}, probably for lack of memory. "
                "Lower engine.shard_rows, or raise engine.worker_memory."
            ) from None

    def shard_count(self, rows: int) -> int:
        return min(max(-(-rows // self.settings.shard_rows), 1), 60_000)

    def connect(self, count: int, hashes: Sequence[Sequence[Future]], *more_links: Future) -> Future:
        """The component of each of `count` rows. `hashes` has, for each kind of key, the hashes of each block."""
        links = [self.start(components.links, list(of_blocks)) for of_blocks in hashes]
        return self.start(components.component_of, count, links, list(more_links))


@dataclass(frozen=True)
class OnWorker(Generic[T]):
    workers: Workers
    future: Future

    def use(self, work: Callable[[T], R]) -> R:
        return self.workers.result(self.workers.start(work, self.future))
