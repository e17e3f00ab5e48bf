"""A source's state, from one snapshot to the next. Its rows are always in member order."""

import dataclasses
import datetime as dt
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns import arrays, groups
from merge_pipeline.columns.arrays import (
    NONE,
    Ints,
    Mask,
    Rows,
    day_number,
    day_numbers,
    whole,
    with_columns,
    without_columns,
)
from merge_pipeline.columns.taking import Subset, take_table
from merge_pipeline.columns.widen import stack_chunks, stack_tables
from merge_pipeline.records.tables import (
    BORN,
    CORRECTED,
    DELETED,
    FIRST_SEEN,
    FOLLOWS,
    LAST_SEEN,
    LEAVES,
    MISSING,
    MOVES,
    ORIGIN,
    REJECTS,
    SEEN_AT,
    SNAPSHOT,
)
from merge_pipeline.sources.carrying import inherit
from merge_pipeline.sources.carrying.earlier import EarlierRows, encode_keys
from merge_pipeline.sources.carrying.former import with_key_histories
from merge_pipeline.sources.carrying.holders import KeyHolders, departures, never_seen
from merge_pipeline.sources.carrying.inherit import mint_origins
from merge_pipeline.sources.carrying.keyless import follow_keyless, is_keyless
from merge_pipeline.sources.carrying.moves import find_moves
from merge_pipeline.sources.carrying.partial import whole_rows
from merge_pipeline.sources.carrying.replace import oldest_predecessor, replace
from merge_pipeline.sources.carrying.steady import rejoin, steady_partners
from merge_pipeline.sources.carrying.versions import newest_versions
from merge_pipeline.spec import Source, Spec


@dataclass(frozen=True)
class Carried:
    """What a source carries from one snapshot to the next."""

    rows: Rows
    departed: pa.Table  # see earlier.py
    moves: pa.Table
    rejects: pa.Table = dataclasses.field(default_factory=REJECTS.empty_table)  # of a partial feed's whole rows


@dataclass(frozen=True)
class _Replaced:
    new: pa.Table  # the snapshot's rows, with what they inherit
    not_replaced: pa.Table  # the carried rows that stay beside them
    departed: pa.Table
    moves: pa.Table  # only the new ones


def apply_snapshot(
    spec: Spec, source: Source, previous: dt.date | None, day: dt.date, before: Carried | None, snapshot: pa.Table
) -> Carried:
    """The state after the snapshot of `day`. The last one before it that had rows was that of `previous`."""
    new = seen_on(day, snapshot if source.sends_changes else without_columns(snapshot, DELETED))
    if before is None or previous is None:
        return _first_state(spec, source, day, new)
    rejects = REJECTS.empty_table()
    if source.sends_changes:
        before = dataclasses.replace(before, rows=arrays.read_all(before.rows))
        new, rejects = _latest_changes(EarlierRows(spec, source, before.rows, before.departed), day, new)

    partner = steady_partners(spec, source, before.rows, before.departed, new)
    has_steady_rows = (partner != NONE).any()
    unsteady = _without(before.rows, partner) if has_steady_rows else arrays.read_all(before.rows)
    # On Dask this has been done already, since a shard does not have all the rows.
    if not arrays.has_column(new, FOLLOWS) and is_keyless(spec, source, unsteady).any():
        new = with_columns(new, {FOLLOWS: follow_keyless(spec, source, before.rows, new)})
    unsteady_new = take_table(new, np.flatnonzero(partner == NONE)) if has_steady_rows else new
    replaced = _replace_rows(spec, source, previous, day, dataclasses.replace(before, rows=unsteady), unsteady_new)
    new = rejoin(spec, before.rows, new, partner, replaced.new) if has_steady_rows else replaced.new

    rows = stack_tables([staying(new), replaced.not_replaced], stack_chunks)
    return Carried(
        rows=in_member_order(_without_empty_chunks(rows)),
        departed=replaced.departed,
        moves=pa.concat_tables([before.moves, replaced.moves]),
        rejects=rejects,
    )


def _latest_changes(earlier: EarlierRows, day: dt.date, new: pa.Table) -> tuple[pa.Table, pa.Table]:
    """In a feed of changes: one row for each id of which the snapshot has news, and any rejects that they bring."""
    held = earlier.table.filter(~earlier.is_former)
    if earlier.source.partial:
        return whole_rows(earlier.spec, earlier.source, day, held, new)
    return newest_versions(earlier.source, held, new), REJECTS.empty_table()


def _replace_rows(
    spec: Spec, source: Source, previous: dt.date, day: dt.date, before: Carried, new: pa.Table
) -> _Replaced:
    rows = arrays.read_all(before.rows)
    earlier = EarlierRows(spec, source, without_columns(rows, CORRECTED), before.departed)
    row_keys = encode_keys(spec, source, earlier.table, new)
    in_previous_snapshot = day_numbers(rows[SNAPSHOT]) == day_number(previous)
    in_previous_snapshot &= _is_remembered(source, rows, day - dt.timedelta(1))
    replacement = replace(earlier, new, row_keys, _of_carried(earlier, in_previous_snapshot))
    predecessor = oldest_predecessor(earlier, replacement.goes_on_in, new.num_rows)

    new = inherit.inherit_identity(earlier, new, replacement, predecessor)
    new = inherit.inherit_keys(earlier, new, replacement, row_keys)
    new = inherit.inherit_names(earlier, new, predecessor)
    new = inherit.note_corrections(earlier, new, replacement, row_keys)

    # A feed of changes would never send a forgotten row again, so there a row is only hidden, by `between_snapshots`.
    is_kept = _of_carried(earlier, _is_remembered(source, rows, day) | source.sends_changes)
    is_carried = is_kept & ~replacement.ended
    holders = KeyHolders(earlier, new, row_keys, replacement.goes_on_in, is_carried & source.sends_changes)
    return _Replaced(
        new=with_key_histories(holders, predecessor),
        not_replaced=_not_in_snapshot(source, day, earlier.carried.take(np.flatnonzero(is_carried))),
        departed=departures(holders, predecessor, ~is_kept & ~replacement.ended),
        moves=find_moves(holders, before.moves, has_left=~is_kept),
    )


