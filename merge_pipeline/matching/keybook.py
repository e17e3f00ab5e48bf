"""Every member's keys as integers, in order of arrival: source, then wave, then member order.

The keys of a group or a cluster are kept as *holders*: for each tier, and each field of a tier with several, the
first row to arrive that has it. So the holders of a union are the element-wise minimum, and the left side wins.
"""

from functools import cached_property

import numpy as np

from merge_pipeline.columns import encoding, groups
from merge_pipeline.columns.arrays import Ints, Mask
from merge_pipeline.matching.moved_keys import MovedKeys
from merge_pipeline.sources import keys
from merge_pipeline.sources.members import Members
from merge_pipeline.spec import Spec


class KeyBook:
    def __init__(self, spec: Spec, members: Members, codes: dict[str, Ints], moved: dict[int, MovedKeys]) -> None:
        self.tiers = spec.merge.tiers
        self.moved = moved
        self.nobody = members.count  # the holder of a key that no row has
        best = keys.best_tier(
            [np.logical_and.reduce([codes[f] >= 0 for f in tier.fields]) for tier in self.tiers], members.count
        )
        wave = members.source * np.int16(len(self.tiers) + 1) + best
        self.member = np.argsort(wave, kind="stable").astype(np.int32)
        self._wave_starts = np.cumsum([0, *np.bincount(wave, minlength=len(members.sizes) * (len(self.tiers) + 1))])
        self.field_codes = {name: np.append(code[self.member], np.int32(-1)) for name, code in codes.items()}
        # For each tier, the codes of each of its fields. They differ from `field_codes` where a key has moved.
        self.parts = [[self.field_codes[name] for name in tier.fields] for tier in self.tiers]
        for tier, keys_moved in moved.items():
            self.parts[tier][0] = np.append(
                keys_moved.split(codes[self.tiers[tier].fields[0]])[self.member], np.int32(-1)
            )
        self.tier_codes = [encoding.combine(parts) for parts in self.parts]
        self._part_fields = list(dict.fromkeys(f for tier in self.tiers if len(tier.fields) > 1 for f in tier.fields))
        # A spec may have only similarity tiers. Use one all-empty key, so that the arrays are never empty.
        self._slots = self.tier_codes + [self.field_codes[name] for name in self._part_fields] or [
            np.full(self.nobody, -1)
        ]

    @cached_property
    def arrival(self) -> Ints:
        """Each member's place in the order of arrival."""
        places = np.empty_like(self.member)
        places[self.member] = np.arange(len(places), dtype=np.int32)
        return places

    def wave(self, source: int, tier: int) -> Ints:
        """The source's rows whose best tier this is. One past the last tier gives the rows with none."""
        number = source * (len(self.tiers) + 1) + tier
        return np.arange(self._wave_starts[number], self._wave_starts[number + 1], dtype=np.int32)

    def holders(self, rows: Ints, group: Ints, count: int) -> Ints:
        held = (np.where(codes[rows] >= 0, rows, np.int32(self.nobody)) for codes in self._slots)
        if count == len(rows) and (group[1:] > group[:-1]).all():
            return np.stack(list(held))
        return np.stack([groups.least(group, holder, count, self.nobody) for holder in held])

    def key(self, holders: Ints, tier: int) -> Ints:
        """A row of codes for each of the tier's fields. Where any is missing, all are -1."""
        fields, whole = self.tiers[tier].fields, holders[tier]
        if len(fields) == 1:
            return self.tier_codes[tier][whole][np.newaxis]
        firsts = (holders[len(self.tiers) + self._part_fields.index(name)] for name in fields)
        key = np.stack(
            [
                codes[np.where(whole < self.nobody, whole, first)]
                for codes, first in zip(self.parts[tier], firsts, strict=True)
            ]
        )
        key[:, (key < 0).any(axis=0)] = -1
        return key

    def decisive(self, above: int | None = None) -> list[int]:
        return [number for number, tier in enumerate(self.tiers[:above]) if tier.decisive]

    def differ(self, ours: Ints, theirs: Ints, above: int | None = None) -> Mask:
        """For pairs of holders, whether both have a decisive tier above this one, with different keys."""
        differs = np.zeros(ours.shape[1], bool)
        for tier in self.decisive(above):
            left, right = self.key(ours, tier), self.key(theirs, tier)
            differs |= (left[0] >= 0) & (right[0] >= 0) & (left != right).any(axis=0)
        return differs

    def witness(self, holders: Ints, tier: int) -> Ints:
        """A row to show for the key: the one that holds it, or else the first."""
        return np.where(holders[tier] < self.nobody, holders[tier], holders.min(axis=0))
