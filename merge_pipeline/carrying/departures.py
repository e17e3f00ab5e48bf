"""Which rows a source remembers as departed, once a snapshot has been applied."""

import datetime as dt

import numpy as np
import pyarrow as pa

from merge_pipeline.carrying.earlier import FORMER, LIKENESS, EarlierRows, remembered_columns
from merge_pipeline.carrying.row_keys import RowKeys
from merge_pipeline.columns import arrays, encoding, groups
from merge_pipeline.columns.arrays import Ints, Mask, day_numbers, with_columns
from merge_pipeline.columns.widen import stack, stack_tables
from merge_pipeline.members.layout import FIRST_SEEN, LAST_SEEN, LEAVES, ORIGIN
from merge_pipeline.values.lists import others_column


def departures(
    earlier: EarlierRows, new: pa.Table, row_keys: RowKeys, predecessor: Ints, goes_on_in: Ints, left_behind: Mask
) -> pa.Table:
    """`left_behind` marks the earlier rows that are neither replaced nor carried on."""
    is_former = earlier.is_former
    dropped_a_key = _dropped_a_lower_key(row_keys, goes_on_in, ~arrays.flags(new, LEAVES))
    former_keys = _latest_of_each(earlier, row_keys, np.flatnonzero(is_former | dropped_a_key))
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
    if (name := earlier.source.modified_at) and name in new.column_names:
        times = new[name].take(leaving)
        rows = np.arange(len(leaving)) + len(leaving) * arrays.filled(times)
        table = with_columns(table, {name: stack([table[name], times]).take(rows)})
    return table


def _dropped_a_lower_key(row_keys: RowKeys, goes_on_in: Ints, stays: Mask) -> Mask:
    """Such a key may turn up on a stranger many days later, while other sources still hold it for this row."""
    goes_on = np.append(stays, False)[goes_on_in]
    has_higher_key = np.zeros(len(goes_on_in), bool)
    dropped = np.zeros(len(goes_on_in), bool)
    for key in row_keys.by_first_value:
        dropped |= goes_on & has_higher_key & (key.old >= 0) & (np.append(key.new, -1)[goes_on_in] != key.old)
        has_higher_key |= key.old >= 0
    return dropped


def _latest_of_each(earlier: EarlierRows, row_keys: RowKeys, rows: Ints) -> Ints:
    """A key that comes and goes is remembered once."""
    origins = encoding.encode(earlier.table[ORIGIN].take(rows))
    same = encoding.combine([origins, *(key.old[rows] + 1 for key in row_keys.by_first_value)])
    same, leaders = groups.renumber(same)
    return np.sort(rows[groups.argmin(same, -day_numbers(earlier.table[LAST_SEEN])[rows], len(leaders))])
