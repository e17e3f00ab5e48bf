"""Every change to the latest golden table, as a list that is only added to.

A run only notes which publication is now the latest, which costs it nothing. The events between two notes are worked
out when someone first needs them, or before their publications are pruned, and are then kept as a *batch*:

    number   the run               its note    the batch compares
    1        2 March               2 March     nothing with 2 March, so every entity is added
             1 March               none, since 2 March is still the latest
    2        3 March               3 March     2 March with 3 March
    3        3 March, once more    3 March     its first publication with its second

Each file is created once, by whoever comes first. So runs and readers need not take turns, and all see the same list.
"""

import contextlib
import datetime as dt
import itertools
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns import arrays
from merge_pipeline.columns.arrays import TEXT
from merge_pipeline.columns.widen import stack_tables
from merge_pipeline.errors import DamageError, MergeError
from merge_pipeline.records import paths
from merge_pipeline.records.days import Latest
from merge_pipeline.store.arrow_files import ArrowRows, write_arrow
from merge_pipeline.store.fence import fenced
from merge_pipeline.store.merges import read_merged, spec_of_keys
from merge_pipeline.store.store import Store
from merge_pipeline.survivorship.changes import Comparison
from merge_pipeline.survivorship.events import OWN_COLUMNS, events_between, removals, restated, with_fields
from merge_pipeline.survivorship.merged import Merged

_LAST_SEQUENCE = b"last_sequence"  # in a batch's metadata, since an erasure may take its last rows away


def note_latest(store: Store, erased_ids: list[str] | None = None) -> None:
    """Another run may note a publication at the same moment, so this looks again until the last note is right."""
    while True:
        number = _last_number(store)
        noted = store.folder.read_cached(paths.latest(number), Latest)
        latest = Latest(manifest=store.require_manifest(None), erased_ids=erased_ids or [])
        # As JSON, since a default and the same value read from a file may be a tuple and a list.
        is_noted = noted and noted.manifest.model_dump_json() == latest.manifest.model_dump_json()
        if noted and is_noted and set(latest.erased_ids) <= set(noted.erased_ids):
            return
        store.folder.create_once(paths.latest(number + 1), latest.model_dump_json().encode())


def read_events(store: Store, after: int = 0) -> pa.Table:
    """Those whose `sequence` is greater than `after`. Who may not write to the store gets the same, more slowly."""
    latest = store.require_manifest(None)
    unwritten = {}
    with fenced(store.folder):
        try:
            write_batches(store)
        except OSError:
            if not _last_number(store):
                raise MergeError(f"{store.name} has no events yet. They begin with its next run.") from None
            unwritten = dict(_unwritten_batches(store))
        written = [number for number in batch_numbers(store) if number < min(unwritten, default=number + 1)]
        wanted = itertools.takewhile(lambda number: _last_sequence(store, number) > after, reversed(written))
        batches = [*(read_batch(store, number) for number in sorted(wanted)), *unwritten.values()]
    no_rows = with_fields(OWN_COLUMNS.empty_table(), latest.golden_columns.load().empty_table(), latest.recipe.fields)
    events = stack_tables(list(map(arrays.plain_table, [no_rows, *batches])))
    return events.filter(pc.greater(events["sequence"], after))


def write_batches(store: Store) -> None:
    """Afterwards the events need no publication but the latest."""
    note_latest(store)
    is_done = False
    while not is_done:  # If another process writes a batch first, this one goes on from that.
        is_done = all(_write_batch(store, number, batch) for number, batch in _unwritten_batches(store))
    last = max(batch_numbers(store))
    for number in (number for number in _numbers(store, ".json") if number < last):
        store.folder.delete(paths.latest(number))


def _write_batch(store: Store, number: int, batch: pa.Table) -> bool:
    write_arrow(content := pa.BufferOutputStream(), [batch], "zstd")
    return store.folder.create_once(paths.events(number), content.getvalue())


def batch_numbers(store: Store) -> range:
    """Of the batches that are written."""
    return range(1, max(_numbers(store, ".arrow"), default=0) + 1)


def read_batch(store: Store, number: int) -> pa.Table:
    with _of_a_batch(store, number):
        stored = ArrowRows(store.folder, paths.events(number)).read()
    return arrays.plain_table(stored).replace_schema_metadata(stored.schema.metadata)


def last_sequence(store: Store) -> int:
    """Of the batches that are written."""
    return _last_sequence(store, max(batch_numbers(store), default=0))


def _last_sequence(store: Store, number: int) -> int:
    with _of_a_batch(store, number):
        return int(ArrowRows(store.folder, paths.events(number)).schema.metadata[_LAST_SEQUENCE]) if number else 0


@contextlib.contextmanager
def _of_a_batch(store: Store, number: int) -> Iterator[None]:
    try:
        yield
    except (DamageError, pa.ArrowException) as error:
        raise DamageError(
            f"{store.folder.shown(paths.events(number))} is damaged or missing. Restore it from a backup. Or delete "
            "its folder, and have every reader of the events start again."
        ) from error


def _unwritten_batches(store: Store) -> Iterator[tuple[int, pa.Table]]:
    """A publication that was lost to damage has no events. The batch after it then states every entity afresh."""
    written = max(batch_numbers(store), default=0)
    last = _last_number(store)
    if written == last:
        return
    sequence = _last_sequence(store, written)
    old = _open(store, written)[1]
    so_far: list[pa.Table] = []
    for number in range(written + 1, last + 1):
        note, new = _open(store, number)
        if not (note and new):
            if number == last and note:
                raise DamageError(f"the files of {note.manifest.day} are damaged. Run that day again.")
            batch = OWN_COLUMNS.empty_table()
        elif old or number == 1:
            batch = events_between(Comparison(spec_of_keys(note.manifest.clusters), old, new))
        else:
            earlier = [*(read_batch(store, one) for one in range(1, written + 1)), *so_far]
            batch = restated(stack_tables([one.select(["golden_id", "change"]) for one in earlier]), new)
        batch = _numbered(batch, note, sequence)
        sequence += batch.num_rows
        so_far.append(arrays.plain_table(batch.select(["golden_id", "change"])))
        old = new
        yield number, batch


def _numbered(batch: pa.Table, note: Latest | None, last_before: int) -> pa.Table:
    if note and note.erased_ids:
        batch = stack_tables([batch, removals(pa.array(note.erased_ids, TEXT))])
    day = note.manifest.day if note else dt.date.min
    own = {
        "sequence": pa.array(np.arange(batch.num_rows, dtype=np.int64) + last_before + 1),
        "partition_date": pa.repeat(pa.scalar(day), batch.num_rows),
    }
    own |= {
        one.name: pa.nulls(batch.num_rows, one.type)
        for one in OWN_COLUMNS
        if one.name not in (*own, *batch.column_names)
    }
    return arrays.with_columns(batch, own).replace_schema_metadata({_LAST_SEQUENCE: str(last_before + batch.num_rows)})


def _open(store: Store, number: int) -> tuple[Latest | None, Merged | None]:
    """A note, and its publication if that is whole."""
    note = store.folder.read_cached(paths.latest(number), Latest)
    is_whole = note and all(map(store.folder.is_sound, note.manifest.files() - set(note.manifest.audit_files)))
    return note, read_merged(store.folder, note.manifest) if note and is_whole else None


def _last_number(store: Store) -> int:
    return max(_numbers(store, ""), default=0)


def _numbers(store: Store, suffix: str) -> list[int]:
    names = store.folder.names(paths.EVENTS)
    return [int(name[:8]) for name in names if name[:8].isdecimal() and name.endswith(suffix)]
