"""Taking a bad version of a snapshot out of history, and putting it back."""

import datetime as dt

from merge_pipeline.errors import MergeError
from merge_pipeline.pipeline.snapshots.history import History
from merge_pipeline.spec import Spec
from merge_pipeline.store.ownership import claim
from merge_pipeline.store.store import Store


def withdraw(spec: Spec, store: Store, source_name: str, day: dt.date) -> bool:
    """Take out the newest version, and say whether an earlier one counts in its place.

    The same content is not read again for that day. Other content is.
    """
    history = History(spec, spec.source(source_name), store)
    if not (versions := history.versions(day, day)):
        had_one = history.kept.versions(day)
        raise MergeError(f"{source_name} has no snapshot for {day}{' that is not already withdrawn' * bool(had_one)}.")
    claim(spec, store)
    newest = versions[0]
    contents = {file.name: file.copy for file in history.files_of(versions[0])}
    # Files that are only a part of what is withdrawn are other content, and must be looked at again.
    is_whole = len(newest.originals) == len(contents)
    history.kept.add(day, newest.stamp if is_whole else "none", newest.digest, contents, "withdrawn")
    return len(versions) > 1


def restore(spec: Spec, store: Store, source_name: str, day: dt.date) -> None:
    """Put back the version that was withdrawn last."""
    kept = store.snapshots(spec.source(source_name).name)
    if not (entry := next((entry for entry in kept.versions(day) if entry.status == "withdrawn"), None)):
        raise MergeError(f"the snapshot of {source_name} for {day} is not withdrawn.")
    claim(spec, store)
    was_accepted = [status for status in kept.statuses_of(entry) if status != "withdrawn"][-1:] == ["kept"]
    kept.add(day, entry.stamp, entry.digest, kept.contents(entry), "kept" if was_accepted else "refused")
