"""Refusing a decision that an earlier one would undo, so that a steward does not learn of it only after a rebuild."""

import datetime as dt
from collections.abc import Sequence

import numpy as np

from merge_pipeline.columns import groups
from merge_pipeline.columns.arrays import Ints, end_to_end
from merge_pipeline.errors import ConflictError
from merge_pipeline.matching.clusters import Clusters
from merge_pipeline.matching.linking import as_pairs
from merge_pipeline.matching.selecting import named_by
from merge_pipeline.spec import Spec
from merge_pipeline.spec.overrides import STEERING, Override
from merge_pipeline.stewardship.choices import Entry

Named = tuple[Override, list[Ints]]  # with the members that each of its selectors chooses


def refuse_contradictions(spec: Spec, clusters: Clusters, entries: Sequence[Entry], first_day: dt.date) -> None:
    new = [Override.model_validate(entry | {"reason": "new"}) for entry in entries if entry.keys() & set(STEERING)]
    earlier = [one for one in spec.all_overrides if one.last_day >= first_day and not one.dismiss]
    if not new:
        return
    named = list(zip([*earlier, *new], named_by(spec, clusters, [*earlier, *new]), strict=True))
    old = named[: len(earlier)]
    added = named[len(earlier) :]

    taken_out = end_to_end(rows for override, chosen in added if override.take_out for rows in chosen)
    for override, chosen in old:
        if override.link and np.isin(end_to_end(chosen), taken_out).any():
            raise _contradicts(override, "links that row")
        # One from the console stays with the rows that are left.
        is_by_values = (override.set or override.master) and not override.seen
        if is_by_values and len(chosen[0]) and np.isin(chosen[0], taken_out).all():
            raise _contradicts(override, "names its entity by that row")

    before = _with_links(clusters, old)
    after = _with_links(clusters, named)
    for override, chosen in old:
        if override.keep_apart and _are_together(after, chosen) and not _are_together(before, chosen):
            raise _contradicts(override, "keeps those rows apart")
    for chosen in (chosen for override, chosen in added if override.keep_apart and _are_together(after, chosen)):
        entities = after[end_to_end(chosen)]
        for override, linked in old:
            if override.link and np.isin(after[end_to_end(linked)], entities).any():
                raise _contradicts(override, "helps to make them one")


def _with_links(clusters: Clusters, named: list[Named]) -> Ints:
    """Each member's cluster, once these links are made."""
    left, right = as_pairs([end_to_end(chosen) for override, chosen in named if override.link])
    return groups.join_sets(np.arange(clusters.count), clusters.cluster[left], clusters.cluster[right])[
        clusters.cluster
    ]


def _are_together(cluster: Ints, sides: list[Ints]) -> bool:
    of_sides = end_to_end(np.unique(cluster[rows]) for rows in sides)
    return len(np.unique(of_sides)) < len(of_sides)


def _contradicts(override: Override, how: str) -> ConflictError:
    return ConflictError(f'the decision "{override.reason}" ({override.place}) {how}. Undo it first.')
