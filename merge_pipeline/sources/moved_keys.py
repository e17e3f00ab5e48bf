"""The table of keys that have moved to another entity, and how it is looked up. carrying/moves.py finds them."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from merge_pipeline.columns import lookup
from merge_pipeline.columns.arrays import Hashes, Ints, Mask, day_numbers, with_columns
from merge_pipeline.columns.hashing import mix
from merge_pipeline.records.tables import KEY, MOVES, NEW_HOLDER, OLD_HOLDER

NO_MOVE = np.iinfo(np.int32).min
_END_OF_TIME = np.iinfo(np.int32).max


def combine_moves(of_sources: Sequence[pa.Table]) -> pa.Table:
    """Sources that report the same move on different days have seen one move, on the first of those days."""
    tables = [_numbered(table) for table in of_sources if table.num_rows]
    moves = pa.concat_tables([MOVES.empty_table(), *tables]).sort_by([(name, "ascending") for name in MOVES.names])
    key, old_holder, new_holder = (moves[name].to_numpy() for name in (KEY, OLD_HOLDER, NEW_HOLDER))
    has_same_old_holder, has_same_new_holder = (
        lookup.place_among_equals(mix(key, side)) > 0 for side in (old_holder, new_holder)
    )
    return moves.filter(~(has_same_old_holder | (has_same_new_holder & (new_holder != 0))))


def _numbered(moves: pa.Table) -> pa.Table:
    """What one source reports twice has happened twice. Its second report is the same as another source's second."""
    moves = moves.sort_by("date")
    for name in (OLD_HOLDER, NEW_HOLDER):
        side = moves[name].to_numpy()
        numbered = mix(side, lookup.place_among_equals(mix(moves[KEY].to_numpy(), side)))
        moves = with_columns(moves, {name: numbered * (side != 0)})
    return moves


def latest_move(moves: pa.Table, keys: Hashes, up_to: Ints | int = _END_OF_TIME) -> Ints:
    """For each key, the day number of its latest move up to the given day, or NO_MOVE."""
    moved = moves[KEY].to_numpy()
    dates = day_numbers(moves["date"])
    # One sorted list of (key, date), in which each look-up is a binary search.
    entries = np.sort(_packed(lookup.index_in(moved, moved), dates))
    key = lookup.index_in(keys, moved)
    rows = np.flatnonzero(key >= 0)
    sought = _packed(key[rows], np.broadcast_to(up_to, len(keys))[rows])
    found = np.append(-1, entries)[np.searchsorted(entries, sought, side="right")]
    latest = np.full(len(keys), NO_MOVE, np.int32)
    latest[rows] = np.where(found >> 32 == key[rows], (found & 0xFFFFFFFF) + NO_MOVE, NO_MOVE)
    return latest


def moved_between(moves: pa.Table, keys: Hashes, one_day: Ints, other_day: Ints) -> Mask:
    """Whether each key meant another entity on the one day than on the other."""
    return latest_move(moves, keys, np.maximum(one_day, other_day)) > np.minimum(one_day, other_day)


def _packed(key: Ints, date: Ints) -> Ints:
    return (key.astype(np.int64) << 32) + (date.astype(np.int64) - NO_MOVE)
