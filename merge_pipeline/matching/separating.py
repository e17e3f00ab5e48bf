"""The overrides `separate` and `keep_apart`, which take effect before the waves."""

import datetime as dt
import itertools

import numpy as np

from merge_pipeline.columns import encoding, groups
from merge_pipeline.columns.arrays import NONE, Ints
from merge_pipeline.members.members import Members
from merge_pipeline.members.selection import select
from merge_pipeline.spec import Spec


def named_members(spec: Spec, members: Members, day: dt.date, action: str) -> list[Ints]:
    """For each override of this kind, the members that it names."""
    overrides = [override for override in spec.overrides_on(day) if override.action == action]
    found = iter(select(spec, members, [selector for override in overrides for selector in override.selectors]))
    return [np.concatenate([next(found) for _ in override.selectors]) for override in overrides]


def kept_apart(spec: Spec, members: Members, day: dt.date) -> tuple[Ints, Ints]:
    """The pairs of members that `keep_apart` names."""
    overrides = [override for override in spec.overrides_on(day) if override.keep_apart]
    found = iter(select(spec, members, [selector for override in overrides for selector in override.selectors]))
    sides = [[next(found) for _ in override.selectors] for override in overrides]
    rows = [np.meshgrid(one, other) for some in sides for one, other in itertools.combinations(some, 2)]
    left, right = (np.concatenate([np.zeros(0, np.int64), *(pair[side].ravel() for pair in rows)]) for side in (0, 1))
    return left[left != right], right[left != right]


def separated_members(spec: Spec, members: Members, day: dt.date) -> Ints:
    return np.concatenate([np.zeros(0, np.int64), *named_members(spec, members, day, "separate")])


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
