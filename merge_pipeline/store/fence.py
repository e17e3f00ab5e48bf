"""Keeping a run that began before an erasure from writing the entity back. It has the entity's rows in memory.

    run                                erase
    writes a file in tmp/
    sees that erased.json is as it was
                                       writes erased.json, and empties tmp/
    cannot give the file its name

So each of the run's files either has its name before `erase` looks at the store, or never gets it. No lock is needed.
An object store has no such renaming, so there `erase` waits for runs to end.
"""

import contextlib
import functools
from collections.abc import Iterator

from merge_pipeline.errors import TransientError
from merge_pipeline.records import paths
from merge_pipeline.sources.reading.file_systems import stamp_in
from merge_pipeline.store.folder import Folder


@contextlib.contextmanager
def fenced(folder: Folder) -> Iterator[None]:
    """Within the block, nothing is written once an erasure has begun."""
    outer = folder.guard
    folder.guard = outer or functools.partial(_refuse_after_erasure, _stamp(folder))
    try:
        yield
    except Exception:
        look_at_fence(folder)  # see `real_cause`
        raise
    finally:
        folder.guard = outer


def look_at_fence(folder: Folder) -> None:
    if folder.guard:
        folder.guard(folder)


def real_cause(folder: Folder, error: Exception) -> Exception:
    """An erasure deletes files that a run needs, and is then why the run failed."""
    try:
        look_at_fence(folder)
    except TransientError as erased:
        return erased
    return error


def clear_scratch(folder: Folder) -> None:
    """The second half of an erasure's part, once it has written erased.json."""
    for name in folder.everything(paths.SCRATCH):
        folder.delete(name)


def _refuse_after_erasure(stamp: str | None, folder: Folder) -> None:
    if _stamp(folder) != stamp:
        raise TransientError("an entity was erased while this day was being built. Run the day again.") from None


def _stamp(folder: Folder) -> str | None:
    with contextlib.suppress(FileNotFoundError):
        return stamp_in(folder.fs.info(folder.path(paths.ERASURES)))
    return None
