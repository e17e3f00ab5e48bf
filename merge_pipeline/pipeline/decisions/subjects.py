"""The entity whose value a steward has set. It is that of the row which names it, for as long as that row is sent.

Once the row is gone, the value stays with the entity's golden id.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from merge_pipeline.columns import arrays, lookup
from merge_pipeline.columns.arrays import NONE, Hashes, Ints, end_to_end
from merge_pipeline.matching.clusters import Clusters
from merge_pipeline.matching.selecting import named_rows
from merge_pipeline.records.clusters import Outcome
from merge_pipeline.records.decisions import Followed
from merge_pipeline.records.tables import MISSING
from merge_pipeline.spec import Spec
from merge_pipeline.spec.overrides import Override

Survivors = Callable[[Hashes], Hashes]  # for ids that are gone, those that they were just merged into, or 0


@dataclass(frozen=True)
class Subject:
    rows: Ints  # some members of the entity
    has_outlived_its_row: bool = False


def find_subjects(
    spec: Spec, clusters: Clusters, sets: Sequence[Override], named: Sequence[Ints], survivors: Survivors | None
) -> list[Subject]:
    """For each `set` or `master`. `named` are the members that it names."""
    records = [clusters.members.followed.get(one.fingerprint) or Followed() if one.seen else Followed() for one in sets]
    if not any(one.seen for one in sets):
        return [Subject(_without_rows_taken_out(clusters, rows)) for rows in named]
    is_missing = arrays.mask(clusters.members.column(MISSING))
    left_behind = _rows_left_behind(spec, clusters)
    ids = np.array([record.entity or 0 for record in records], np.uint64)
    entities = lookup.index_in(ids, clusters.ids).copy()

    subjects = []
    for i, (override, rows) in enumerate(zip(sets, named, strict=True)):
        for decided, taken_out, staying in left_behind if override.seen and len(rows) else ():
            if decided > (override.decided or "") and np.isin(rows, taken_out).all():
                rows = staying
        rows = _without_rows_taken_out(clusters, rows)
        sent = rows[~is_missing[rows]]
        # A row that is still there, but cannot be told, says that the entity may be someone else by now.
        is_untold = not len(rows) and any(
            one.doubtful and set(one.doubtful) <= set(one.seen) for one in records[i].named
        )
        subject = Subject(sent if override.seen and len(sent) else rows)
        if ids[i] and not is_untold and len(np.unique(clusters.cluster[sent])) != 1:
            if entities[i] == NONE and survivors:
                entities[i] = lookup.index_in(survivors(ids[i : i + 1]), clusters.ids)[0]
            if entities[i] != NONE:
                members = np.flatnonzero(clusters.cluster == entities[i])
                is_all_missing = is_missing[members].all()
                subject = Subject(
                    members if is_all_missing else members[~is_missing[members]], not (len(sent) or is_all_missing)
                )
        subjects.append(subject)
    return subjects


def _rows_left_behind(spec: Spec, clusters: Clusters) -> list[tuple[str, Ints, Ints]]:
    """For each `take_out` that applies: when it was decided, its rows, and a row of the entity that they left."""
    overrides = [one for one in spec.all_overrides if one.out_of and one.fingerprint in clusters.members.followed]
    return [
        (one.decided or "", end_to_end(chosen[: len(one.selectors)]), end_to_end(chosen[len(one.selectors) :])[:1])
        for one, chosen in zip(overrides, named_rows(spec, clusters.members, overrides), strict=True)
    ]


def _without_rows_taken_out(clusters: Clusters, rows: Ints) -> Ints:
    """A key still names its entity after a row with that key has been taken out of it."""
    staying = rows[~Outcome.are_taken_out(clusters.outcome[rows])]
    return staying if len(staying) else rows
