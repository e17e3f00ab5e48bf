"""Storing a row set. Only the rows that an earlier one has not stored are written."""

import hashlib
import itertools
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns import arrays, lookup
from merge_pipeline.columns.arrays import NONE, Hashes, Ints, Mask, Rows, whole, with_columns
from merge_pipeline.columns.hashing import add_cell_hashes
from merge_pipeline.columns.taking import Subset, take_numbers
from merge_pipeline.columns.widen import stack, stack_tables
from merge_pipeline.records.tables import BORN_AT, FILE, ORIGIN, WHERE_SEEN, RowSet, Segment, StoredSchema
from merge_pipeline.store.arrow_files import ArrowRows, put_stream, put_table
from merge_pipeline.store.folder import Folder
from merge_pipeline.store.row_sets import AS_STEPS, SLOT

# Reading a day opens every segment, so there are few, and none is mostly dead rows. Both are kept so by moving a
# segment's live rows into the day's new one.
MOST_SEGMENTS = 12
LEAST_LIVE_SHARE = 0.25
# A large segment is seldom written and is read every day, so it is packed for speed and not for size.
_LARGE_SEGMENT_ROWS = 1_000_000
_HASH = "_hash"  # of a row's values


def put_rows(folder: Folder, prefix: str, rows: Rows, base: RowSet | None, known_by: str = ORIGIN) -> RowSet:
    return put_row_stream(folder, prefix, rows.schema, lambda: [rows], base, known_by)


def put_row_stream(
    folder: Folder,
    prefix: str,
    schema: pa.Schema,
    tables: Callable[[], Iterable[Rows]],
    base: RowSet | None,
    known_by: str = ORIGIN,
) -> RowSet:
    """Rows that `base` has stored are not written again. `known_by` is a column of hashes that tells rows apart."""
    columns = StoredSchema.of(schema)
    read = _Read(columns.load(), known_by)
    with_rows: Iterator[Rows] = (table for table in tables() if table.num_rows)
    if (first := next(with_rows, None)) is None:
        return RowSet(count=0, columns=columns, content=read.content)
    with_rows = itertools.chain([first], with_rows)

    if base and base.segments:
        hashes, stored = arrays.both(
            lambda: np.concatenate([read.add(table) for table in with_rows]),
            lambda: _stored_hashes(folder, base, known_by),
            base.count,
        )
        segments, slots = _worth_keeping(base, _find(hashes, whole(read.index[known_by]).to_numpy(), *stored))
        if count := int(np.count_nonzero(is_new := slots < 0)):
            slots[is_new] = sum(segment.rows for segment in segments) + np.arange(count)
            file = _put_segment(folder, prefix, _new_rows(tables(), hashes, is_new), count)
            segments.append(Segment(file=file, rows=count))
    else:  # every row is new, so one pass will do
        file = _put_segment(folder, prefix, (_values(table, read.add(table)) for table in with_rows), first.num_rows)
        slots = np.arange(read.index.num_rows, dtype=np.int32)
        segments = [Segment(file=file, rows=len(slots))]

    index = with_columns(read.index.drop_columns([known_by]), {SLOT: slots})
    steps = {
        name: np.diff(index[name].to_numpy(), prepend=np.int32(0)) for name in AS_STEPS if name in index.schema.names
    }
    index_file = put_table(folder, prefix, ".index", with_columns(index, steps))
    return RowSet(count=len(slots), columns=columns, content=read.content, index_file=index_file, segments=segments)


class _Read:
    """What is kept of the rows as they stream past."""

    def __init__(self, schema: pa.Schema, known_by: str) -> None:
        self._known_by = known_by
        self._digest = hashlib.sha256(str([(field.name, str(field.type)) for field in schema]).encode())
        self._indexes: list[pa.Table] = []

    def add(self, table: Rows) -> Hashes:
        """Gives the hash of each row's values."""
        of_values, of_content = _hashes(table)
        self._digest.update(of_content.data)
        self._indexes.append(_index_columns(table, self._known_by))
        return of_values

    @property
    def content(self) -> str:
        return self._digest.hexdigest()[:24]

    @cached_property
    def index(self) -> pa.Table:
        """Once all have been added."""
        return stack_tables(self._indexes)


