"""Keys that pass from one entity to another, as a stock number or a phone does.

    day 1   V1  S7  Mesa
    day 2   V2  S7  Brio     a stranger to every earlier row with S7, so S7 moves on day 2

From then on S7 is two keys. Rows of any source that were last seen before day 2 hold the old one.
"""

import numpy as np
import pyarrow as pa

from merge_pipeline.carrying.earlier import EarlierRows
from merge_pipeline.carrying.likeness import likeness
from merge_pipeline.carrying.row_keys import RowKeys
from merge_pipeline.columns import arrays, encoding, groups
from merge_pipeline.columns.arrays import Hashes, Ints, Mask, day_numbers
from merge_pipeline.members import keys
from merge_pipeline.members.layout import LAST_SEEN, LEAVES, ORIGIN, SNAPSHOT
from merge_pipeline.members.moves import KEY, MOVES, latest_move
from merge_pipeline.spec import Spec


def find_moves(
    earlier: EarlierRows, new: pa.Table, row_keys: RowKeys, goes_on_in: Ints, still_sent: Mask, so_far: pa.Table
) -> pa.Table:
    """The moves that a snapshot makes.

    For each earlier row, `goes_on_in` is the new row that replaces it, or -1, and `still_sent` says whether it counts
    as part of the snapshot without being in its file.
    """
    found = [MOVES.empty_table()]
    stays = ~arrays.flags(new, LEAVES)
    for tier, key in list(enumerate(row_keys.by_first_value))[1:]:
        new_key = np.where(stays, key.new, -1)
        keeps_key = still_sent | (np.append(new_key, -1)[goes_on_in] == key.old)
        in_question = key.old[groups.among(key.old, new_key) & ~keeps_key]
        old_rows = _holding_the_present_key(earlier, tier, np.flatnonzero(groups.among(key.old, in_question)), so_far)
        old_rows = old_rows[~groups.among(key.old[old_rows], key.old[old_rows[keeps_key[old_rows]]])]
        if len(old_rows):
            new_rows = np.flatnonzero(groups.among(new_key, key.old[old_rows]))
            known = _known_keys(earlier, new, row_keys, tier, old_rows, new_rows)
            old_rows = old_rows[~groups.among(key.old[old_rows], known)]
            new_rows = new_rows[~groups.among(new_key[new_rows], known)]
            found.append(_moves(earlier.spec, tier, earlier.table.take(old_rows), new.take(new_rows)))
    return pa.concat_tables(found)


def _holding_the_present_key(earlier: EarlierRows, tier: int, rows: Ints, so_far: pa.Table) -> Ints:
    if not so_far.num_rows or not len(rows):
        return rows
    table = earlier.table.take(rows)
    hashes = keys.hashes_in(earlier.spec, earlier.spec.merge.tiers[tier].fields, table)
    return rows[day_numbers(table[LAST_SEEN]) >= latest_move(so_far, hashes)]


def _known_keys(
    earlier: EarlierRows, new: pa.Table, row_keys: RowKeys, tier: int, old_rows: Ints, new_rows: Ints
) -> Ints:
    """The keys under which some new row is no stranger to some earlier row."""
    old_key = row_keys.by_first_value[tier].old[old_rows]
    new_key = row_keys.by_first_value[tier].new[new_rows]

    def shared(old: np.ndarray, new: np.ndarray, counts: Mask | bool = True) -> Mask:
        """For each earlier row, whether a new row with its key has its value too."""
        pairs = encoding.combine([np.append(old_key, new_key), encoding.encode(np.append(old, new))])
        return groups.among(pairs[: len(old_rows)], pairs[len(old_rows) :]) & counts

    old_likeness = earlier.likeness(old_rows)
    is_known = shared(old_likeness, likeness(earlier.spec, earlier.source, new, new_rows), old_likeness != 0)
    is_known |= shared(earlier.table[ORIGIN].take(old_rows).to_numpy(), new[ORIGIN].take(new_rows).to_numpy())
    lacks_higher_key = np.ones(len(old_rows), bool)
    for higher, key in zip(earlier.spec.merge.tiers[:tier], row_keys.tiers, strict=False):
        if higher.decisive:
            is_best = lacks_higher_key & (key.old[old_rows] >= 0)
            is_known |= shared(key.old[old_rows], key.new[new_rows], is_best)
            lacks_higher_key &= ~is_best
    return old_key[is_known | lacks_higher_key]


def _moves(spec: Spec, tier: int, old: pa.Table, new: pa.Table) -> pa.Table:
    """One for each key. It dates from when the strangers were first seen with it, and never from before that."""
    fields = spec.merge.tiers[tier].fields
    hashes = np.concatenate([keys.hashes_in(spec, fields, rows) for rows in (old, new)])
    move, leaders = groups.renumber(encoding.encode(hashes))
    of_old = move[: old.num_rows]
    of_new = move[old.num_rows :]
    count = len(leaders)
    last_holder = groups.argmin(of_old, -day_numbers(old[LAST_SEEN]), count)
    next_holder = groups.argmin(of_new, day_numbers(new[LAST_SEEN]), count)
    date = np.maximum(day_numbers(new[LAST_SEEN])[next_holder], day_numbers(old[LAST_SEEN])[last_holder] + 1)
    columns = {
        KEY: hashes[leaders],
        "date": arrays.dates(np.minimum(date, day_numbers(new[SNAPSHOT])[next_holder])),
        "giver": _higher_key(spec, tier, old.take(last_holder)),
        "taker": _higher_key(spec, tier, new.take(next_holder)),
    }
    return pa.table(columns, schema=MOVES)


def _higher_key(spec: Spec, tier: int, rows: pa.Table) -> Hashes:
    best = np.zeros(rows.num_rows, np.uint64)
    for higher in spec.merge.tiers[:tier]:
        hashes = keys.hashes_in(spec, higher.fields, rows)
        best = np.where(best != 0, best, hashes)
    return best
