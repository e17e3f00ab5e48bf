"""A key that has moved to another entity is two keys. A member's last_seen says which of them it holds."""

from dataclasses import dataclass

import numpy as np

from merge_pipeline.columns import encoding, groups
from merge_pipeline.columns.arrays import Hashes, Ints
from merge_pipeline.members import keys
from merge_pipeline.members.members import Members
from merge_pipeline.members.moves import NO_MOVE, latest_move
from merge_pipeline.spec import Spec


@dataclass(frozen=True)
class MovedKeys:
    """The members whose key at one tier has ever moved."""

    members: Ints
    key: Hashes
    held_since: Ints  # the day of the last move up to the member's last_seen, or NO_MOVE
    last_moved: Ints  # the day of the key's last move of all

    def split(self, codes: Ints) -> Ints:
        """The members' codes, with new ones for each of a key's earlier meanings."""
        is_old = self.held_since < self.last_moved
        old = self.members[is_old]
        codes = codes.copy()
        codes[old] = groups.size(codes) + encoding.combine([codes[old], encoding.encode(self.held_since[is_old])])
        return codes


def moved_keys(spec: Spec, members: Members) -> dict[int, MovedKeys]:
    """By tier."""
    moved = {}
    for number, tier in list(enumerate(spec.merge.tiers))[1:] if members.moves.num_rows else ():
        hashes = keys.key_hashes(spec, tier.fields, members.column)
        last_moved = latest_move(members.moves, hashes)
        if len(rows := np.flatnonzero(last_moved != NO_MOVE)):
            held_since = latest_move(members.moves, hashes[rows], members.last_seen[rows])
            moved[number] = MovedKeys(rows, hashes[rows], held_since, last_moved[rows])
    return moved
