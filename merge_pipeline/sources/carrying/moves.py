"""Keys that pass from one entity to another, as a stock number or an email address does.

    day 1   V1  S7  Mesa
    day 2   V2  S7  Brio     a stranger to every earlier row with S7, so S7 moves on day 2

From then on S7 is two keys. Rows of any source that were last seen before day 2 hold the old one. There, the VINs
show that the rows are of different cars. A source's `id` can show it too:

    id  day 1    day 2
    1   sales@   cy@
    2            sales@    moves, since 1 has given it up
    3   ann@     (gone)
    4            ann@      does not move: a new id under a first-tier key is the same entity, entered again

A lower key of a row that is gone, such as its phone, does move, unless the two rows are alike. And an email or
a phone of a row that has left moves at any tier, if the two names are plainly different.
"""

import numpy as np
import pyarrow as pa

from merge_pipeline.columns import arrays, encoding, groups, lookup, pairs
from merge_pipeline.columns.arrays import NONE, Hashes, Ints, Mask, day_numbers
from merge_pipeline.columns.taking import take_table
from merge_pipeline.records.tables import KEY, LAST_SEEN, MOVES, NEW_HOLDER, OLD_HOLDER, ORIGIN, SNAPSHOT
from merge_pipeline.sources import keys
from merge_pipeline.sources.carrying.earlier import likeness
from merge_pipeline.sources.carrying.holders import KeyHolders, RowsWithKeys
from merge_pipeline.sources.moved_keys import latest_move
from merge_pipeline.sources.strangers import are_strangers


def find_moves(holders: KeyHolders, so_far: pa.Table, has_left: Mask) -> pa.Table:
    """The moves that a snapshot makes. `has_left` marks the earlier rows that were deleted before, or are forgotten."""
    spec = holders.earlier.spec
    found = [MOVES.empty_table()]
    for tier in (tier for tier in range(len(spec.merge.tiers)) if not spec.is_permanent(tier)):
        if tier or holders.earlier.source.id or spec.vetoes_strangers(tier):
            old_holders, new_holders = _changing_hands(holders, tier, so_far)
            moving = passing_to_another_id(holders, tier, old_holders, new_holders)
            moving = np.union1d(moving, _passing_to_strangers(holders, tier, old_holders, new_holders))
            if spec.vetoes_strangers(tier):
                moving = np.union1d(moving, _passing_to_another_name(holders, old_holders, new_holders, has_left))
            found.append(_moves(holders, tier, moving, old_holders, new_holders))
    return pa.concat_tables(found)


def _changing_hands(holders: KeyHolders, tier: int, so_far: pa.Table) -> tuple[RowsWithKeys, RowsWithKeys]:
    """The earlier and the new holders of each key that the snapshot has, but on none of its earlier holders."""
    codes = holders.row_keys.tiers[tier]
    new_codes = np.where(holders.stays, codes.new, NONE)
    old_holders = holders.before(tier, np.flatnonzero(groups.among(codes.old, new_codes)))
    last_seen = day_numbers(holders.earlier.table[LAST_SEEN])[old_holders.row]
    old_holders = old_holders.where(
        last_seen >= latest_move(so_far, old_holders.key)
    )  # the others hold the key's old meaning
    old_holders = old_holders.where(
        lookup.index_in(old_holders.key, old_holders.key[holders.is_kept(tier, old_holders)]) == NONE
    )

    new_holders = holders.after(tier, np.flatnonzero(groups.among(new_codes, codes.old[old_holders.row])))
    origins = holders.earlier.table[ORIGIN].to_numpy()[old_holders.row]
    is_back = _is_shared(new_holders.key, holders.new[ORIGIN].to_numpy()[new_holders.row], old_holders.key, origins)
    new_holders = new_holders.where(
        np.isin(new_holders.key, old_holders.key) & ~np.isin(new_holders.key, new_holders.key[is_back])
    )
    return old_holders.where(np.isin(old_holders.key, new_holders.key)), new_holders


def _passing_to_strangers(
    holders: KeyHolders, tier: int, old_holders: RowsWithKeys, new_holders: RowsWithKeys
) -> Hashes:
    """The keys whose old holders all have a higher key, and share neither that nor their values with a new one."""
    earlier = holders.earlier
    old_likeness = earlier.likeness(old_holders.row)
    new_likeness = likeness(earlier.spec, earlier.source, holders.new, new_holders.row)
    is_known = _is_shared(old_holders.key, old_likeness, new_holders.key, new_likeness) & (old_likeness != 0)
    lacks_higher_key = np.ones(len(old_holders.row), bool)
    for higher in earlier.spec.merge.decisive_tiers(tier):
        codes = holders.row_keys.tiers[higher]
        is_best = lacks_higher_key & (codes.old[old_holders.row] != NONE)
        is_known |= is_best & _is_shared(
            old_holders.key, codes.old[old_holders.row], new_holders.key, codes.new[new_holders.row]
        )
        lacks_higher_key &= ~is_best
    return np.setdiff1d(old_holders.key, old_holders.key[is_known | lacks_higher_key])


def _passing_to_another_name(
    holders: KeyHolders, old_holders: RowsWithKeys, new_holders: RowsWithKeys, has_left: Mask
) -> Hashes:
    """While an old holder is still carried, matching sees its name and vetoes the new one. So nothing need move."""
    earlier = holders.earlier
    key = encoding.encode(np.append(old_holders.key, new_holders.key))
    old, new = pairs.with_equal_codes(*np.split(key, [len(old_holders.key)]))
    differ = are_strangers(earlier.spec, earlier.table, old_holders.row[old], holders.new, new_holders.row[new])
    return np.setdiff1d(old_holders.key, old_holders.key[old[~(differ & has_left[old_holders.row[old]])]])


