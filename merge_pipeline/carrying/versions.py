"""In a feed of changes, which of several versions of a row counts: the greatest `modified_at`, or else the last.

id  modified_at
1   17:00          counts
1   09:00          was written earlier, although it stands later in the file
2   (empty)        counts, since nothing says that it is older than what came before it
"""

import functools

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.carrying.earlier import EarlierRows
from merge_pipeline.carrying.row_keys import id_codes
from merge_pipeline.columns import arrays, groups
from merge_pipeline.columns.arrays import Ints, Mask, Rows
from merge_pipeline.columns.widen import column_or_nulls, stack
from merge_pipeline.members.layout import LEAVES
from merge_pipeline.spec import Source


def staying_rows(source: Source, snapshot: Rows) -> Ints:
    """The rows that a snapshot would publish, and that its checks therefore see."""
    stays = ~arrays.flags(snapshot, LEAVES)
    return np.flatnonzero(stays & _is_newest(source, [snapshot]) if source.sends_changes else stays)


def without_old_versions(earlier: EarlierRows, snapshot: pa.Table) -> pa.Table:
    """The snapshot's rows that are newer than any other version, whether held or in the snapshot."""
    held = earlier.table.filter(~earlier.is_former)
    return snapshot.filter(_is_newest(earlier.source, [held, snapshot])[held.num_rows :])


def _is_newest(source: Source, tables: list[Rows]) -> Mask:
    """For the rows of all the tables, which are in order of arrival."""
    column_of = functools.partial(_stacked, tables)
    ids = id_codes(source, column_of)
    count = groups.size(ids)
    position = np.arange(len(ids))
    rank: Ints = np.zeros(len(ids), np.int64)
    if source.modified_at and (times := arrays.plain(column_of(source.modified_at))).null_count < len(times):
        rank = pc.rank(times, tiebreaker="dense").to_numpy().astype(np.int64)
        rank = _filled_forwards(ids, np.where(arrays.filled(times), rank, 0))
    order = (rank << 32) + position
    return order == groups.greatest(ids, order, count, -1)[ids]


def _filled_forwards(ids: Ints, rank: Ints) -> Ints:
    """A version of rank 0 takes the greatest rank among the earlier versions of its id."""
    if rank.all():
        return rank
    order, sorted_ids = groups.sort_by(ids)
    offset = sorted_ids.astype(np.int64) << 32
    so_far = np.empty_like(rank)
    so_far[order] = np.maximum.accumulate(offset + rank[order]) - offset
    return np.where(rank > 0, rank, so_far)


def _stacked(tables: list[Rows], name: str) -> pa.Array:
    return stack([column_or_nulls(rows, name) for rows in tables])
