"""Taking a bad snapshot out of history, and putting it back."""

import datetime as dt

from merge_pipeline.days.history import History, stamp_of
from merge_pipeline.errors import MergeError
from merge_pipeline.spec import Spec
from merge_pipeline.store.store import Store


def withdraw(spec: Spec, store: Store, source_name: str, day: dt.date, *, undo: bool = False) -> None:
    """The same content is not read again for that day. Other content is."""
    history = History(spec, spec.source(source_name), store)
    snapshot = history.on(day)
    if not snapshot:
        raise MergeError(f"{source_name} has no snapshot for {day}.")
    if snapshot.withdrawn != undo:
        raise MergeError(f"the snapshot of {source_name} for {day} is {'not' if undo else 'already'} withdrawn.")
    store.prepare()
    contents, files = history.contents(snapshot), history.files_up_to(day).get(day, [])
    history.copies(snapshot)
    # Files that are only a part of what is withdrawn are other content, and must be looked at again.
    stamp = stamp_of(files if len(files) == len(contents) else [])
    history.kept.add(day, stamp, snapshot.digest, contents, snapshot.entry, withdrawn=not undo)
