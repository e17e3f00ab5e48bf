"""Tables that change little from day to day, stored so that a day costs what changed.

A row's values lie in a *segment*, which later days share. A day's *index* says where each of its rows lies, beside
where and when it was last seen.

    segment 1    segment 2    index of day 1    index of day 2
    0  V1  500   2  V2  650   0                 0
    1  V2  700                1                 2                 only V2's new price was written
"""

import hashlib
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns import arrays, groups, lookup
from merge_pipeline.columns.arrays import Hashes, Ints, Mask, whole, with_columns
from merge_pipeline.columns.hashing import add_cell_hashes
from merge_pipeline.columns.taking import take, take_from_parts
from merge_pipeline.columns.widen import stack, stack_chunks, stack_tables
from merge_pipeline.members.layout import BORN_AT, FILE, ORIGIN, ROW, SIGHTING
from merge_pipeline.records import Record
from merge_pipeline.store.arrow_files import ArrowRows, StoredSchema, put_stream, put_table
from merge_pipeline.store.folder import Folder

# Reading a day opens every segment, so there are few, and none is mostly dead rows. Both are kept so by moving a
# segment's live rows into the day's new one.
MOST_SEGMENTS = 12
LEAST_LIVE_SHARE = 0.25
# A large segment is seldom written and is read every day, so it is packed for speed and not for size.
_LARGE_SEGMENT_ROWS = 1_000_000
_PLACE = "_place"  # among the rows of all the segments, end to end
_HASH = "_hash"  # of a row's values
_AS_STEPS = (_PLACE, ROW)  # these mostly rise by one, so their differences compress to nearly nothing


class Segment(Record):
    file: str
    rows: int


class RowSet(Record):
    count: int
    columns: StoredSchema
    content: str  # a fingerprint of the rows, however they are stored
    index_file: str | None = None
    segments: list[Segment] = []

    def files(self) -> set[str]:
        return {*filter(None, [self.index_file]), *(segment.file for segment in self.segments)}


class StoredRows:
    """A row set, read a column or a few rows at a time. Repetitive text may come as a dictionary."""

    def __init__(self, folder: Folder, rows: RowSet) -> None:
        self.folder, self.schema, self.num_rows = folder, rows.columns.load(), rows.count
        self._index = ArrowRows(folder, rows.index_file or "")
        self._segments = [ArrowRows(folder, segment.file) for segment in rows.segments]
        self._starts = np.cumsum([0, *(segment.rows for segment in rows.segments)])

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "_places"}

    @cached_property
    def _places(self) -> Ints | None:
        """None where the rows lie just as they are read, as on a first day."""
        places = self._summed(_PLACE)
        return None if len(places) == self._starts[-1] and (places[1:] > places[:-1]).all() else places

    def column(self, name: str) -> pa.ChunkedArray:
        if not self.num_rows:
            return pa.chunked_array([], self.schema.field(name).type)
        if name in SIGHTING:
            return pa.chunked_array([self._summed(name)]) if name in _AS_STEPS else self._index.column(name)
        pieces = [self._conformed(segment, name) for segment in self._segments]
        if self._places is None:
            return stack_chunks(pieces)
        return pa.chunked_array([take(stack(pieces), self._places)])

    def take(self, rows: Ints, columns: Collection[str] | None = None) -> pa.Table:
        names = [name for name in self.schema.names if columns is None or name in columns] or self.schema.names[:1]
        if not len(rows):
            return self.schema.empty_table().select(names)
        places = rows if self._places is None else self._places[rows]
        values = [name for name in names if name not in SIGHTING]

        def from_segment(segment: int, some: Ints) -> pa.Table:
            table = self._segments[segment].take(some, values)
            return pa.table({name: self._conformed(table, name) for name in values})

        stored = take_from_parts(places, self._starts, from_segment) if values else pa.table({})
        sighted = [name for name in names if name in SIGHTING and name not in _AS_STEPS]
        index = self._index.take(rows, sighted) if sighted else pa.table({})

        def column(name: str) -> pa.ChunkedArray | Ints:
            return self._summed(name)[rows] if name in _AS_STEPS else index[name] if name in SIGHTING else stored[name]

        return pa.table(list(map(column, names)), names)

    def slice(self, start: int, stop: int, columns: Collection[str] | None = None) -> pa.Table:
        return self.take(np.arange(start, stop, dtype=np.int32), columns)

    def _summed(self, name: str) -> Ints:
        return np.cumsum(self._index.column(name).to_numpy(), dtype=np.int32)

    def _conformed(self, segment: arrays.Rows, name: str) -> pa.Array | pa.ChunkedArray:
        """A row's hash covers its types. So where a segment's type is another, no row of this day has a value in it."""
        wanted = self.schema.field(name).type
        stored = segment.schema.field(name).type if arrays.has_column(segment, name) else None
        if stored is not None and arrays.value_type(stored) == wanted:
            return segment.column(name)
        if stored is not None and pa.types.is_decimal(stored) and pa.types.is_decimal(wanted):
            return segment.column(name).cast(wanted, safe=False)
        return pa.nulls(segment.num_rows, wanted)


