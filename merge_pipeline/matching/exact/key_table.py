"""The keys of groups, or of clusters. At each tier, the key is that of the first row to arrive with one.

    arrival  vin  von
    0        -    O1
    1        V1   O2
    cluster  V1   O1     from rows 1 and 0

Where no row has all the fields of a tier, the key is put together from each field's first value. So for the
tiers [vin] and [dealer, stock], there are four columns of keys: vin, dealer+stock, dealer and stock.
"""

from dataclasses import dataclass

import numpy as np

from merge_pipeline.columns.arrays import NONE, Ints, Mask, in_parallel
from merge_pipeline.columns.loops import loop
from merge_pipeline.matching.exact.member_keys import MemberKeys

NEVER = np.iinfo(np.int32).max  # where a key comes from that no row has. It is later than any arrival


@dataclass(frozen=True)
class KeyTable:
    """Both arrays have a row for each of `MemberKeys.columns`, so `code[tier][cluster]` is a cluster's key."""

    code: Ints
    from_row: Ints  # the row that the key came from, by its place in the order of arrival

    @classmethod
    def without_keys(cls, keys: MemberKeys, count: int) -> "KeyTable":
        shape = (len(keys.columns), count)
        return cls(np.full(shape, NONE, np.int32), np.full(shape, NEVER, np.int32))

    @property
    def count(self) -> int:
        return int(self.code.shape[1])

    def part(self, chosen: slice | Ints) -> "KeyTable":
        """A slice gives a view, and numbers give a copy."""
        return KeyTable(self.code[:, chosen], self.from_row[:, chosen])

    def clear(self, chosen: slice | Ints) -> None:
        self.code[:, chosen] = NONE
        self.from_row[:, chosen] = NEVER

    def take_on(self, keys: MemberKeys, joining: "KeyTable", target: Ints) -> None:
        """Each of `joining` adds its keys to those of its target, unless that is NONE."""

        def take_on_column(column: int) -> None:
            code = np.ascontiguousarray(joining.code[column])
            from_row = np.ascontiguousarray(joining.from_row[column])
            _take_on_keys(target, code, from_row, self.code[column], self.from_row[column])

        in_parallel(take_on_column, range(len(self.code)), len(target))
        self._put_keys_together(keys, target)

    def take_on_rows(self, keys: MemberKeys, members: Ints, arrival: Ints, target: Ints) -> None:
        """Each member adds its keys to those of its target."""

        def take_on_column(column: int) -> None:
            _take_on_row_keys(target, members, arrival, keys.columns[column], self.code[column], self.from_row[column])

        in_parallel(take_on_column, range(len(self.code)), len(target))
        self._put_keys_together(keys, target)

    def _put_keys_together(self, keys: MemberKeys, target: Ints) -> None:
        """Where no single row has all the fields of a tier, build its key from each field's first value."""
        for tier, combinations in keys.combinations.items():
            changed = target[target != NONE]
            changed = changed[self.from_row[tier][changed] == NEVER]
            parts = np.stack([self.code[column][changed] for column in combinations.columns])
            if (has_every_field := (parts != NONE).all(axis=0)).any():
                self.code[tier][changed[has_every_field]] = combinations.codes_of(parts[:, has_every_field])

    def example_rows(self, keys: MemberKeys, chosen: Ints, tier: int) -> Ints:
        """For each, a member to show for its key: the one that gave it, or else its first with any key."""
        from_row = self.from_row[tier][chosen]
        return keys.arrivals[np.where(from_row != NEVER, from_row, self.from_row[:, chosen].min(axis=0))]


def differ(ours: KeyTable, these: Ints, theirs: KeyTable, those: Ints, tier: int) -> Mask:
    """For each pair, whether both have the tier, with different keys."""
    our_key = ours.code[tier][these]
    their_key = theirs.code[tier][those]
    return (our_key != NONE) & (their_key != NONE) & (our_key != their_key)


@loop
def _take_on_row_keys(
    target: Ints, members: Ints, arrival: Ints, member_code: Ints, target_code: Ints, target_from_row: Ints
) -> None:
    for row in range(len(target)):
        code = member_code[members[row]]
        if code != NONE and arrival[row] < target_from_row[target[row]]:
            target_code[target[row]] = code
            target_from_row[target[row]] = arrival[row]


@loop
def _take_on_keys(target: Ints, code: Ints, from_row: Ints, target_code: Ints, target_from_row: Ints) -> None:
    for joining in range(len(target)):
        joined = target[joining]
        if joined != NONE and from_row[joining] < target_from_row[joined]:
            target_code[joined] = code[joining]
            target_from_row[joined] = from_row[joining]
