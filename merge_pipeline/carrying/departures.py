"""Which rows a source remembers as departed, once a snapshot has been applied."""

import datetime as dt

import numpy as np
import pyarrow as pa

from merge_pipeline.carrying.earlier import FORMER, LIKENESS, EarlierRows, remembered_columns, version_columns
from merge_pipeline.carrying.holdings import Holdings
from merge_pipeline.columns import arrays, encoding, groups
from merge_pipeline.columns.arrays import NONE, Ints, Mask, day_numbers, with_columns
from merge_pipeline.columns.widen import column_or_nulls, stack_tables
from merge_pipeline.members.layout import FIRST_SEEN, LAST_SEEN, LEAVES, ORIGIN
from merge_pipeline.values.lists import others_column


def departures(holdings: Holdings, predecessor: Ints, left_behind: Mask) -> pa.Table:
    """`left_behind` marks the earlier rows that are neither replaced nor carried on."""
    earlier = holdings.earlier
    new = holdings.new
    is_former = earlier.is_former
    former_keys = _latest_of_each(holdings, np.flatnonzero(is_former | _dropped_a_key(holdings)))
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
    keys = set(earlier.spec.merge.match_fields) - {earlier.source.id}
    return with_columns(arrays.without_columns(remembered, *keys, *map(others_column, keys)), own)


def _leavers(earlier: EarlierRows, new: pa.Table, predecessor: Ints) -> pa.Table:
    """A row that leaves is remembered as it last was, since a deletion often has nothing but an id."""
    leaving = np.flatnonzero(arrays.flags(new, LEAVES) & (predecessor >= 0))
    table = earlier.as_departed(predecessor[leaving])
    version = {name: column_or_nulls(new, name).take(leaving) for name in version_columns(earlier.source, new)}
    return with_columns(arrays.without_columns(table, *version_columns(earlier.source, table)), version)


def _dropped_a_key(holdings: Holdings) -> Mask:
    """Such a key may turn up on a stranger many days later, while other sources still hold it for this row.

    It counts if the row has something better to be known by: an id, or a higher key.
    """
    has_better_key = holdings.row_keys.ids.old != NONE
    dropped = np.zeros(holdings.earlier.count, bool)
    for tier, key in enumerate(holdings.row_keys.by_first_value):
        if not holdings.earlier.spec.is_permanent(tier):
            before = holdings.before(tier, np.flatnonzero(holdings.goes_on & has_better_key))
            dropped[before.row[~holdings.is_kept(tier, before)]] = True
        has_better_key = has_better_key | (key.old != NONE)
    return dropped


def _latest_of_each(holdings: Holdings, rows: Ints) -> Ints:
    """Keys that come and go are remembered once."""
    table = holdings.earlier.table
    with_keys = table[ORIGIN].to_numpy().copy()
    for tier in range(len(holdings.row_keys.tiers)):
        held = holdings.before(tier, rows)
        np.add.at(with_keys, held.row, held.key)
    same, leaders = groups.renumber(encoding.encode(with_keys[rows]))
    return np.sort(rows[groups.argmin(same, -day_numbers(table[LAST_SEEN])[rows], len(leaders))])
