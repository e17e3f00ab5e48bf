"""Keys that pass from one of a source's ids to another.

    id  day 1    day 2
    1   sales@   cy@
    2            sales@    moves, since 1 has given it up
    3   ann@     (gone)
    4            ann@      does not move: a new id under a first-tier key is the same entity, entered again

A lower key of a row that is gone, such as its phone, does move, unless the two rows are alike.
"""

import numpy as np

from merge_pipeline.carrying.holdings import Held, Holdings
from merge_pipeline.carrying.likeness import likeness
from merge_pipeline.columns import groups, lookup
from merge_pipeline.columns.arrays import NONE, Hashes, Ints, Mask, day_numbers
from merge_pipeline.columns.taking import take_table
from merge_pipeline.members import keys
from merge_pipeline.members.layout import LAST_SEEN, ORIGIN


def passing_to_another_id(holdings: Holdings, tier: int, givers: Held, takers: Held) -> Hashes:
    """Of these keys, those that move. Each taker is judged against the key's last holder."""
    earlier = holdings.earlier
    ids = holdings.row_keys.ids
    gave_it_up = earlier.is_former | holdings.goes_on
    # A row that is remembered for its former phone may have kept its email, so on a tie the row itself counts.
    recency = 2 * day_numbers(earlier.table[LAST_SEEN]).astype(np.int64) + ~earlier.is_former
    key = lookup.index_in(givers.key, givers.key)
    last_holder = givers.row[groups.argmin(key, -recency[givers.row], len(key))]
    giver = last_holder[lookup.index_in(takers.key, givers.key)]

    moves = (ids.old[giver] != NONE) & (ids.new[takers.row] != NONE)
    moves &= gave_it_up[giver] | ~_is_entered_again(holdings, tier, giver, takers.row)
    return np.setdiff1d(takers.key, takers.key[~moves])


def present_keys(holdings: Holdings, tier: int, rows: Ints) -> Hashes:
    """The key that each of these earlier rows has now. Its origin stands in where it has none."""
    spec = holdings.earlier.spec
    origins = holdings.earlier.table[ORIGIN].to_numpy()[rows]
    present = origins.copy()
    for table in (holdings.earlier.carried, holdings.new) if len(rows) else ():
        place = lookup.index_in(origins, table[ORIGIN].to_numpy())
        hashes = keys.hashes_in(spec, spec.merge.tiers[tier].fields, table.take(place[place != NONE]))
        present[place != NONE] = np.where(hashes != 0, hashes, origins[place != NONE])
    return present


def previous_keys(holdings: Holdings, tier: int, rows: Ints) -> Hashes:
    """The key that each of these new rows had before, or 0."""
    spec = holdings.earlier.spec
    predecessor = lookup.index_in(rows.astype(np.int64), holdings.goes_on_in.astype(np.int64))
    return keys.hashes_in(spec, spec.merge.tiers[tier].fields, take_table(holdings.earlier.table, predecessor))


def _is_entered_again(holdings: Holdings, tier: int, giver: Ints, taker: Ints) -> Mask:
    """For rows that are gone, whether the new row beside each describes the same entity."""
    earlier = holdings.earlier
    tiers = holdings.row_keys.tiers
    if tier == 0:  # unless the taker was known already, under another key
        changed_its_key = holdings.goes_on & (tiers[0].old != NONE)
        changed_its_key &= tiers[0].old != np.append(tiers[0].new, NONE)[holdings.goes_on_in]
        return ~np.isin(taker, holdings.goes_on_in[changed_its_key])
    old_likeness = earlier.likeness(giver)
    is_same = (old_likeness != 0) & (old_likeness == likeness(earlier.spec, earlier.source, holdings.new, taker))
    for higher in tiers[:tier]:
        is_same |= (higher.old[giver] != NONE) & (higher.old[giver] == higher.new[taker])
    return is_same
