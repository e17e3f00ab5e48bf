"""Every member's keys as integer codes, and the order in which members arrive: source, then wave, then member order."""

import datetime as dt
from dataclasses import dataclass

import numpy as np

from merge_pipeline.columns import encoding, groups
from merge_pipeline.columns.arrays import NONE, Ints
from merge_pipeline.matching.moved_keys import MovedKeys, moved_keys
from merge_pipeline.matching.separating import with_keys_of_their_own
from merge_pipeline.members import keys
from merge_pipeline.members.members import Members
from merge_pipeline.spec import Spec


class Combinations:
    """The codes of a tier with several fields. A cluster may put together a key that no row has, so they can grow."""

    def __init__(self, columns: range) -> None:
        self.columns = columns  # where the tier's fields are, among the columns of keys
        self._known: Ints = np.zeros((len(columns), 0), np.int32)

    def codes_of(self, parts: Ints) -> Ints:
        """`parts` has a row of codes for each field, none of them NONE."""
        known_count = self._known.shape[1]
        known_and_new = np.hstack([self._known, parts])
        codes, first_places = groups.renumber(
            encoding.combine(known_and_new)
        )  # the known ones come first, and keep theirs
        self._known = known_and_new[:, first_places]
        return codes[known_count:]


@dataclass(frozen=True)
class MemberKeys:
    columns: list[Ints]  # a code for each member: first for each tier, then for each field of the tiers with several
    combinations: dict[int, Combinations]  # by tier, for those with several fields
    by_field: dict[str, Ints]  # a code for each member, which takes no notice of keys that moved
    moved: dict[int, MovedKeys]  # by tier
    arrivals: Ints  # the members, in order of arrival
    waves: dict[tuple[int, int], slice]  # by source and best tier, the part of `arrivals` that is the wave


def encode_member_keys(spec: Spec, members: Members, day: dt.date) -> MemberKeys:
    tiers = spec.merge.tiers
    by_field = with_keys_of_their_own(spec, members, day, keys.field_codes(spec, members.column))
    moved = moved_keys(spec, members)
    parts = [[by_field[field] for field in tier.fields] for tier in tiers]
    for tier, keys_moved in moved.items():
        parts[tier][0] = keys_moved.split(parts[tier][0])

    has_tier = [np.logical_and.reduce([codes != NONE for codes in of_tier]) for of_tier in parts]
    arrivals, waves = _order_of_arrival(members, keys.best_tier(has_tier, members.count), len(tiers))

    columns = [of_tier[0] for of_tier in parts]
    combinations = {}
    for tier, of_tier in enumerate(parts):
        if len(of_tier) > 1:
            combinations[tier] = Combinations(range(len(columns), len(columns) + len(of_tier)))
            columns += of_tier
            rows = arrivals[has_tier[tier][arrivals]]
            columns[tier] = np.full(members.count, NONE, np.int32)
            columns[tier][rows] = combinations[tier].codes_of(np.stack([codes[rows] for codes in of_tier]))
    return MemberKeys(columns, combinations, by_field, moved, arrivals, waves)


def _order_of_arrival(members: Members, best_tier: Ints, tier_count: int) -> tuple[Ints, dict[tuple[int, int], slice]]:
    """A source's rows with no tier come last, as if they were a wave of their own."""
    arrivals = np.empty(members.count, np.int32)
    waves = {}
    arrived = 0
    for source, span in enumerate(members.spans.values()):
        for tier in range(tier_count + 1):
            rows = span.start + np.flatnonzero(best_tier[span] == tier)
            waves[source, tier] = slice(arrived, arrived + len(rows))
            arrivals[waves[source, tier]] = rows
            arrived += len(rows)
    return arrivals, waves
