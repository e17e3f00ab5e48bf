"""What each override comes to on one day's clusters."""

import dataclasses
import datetime as dt
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from merge_pipeline.columns import groups
from merge_pipeline.columns.arrays import Ints, end_to_end
from merge_pipeline.errors import SpecError
from merge_pipeline.matching.clusters import Clusters, parse_id
from merge_pipeline.matching.linking import would_take_in_a_stranger
from merge_pipeline.matching.review.dismissing import dismissed_by, said_to_be_one, said_to_differ
from merge_pipeline.matching.selecting import named_by
from merge_pipeline.pipeline.decisions import lapses
from merge_pipeline.pipeline.decisions.lapses import Lapse
from merge_pipeline.pipeline.decisions.news import with_news
from merge_pipeline.pipeline.decisions.subjects import Survivors, find_subjects
from merge_pipeline.records.clusters import Outcome
from merge_pipeline.records.decisions import AppliedOverride, Followed, PresentIds
from merge_pipeline.references.circles import with_circles
from merge_pipeline.spec import Spec
from merge_pipeline.spec.overrides import Override


@dataclass
class _Decision:
    """An override, and what is known so far of how it comes out."""

    override: Override
    chosen: list[Ints]  # for each selector
    applied: AppliedOverride
    unmatched: str | None
    record: Followed | None
    has_outlived_its_row: bool
    lapse: Lapse | None = None

    def update(self, **changes: object) -> None:
        self.applied = self.applied.model_copy(update=changes)

    def note(self, **changes: object) -> None:
        self.record = self.record and self.record.model_copy(update=changes)


def apply_overrides(
    spec: Spec,
    clusters: Clusters,
    day: dt.date,
    before: Sequence[AppliedOverride] = (),
    survivors: Survivors | None = None,
    present_ids: PresentIds | None = None,
) -> Clusters:
    """The clusters with what each override came to, with the lapses to review, and without the items that are settled.

    One that finds nothing any more has served its purpose, if it was for another day or applied on the day `before`.
    """
    if not (overrides := spec.overrides_from(day)):
        return with_circles(spec, clusters, day)
    decisions = list(_with_their_rows(spec, clusters, overrides, survivors))
    in_force = [one for one in decisions if one.override.first_day <= day]

    _watch_values(spec, _with_applied(clusters, in_force), day, decisions, present_ids or {})
    _keep_most_recent(clusters, in_force)
    _follow_references(clusters, in_force, present_ids or {})
    _refuse_clashes(in_force)
    _watch_rows(spec, clusters, day, decisions)
    for one in in_force:
        if one.lapse:
            one.update(lapse=one.lapse.why, lapse_of=one.lapse.on, lapsed_on=one.lapse.day)

    review_items = lapses.with_lapses(clusters.review_items, [one.lapse for one in in_force if one.lapse])
    clusters = _with_applied(dataclasses.replace(clusters, review_items=review_items), in_force)
    clusters = _without_settled_items(spec, with_circles(spec, clusters, day), in_force)
    _note_the_unmatched(day, in_force, {one.fingerprint for one in before if not one.problem})
    members = clusters.members.following({one.applied.fingerprint: one.record for one in decisions if one.record})
    return _with_applied(dataclasses.replace(clusters, members=members), in_force)


def _with_applied(clusters: Clusters, decisions: Sequence[_Decision]) -> Clusters:
    return dataclasses.replace(clusters, overrides=[one.applied for one in decisions])


def _with_their_rows(
    spec: Spec, clusters: Clusters, overrides: Sequence[Override], survivors: Survivors | None
) -> Iterator[_Decision]:
    named = named_by(spec, clusters, overrides)
    of_entities = [i for i, one in enumerate(overrides) if one.action in ("set", "master")]
    subjects = find_subjects(
        spec, clusters, [overrides[i] for i in of_entities], [named[i][0] for i in of_entities], survivors
    )
    subject_of = dict(zip(of_entities, subjects, strict=True))
    for i, override in enumerate(overrides):
        chosen = [subject_of[i].rows] if i in subject_of else named[i]
        unmatched = _unmatched(spec, override, chosen)
        applied = _as_applied(override, clusters, chosen, _problem(override, clusters, chosen), bool(unmatched))
        record = clusters.members.followed.get(applied.fingerprint)
        yield _Decision(
            override, chosen, applied, unmatched, record, i in subject_of and subject_of[i].has_outlived_its_row
        )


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


def _as_applied(
    override: Override, clusters: Clusters, chosen: list[Ints], problem: str | None, is_unmatched: bool
) -> AppliedOverride:
    rows = np.unique(end_to_end(chosen))
    touched = [] if (problem or is_unmatched) and not override.link else np.unique(clusters.cluster[rows]).tolist()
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


def _watch_values(
    spec: Spec, clusters: Clusters, day: dt.date, decisions: Sequence[_Decision], present_ids: PresentIds
) -> None:
    """Before the day that the steward saw, another value is no news."""
    sets = [one for one in decisions if one.applied.values and one.override.followed_from <= day]
    records = with_news(spec, clusters, day, [(one.override, one.applied.clusters[0]) for one in sets], present_ids)
    for one in sets:
        one.record = records[one.applied.fingerprint]
        one.note(entity=int(clusters.ids[one.applied.clusters[0]]))


