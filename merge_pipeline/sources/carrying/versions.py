"""In a feed of changes, which of several versions of a row counts.

    id  modified_at
    1   17:00                   counts
    1   09:00                   was written earlier, although it stands later in the file
    2   09:00
    2   (empty)      deleted    counts as later than every version before it
    2   09:00                   is a replay. Only a time after 09:00 would bring the row back

Without a `modified_at` in the source, the last version counts.
"""

import functools

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns import arrays, groups
from merge_pipeline.columns.arrays import NONE, Ints, Mask, Rows, with_columns
from merge_pipeline.columns.taking import take
from merge_pipeline.columns.widen import column_or_nulls, stack
from merge_pipeline.records.tables import DELETED, LEAVES, NEWEST, SNAPSHOT
from merge_pipeline.sources.carrying.earlier import id_codes
from merge_pipeline.spec import Source

# Of versions with one time, the higher counts.
DATED, UNDATED, DELETION, LAST_OF_ALL = range(4)


class Versions:
    """The rows of several tables end to end, which must be in order of arrival."""

    def __init__(self, source: Source, tables: list[Rows]) -> None:
        self.column = functools.partial(_stacked, tables)
        self.ids = id_codes(source, self.column)
        self.id_count = groups.size(self.ids)
        self.is_deletion = arrays.mask(self.column(DELETED))
        self.is_dated = np.ones(len(self.ids), bool)
        self.times = pa.nulls(len(self.ids))  # an undated version has the greatest of those before it
        self.precedence = np.full(len(self.ids), DATED)
        if source.modified_at:
            own = self.column(source.modified_at)
            self.is_dated = arrays.filled(own)
            self.times = _filled_forwards(self.ids, _coalesce(own, self.column(NEWEST)))
            self.times = _coalesce(self.times, _earliest_deletion(self.column(SNAPSHOT), self.is_deletion, own.type))
            self.precedence = np.select([self.is_deletion, self.is_dated], [DELETION, DATED], UNDATED)
        self.order = in_order(ranks(self.times), self.precedence)
        self.is_newest = self.order == groups.greatest(self.ids, self.order, self.id_count, NONE)[self.ids]

    def noted_times(self, rows: Ints) -> dict[str, pa.Array]:
        """What these versions must carry, so that a later snapshot's can be compared with them."""
        times = arrays.only(take(self.times, rows), ~self.is_dated[rows])
        return {NEWEST: times} if times.null_count < len(times) else {}


def staying_rows(source: Source, snapshot: Rows) -> Ints:
    """The rows that a snapshot would publish, and that its checks therefore see."""
    stays = ~arrays.flags(snapshot, LEAVES)
    return np.flatnonzero(stays & Versions(source, [snapshot]).is_newest if source.sends_changes else stays)


def newest_versions(source: Source, held: pa.Table, snapshot: pa.Table) -> pa.Table:
    """The snapshot's rows that are newer than any other version, whether held or in the snapshot."""
    versions = Versions(source, [held, snapshot])
    rows = np.flatnonzero(versions.is_newest[held.num_rows :])
    return with_columns(snapshot.take(rows), versions.noted_times(held.num_rows + rows))


def ranks(times: pa.Array) -> Ints:
    """From 1, and 0 for no time."""
    if times.null_count == len(times):
        return np.zeros(len(times), np.int64)
    return pc.rank(arrays.plain(times), tiebreaker="dense").to_numpy().astype(np.int64) * arrays.filled(times)


def in_order(rank: Ints, precedence: Ints | int) -> Ints:
    """One number for each version, which rises with its time, then its precedence, and then its arrival."""
    return ((rank * (LAST_OF_ALL + 1) + precedence) << 32) + np.arange(len(rank))


def _filled_forwards(ids: Ints, times: pa.Array) -> pa.Array:
    """A version without a time takes the greatest among the earlier versions of its id."""
    if times.null_count in (0, len(times)):
        return times
    rank = ranks(times)
    order, sorted_ids = groups.sort_by(ids)
    offset = sorted_ids.astype(np.int64) << 32
    so_far = np.empty_like(rank)
    so_far[order] = np.maximum.accumulate(offset + rank[order]) - offset
    row_with_rank = groups.first(rank, np.arange(len(rank)), groups.size(rank))
    return take(times, row_with_rank[np.where(rank > 0, rank, so_far)])


def _earliest_deletion(snapshot: pa.Array, is_deletion: Mask, kind: pa.DataType) -> pa.Array:
    """Where no version of a row has had a time, its deletion still comes after the day before its snapshot began."""
    if not (is_deletion.any() and pa.types.is_temporal(kind) and pa.types.is_date(snapshot.type)):
        return pa.nulls(len(snapshot))
    day_before = pc.subtract(snapshot.cast(pa.int32()), pa.scalar(1, pa.int32())).cast(pa.date32())
    return arrays.only(day_before.cast(kind), is_deletion)


def _coalesce(times: pa.Array, others: pa.Array) -> pa.Array:
    is_empty: Mask = ~arrays.filled(times)
    return take(stack([times, others]), np.arange(len(times)) + len(times) * is_empty)


def _stacked(tables: list[Rows], name: str) -> pa.Array:
    return stack([column_or_nulls(rows, name) for rows in tables])
