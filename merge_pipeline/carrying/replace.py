"""Which earlier rows a new snapshot replaces, and with which of its rows.

carried          snapshot
V1   S1  Mesa    V1   S9  Mesa    replaced: the same key at the carried row's best tier
V12  S2  Brio    V21  S2  Brio    replaced, as a correction: a lower key is shared, and the rows are alike
V3   S3  Alto    V4   S3  Vela    not replaced: S3 has gone to another car
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from merge_pipeline.carrying.earlier import EarlierRows
from merge_pipeline.carrying.likeness import likeness
from merge_pipeline.carrying.row_keys import Codes, RowKeys
from merge_pipeline.columns import arrays, encoding, groups, lookup
from merge_pipeline.columns.arrays import Ints, Mask, day_numbers
from merge_pipeline.members import keys
from merge_pipeline.members.layout import FIRST_SEEN, LEAVES

NEVER = np.iinfo(np.int32).max


@dataclass(frozen=True)
class Pairs:
    """Each earlier row goes on in the new row beside it."""

    old: Ints
    new: Ints
    # Set where only a lower tier agreed: the higher tiers' fields, which were corrected or dropped.
    higher_fields: tuple[str, ...] = ()


@dataclass(frozen=True)
class Replacement:
    ended: Mask  # for each earlier row
    first_seen: Ints  # for each new row, the earliest of the rows that it replaced, or NEVER
    pairs: list[Pairs]


def replace(earlier: EarlierRows, new: pa.Table, row_keys: RowKeys, in_previous_snapshot: Mask) -> Replacement:
    pairing = _Pairing(earlier, new, row_keys)
    pairing.by_best_key(earlier.is_carried, is_return=False)
    pairing.by_best_key(~earlier.is_carried & ~earlier.is_former, is_return=True)
    pairing.by_content()
    for tier in range(1, len(row_keys.tiers)):
        pairing.by_lower_key(tier, in_previous_snapshot & (row_keys.ids.old < 0))
    return Replacement(pairing.ended, pairing.first_seen, pairing.pairs)


def oldest_predecessor(earlier: EarlierRows, pairs: list[Pairs], count: int) -> Ints:
    """For each of `count` new rows, the oldest of the rows paired with it, or -1."""
    old = np.concatenate([some.old for some in pairs])
    new = np.concatenate([some.new for some in pairs])
    return np.append(old, -1)[groups.argmin(new, earlier.age()[old], count)]


class _Pairing:
    def __init__(self, earlier: EarlierRows, new: pa.Table, row_keys: RowKeys) -> None:
        self.earlier, self.new, self.row_keys = earlier, new, row_keys
        # A source's own id is the best key of all.
        self.keys: list[Codes] = [row_keys.ids, *row_keys.tiers]
        self.old_best = keys.best_tier([key.old >= 0 for key in self.keys], earlier.count)
        self.new_best = keys.best_tier([key.new >= 0 for key in self.keys], new.num_rows)
        self.old_age = earlier.age()
        self.old_first_seen = day_numbers(earlier.table[FIRST_SEEN])
        self.ended = np.zeros(earlier.count, bool)
        self.first_seen = np.full(new.num_rows, NEVER, np.int32)
        self.pairs: list[Pairs] = []

    @property
    def is_free(self) -> Mask:
        """For each new row, whether it has replaced nothing yet."""
        return self.first_seen == NEVER

    def by_best_key(self, eligible: Mask, is_return: bool) -> None:
        """A departed row comes back only in a row that no carried one goes on in."""
        leaves = arrays.flags(self.new, LEAVES)
        for tier, key in enumerate(self.keys):
            if not (has_tier := eligible & (self.old_best == tier)).any():
                continue
            old_key = np.where(has_tier, key.old, -1)
            new_key = np.where(self.is_free, key.new, -1) if is_return else key.new
            old_rows = np.flatnonzero(groups.among(old_key, new_key))
            new_rows = np.flatnonzero(groups.among(new_key, old_key))
            # Of several new rows with the key, one that stays and has no better claim elsewhere comes first.
            is_busy = (self.new_best[new_rows] != tier).astype(np.int8) + ~self.is_free[new_rows]
            new_rows = new_rows[np.argsort(is_busy + np.int8(3) * leaves[new_rows], kind="stable")]
            self._pair_up(old_rows, old_key[old_rows], new_rows, new_key[new_rows])

    def by_content(self) -> None:
        """A row with no key ends with its snapshot, but one that comes again unchanged is still the same row."""
        old_rows = np.flatnonzero((self.old_best == len(self.keys)) & self.earlier.is_carried)
        new_rows = np.flatnonzero((self.new_best == len(self.keys)) & ~arrays.flags(self.new, LEAVES))
        hashes = [keys.content_hashes(self.earlier.carried, old_rows), keys.content_hashes(self.new, new_rows)]
        content = encoding.encode(np.concatenate(hashes))
        self._pair_up(old_rows, content[: len(old_rows)], new_rows, content[len(old_rows) :])

    def by_lower_key(self, tier: int, eligible: Mask) -> None:
        """Where one leftover on each side has the key, a higher key may have been corrected or dropped."""
        key, spec = self.row_keys.tiers[tier], self.earlier.spec
        old_rows = np.flatnonzero(eligible & ~self.ended & (key.old >= 0))
        new_rows = np.flatnonzero(self.is_free & (key.new >= 0))
        old_key, new_key = key.old[old_rows], key.new[new_rows]
        count = groups.size(old_key, new_key)
        is_one_to_one = (groups.tally(old_key, count) == 1) & (groups.tally(new_key, count) == 1)
        old_rows = old_rows[is_one_to_one[old_key]]
        new_rows = groups.first(new_key, new_rows, count)[key.old[old_rows]]
        higher_fields = tuple(dict.fromkeys(name for higher in spec.merge.tiers[:tier] for name in higher.fields))
        is_same = self._are_alike(old_rows, new_rows) | self._only_drops_sticky_key(old_rows, new_rows, higher_fields)
        old_rows, new_rows = old_rows[is_same], new_rows[is_same]
        self.pairs.append(Pairs(old_rows, new_rows, higher_fields))
        self.first_seen[new_rows] = self.old_first_seen[old_rows]
        self.ended[old_rows] = True

    def _are_alike(self, old_rows: Ints, new_rows: Ints) -> Mask:
        old = self.earlier.likeness(old_rows)
        return (old != 0) & (old == likeness(self.earlier.spec, self.earlier.source, self.new, new_rows))

    def _only_drops_sticky_key(self, old_rows: Ints, new_rows: Ints, fields: tuple[str, ...]) -> Mask:
        drops = np.zeros(len(old_rows), bool)
        differs = np.zeros(len(old_rows), bool)
        for name in fields:
            old, new = self.row_keys.fields[name].old[old_rows], self.row_keys.fields[name].new[new_rows]
            drops |= (old >= 0) & (new < 0) & self.earlier.spec.field(name).sticky
            differs |= (old >= 0) & (new >= 0) & (old != new)
        return drops & ~differs

    def _pair_up(self, old_rows: Ints, old_key: Ints, new_rows: Ints, new_key: Ints) -> None:
        """Under each key, the oldest earlier row goes on in the first of `new_rows`, and so on."""
        count = groups.size(old_key, new_key)
        earliest = groups.least(old_key, self.old_first_seen[old_rows], count, NEVER)
        self.first_seen[new_rows] = np.minimum(self.first_seen[new_rows], earliest[new_key])
        self.ended[old_rows] = True

        partner = groups.first(new_key, new_rows, count)[old_key]
        # Most keys have one row a side. Only the others need sorting.
        is_crowded = (groups.tally(old_key, count) > 1) | (groups.tally(new_key, count) > 1)
        olds, news = np.flatnonzero(is_crowded[old_key]), np.flatnonzero(is_crowded[new_key])
        olds = olds[np.argsort(self.old_age[old_rows[olds]], kind="stable")]
        turns = lookup.index_in(_key_and_turn(old_key[olds]), _key_and_turn(new_key[news]))
        partner[olds] = np.append(new_rows[news], -1)[turns]
        self.pairs.append(Pairs(old_rows[partner >= 0], partner[partner >= 0]))


def _key_and_turn(key: Ints) -> Ints:
    return (key.astype(np.int64) << 32) + lookup.place_among_equals(key)
