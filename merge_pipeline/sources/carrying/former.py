"""Noting the emails and phones that rows with an `id` give up and take up.

id   before   now
1    ann@     ann.alder@   ann@ is a former key
2    cy@      bob@         neither is, since the two were only mixed up
3    bob@     cy@
4    info@    dan@         info@ is not, since 5 has it too, and so it was never 4's own
5    info@    info@
"""

from collections import defaultdict

import numpy as np
import pyarrow as pa

from merge_pipeline.columns import arrays, groups, lookup
from merge_pipeline.columns.arrays import NONE, TEXT, Ints, day_numbers, with_columns
from merge_pipeline.columns.hashing import mix
from merge_pipeline.columns.taking import take
from merge_pipeline.columns.widen import column_or_nulls, stack
from merge_pipeline.records.tables import KEY_HISTORY, SNAPSHOT
from merge_pipeline.sources.carrying.holders import KeyHolders, RowsWithKeys
from merge_pipeline.sources.key_history import Holding, KeyHistory, history_as_text, read_history


def with_key_histories(holders: KeyHolders, predecessor: Ints) -> pa.Table:
    """The snapshot's rows, each with its predecessor's history and the day's changes."""
    earlier = holders.earlier
    new = holders.new
    if not (earlier.source.id and earlier.spec.contact_tiers):
        return new
    inherited = take(arrays.whole(column_or_nulls(earlier.table, KEY_HISTORY)).cast(TEXT), predecessor)
    changed: dict[int, KeyHistory] = {}

    def history_of(row: int) -> KeyHistory:
        if row not in changed:
            changed[row] = read_history(inherited[row].as_py())
        return changed[row]

    today = day_numbers(new[SNAPSHOT])
    going_on = np.flatnonzero(holders.stays & (predecessor != NONE) & (holders.row_keys.ids.new != NONE))
    for tier in earlier.spec.contact_tiers:
        before = holders.before(tier, predecessor[going_on])
        before = RowsWithKeys(holders.goes_on_in[before.row], before.key)
        after = holders.after(tier, going_on)
        dropped = _without(before, after)
        gained = _without(after, before)
        had_a_key = set(np.intersect1d(before.row, gained.row).tolist())
        swapped = _swapped(dropped, gained)
        swapping = {row for row, _ in swapped}
        for row, key in _listed(gained):
            history_of(row)[key] = Holding(int(today[row]), had_another=row in had_a_key, was_swapped=row in swapping)
        mistakes = swapped | _shared(holders, tier, dropped)
        for row, key in _listed(dropped):
            holding = history_of(row).pop(key, Holding())
            if (row, key) not in mistakes:
                history_of(row)[key] = holding._replace(dropped=int(today[row]))

    place = np.arange(new.num_rows)
    place[list(changed)] = new.num_rows + np.arange(len(changed))
    column = take(stack([inherited, pa.array([history_as_text(one) for one in changed.values()], TEXT)]), place)
    return with_columns(new, {KEY_HISTORY: column}) if column.null_count < len(column) else new


def _without(ours: RowsWithKeys, theirs: RowsWithKeys) -> RowsWithKeys:
    return ours.where(lookup.index_in(mix(ours.key, ours.row), mix(theirs.key, theirs.row)) == NONE)


def _listed(held: RowsWithKeys) -> list[tuple[int, int]]:
    return list(zip(held.row.tolist(), held.key.tolist(), strict=True))


def _swapped(dropped: RowsWithKeys, gained: RowsWithKeys) -> set[tuple[int, int]]:
    """The dropped keys, beside their rows, that went to a row which gave one of its own in return."""
    takers = defaultdict(list)
    for row, key in _listed(gained):
        takers[key].append(row)
    handed_on = [(row, taker, key) for row, key in _listed(dropped) for taker in takers[key]]
    directions = {(row, taker) for row, taker, _ in handed_on}
    return {(row, key) for row, taker, key in handed_on if (taker, row) in directions}


def _shared(holders: KeyHolders, tier: int, dropped: RowsWithKeys) -> set[tuple[int, int]]:
    """The dropped keys, beside their rows, that another row of the source had too, if that one is still sent."""
    codes = holders.row_keys.tiers[tier].old
    is_sent = holders.goes_on | holders.is_unmentioned
    of_dropping = codes[groups.among(holders.goes_on_in, dropped.row)]
    held = holders.before(tier, np.flatnonzero(is_sent & groups.among(codes, of_dropping)))
    held = held.where(lookup.place_among_equals(mix(held.key, held.row)) == 0)
    return set(_listed(dropped.where(np.isin(dropped.key, held.key[lookup.place_among_equals(held.key) > 0]))))