def between_snapshots(source: Source, snapshot: dt.date, day: dt.date, rows: pa.Table) -> pa.Table:
    """On a later day, a static source's last snapshot still holds, and other rows may have been forgotten."""
    if source.static:
        is_current = pc.equal(rows[SNAPSHOT], pa.scalar(snapshot)) if not source.sends_changes else True
        seen = {LAST_SEEN: pc.if_else(is_current, pa.scalar(day), rows[LAST_SEEN])}
        rows = arrays.read_all(in_member_order(with_columns(without_columns(rows, SEEN_AT), seen)))
    is_remembered = _is_remembered(source, rows, day)
    return rows if is_remembered.all() else rows.filter(is_remembered)


def undated_state(spec: Spec, source: Source, day: dt.date, rows: pa.Table) -> Carried:
    """Rows that are no day's snapshot, as far as they had been seen by `day`."""
    today = pa.scalar(day, pa.date32())
    if pc.greater(whole(rows[LAST_SEEN]), today).true_count:
        rows = rows.filter(pc.less_equal(rows[LAST_SEEN], today).fill_null(True))
    last_seen = rows[LAST_SEEN].fill_null(today)
    return _first_state(spec, source, day, with_columns(rows, {LAST_SEEN: last_seen, SNAPSHOT: last_seen}))


def seen_on(day: dt.date, snapshot: pa.Table) -> pa.Table:
    """A row's last_seen is its own date if it has one, but no later than its snapshot's."""
    date = arrays.dates(np.full(snapshot.num_rows, day_number(day), np.int32))
    columns = {SNAPSHOT: date, LAST_SEEN: pc.min_element_wise(snapshot[LAST_SEEN], date)}
    if SEEN_AT in snapshot.column_names:
        columns[SEEN_AT] = arrays.only(whole(snapshot[SEEN_AT]), whole(pc.less_equal(snapshot[LAST_SEEN], date)))
    return with_columns(snapshot, columns)


def _first_state(spec: Spec, source: Source, day: dt.date, new: pa.Table) -> Carried:
    """A live source's rows date from when they were seen, so it makes no difference on which day they were read."""

    def with_dates(rows: pa.Table) -> pa.Table:
        first_seen = rows[LAST_SEEN]
        if source.static and spec.start_date > dt.date.min:
            first_seen = pc.min_element_wise(first_seen, pa.scalar(spec.start_date))
        return with_columns(rows, {FIRST_SEEN: first_seen, BORN: first_seen if source.is_live else rows[SNAPSHOT]})

    state = Carried(new, pa.table({}), MOVES.empty_table())
    if source.sends_changes:
        nothing = EarlierRows(spec, source, pa.table({}), pa.table({}))
        new, rejects = _latest_changes(nothing, day, new)
        deleted = with_dates(new.filter(arrays.flags(new, LEAVES)))
        deleted = with_columns(deleted, {ORIGIN: mint_origins(spec, source, deleted)})
        state = dataclasses.replace(state, departed=never_seen(nothing, deleted), rejects=rejects)
    rows = with_dates(staying(new))
    rows = with_columns(rows, {ORIGIN: mint_origins(spec, source, rows)})
    return dataclasses.replace(state, rows=in_member_order(rows))


def _without(rows: Rows, unwanted: Ints) -> pa.Table:
    return rows.take(np.flatnonzero(~groups.marked(unwanted, rows.num_rows)))


def staying(new: pa.Table) -> pa.Table:
    leaves = arrays.flags(new, LEAVES)
    return without_columns(new.filter(~leaves) if leaves.any() else new, LEAVES, DELETED, FOLLOWS)


def _without_empty_chunks(rows: pa.Table) -> pa.Table:
    """A column of two chunks is copied whenever it is needed whole, even if one is empty."""
    columns = [pa.chunked_array(list(filter(len, column.chunks)), column.type) for column in rows.columns]
    return pa.table(columns, rows.column_names)


def _not_in_snapshot(source: Source, day: dt.date, rows: pa.Table) -> pa.Table:
    """A feed of changes vouches for the rows that it does not mention. A full snapshot says that they are missing."""
    if source.sends_changes:
        return with_columns(without_columns(rows, SEEN_AT), {LAST_SEEN: pa.repeat(pa.scalar(day), rows.num_rows)})
    return with_columns(rows, {MISSING: np.ones(rows.num_rows, bool)})


def _of_carried(earlier: EarlierRows, flags: Mask) -> Mask:
    """Flags of the carried rows, with false for each departed one."""
    return np.append(flags, np.zeros(earlier.departed.num_rows, bool))


def _is_remembered(source: Source, rows: pa.Table, day: dt.date) -> Mask:
    if source.forget_after is None:
        return np.ones(rows.num_rows, bool)
    is_recent = day_number(day) - day_numbers(rows[LAST_SEEN]) <= source.forget_after
    return is_recent | (day_numbers(rows[SNAPSHOT]) == day_number(day))


def in_member_order(rows: pa.Table) -> Rows:
    """Newest last_seen first. Newer snapshots, then file order, break ties."""
    last_seen = day_numbers(rows[LAST_SEEN])
    if (last_seen[1:] <= last_seen[:-1]).all():
        return rows
    order, _ = groups.sort_by(last_seen.max() - last_seen)
    return Subset(rows, order)
