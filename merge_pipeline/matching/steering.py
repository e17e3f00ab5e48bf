"""The overrides that steer matching: `separate` before the waves, and `link` after them."""

import datetime as dt

import numpy as np

from merge_pipeline.columns import encoding, groups
from merge_pipeline.columns.arrays import Ints
from merge_pipeline.matching.clusters import Outcome
from merge_pipeline.matching.placement import Placement
from merge_pipeline.sources.members import Members
from merge_pipeline.sources.selection import select
from merge_pipeline.spec import Spec

_NOBODY = np.zeros(0, np.int64)


def chosen_rows(spec: Spec, members: Members, day: dt.date, action: str) -> list[Ints]:
    """For each override of this kind, the members that it names."""
    overrides = [override for override in spec.overrides_on(day) if override.action == action]
    found = iter(select(spec, members, [selector for override in overrides for selector in override.selectors]))
    return [np.concatenate([next(found) for _ in override.selectors]) for override in overrides]


def separated_rows(spec: Spec, members: Members, day: dt.date) -> Ints:
    return np.concatenate([_NOBODY, *chosen_rows(spec, members, day, "separate")])


def keep_apart(spec: Spec, members: Members, day: dt.date, codes: dict[str, Ints]) -> dict[str, Ints]:
    """Separated rows get keys that only rows of the same override can share."""
    if not (separated := chosen_rows(spec, members, day, "separate")):
        return codes
    rows, override = np.concatenate(separated), np.repeat(np.arange(len(separated)), [len(some) for some in separated])
    codes = {name: code.copy() for name, code in codes.items()}
    for code in codes.values():
        private = encoding.combine([override, code[rows]])
        code[rows] = np.where(private >= 0, private + groups.size(code), -1)
    return codes


def link_pairs(linked: list[Ints]) -> tuple[Ints, Ints]:
    return np.concatenate([_NOBODY, *(rows[:-1] for rows in linked)]), np.concatenate(
        [_NOBODY, *(rows[1:] for rows in linked)]
    )


def link(placement: Placement, day: dt.date) -> None:
    placement.place_keyless()
    spec, members, arrival = placement.spec, placement.members, placement.book.arrival
    separated = separated_rows(spec, members, day)
    linked = [np.setdiff1d(rows, separated) for rows in chosen_rows(spec, members, day, "link")]
    left, right = (arrival[rows] for rows in link_pairs(linked))
    placement.unite(placement.cluster[left], placement.cluster[right])
    placement.outcome[left] = placement.outcome[right] = Outcome.LINKED
    placement.outcome[arrival[separated]] = Outcome.SEPARATED
    _settle_ambiguity(placement, left)


def _settle_ambiguity(placement: Placement, linked_rows: Ints) -> None:
    """A lone group that fitted several clusters joins them, once a link has made them one."""
    for item, rows, arrivals in placement.doubts.ambiguities:
        cluster, count = placement.cluster[rows], groups.size(item)
        ours, theirs = (item[:arrivals], cluster[:arrivals]), (item[arrivals:], cluster[arrivals:])
        lone, home = groups.first(*ours, count), groups.first(*theirs, count)
        is_settled = ~groups.varies(*ours, count) & ~groups.varies(*theirs, count) & (lone >= 0)
        is_settled &= groups.among(home, placement.cluster[linked_rows])
        if is_settled.any():
            joins = groups.among(placement.cluster, lone[is_settled]) & (placement.outcome == Outcome.AMBIGUOUS)
            placement.outcome[joins] = Outcome.JOINED
            placement.unite(lone[is_settled], home[is_settled])
