"""Which of a source's rows hold which keys before a snapshot and after it, and so which have departed."""

import datetime as dt
import functools
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from merge_pipeline.columns import arrays, encoding, groups, lookup
from merge_pipeline.columns.arrays import NONE, Hashes, Ints, Mask, day_numbers, with_columns
from merge_pipeline.columns.hashing import mix
from merge_pipeline.columns.widen import column_or_nulls, stack_tables
from merge_pipeline.records.tables import FIRST_SEEN, LAST_SEEN, LEAVES, ORIGIN, others_column
from merge_pipeline.sources.carrying.earlier import (
    FORMER,
    LIKENESS,
    EarlierRows,
    RowKeys,
    remembered_columns,
    version_columns,
)
from merge_pipeline.sources.keys import all_key_hashes


@dataclass(frozen=True)
class RowsWithKeys:
    """Keys beside their rows. A row with several values has several."""

    row: Ints
    key: Hashes

    def where(self, keep: Mask | Ints) -> "RowsWithKeys":
        return RowsWithKeys(self.row[keep], self.key[keep])


@dataclass(frozen=True)
class KeyHolders:
    earlier: EarlierRows
    new: pa.Table  # with what its rows have inherited
    row_keys: RowKeys
    # For each earlier row:
    goes_on_in: Ints  # the new row that replaces it, or NONE
    is_unmentioned: Mask  # whether a feed of changes still sends it, without having it in this file

    @cached_property
    def stays(self) -> Mask:
        """For each new row."""
        return ~arrays.flags(self.new, LEAVES)

    @cached_property
    def goes_on(self) -> Mask:
        """For each earlier row, whether it is replaced by one that stays."""
        return np.append(self.stays, False)[self.goes_on_in]

    def before(self, tier: int, rows: Ints) -> RowsWithKeys:
        return self._held(tier, self.earlier.table, rows)

    def after(self, tier: int, rows: Ints) -> RowsWithKeys:
        return self._held(tier, self.new, rows)

    def is_kept(self, tier: int, before: RowsWithKeys) -> Mask:
        """For each key of an earlier row, whether the row is still sent with it."""
        successor = np.where(self.goes_on, self.goes_on_in, NONE)[before.row]
        after = self.after(tier, np.unique(successor[successor != NONE]))
        is_held_again = lookup.index_in(mix(before.key, successor), mix(after.key, after.row)) != NONE
        return is_held_again | self.is_unmentioned[before.row]

    def _held(self, tier: int, table: pa.Table, rows: Ints) -> RowsWithKeys:
        spec = self.earlier.spec

        @functools.cache
        def column(name: str) -> pa.Array:
            return arrays.whole(column_or_nulls(table, name).take(rows))

        owner, hashes = all_key_hashes(spec, spec.merge.tiers[tier].fields, column)
        return RowsWithKeys(rows[owner], hashes).where(hashes != 0)


def departures(holders: KeyHolders, predecessor: Ints, left_behind: Mask) -> pa.Table:
    """The rows that the source remembers as departed, once the snapshot has been applied.

    `left_behind` marks the earlier rows that are neither replaced nor carried on.
    """
    earlier = holders.earlier
    new = holders.new
    is_former = earlier.is_former
    former_keys = _latest_of_each(holders, np.flatnonzero(is_former | _dropped_a_key(holders)))
    tables = [
        earlier.as_departed(np.flatnonzero(left_behind & ~is_former)),
        earlier.as_departed(former_keys, former=True),
        _leavers(earlier, new, predecessor),
    ]
    if earlier.source.sends_changes:
        tables.append(never_seen(earlier, new.filter(arrays.flags(new, LEAVES) & (predecessor < 0))))
    return stack_tables(tables)


def never_seen(earlier: EarlierRows, rows: pa.Table) -> pa.Table:
    """Deletions of rows that a feed of changes has not sent yet. An older version that comes late must lose to them."""
    count = rows.num_rows
    own = {
        FIRST_SEEN: pa.repeat(pa.scalar(dt.date.max), count),
        LIKENESS: np.zeros(count, np.uint64),
        FORMER: np.zeros(count, bool),
    }
    remembered = remembered_columns(earlier.spec, earlier.source, rows)
    # They never held a key in public, so they have none to pass on.
    keys = {*earlier.spec.merge.match_fields, *earlier.spec.name_fields} - {earlier.source.id}
    return with_columns(arrays.without_columns(remembered, *keys, *map(others_column, keys)), own)


def _leavers(earlier: EarlierRows, new: pa.Table, predecessor: Ints) -> pa.Table:
    """A row that leaves is remembered as it last was, since a deletion often has nothing but an id."""
    leaving = np.flatnonzero(arrays.flags(new, LEAVES) & (predecessor >= 0))
    table = earlier.as_departed(predecessor[leaving])
    version = {name: column_or_nulls(new, name).take(leaving) for name in version_columns(earlier.source, new)}
    return with_columns(arrays.without_columns(table, *version_columns(earlier.source, table)), version)


def _dropped_a_key(holders: KeyHolders) -> Mask:
    """Such a key may turn up on a stranger many days later, while other sources still hold it for this row.

    It counts if the row has something better to be known by: an id, or a higher key.
    """
    has_better_key = holders.row_keys.ids.old != NONE
    dropped = np.zeros(holders.earlier.count, bool)
    for tier, key in enumerate(holders.row_keys.by_first_value):
        if not holders.earlier.spec.is_permanent(tier):
            before = holders.before(tier, np.flatnonzero(holders.goes_on & has_better_key))
            dropped[before.row[~holders.is_kept(tier, before)]] = True
        has_better_key = has_better_key | (key.old != NONE)
    return dropped


def _latest_of_each(holders: KeyHolders, rows: Ints) -> Ints:
    """Keys that come and go are remembered once."""
    table = holders.earlier.table
    with_keys = table[ORIGIN].to_numpy().copy()
    for tier in range(len(holders.row_keys.tiers)):
        held = holders.before(tier, rows)
        np.add.at(with_keys, held.row, held.key)
    same, leaders = groups.renumber(encoding.encode(with_keys[rows]))
    return np.sort(rows[groups.argmin(same, -day_numbers(table[LAST_SEEN])[rows], len(leaders))])
