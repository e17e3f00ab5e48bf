"""What each override comes to on one day's clusters."""

import dataclasses
import datetime as dt
import functools
import itertools
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from merge_pipeline.columns import groups
from merge_pipeline.columns.arrays import Ints, end_to_end
from merge_pipeline.errors import SpecError
from merge_pipeline.matching.clusters import AppliedOverride, Clusters, Outcome
from merge_pipeline.matching.dismissing import dismissed_by
from merge_pipeline.matching.separating import by_override
from merge_pipeline.members.selection import select
from merge_pipeline.spec import Spec
from merge_pipeline.spec.overrides import Override


def find_members(spec: Spec, clusters: Clusters, selectors: Sequence[Mapping[str, str | None]]) -> list[Ints]:
    def of_id(rows: Ints, golden_id: str | None) -> Ints:
        return rows[np.isin(clusters.cluster[rows], clusters.with_id(golden_id or ""))]

    found = zip(selectors, select(spec, clusters.members, selectors), strict=True)
    return [of_id(rows, selector["golden_id"]) if "golden_id" in selector else rows for selector, rows in found]


def named_by(spec: Spec, clusters: Clusters, overrides: Sequence[Override]) -> list[list[Ints]]:
    """For each override, the members that each of its selectors chooses."""
    return by_override(overrides, functools.partial(find_members, spec, clusters))


def apply_overrides(spec: Spec, clusters: Clusters, day: dt.date, before: Sequence[AppliedOverride] = ()) -> Clusters:
    """The clusters with what each override came to, and without the review items that were dismissed.

    One that finds nothing any more has served its purpose, if it was for an earlier day or applied on the day `before`.
    """
    overrides = spec.overrides_on(day)
    applied = []
    has_applied = {one.fingerprint for one in before if not one.problem}
    item = clusters.review_items["item"].to_numpy()
    is_dismissed = np.zeros(groups.size(item), bool)
    for override, chosen in zip(overrides, named_by(spec, clusters, overrides), strict=True):
        if override.action in ("set", "master"):
            chosen = [_without_rows_taken_out(clusters, chosen[0])]
        rows = np.unique(end_to_end(chosen))
        unmatched = _unmatched(spec, override, chosen)
        problem = _problem(override, clusters, chosen)
        if override.dismiss:
            try:
                is_dismissed |= (is_about := dismissed_by(spec, clusters, override, rows))
                if is_about.any():
                    unmatched = None
                elif override.where:  # with `rows` that are all there, the question has been settled some other way
                    unmatched = unmatched or f"finds no {override.dismiss} to dismiss"
            except SpecError as error:
                problem = f"cannot be worked out: {error.problems[0].message.removeprefix('overrides: ').rstrip('.')}"
        has_served = bool(unmatched) and (dt.date.min < override.first_day < day or override.fingerprint in has_applied)
        one = _as_applied(override, clusters, rows, problem or unmatched)
        applied.append(one.model_copy(update={"problem": problem, "has_served": True}) if has_served else one)
    review_items = clusters.review_items.filter(~is_dismissed[item]) if is_dismissed.any() else clusters.review_items
    return dataclasses.replace(
        clusters, review_items=review_items, overrides=list(_without_clashes(_most_recent(overrides, applied)))
    )


def _without_rows_taken_out(clusters: Clusters, rows: Ints) -> Ints:
    """A key still names its entity after a row with that key has been taken out of it."""
    staying = rows[clusters.outcome[rows] != Outcome.SEPARATED]
    return staying if len(staying) else rows


def _unmatched(spec: Spec, override: Override, chosen: list[Ints]) -> str | None:
    for selector, rows in zip(override.selectors, chosen, strict=True):
        if not len(rows):
            named = (f"{name}={spec.shown(name, value or '')}" for name, value in selector.items())
            return f"matches no row with {', '.join(named)}"
    return None


def _problem(override: Override, clusters: Clusters, chosen: list[Ints]) -> str | None:
    for rows in chosen:
        if override.link and (clusters.outcome[rows] == Outcome.SEPARATED).any():
            return "links a row that another override separates"
    if override.link and len(np.unique(clusters.cluster[np.concatenate(chosen)])) > 1:
        return "links rows that another override keeps apart"
    if override.action in ("set", "master") and (count := len(np.unique(clusters.cluster[chosen[0]]))) > 1:
        return f"matches {count:,} entities, so it is applied to none"
    return None


def _as_applied(override: Override, clusters: Clusters, rows: Ints, problem: str | None) -> AppliedOverride:
    touched = [] if problem and not override.link else np.unique(clusters.cluster[rows]).tolist()
    is_pin = override.master and touched
    return AppliedOverride(
        action=override.action,
        fingerprint=override.fingerprint,
        place=override.place,
        reason=override.reason,
        author=override.author,
        problem=problem,
        clusters=touched,
        values=override.set if override.set and touched else {},
        master=int(np.count_nonzero(clusters.cluster[: rows[0]] == touched[0])) if is_pin else None,
    )


def _most_recent(overrides: Sequence[Override], applied: list[AppliedOverride]) -> list[AppliedOverride]:
    """Each without the values that a more recent one sets again."""
    latest: dict[tuple[int, str], tuple[dt.date, str]] = {}
    for override, one in sorted(zip(overrides, applied, strict=True), key=lambda pair: pair[0].recency):
        latest |= dict.fromkeys(itertools.product(one.clusters, one.values), override.recency)

    def still_set(override: Override, one: AppliedOverride) -> AppliedOverride:
        values = {
            field: one.values[field] for field in one.values if latest[one.clusters[0], field] == override.recency
        }
        return one.model_copy(update={"values": values})

    return list(map(still_set, overrides, applied))


def _without_clashes(applied: list[AppliedOverride]) -> Iterator[AppliedOverride]:
    """Overrides that name one entity in different ways may still contradict each other. Neither is applied."""
    claims: dict[tuple[int, str], list[tuple[AppliedOverride, object]]] = {}
    for one in applied:
        wishes = {"the master": one.master} if one.action == "master" else one.values
        for cluster, (what, value) in itertools.product(one.clusters, wishes.items()):
            claims.setdefault((cluster, what), []).append((one, value))
    clashes = {
        id(one): f"contradicts {other.place} on {what}"
        for (_, what), rivals in claims.items()
        for (one, ours), (other, theirs) in itertools.permutations(rivals, 2)
        if ours != theirs
    }
    for one in applied:
        yield (
            one.model_copy(update={"problem": clashes[id(one)], "clusters": [], "values": {}})
            if id(one) in clashes
            else one
        )