def _keep_most_recent(clusters: Clusters, decisions: Sequence[_Decision]) -> None:
    """Leave each `set` with the values that the sources have no news of, and that no more recent one sets again."""
    sets = [one for one in decisions if one.applied.values]

    def has_lapsed(one: _Decision, field: str) -> bool:
        return bool(one.override.was and one.record and field in one.record.news_on)

    latest: dict[tuple[int, str], tuple[dt.date, str]] = {}
    latest_standing = dict(latest)
    for one in sorted(sets, key=lambda one: one.override.recency):
        for field in one.applied.values:
            latest[one.applied.clusters[0], field] = one.override.recency
            if not has_lapsed(one, field):
                latest_standing[one.applied.clusters[0], field] = one.override.recency

    entities = lapses.members_of(clusters, np.array([one.applied.clusters[0] for one in sets], np.int32))
    for one, entity_rows in zip(sets, entities, strict=True):
        # Once a value has lapsed, one that it had replaced does not come back, unless its own `was` still holds.
        rivals = latest_standing if one.override.was else latest
        cluster, recency = one.applied.clusters[0], one.override.recency
        news_on = one.record.news_on if one.record else {}
        if news := {field: day for field, day in news_on.items() if latest[cluster, field] == recency}:
            one.lapse = lapses.of_values(one.override, news, entity_rows)
        values = one.applied.values.items()
        one.update(values={f: v for f, v in values if not has_lapsed(one, f) and rivals[cluster, f] == recency})


def _follow_references(clusters: Clusters, decisions: Sequence[_Decision], present_ids: PresentIds) -> None:
    """A reference that was set goes on to the entity that its own was merged into, and never dangles."""
    for one in decisions:
        for field in one.applied.values.keys() & present_ids.keys():
            if written := one.applied.values[field]:
                present = present_ids[field][written]
                is_itself = present and parse_id(present) == clusters.ids[one.applied.clusters[0]]
                one.update(values=one.applied.values | {field: None if is_itself else present})
                if not present:
                    one.update(problem=f"sets {field} to an entity that is not there on this day, so it is empty")


def _refuse_clashes(decisions: Sequence[_Decision]) -> None:
    """Overrides that name one entity in different ways may still contradict each other. Neither is applied."""
    claims: dict[tuple[int, str], list[tuple[_Decision, object]]] = {}
    for one in decisions:
        wishes = {"the master": one.applied.master} if one.override.master else one.applied.values
        for cluster, (what, value) in itertools.product(one.applied.clusters, wishes.items()):
            claims.setdefault((cluster, what), []).append((one, value))
    for (_, what), rivals in claims.items():
        for (one, ours), (other, theirs) in itertools.permutations(rivals, 2):
            if ours != theirs:
                one.update(problem=f"contradicts {other.applied.place} on {what}", clusters=[], values={})


def _watch_rows(spec: Spec, clusters: Clusters, day: dt.date, decisions: Sequence[_Decision]) -> None:
    watched = [one for one in decisions if one.record and one.override.followed_from <= day]
    links = [one for one in watched if one.override.link]
    about_links = ([one.override for one in links], [one.chosen for one in links])
    is_refused = would_take_in_a_stranger(spec, clusters.members, clusters.cluster, *about_links)
    refused = set(map(id, itertools.compress(links, is_refused)))
    for one in watched:
        assert one.record
        lapse = None
        if id(one) in refused:
            lapse = lapses.of_a_stranger(clusters, day, one.record, end_to_end(one.chosen))
            one.update(problem=None)
        elif one.unmatched:
            lapse = lapses.of_rows(spec, clusters, day, one.override, one.record)
        elif one.has_outlived_its_row and one.applied.values and not one.lapse:
            lapse = lapses.of_a_new_entry(clusters, day, one.override, one.record, one.chosen[0])
        one.note(rows_lapsed_on=lapse and lapse.day)
        if lapse:
            one.lapse = lapse
            one.update(clusters=np.unique(clusters.cluster[lapse.rows]).tolist())

    pairings = [one for one in watched if one.override.link or one.override.keep_apart]
    records = lapses.with_mates(clusters, [one.record for one in pairings if one.record])
    for one, record in zip(pairings, records, strict=True):
        one.record = record


def _without_settled_items(spec: Spec, clusters: Clusters, decisions: Sequence[_Decision]) -> Clusters:
    item = clusters.review_items["item"].to_numpy()
    is_settled = np.zeros(groups.size(item), bool)
    if kept_apart := [one.chosen for one in decisions if one.override.keep_apart]:
        is_settled |= said_to_differ(clusters, kept_apart)
    if links := [one.chosen for one in decisions if one.override.link]:
        is_settled |= said_to_be_one(clusters, links)
    for one in (one for one in decisions if one.override.dismiss):
        try:
            is_about = dismissed_by(spec, clusters, one.override, np.unique(end_to_end(one.chosen)))
        except SpecError as error:
            cause = error.problems[0].message.removeprefix("overrides: ").rstrip(".")
            one.update(problem=f"cannot be worked out: {cause}", clusters=[])
            continue
        is_settled |= is_about
        if is_about.any():
            one.unmatched = None
        elif one.override.where:  # with `rows` that are all there, the question has been settled some other way
            one.unmatched = one.unmatched or f"finds no {one.override.dismiss} to dismiss"
    return dataclasses.replace(clusters, review_items=clusters.review_items.filter(~is_settled[item]))


def _note_the_unmatched(day: dt.date, decisions: Sequence[_Decision], has_applied: set[str]) -> None:
    for one in (one for one in decisions if one.unmatched and not one.lapse):
        first_day = one.override.first_day
        is_for_another_day = one.override.seen != day if one.override.seen else dt.date.min < first_day < day
        if is_for_another_day or one.applied.fingerprint in has_applied:
            one.update(has_served=True)
        elif not one.applied.problem:
            one.update(problem=one.unmatched)