def _put_segment(folder: Folder, prefix: str, tables: Iterable[pa.Table], least_rows: int) -> str:
    return put_stream(folder, prefix, ".rows", tables, "lz4" if least_rows >= _LARGE_SEGMENT_ROWS else "zstd")


def _values(table: Rows, hashes: Hashes) -> pa.Table:
    values = arrays.read_columns(table, [name for name in table.schema.names if name not in WHERE_SEEN])
    return with_columns(values, {_HASH: hashes})


def _hashes(rows: Rows) -> tuple[Hashes, Hashes]:
    """For each row, a hash of what a segment holds of it, and one of all that could change a result."""
    if isinstance(rows, Subset):  # whose values need not be moved for this
        of_values, of_content = _hashes(rows.rows)
        return take_numbers(of_values, rows.chosen), take_numbers(of_content, rows.chosen)
    table = arrays.read_all(rows)
    of_values = np.zeros(table.num_rows, np.uint64)
    of_content = np.zeros(table.num_rows, np.uint64)

    def hash_rows(span: slice) -> None:
        values = of_values[span]
        content = of_content[span]
        for name, column in zip(table.column_names, table[span].columns, strict=True):
            if name != BORN_AT:
                add_cell_hashes(content if name in WHERE_SEEN else values, name, column)
        content += values
        # A row that is put into an old file shifts every position after it, and that breaks no tie otherwise.
        if arrays.has_column(table, BORN_AT):
            add_cell_hashes(values, BORN_AT, table[BORN_AT][span])

    arrays.in_parallel(hash_rows, arrays.spans(table.num_rows), table.num_rows)
    return of_values, of_content


def _index_columns(table: Rows, known_by: str) -> pa.Table:
    index = arrays.read_columns(table, [name for name in table.schema.names if name in (*WHERE_SEEN, known_by)])
    return (
        with_columns(index, {FILE: pc.dictionary_encode(whole(index[FILE]))}) if FILE in index.schema.names else index
    )


def _stored_hashes(folder: Folder, base: RowSet, known_by: str) -> tuple[Hashes, Hashes]:
    """For each slot, the hash of its values, and that by which its row is known."""
    segments = [ArrowRows(folder, segment.file) for segment in base.segments]

    def column(name: str) -> Hashes:
        return stack([segment.column(name) for segment in segments]).to_numpy()

    return column(_HASH), column(known_by)


def _find(hashes: Hashes, identity: Hashes, stored_hashes: Hashes, stored_identity: Hashes) -> Ints:
    """Each row's slot, or NONE. Among millions, two hashes may agree by chance. Two that must both agree do not."""
    slots = lookup.locate(hashes, stored_hashes)
    slots[take_numbers(stored_identity, slots) != identity] = NONE
    return slots


def _worth_keeping(base: RowSet, slots: Ints) -> tuple[list[Segment], Ints]:
    """The segments of `base` that stay, and each row's slot in those, or NONE."""
    sizes = np.array([segment.rows for segment in base.segments])
    ends = np.cumsum(sizes)
    unstored, *below_ends = (np.count_nonzero(slots < end) for end in [0, *ends.tolist()])
    live = np.diff([unstored, *below_ends])
    is_kept = live >= sizes * LEAST_LIVE_SHARE
    if np.count_nonzero(is_kept) >= MOST_SEGMENTS and (unstored or not is_kept.all()):
        is_kept[np.flatnonzero(is_kept)[live[is_kept].argmin()]] = False

    for dropped in reversed(np.flatnonzero(~is_kept)):
        end = int(ends[dropped])
        size = int(sizes[dropped])
        slots[(slots >= end - size) & (slots < end)] = NONE
        slots[slots >= end] -= size
    return [segment for segment, kept in zip(base.segments, is_kept, strict=True) if kept], slots


def _new_rows(tables: Iterable[Rows], hashes: Hashes, is_new: Mask) -> Iterator[pa.Table]:
    start = 0
    for table in (table for table in tables if table.num_rows):
        span = slice(start, start := start + table.num_rows)
        new = np.flatnonzero(is_new[span])
        yield _values(table if len(new) == table.num_rows else table.take(new), hashes[span][new])