def _is_shared(our_keys: Hashes, our_values: np.ndarray, their_keys: Hashes, their_values: np.ndarray) -> Mask:
    """For each of our rows, whether one of theirs has both its key and its value."""
    both = [encoding.encode(np.append(*sides)) for sides in ((our_keys, their_keys), (our_values, their_values))]
    ours, theirs = np.split(encoding.combine(both), [len(our_keys)])
    return groups.among(ours, theirs)


def _moves(
    holders: KeyHolders, tier: int, moving: Hashes, old_holders: RowsWithKeys, new_holders: RowsWithKeys
) -> pa.Table:
    """One for each key. It dates from when the new holders were first seen with it, and never from before that."""
    old_seen = day_numbers(holders.earlier.table[LAST_SEEN])
    new_seen = day_numbers(holders.new[LAST_SEEN])
    old_holder = old_holders.row[
        groups.argmin(lookup.index_in(old_holders.key, moving), -old_seen[old_holders.row], len(moving))
    ]
    new_holder = new_holders.row[
        groups.argmin(lookup.index_in(new_holders.key, moving), new_seen[new_holders.row], len(moving))
    ]
    date = np.maximum(new_seen[new_holder], old_seen[old_holder] + 1)

    # Other sources may report the same move on other days. These keys are what shows it to be the same.
    old_holders_key = _higher_key(holders, tier, holders.earlier.table, old_holder)
    old_holders_key = np.where(old_holders_key != 0, old_holders_key, present_keys(holders, tier, old_holder))
    new_holders_key = _higher_key(holders, tier, holders.new, new_holder)
    new_holders_key = np.where(new_holders_key != 0, new_holders_key, previous_keys(holders, tier, new_holder))
    columns = {
        KEY: moving,
        "date": arrays.dates(np.minimum(date, day_numbers(holders.new[SNAPSHOT])[new_holder])),
        OLD_HOLDER: old_holders_key,
        NEW_HOLDER: new_holders_key,
    }
    return pa.table(columns, schema=MOVES)


def _higher_key(holders: KeyHolders, tier: int, table: pa.Table, rows: Ints) -> Hashes:
    spec = holders.earlier.spec
    best = np.zeros(len(rows), np.uint64)
    for higher in spec.merge.tiers[:tier]:
        best = np.where(best != 0, best, keys.hashes_in(spec, higher.fields, table.take(rows)))
    return best


def passing_to_another_id(
    holders: KeyHolders, tier: int, old_holders: RowsWithKeys, new_holders: RowsWithKeys
) -> Hashes:
    """Of these keys, those that move. Each new holder is judged against the key's last holder."""
    earlier = holders.earlier
    ids = holders.row_keys.ids
    gave_it_up = earlier.is_former | holders.goes_on
    # A row that is remembered for its former phone may have kept its email, so on a tie the row itself counts.
    recency = 2 * day_numbers(earlier.table[LAST_SEEN]).astype(np.int64) + ~earlier.is_former
    key = lookup.index_in(old_holders.key, old_holders.key)
    last_holder = old_holders.row[groups.argmin(key, -recency[old_holders.row], len(key))]
    old_holder = last_holder[lookup.index_in(new_holders.key, old_holders.key)]

    moves = (ids.old[old_holder] != NONE) & (ids.new[new_holders.row] != NONE)
    moves &= gave_it_up[old_holder] | ~_is_entered_again(holders, tier, old_holder, new_holders.row)
    return np.setdiff1d(new_holders.key, new_holders.key[~moves])


def present_keys(holders: KeyHolders, tier: int, rows: Ints) -> Hashes:
    """The key that each of these earlier rows has now. Its origin stands in where it has none."""
    spec = holders.earlier.spec
    origins = holders.earlier.table[ORIGIN].to_numpy()[rows]
    present = origins.copy()
    for table in (holders.earlier.carried, holders.new) if len(rows) else ():
        place = lookup.index_in(origins, table[ORIGIN].to_numpy())
        hashes = keys.hashes_in(spec, spec.merge.tiers[tier].fields, table.take(place[place != NONE]))
        present[place != NONE] = np.where(hashes != 0, hashes, origins[place != NONE])
    return present


def previous_keys(holders: KeyHolders, tier: int, rows: Ints) -> Hashes:
    """The key that each of these new rows had before, or 0."""
    spec = holders.earlier.spec
    predecessor = lookup.index_in(rows.astype(np.int64), holders.goes_on_in.astype(np.int64))
    return keys.hashes_in(spec, spec.merge.tiers[tier].fields, take_table(holders.earlier.table, predecessor))


def _is_entered_again(holders: KeyHolders, tier: int, old_holder: Ints, new_holder: Ints) -> Mask:
    """For rows that are gone, whether the new row beside each describes the same entity."""
    earlier = holders.earlier
    tiers = holders.row_keys.tiers
    if tier == 0:  # unless the new holder was known already, under another key
        changed_its_key = holders.goes_on & (tiers[0].old != NONE)
        changed_its_key &= tiers[0].old != np.append(tiers[0].new, NONE)[holders.goes_on_in]
        return ~np.isin(new_holder, holders.goes_on_in[changed_its_key])
    old_likeness = earlier.likeness(old_holder)
    is_same = (old_likeness != 0) & (old_likeness == likeness(earlier.spec, earlier.source, holders.new, new_holder))
    for higher in tiers[:tier]:
        is_same |= (higher.old[old_holder] != NONE) & (higher.old[old_holder] == higher.new[new_holder])
    return is_same