def put_rows(folder: Folder, prefix: str, table: pa.Table, base: RowSet | None, known_by: str = ORIGIN) -> RowSet:
    return put_row_stream(folder, prefix, table.schema, lambda: [table], base, known_by)


def put_row_stream(
    folder: Folder,
    prefix: str,
    schema: pa.Schema,
    tables: Callable[[], Iterable[pa.Table]],
    base: RowSet | None,
    known_by: str = ORIGIN,
) -> RowSet:
    """Rows that `base` has stored are not written again. `known_by` is a column of hashes that tells rows apart."""
    columns = StoredSchema.of(schema)
    content = hashlib.sha256(str([(field.name, str(field.type)) for field in columns.load()]).encode())
    hashes, indexes = [], []
    for table in (table for table in tables() if table.num_rows):
        of_values, of_content = _hashes(table)
        content.update(of_content.data)
        hashes.append(of_values)
        indexes.append(_index_columns(table, known_by))
    if not hashes:
        return RowSet(count=0, columns=columns, content=content.hexdigest()[:24])

    index, all_hashes = stack_tables(indexes), np.concatenate(hashes)
    segments, places = _stored_already(folder, base, all_hashes, whole(index[known_by]).to_numpy(), known_by)
    if count := int(np.count_nonzero(is_new := places < 0)):
        places[is_new] = sum(segment.rows for segment in segments) + np.arange(count)
        compression = "lz4" if count >= _LARGE_SEGMENT_ROWS else "zstd"
        file = put_stream(folder, prefix, ".rows", _new_rows(tables(), all_hashes, is_new), compression)
        segments.append(Segment(file=file, rows=count))
    index = with_columns(index.drop_columns([known_by]), {_PLACE: places})
    steps = {
        name: np.diff(index[name].to_numpy(), prepend=np.int32(0)) for name in _AS_STEPS if name in index.schema.names
    }
    index_file = put_table(folder, prefix, ".index", with_columns(index, steps))
    return RowSet(
        count=len(places), columns=columns, content=content.hexdigest()[:24], index_file=index_file, segments=segments
    )


def _hashes(table: pa.Table) -> tuple[Hashes, Hashes]:
    """For each row, a hash of what a segment holds of it, and one of all that could change a result."""
    of_values = np.zeros(table.num_rows, np.uint64)
    of_content = np.zeros(table.num_rows, np.uint64)

    def hash_rows(span: slice) -> None:
        values, content = of_values[span], of_content[span]
        for name, column in zip(table.column_names, table[span].columns, strict=True):
            if name != BORN_AT:
                add_cell_hashes(content if name in SIGHTING else values, name, column)
        content += values
        # A row that is put into an old file shifts every position after it, and that breaks no tie otherwise.
        if arrays.has_column(table, BORN_AT):
            add_cell_hashes(values, BORN_AT, table[BORN_AT][span])

    arrays.in_parallel(hash_rows, arrays.spans(table.num_rows), table.num_rows)
    return of_values, of_content


def _index_columns(table: pa.Table, known_by: str) -> pa.Table:
    index = table.select([name for name in table.column_names if name in (*SIGHTING, known_by)])
    return (
        with_columns(index, {FILE: pc.dictionary_encode(whole(index[FILE]))}) if FILE in index.schema.names else index
    )


def _stored_already(
    folder: Folder, base: RowSet | None, hashes: Hashes, identity: Hashes, known_by: str
) -> tuple[list[Segment], Ints]:
    """The segments of `base` that are worth keeping, and each row's place in them, or -1."""
    if not base or not base.segments:
        return [], np.full(len(hashes), -1, np.int32)
    segments = [ArrowRows(folder, segment.file) for segment in base.segments]
    stored_hashes, stored_identity = (
        np.concatenate([segment.column(name).to_numpy() for segment in segments]) for name in (_HASH, known_by)
    )
    places = lookup.locate(hashes, stored_hashes)
    # Among millions, two hashes may agree by chance. Two that must both agree do not.
    places = np.where(stored_identity[places] == identity, places, -1)

    sizes = np.array([segment.rows for segment in base.segments])
    owner = np.append(np.repeat(np.arange(len(sizes), dtype=np.int8), sizes), np.int8(-1))[places]
    live = groups.tally(owner, len(sizes))[:-1]
    is_kept = live >= sizes * LEAST_LIVE_SHARE
    if np.count_nonzero(is_kept) >= MOST_SEGMENTS and ((owner < 0).any() or not is_kept.all()):
        is_kept[np.flatnonzero(is_kept)[live[is_kept].argmin()]] = False
    dropped_before = np.cumsum(sizes * ~is_kept)
    places = np.where((owner >= 0) & is_kept[owner], places - dropped_before[owner], -1).astype(np.int32)
    return [segment for segment, kept in zip(base.segments, is_kept, strict=True) if kept], places


def _new_rows(tables: Iterable[pa.Table], hashes: Hashes, is_new: Mask) -> Iterator[pa.Table]:
    start = 0
    for table in (table for table in tables if table.num_rows):
        span = slice(start, start := start + table.num_rows)
        values = with_columns(arrays.without_columns(table, *SIGHTING), {_HASH: hashes[span]})
        yield values if is_new[span].all() else values.filter(is_new[span])
