"""Keys that pass from one entity to another, as a stock number or an email address does.

    day 1   V1  S7  Mesa
    day 2   V2  S7  Brio     a stranger to every earlier row with S7, so S7 moves on day 2

From then on S7 is two keys. Rows of any source that were last seen before day 2 hold the old one. Here a higher key
shows that the rows are strangers. In moves_by_id.py, their source's `id` does.
"""

import numpy as np
import pyarrow as pa

from merge_pipeline.carrying.holdings import Held, Holdings
from merge_pipeline.carrying.likeness import likeness
from merge_pipeline.carrying.moves_by_id import passing_to_another_id, present_keys, previous_keys
from merge_pipeline.columns import arrays, encoding, groups, lookup
from merge_pipeline.columns.arrays import NONE, Hashes, Ints, Mask, day_numbers
from merge_pipeline.members import keys
from merge_pipeline.members.layout import LAST_SEEN, ORIGIN, SNAPSHOT
from merge_pipeline.members.moves import KEY, MOVES, latest_move


def find_moves(holdings: Holdings, so_far: pa.Table) -> pa.Table:
    """The moves that a snapshot makes."""
    spec = holdings.earlier.spec
    found = [MOVES.empty_table()]
    for tier in (tier for tier in range(len(spec.merge.tiers)) if not spec.is_permanent(tier)):
        if tier or holdings.earlier.source.id:
            givers, takers = _changing_hands(holdings, tier, so_far)
            moving = passing_to_another_id(holdings, tier, givers, takers)
            moving = np.union1d(moving, _passing_to_strangers(holdings, tier, givers, takers))
            found.append(_moves(holdings, tier, moving, givers, takers))
    return pa.concat_tables(found)


def _changing_hands(holdings: Holdings, tier: int, so_far: pa.Table) -> tuple[Held, Held]:
    """The earlier and the new holders of each key that the snapshot has, but on none of its earlier holders."""
    codes = holdings.row_keys.tiers[tier]
    new_codes = np.where(holdings.stays, codes.new, NONE)
    givers = holdings.before(tier, np.flatnonzero(groups.among(codes.old, new_codes)))
    last_seen = day_numbers(holdings.earlier.table[LAST_SEEN])[givers.row]
    givers = givers.where(last_seen >= latest_move(so_far, givers.key))  # the others hold the key's old meaning
    givers = givers.where(lookup.index_in(givers.key, givers.key[holdings.is_kept(tier, givers)]) == NONE)

    takers = holdings.after(tier, np.flatnonzero(groups.among(new_codes, codes.old[givers.row])))
    origins = holdings.earlier.table[ORIGIN].to_numpy()[givers.row]
    is_back = _is_shared(takers.key, holdings.new[ORIGIN].to_numpy()[takers.row], givers.key, origins)
    takers = takers.where(np.isin(takers.key, givers.key) & ~np.isin(takers.key, takers.key[is_back]))
    return givers.where(np.isin(givers.key, takers.key)), takers


def _passing_to_strangers(holdings: Holdings, tier: int, givers: Held, takers: Held) -> Hashes:
    """The keys whose every giver has a higher key, and shares neither that nor its other values with a taker."""
    earlier = holdings.earlier
    old_likeness = earlier.likeness(givers.row)
    new_likeness = likeness(earlier.spec, earlier.source, holdings.new, takers.row)
    is_known = _is_shared(givers.key, old_likeness, takers.key, new_likeness) & (old_likeness != 0)
    lacks_higher_key = np.ones(len(givers.row), bool)
    for higher in earlier.spec.merge.decisive_tiers(tier):
        codes = holdings.row_keys.tiers[higher]
        is_best = lacks_higher_key & (codes.old[givers.row] != NONE)
        is_known |= is_best & _is_shared(givers.key, codes.old[givers.row], takers.key, codes.new[takers.row])
        lacks_higher_key &= ~is_best
    return np.setdiff1d(givers.key, givers.key[is_known | lacks_higher_key])


def _is_shared(our_keys: Hashes, our_values: np.ndarray, their_keys: Hashes, their_values: np.ndarray) -> Mask:
    """For each of our rows, whether one of theirs has both its key and its value."""
    both = [encoding.encode(np.append(*sides)) for sides in ((our_keys, their_keys), (our_values, their_values))]
    ours, theirs = np.split(encoding.combine(both), [len(our_keys)])
    return groups.among(ours, theirs)


def _moves(holdings: Holdings, tier: int, moving: Hashes, givers: Held, takers: Held) -> pa.Table:
    """One for each key. It dates from when the takers were first seen with it, and never from before that."""
    old_seen = day_numbers(holdings.earlier.table[LAST_SEEN])
    new_seen = day_numbers(holdings.new[LAST_SEEN])
    giver = givers.row[groups.argmin(lookup.index_in(givers.key, moving), -old_seen[givers.row], len(moving))]
    taker = takers.row[groups.argmin(lookup.index_in(takers.key, moving), new_seen[takers.row], len(moving))]
    date = np.maximum(new_seen[taker], old_seen[giver] + 1)

    # Other sources may report the same move on other days. These keys are what shows it to be the same.
    givers_key = _higher_key(holdings, tier, holdings.earlier.table, giver)
    givers_key = np.where(givers_key != 0, givers_key, present_keys(holdings, tier, giver))
    takers_key = _higher_key(holdings, tier, holdings.new, taker)
    takers_key = np.where(takers_key != 0, takers_key, previous_keys(holdings, tier, taker))
    columns = {
        KEY: moving,
        "date": arrays.dates(np.minimum(date, day_numbers(holdings.new[SNAPSHOT])[taker])),
        "giver": givers_key,
        "taker": takers_key,
    }
    return pa.table(columns, schema=MOVES)


def _higher_key(holdings: Holdings, tier: int, table: pa.Table, rows: Ints) -> Hashes:
    spec = holdings.earlier.spec
    best = np.zeros(len(rows), np.uint64)
    for higher in spec.merge.tiers[:tier]:
        best = np.where(best != 0, best, keys.hashes_in(spec, higher.fields, table.take(rows)))
    return best
