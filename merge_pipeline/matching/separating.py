"""The overrides `separate` and `keep_apart`, which the waves and the similarity tiers must heed."""

import datetime as dt
import itertools
from dataclasses import dataclass

import numpy as np

from merge_pipeline.columns import encoding, groups, pairs
from merge_pipeline.columns.arrays import NONE, Ints, Mask, end_to_end
from merge_pipeline.matching.selecting import named_rows
from merge_pipeline.sources.members import Members
from merge_pipeline.spec import Spec


def named_members(spec: Spec, members: Members, day: dt.date, action: str) -> list[Ints]:
    """For each override of this kind, the members that it names."""
    return list(map(end_to_end, _chosen(spec, members, day, action)))


def _chosen(spec: Spec, members: Members, day: dt.date, action: str) -> list[list[Ints]]:
    return named_rows(spec, members, [override for override in spec.overrides_on(day) if override.action == action])


@dataclass(frozen=True)
class KeptApart:
    """The pairs of members that `keep_apart` names.

    They stop a join that is about to be made, and have no other effect. So a rival that was rejected still makes a row
    ambiguous: to reject one is not to choose the other.
    """

    left: Ints
    right: Ints

    @classmethod
    def of(cls, spec: Spec, members: Members, day: dt.date) -> "KeptApart":
        sides = _chosen(spec, members, day, "keep_apart")
        rows = [np.meshgrid(one, other) for some in sides for one, other in itertools.combinations(some, 2)]
        left, right = np.hstack([np.zeros((2, 0), np.int64), *(np.reshape(pair, (2, -1)) for pair in rows)])
        return cls(left[left != right], right[left != right])

    def __bool__(self) -> bool:
        return bool(len(self.left))

    def between(self, owner: Ints, one: Ints, other: Ints) -> Mask:
        """For pairs of groups or clusters. `owner` has each member's, or NONE."""
        left = owner[self.left]
        right = owner[self.right]
        have_owners = (left != NONE) & (right != NONE)
        return np.isin(pairs.unordered(one, other), pairs.unordered(left[have_owners], right[have_owners]))

    def together_in(self, owner: Ints) -> Ints:
        """The members that have the same owner as one from which they are kept apart."""
        is_together = (owner[self.left] == owner[self.right]) & (owner[self.left] != NONE)
        return np.append(self.left[is_together], self.right[is_together])


def separated_members(spec: Spec, members: Members, day: dt.date) -> Ints:
    return end_to_end(named_members(spec, members, day, "separate"))


def with_keys_of_their_own(spec: Spec, members: Members, day: dt.date, codes: dict[str, Ints]) -> dict[str, Ints]:
    """Each field's codes, in which separated rows have keys that only rows of the same override can share."""
    if not (separated := named_members(spec, members, day, "separate")):
        return codes
    rows = np.concatenate(separated)
    override = np.repeat(np.arange(len(separated)), [len(some) for some in separated])
    codes = {name: code.copy() for name, code in codes.items()}
    for code in codes.values():
        own = encoding.combine([override, code[rows]])
        code[rows] = np.where(own != NONE, own + groups.size(code), NONE)
    return codes
