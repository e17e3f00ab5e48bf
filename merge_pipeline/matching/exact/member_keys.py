"""Every member's keys as integer codes, and the order in which members arrive: source, then wave, then member order."""

import datetime as dt
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from merge_pipeline.columns import encoding, groups, lookup, pairs
from merge_pipeline.columns.arrays import NONE, Hashes, Ints, Mask, day_number
from merge_pipeline.columns.taking import take_numbers
from merge_pipeline.matching.exact.former_keys import PresentKeys, days_that_count, former_keys
from merge_pipeline.matching.separating import separated_members, with_keys_of_their_own
from merge_pipeline.records.tables import KEY_HISTORY
from merge_pipeline.sources import keys
from merge_pipeline.sources.keys import KeySets, all_values, key_sets
from merge_pipeline.sources.members import Members
from merge_pipeline.sources.moved_keys import NO_MOVE, latest_move
from merge_pipeline.spec import Spec
from merge_pipeline.spec.merge import Tier


class Combinations:
    """The codes of a tier with several fields. A cluster may put together a key that no row has, so they can grow."""

    def __init__(self, columns: range) -> None:
        self.columns = columns  # where the tier's fields are, among the columns of keys
        self._known: Ints = np.zeros((len(columns), 0), np.int32)

    def codes_of(self, parts: Ints) -> Ints:
        """`parts` has a row of codes for each field, none of them NONE."""
        known_count = self._known.shape[1]
        known_and_new = np.hstack([self._known, parts])
        # The known ones come first, and so keep their codes.
        codes, first_places = groups.renumber(encoding.combine(known_and_new))
        self._known = known_and_new[:, first_places]
        return codes[known_count:]


@dataclass(frozen=True)
class MovedKeys:
    """A key that has moved to another entity is two keys. A member's last_seen says which of them it holds.

    The keys of one tier that have ever moved, beside their members.
    """

    places: Ints  # among the codes of the tier's first field: one for each member, then those of further values
    members: Ints
    key: Hashes
    held_since: Ints  # the day of the last move up to the member's last_seen, or NO_MOVE
    last_moved: Ints  # the day of the key's last move of all

    def split(self, codes: Ints) -> Ints:
        """The codes, with new ones for each of a key's earlier meanings."""
        is_old = self.held_since < self.last_moved
        old = self.places[is_old]
        codes = codes.copy()
        codes[old] = groups.size(codes) + encoding.combine([codes[old], encoding.encode(self.held_since[is_old])])
        return codes


@dataclass(frozen=True)
class MemberKeys:
    columns: list[Ints]  # a code for each member: first for each tier, then for each field of the tiers with several
    combinations: dict[int, Combinations]  # by tier, for those with several fields
    several: dict[int, KeySets]  # by tier, where a field has several values: all the keys of each member
    by_field: dict[str, Ints]  # a code for each member that is equal where they agree. It ignores keys that moved
    moved: dict[int, MovedKeys]  # by tier
    arrivals: Ints  # the members, in order of arrival
    waves: dict[tuple[int, int], slice]  # by source and best tier, the part of `arrivals` that is the wave


def encode_member_keys(spec: Spec, members: Members, day: dt.date) -> MemberKeys:
    tiers = spec.merge.tiers
    sets = key_sets(spec, members.column)
    is_further = {
        field: _is_further(one, members.count, separated_members(spec, members, day)) for field, one in sets.items()
    }
    field_codes = _field_codes(spec, members, day, sets, is_further)
    moved = moved_keys(spec, members, is_further)
    all_codes = [_codes_of_fields(tier, field_codes, moved.get(number)) for number, tier in enumerate(tiers)]
    by_field = field_codes | {field: one.shared(members.count) for field, one in sets.items()}
    for number in spec.contact_tiers if members.stored_types(KEY_HISTORY) else ():
        [field] = tiers[number].fields
        present = _present_keys(spec, members, tiers[number], is_further)
        meaning = np.full(len(present.key), NO_MOVE)
        if of_tier := moved.get(number):
            meaning[of_tier.places] = of_tier.held_since
        former = former_keys(members, present, meaning, separated_members(spec, members, day))
        all_codes[number][0] = former.unite(all_codes[number][0])
        by_field[field] = former.unite(by_field[field][present.member])[: members.count]
    for one, of_fields in zip(tiers, all_codes, strict=True):
        if (in_doubt := members.in_doubt.get(one.fields)) is not None:
            is_in_doubt = np.isin(members.origin, in_doubt)
            if (first := one.fields[0]) in sets:
                is_in_doubt = np.append(is_in_doubt, is_in_doubt[sets[first].owner[is_further[first]]])
            of_fields[0] = _set_apart(of_fields[0], is_in_doubt)
    codes_by_tier = [[codes[: members.count] for codes in of_fields] for of_fields in all_codes]
    has_tier = [np.logical_and.reduce([codes != NONE for codes in of_fields]) for of_fields in codes_by_tier]
    arrivals, waves = _order_of_arrival(members, keys.best_tier(has_tier, members.count), len(tiers))

    # A tier of one field has that field's codes. One of several gets a code for each combination.
    columns = [of_fields[0] for of_fields in codes_by_tier]
    combinations = {}
    for tier, of_fields in enumerate(codes_by_tier):
        if len(of_fields) > 1:
            combinations[tier] = Combinations(range(len(columns), len(columns) + len(of_fields)))
            columns += of_fields
            rows = arrivals[has_tier[tier][arrivals]]
            columns[tier] = np.full(members.count, NONE, np.int32)
            columns[tier][rows] = combinations[tier].codes_of(np.stack([codes[rows] for codes in of_fields]))

    # Where a field has several values, a member has several keys at the tier.
    several = {}
    for tier, of_fields in enumerate(codes_by_tier):
        further = [
            KeySets(sets[field].owner[is_further[field]], codes[members.count :]) if field in sets else None
            for field, codes in zip(tiers[tier].fields, all_codes[tier], strict=True)
        ]
        if any(further):
            rows, parts = _every_key(np.flatnonzero(has_tier[tier]), of_fields, further)
            several[tier] = KeySets(rows, combinations[tier].codes_of(np.stack(parts)) if len(parts) > 1 else parts[0])

    return MemberKeys(columns, combinations, several, by_field, moved, arrivals, waves)


