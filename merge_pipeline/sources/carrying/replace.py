"""Which earlier rows a new snapshot replaces, and with which of its rows.

carried          snapshot
V1   S1  Mesa    V1   S9  Mesa    replaced: the same key at the carried row's best tier
V12  S2  Brio    V21  S2  Brio    replaced, as a correction: a lower key is shared, and the rows are alike
V3   S3  Alto    V4   S3  Vela    not replaced: S3 has gone to another car
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from merge_pipeline.columns import arrays, groups, lookup, pairs
from merge_pipeline.columns.arrays import NONE, Ints, Mask, day_numbers, whole
from merge_pipeline.columns.loops import loop
from merge_pipeline.records.tables import FIRST_SEEN, FOLLOWS, LEAVES, ORIGIN, fields_in
from merge_pipeline.sources import keys
from merge_pipeline.sources.carrying.earlier import Codes, EarlierRows, RowKeys, bare_hashes, likeness
from merge_pipeline.sources.strangers import are_strangers

NEVER = np.iinfo(np.int32).max
_MOST_ROWS_TOLD_APART = 20  # under one key. The work grows with their square


@dataclass(frozen=True)
class Correction:
    """Each earlier row goes on in the new row beside it, although only a lower tier agreed."""

    old: Ints
    new: Ints
    higher_fields: tuple[str, ...]  # which were corrected or dropped


@dataclass(frozen=True)
class Replacement:
    # For each earlier row:
    ended: Mask
    goes_on_in: Ints  # a new row, or NONE. Of three earlier rows with a key that two new ones have, one just ends
    # For each new row:
    first_seen: Ints  # the earliest of the rows that it replaced, or NEVER
    corrections: list[Correction]

    def has_replaced_nothing(self) -> Mask:
        return self.first_seen == NEVER


def replace(earlier: EarlierRows, new: pa.Table, row_keys: RowKeys, in_previous_snapshot: Mask) -> Replacement:
    replacement = Replacement(
        ended=np.zeros(earlier.count, bool),
        goes_on_in=np.full(earlier.count, NONE, np.int32),
        first_seen=np.full(new.num_rows, NEVER, np.int32),
        corrections=[],
    )
    ranked_keys = [row_keys.ids, *row_keys.tiers]  # a source's own id is the best key of all
    best = Codes(
        old=keys.best_tier([key.old != NONE for key in ranked_keys], earlier.count),
        new=keys.best_tier([key.new != NONE for key in ranked_keys], new.num_rows),
    )
    leaves = arrays.flags(new, LEAVES)

    # A departed row comes back only in a row that no carried one goes on in.
    for is_return, is_eligible in ((False, earlier.is_carried), (True, ~earlier.is_carried & ~earlier.is_former)):
        for rank, key in enumerate(ranked_keys):
            if len(old_rows := np.flatnonzero(is_eligible & (best.old == rank))):
                is_free = replacement.has_replaced_nothing()
                new_rows = np.flatnonzero((key.new != NONE) & (is_free | (not is_return)))
                # Of several new rows with the key, one that stays and has no better claim elsewhere comes first.
                reluctance = (best.new != rank).astype(np.int8) + ~is_free + np.int8(3) * leaves
                new_rows = new_rows[np.argsort(reluctance[new_rows], kind="stable")]
                if rank and _may_be_shared(earlier, tier=rank - 1):
                    _pair_up_by_values(replacement, earlier, old_rows, new, new_rows, key, tier=rank - 1)
                else:
                    _pair_up(replacement, earlier, old_rows, key.old[old_rows], new_rows, key.new[new_rows])
                    _pair_again_by_values(replacement, earlier, old_rows, new, new_rows[reluctance[new_rows] == 0], key)

    _replace_keyless(replacement, earlier, np.flatnonzero(earlier.is_carried & (best.old == len(ranked_keys))), new)

    for tier in range(1, len(row_keys.tiers)):
        _replace_by_lower_key(replacement, earlier, new, row_keys, tier, in_previous_snapshot & (row_keys.ids.old < 0))
    return replacement


def oldest_predecessor(earlier: EarlierRows, goes_on_in: Ints, count: int) -> Ints:
    """For each of `count` new rows, the oldest of the earlier rows that go on in it, or NONE."""
    return groups.argmin(goes_on_in, earlier.age, count)


def _replace_keyless(replacement: Replacement, earlier: EarlierRows, old_rows: Ints, new: pa.Table) -> None:
    """A row with no key ends with its snapshot. It goes on where keyless.py found it, unless a key says otherwise."""
    replacement.ended[old_rows] = True
    if len(old_rows):
        follows = whole(new[FOLLOWS]).to_numpy() * replacement.has_replaced_nothing()
        new_rows = lookup.index_in(whole(earlier.table[ORIGIN]).to_numpy()[old_rows], follows)
        old_rows = old_rows[new_rows != NONE]
        new_rows = new_rows[new_rows != NONE]
        replacement.goes_on_in[old_rows] = new_rows
        replacement.first_seen[new_rows] = day_numbers(earlier.table[FIRST_SEEN])[old_rows]


def _replace_by_lower_key(
    replacement: Replacement, earlier: EarlierRows, new: pa.Table, row_keys: RowKeys, tier: int, is_eligible: Mask
) -> None:
    """Where one leftover on each side has the key, a higher key may have been corrected or dropped."""
    spec = earlier.spec
    key = row_keys.tiers[tier]
    old_rows = np.flatnonzero(is_eligible & ~replacement.ended & (key.old != NONE))
    new_rows = np.flatnonzero(replacement.has_replaced_nothing() & (key.new != NONE))
    old_key = key.old[old_rows]
    new_key = key.new[new_rows]
    key_count = groups.size(old_key, new_key)
    is_one_to_one = (groups.tally(old_key, key_count) == 1) & (groups.tally(new_key, key_count) == 1)
    old_rows = old_rows[is_one_to_one[old_key]]
    new_rows = groups.first(new_key, new_rows, key_count)[key.old[old_rows]]

    higher_fields = tuple(dict.fromkeys(name for higher in spec.merge.tiers[:tier] for name in higher.fields))
    old_likeness = earlier.likeness(old_rows)
    is_same = (old_likeness != 0) & (old_likeness == likeness(spec, earlier.source, new, new_rows))
    is_same |= _only_drops_sticky_key(earlier, row_keys, Correction(old_rows, new_rows, higher_fields))
    is_same &= ~_are_strangers(earlier, old_rows, new, new_rows, tier)
    old_rows = old_rows[is_same]
    new_rows = new_rows[is_same]

    replacement.corrections.append(Correction(old_rows, new_rows, higher_fields))
    replacement.ended[old_rows] = True
    replacement.goes_on_in[old_rows] = new_rows
    replacement.first_seen[new_rows] = day_numbers(earlier.table[FIRST_SEEN].take(old_rows))


def _only_drops_sticky_key(earlier: EarlierRows, row_keys: RowKeys, correction: Correction) -> Mask:
    drops = np.zeros(len(correction.old), bool)
    differs = np.zeros(len(correction.old), bool)
    for name in correction.higher_fields:
        old = row_keys.fields[name].old[correction.old]
        new = row_keys.fields[name].new[correction.new]
        drops |= (old != NONE) & (new == NONE) & earlier.spec.field(name).sticky
        differs |= (old != NONE) & (new != NONE) & (old != new)
    return drops & ~differs


def _may_be_shared(earlier: EarlierRows, tier: int) -> bool:
    """Whether two rows of the source that have one key at this tier may be two entities."""
    return bool(earlier.source.unique or earlier.spec.merge.tiers[tier].unless or earlier.spec.vetoes_strangers(tier))


def _pair_up_by_values(
    replacement: Replacement, earlier: EarlierRows, old_rows: Ints, new: pa.Table, new_rows: Ints, key: Codes, tier: int
) -> None:
    """Where several entities may have one key, file order must not decide which goes on in which row.

    Under such a key, the pairs that have the most values in common go first.
    """
    left, right = pairs.with_equal_codes(key.old[old_rows], key.new[new_rows])
    may_be_one = ~_are_strangers(earlier, old_rows[left], new, new_rows[right], tier)
    old = old_rows[left[may_be_one]]
    now = new_rows[right[may_be_one]]
    replacement.ended[old] = True
    is_lone = (groups.tally(old, earlier.count)[old] == 1) & (groups.tally(now, new.num_rows)[now] == 1)
    rivals = np.flatnonzero(~is_lone)
    rivals = rivals[np.argsort(-_values_in_common(earlier, old[rivals], new, now[rivals]), kind="stable")]
    in_turn = np.append(np.flatnonzero(is_lone), rivals)
    _pair_in_turn(old[in_turn], now[in_turn], replacement.goes_on_in, ~replacement.has_replaced_nothing())
    paired = old_rows[replacement.goes_on_in[old_rows] != NONE]
    replacement.first_seen[replacement.goes_on_in[paired]] = day_numbers(earlier.table[FIRST_SEEN])[paired]


def _are_strangers(earlier: EarlierRows, old_rows: Ints, new: pa.Table, new_rows: Ints, tier: int) -> Mask:
    if not earlier.spec.vetoes_strangers(tier):
        return np.zeros(len(old_rows), bool)
    return are_strangers(earlier.spec, earlier.table, old_rows, new, new_rows)


def _pair_again_by_values(
    replacement: Replacement, earlier: EarlierRows, old_rows: Ints, new: pa.Table, new_rows: Ints, key: Codes
) -> None:
    """Rows with one key are one entity until a steward parts them. Each must then have stayed itself in any order."""
    old_key = key.old[old_rows]
    new_key = key.new[new_rows]
    size = groups.size(old_key, new_key)
    most = np.maximum(groups.tally(old_key, size), groups.tally(new_key, size))
    if not (is_shared := (most > 1) & (most <= _MOST_ROWS_TOLD_APART)).any():
        return
    old_rows = old_rows[is_shared[old_key]]
    new_rows = new_rows[is_shared[new_key]]
    goes_on_in = replacement.goes_on_in[old_rows]
    old_rows = old_rows[(goes_on_in == NONE) | groups.among(goes_on_in, new_rows)]
    old_rows = old_rows[np.argsort(earlier.age[old_rows], kind="stable")]
    left, right = pairs.with_equal_codes(key.old[old_rows], key.new[new_rows])
    in_turn = np.argsort(-_values_in_common(earlier, old_rows[left], new, new_rows[right]), kind="stable")
    replacement.goes_on_in[old_rows] = NONE
    _pair_in_turn(
        old_rows[left[in_turn]], new_rows[right[in_turn]], replacement.goes_on_in, np.zeros(new.num_rows, bool)
    )


def _values_in_common(earlier: EarlierRows, old_rows: Ints, new: pa.Table, new_rows: Ints) -> Ints:
    """Of a departed row, only its likeness is known."""
    old_likeness = earlier.likeness(old_rows)
    count = ((old_likeness != 0) & (old_likeness == likeness(earlier.spec, earlier.source, new, new_rows))).astype(int)
    carried = np.flatnonzero(earlier.is_carried[old_rows])
    for field in set(fields_in(new.column_names)) & set(earlier.carried.column_names) if len(carried) else ():
        before = bare_hashes(earlier.carried[field].take(old_rows[carried]))
        count[carried] += (before != 0) & (before == bare_hashes(new[field].take(new_rows[carried])))
    return count


def _pair_up(
    replacement: Replacement, earlier: EarlierRows, old_rows: Ints, old_key: Ints, new_rows: Ints, new_key: Ints
) -> None:
    """Under each key, the oldest earlier row goes on in the first of `new_rows`, and so on."""
    key_count = groups.size(old_key, new_key)
    # Most keys have one earlier row. Only the others need sorting.
    shared = np.flatnonzero(groups.varies(old_key, old_rows, key_count).take(old_key))
    oldest_first = shared[np.argsort(earlier.age[old_rows[shared]], kind="stable")]
    old_rows = old_rows.copy()
    old_key = old_key.copy()
    old_rows[shared] = old_rows[oldest_first]
    old_key[shared] = old_key[oldest_first]
    old_first_seen = day_numbers(earlier.table[FIRST_SEEN])
    _pair_by_key(
        old_rows,
        new_rows,
        old_key,
        new_key,
        key_count,
        old_first_seen,
        replacement.ended,
        replacement.goes_on_in,
        replacement.first_seen,
    )


@loop
def _pair_by_key(
    old_rows: Ints,
    new_rows: Ints,
    old_key: Ints,
    new_key: Ints,
    key_count: int,
    old_first_seen: Ints,
    ended: Mask,
    goes_on_in: Ints,
    first_seen: Ints,
) -> None:
    # The new rows with each key wait in a queue, in which each names the one behind it.
    front = np.full(key_count, NONE, np.int32)
    behind = np.empty(len(new_rows), np.int32)
    for new in range(len(new_rows) - 1, -1, -1):
        behind[new] = front[new_key[new]]
        front[new_key[new]] = new

    is_sent = front != NONE
    earliest = np.full(key_count, NEVER, np.int32)
    for old in range(len(old_rows)):
        row = old_rows[old]
        key = old_key[old]
        if not is_sent[key]:
            continue
        ended[row] = True
        earliest[key] = min(earliest[key], old_first_seen[row])
        if front[key] != NONE:
            goes_on_in[row] = new_rows[front[key]]
            front[key] = behind[front[key]]

    for new in range(len(new_rows)):
        first_seen[new_rows[new]] = min(first_seen[new_rows[new]], earliest[new_key[new]])


@loop
def _pair_in_turn(old_rows: Ints, new_rows: Ints, goes_on_in: Ints, is_taken: Mask) -> None:
    for pair in range(len(old_rows)):
        old = old_rows[pair]
        new = new_rows[pair]
        if goes_on_in[old] == NONE and not is_taken[new]:
            goes_on_in[old] = new
            is_taken[new] = True
