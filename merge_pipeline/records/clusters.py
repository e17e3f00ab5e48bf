"""What the stored clusters hold beside their members: how each member was placed, and what is remembered of each id."""

from dataclasses import dataclass, fields
from enum import IntEnum

import numpy as np

from merge_pipeline.columns.arrays import Hashes, Ints, Mask, Rows
from merge_pipeline.records.tables import ABSENT

NEVER = -(1 << 20)  # a day number before any date


class Outcome(IntEnum):
    """Compare a large array with a member's `value`. For the member itself, NumPy would first widen the array."""

    FOUNDED = 0
    JOINED = 1
    AMBIGUOUS = 2
    KEYLESS = 3
    LINKED = 4
    SEPARATED = 5
    ALIAS = 6
    FRESHEST = 7
    BRIDGE = 8
    RELINKED = 9  # taken out of one cluster, and linked to another

    @property
    def label(self) -> str:
        return "linked" if self is Outcome.RELINKED else self.name.lower()

    @staticmethod
    def are_linked(outcome: Ints) -> Mask:
        return (outcome == Outcome.LINKED.value) | (outcome == Outcome.RELINKED.value)

    @staticmethod
    def are_taken_out(outcome: Ints) -> Mask:
        return (outcome == Outcome.SEPARATED.value) | (outcome == Outcome.RELINKED.value)


@dataclass(frozen=True)
class IdMemory:
    """What a day hands on to the next, beside its ids, so that none of them passes to another entity.

    The attributes' names are those of the stored columns.
    """

    # For each cluster. Where there is nothing to say, a hash is 0.
    former_key: Hashes  # its first-tier key, while no member has one
    own_key: Hashes  # a key that it shares with a row that was taken out, and that stays its own if it moves
    split_on: Ints  # the day on which its id was made for a split, or NEVER
    split_from: Hashes  # the id that it was split from
    lost_id: Hashes  # an id that it had on earlier days, and that a late file has shown to be another's too
    absent: Rows

    @classmethod
    def blank(cls, count: int) -> "IdMemory":
        former_key, own_key, split_from, lost_id = (np.zeros(count, np.uint64) for _ in range(4))
        return cls(former_key, own_key, np.full(count, NEVER, np.int32), split_from, lost_id, ABSENT.empty_table())

    def columns(self) -> dict[str, np.ndarray]:
        return {one.name: getattr(self, one.name) for one in fields(self) if one.name != "absent"}
