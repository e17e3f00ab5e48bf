"""A key that has moved to another entity is two keys. A member's last_seen says which of them it holds."""

import datetime as dt
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from merge_pipeline.columns import encoding, groups
from merge_pipeline.columns.arrays import Hashes, Ints, Mask, day_number
from merge_pipeline.members import keys
from merge_pipeline.members.members import Members
from merge_pipeline.members.moves import NO_MOVE, latest_move
from merge_pipeline.members.several import all_values
from merge_pipeline.spec import Spec


@dataclass(frozen=True)
class MovedKeys:
    """The keys of one tier that have ever moved, beside their members."""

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


def moved_keys(spec: Spec, members: Members, is_further: dict[str, Mask]) -> dict[int, MovedKeys]:
    """By tier. For each field with several values, `is_further` marks the keys that come after a member's first.

    In a tier of several fields, only a row's first values can move.
    """
    moved = {}
    for number, tier in enumerate(spec.merge.tiers) if members.moves.num_rows else ():
        if spec.is_permanent(number) or not (number or any(source.id for source in spec.sources)):
            continue
        owners = np.arange(members.count)
        hashes = keys.key_hashes(spec, tier.fields, members.column)
        if len(tier.fields) == 1 and (field := tier.fields[0]) in is_further:
            rows, values = all_values(field, members.column)
            of_values = keys.hashes_in(spec, tier.fields, pa.table({field: values}))
            further = np.flatnonzero(of_values)[is_further[field]]
            owners = np.append(owners, rows[further])
            hashes = np.append(hashes, of_values[further])
        last_moved = latest_move(members.moves, hashes)
        if len(places := np.flatnonzero(last_moved != NO_MOVE)):
            held_since = latest_move(members.moves, hashes[places], _last_held(members, owners[places], hashes[places]))
            moved[number] = MovedKeys(places, owners[places], hashes[places], held_since, last_moved[places])
    return moved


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
