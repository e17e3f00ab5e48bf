"""Telling a run that was killed from one that is alive. A killed one would show as running for ever.

A process id says nothing in another container. So a run holds a lock on a file beside the history, which the system
lets go when its process ends.
"""

import contextlib
import time
from collections.abc import Iterator
from pathlib import Path

import dagster as dg
import filelock

_SECONDS_TO_TAKE_THE_LOCK = 600


@contextlib.contextmanager
def marked_alive(home: Path, run_id: str) -> Iterator[None]:
    """`home` is our own history's folder. Without one, the run is for its own instance to look after."""
    if not home.is_dir():
        yield
        return
    mark, lock = _files(home, run_id)
    mark.parent.mkdir(exist_ok=True)
    with contextlib.ExitStack() as held:
        with contextlib.suppress(filelock.Timeout):  # where each op has a process, and another has the lock
            held.enter_context(filelock.FileLock(lock, timeout=0))
            held.callback(_unlink, mark, lock)
            mark.touch()
        yield


def fail_killed_runs(instance: dg.DagsterInstance, home: Path) -> None:
    for run in instance.get_runs(dg.RunsFilter(statuses=[dg.DagsterRunStatus.STARTED])):
        if _is_killed(instance, home, run.run_id):
            instance.report_run_failed(run, "The run's process is gone.")
            _unlink(*_files(home, run.run_id))


def _is_killed(instance: dg.DagsterInstance, home: Path, run_id: str) -> bool:
    mark, lock = _files(home, run_id)
    if not mark.exists():  # It is just starting or just ending, or was killed then.
        last_event = max((entry.timestamp for entry in instance.all_logs(run_id)), default=time.time())
        return time.time() - last_event > _SECONDS_TO_TAKE_THE_LOCK
    with contextlib.suppress(filelock.Timeout), filelock.FileLock(lock, timeout=0):
        return mark.exists()
    return False


def _files(home: Path, run_id: str) -> tuple[Path, Path]:
    return home / "running" / run_id, home / "running" / f"{run_id}.lock"


def _unlink(*files: Path) -> None:
    for file in files:
        with contextlib.suppress(OSError):  # Windows deletes no file that is open
            file.unlink()
