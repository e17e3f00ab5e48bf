"""The IO manager through which one op's result reaches the next.

A result stays in memory if the process runs several ops, and otherwise goes through the store's scratch folder. It
reaches only ops of the same run and the same spec. Any other op gets an empty handoff, and must make its input anew.
"""

import contextlib
import pickle
from dataclasses import dataclass
from typing import IO, TYPE_CHECKING, Any

import dagster as dg

from merge_pipeline.api import read_table
from merge_pipeline.errors import MergeError
from merge_pipeline.records import paths
from merge_pipeline.spec import Spec
from merge_pipeline.store.folder import Folder
from merge_pipeline.store.store import Store

if TYPE_CHECKING:
    from dagster._core.execution.context.system import StepExecutionContext

_SUFFIX = ".handover"


@dataclass
class Handoff:
    """Dagster holds on to outputs until a run ends, so a large result is taken out as soon as it has arrived."""

    step: str
    content: Any = None

    def take(self) -> Any:
        content = self.content
        self.content = None
        return content


class Handover(dg.IOManager):
    def __init__(self, spec: Spec, store_location: str, version: str) -> None:
        self.spec = spec
        self.store_location = store_location
        self.version = version
        self.in_memory: dict[str, Any] = {}

    def handle_output(self, context: dg.OutputContext, obj: Handoff) -> None:
        if (content := obj.take()) is None:
            return
        if _runs_several_ops(context.step_context):
            self.in_memory[obj.step] = content
            return
        folder = self._folder()
        _delete_leftovers(folder, context.step_context.instance)
        with folder.create(self._file(context.step_context, obj.step)) as file:
            _Pickler(file, pickle.HIGHEST_PROTOCOL).dump(content)

    def load_input(self, context: dg.InputContext) -> Any:
        """An input of ours has the arguments of `receive` as its metadata."""
        if "step" not in context.definition_metadata:
            return self._table(context)
        return self.receive(context.step_context, **context.definition_metadata)

    def receive(self, context: "StepExecutionContext", step: str, is_last_reader: bool) -> Handoff:
        if _runs_several_ops(context):
            return Handoff(step, self.in_memory.pop(step, None) if is_last_reader else self.in_memory.get(step))
        handoff = Handoff(step)
        folder = self._folder()
        with contextlib.suppress(FileNotFoundError), folder.fs.open(folder.path(self._file(context, step))) as file:
            handoff.content = _Unpickler(file, {"spec": self.spec, "folder": folder}).load()
        if is_last_reader:
            folder.delete(self._file(context, step))
        return handoff

    def _table(self, context: dg.InputContext) -> Any:
        """For the user's own assets: a day's table, or those of several days by their dates."""
        table = context.asset_key.path[-1]
        if table not in ("golden", "clusters"):
            raise MergeError(f"only golden and clusters can be loaded, not {table}. Name it in `deps` instead.")
        location = f"{self.store_location}/{self.spec.name}"
        frames = {day: read_table(location, table, day) for day in context.asset_partition_keys}
        return frames.popitem()[1] if len(frames) == 1 else frames

    def _folder(self) -> Folder:
        return Store(self.store_location, self.spec.name).folder

    def _file(self, context: "StepExecutionContext", step: str) -> str:
        return paths.scratch(f"{context.run_id}.{self.version}.{step}{_SUFFIX}")


def _runs_several_ops(context: "StepExecutionContext") -> bool:
    """An executor that starts a process for each op gives it a plan of that one op."""
    return len(context.execution_plan.step_keys_to_execute) > 1


def _delete_leftovers(folder: Folder, instance: dg.DagsterInstance) -> None:
    """A run that failed or was killed leaves the results that no op came to take."""
    names = [name for name in folder.names(paths.SCRATCH) if name.endswith(_SUFFIX)]
    runs = {run_id: instance.get_run_by_id(run_id) for run_id in {name.partition(".")[0] for name in names}}
    for name in names:
        if (run := runs[name.partition(".")[0]]) and run.is_finished:
            folder.delete(paths.scratch(name))


class _Pickler(pickle.Pickler):
    def persistent_id(self, obj: object) -> str | None:
        """The next op has these itself, and they may hold a password."""
        return "spec" if type(obj) is Spec else "folder" if type(obj) is Folder else None


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: IO[bytes], own: dict[str, object]) -> None:
        super().__init__(file)
        self.own = own

    def persistent_load(self, pid: str) -> object:
        return self.own[pid]