def _field_codes(
    spec: Spec, members: Members, day: dt.date, sets: dict[str, KeySets], is_further: dict[str, Mask]
) -> dict[str, Ints]:
    """For each match field, the code of each member's first value.

    Those of further values are appended, so that the new codes for separated rows and moved keys differ from them too.
    """
    with_one_value = [field for field in spec.merge.match_fields if field not in sets]
    codes = keys.field_codes(spec, with_one_value, members.column, members.count)
    codes |= {field: np.append(one.first(members.count), one.key[is_further[field]]) for field, one in sets.items()}
    return with_keys_of_their_own(spec, members, day, codes)


def _codes_of_fields(tier: Tier, field_codes: dict[str, Ints], moved: MovedKeys | None) -> list[Ints]:
    """Those of each of the tier's fields. A key that has moved is split by its first field."""
    codes = [field_codes[field] for field in tier.fields]
    if moved:
        codes[0] = moved.split(codes[0])
    return codes


def _set_apart(codes: Ints, is_chosen: Mask) -> Ints:
    """The chosen ones can then share their codes only with each other."""
    return np.where(is_chosen & (codes != NONE), codes + groups.size(codes), codes).astype(codes.dtype)


def _is_further(sets: KeySets, count: int, separated: Ints) -> Mask:
    """Marks the keys beside each member's first. A separated row has none."""
    return (sets.key != sets.first(count)[sets.owner]) & ~groups.among(sets.owner, separated)


def _every_key(rows: Ints, first: list[Ints], further: list[KeySets | None]) -> tuple[Ints, list[Ints]]:
    """A row with two names and three phones has six keys at the tier [name, phone]. That of its first values leads."""
    columns: list[Ints] = []
    for of_field, more in zip(first, further, strict=True):
        which, other = pairs.with_equal_codes(rows, more.owner if more else rows[:0])
        keys_of_field = np.append(of_field[rows], more.key[other] if more else of_field[:0])
        again = np.append(np.arange(len(rows)), which)
        rows = rows[again]
        columns = [*(column[again] for column in columns), keys_of_field]
    return rows, columns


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


def moved_keys(spec: Spec, members: Members, is_further: dict[str, Mask]) -> dict[int, MovedKeys]:
    """By tier. For each field with several values, `is_further` marks the keys that come after a member's first."""
    moved = {}
    has_ids = any(source.id for source in spec.sources)
    for number, tier in enumerate(spec.merge.tiers) if members.moves.num_rows else ():
        if spec.is_permanent(number) or not (number or has_ids or spec.vetoes_strangers(number)):
            continue
        present = _present_keys(spec, members, tier, is_further)
        last_moved = latest_move(members.moves, present.key)
        if len(places := np.flatnonzero(last_moved != NO_MOVE)):
            owners = present.member[places]
            key = present.key[places]
            days = _last_held(members, owners, key)
            if number in spec.contact_tiers:
                days = np.minimum(days, days_that_count(spec, members, present, places))
            held_since = latest_move(members.moves, key, days)
            moved[number] = MovedKeys(places, owners, key, held_since, last_moved[places])
    return moved


def _present_keys(spec: Spec, members: Members, tier: Tier, is_further: dict[str, Mask]) -> PresentKeys:
    """In a tier of several fields, only a row's first values count here."""
    owners = np.arange(members.count)
    hashes = keys.key_hashes(spec, tier.fields, members.column)
    if not set(spec.references).isdisjoint(tier.fields):
        # A source reports a move by its own cell, and another source may write the same reference otherwise.
        written = keys.key_hashes(spec, tier.fields, members.as_written)
        reported = np.flatnonzero((latest_move(members.moves, written) != NO_MOVE) & (hashes != 0))
        hashes = take_numbers(written[reported], lookup.index_in(hashes, hashes[reported]))
    if len(tier.fields) == 1 and (field := tier.fields[0]) in is_further:
        rows, values = all_values(field, members.column)
        of_values = keys.hashes_in(spec, tier.fields, pa.table({field: values}))
        further = np.flatnonzero(of_values)[is_further[field]]
        owners = np.append(owners, rows[further])
        hashes = np.append(hashes, of_values[further])
    return PresentKeys(owners, hashes)


def _last_held(members: Members, holders: Ints, key: Hashes) -> Ints:
    """A row that a steward has vouched for stays who it was, although its source is slow to drop the key."""
    days = members.last_seen[holders]
    vouched = [one for followed in members.followed.values() if followed.keeps_key for one in followed.named]
    vouched = [one for one in vouched if one.key_since]
    for named, rows in zip(vouched, members.with_origins([one.found for one in vouched]), strict=True):
        if len(places := np.flatnonzero(key == np.uint64(named.key))):
            places = places[np.isin(holders[places], rows)]
            days[places] = np.minimum(days[places], day_number(named.key_since or dt.date.max))
    return days
