"""The decisions that no longer do what a steward meant, as items for review."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from merge_pipeline.columns import groups, pairs
from merge_pipeline.columns.arrays import Ints, end_to_end
from merge_pipeline.matching.clusters import Clusters
from merge_pipeline.matching.review.items import ReviewItems, combine_items
from merge_pipeline.matching.selecting import is_certain
from merge_pipeline.records.decisions import Followed, Named
from merge_pipeline.spec import Spec
from merge_pipeline.spec.overrides import Override
from merge_pipeline.spec.review_kinds import LAPSED

_MOST_MATES = 20


@dataclass(frozen=True)
class Lapse:
    on: str  # the fields that have news, or else the decision's action
    rows: Ints
    day: dt.date
    why: str


def of_values(override: Override, news_on: dict[str, dt.date], entity_rows: Ints) -> Lapse:
    fields = ", ".join(news_on)
    day = max(news_on.values())
    outcome = "so their value stands" if override.was else "which the value that was set is hiding"
    return Lapse(fields, entity_rows, day, f"the sources had news of {fields} on {day}, {outcome}")


def of_rows(spec: Spec, clusters: Clusters, day: dt.date, override: Override, record: Followed) -> Lapse | None:
    """For a decision that has lost a row. If that row's entity is gone too, it has only served its purpose."""
    named = list(zip(override.selectors, record.named, strict=False))
    lost = [(selector, one) for selector, one in named if not one.found]
    if not lost or override.dismiss:
        return None
    found, doubtful, mates = clusters.members.with_origins(
        [
            [origin for _, one in named for origin in one.found],
            [origin for _, one in lost for origin in one.doubtful],
            [origin for _, one in lost for origin in one.mates],
        ]
    )
    if len(doubtful) or (len(mates) and not all(is_certain(spec, selector) for selector, _ in lost)):
        why = "a row that it names can no longer be told for certain"
    elif override.link and len(np.unique(clusters.cluster[np.append(found, mates)])) > 1:
        why = "a row that it names is gone, and the rest have come apart"
    elif override.keep_apart and np.isin(clusters.cluster[mates], clusters.cluster[found]).any():
        why = "a row that it names is gone, and the rest have come together"
    else:
        return None
    rows = np.unique(end_to_end([found, doubtful, mates]))
    return Lapse(", ".join(override.set or [override.action]), rows, record.rows_lapsed_on or day, why)


def of_a_stranger(clusters: Clusters, day: dt.date, record: Followed, linked: Ints) -> Lapse:
    rows = end_to_end(members_of(clusters, np.unique(clusters.cluster[linked])))
    why = "one side has gained a row with another id than the other side has, so they are no longer linked"
    return Lapse("link", np.sort(rows), record.rows_lapsed_on or day, why)


def of_a_new_entry(clusters: Clusters, day: dt.date, override: Override, record: Followed, rows: Ints) -> Lapse | None:
    """For a value that has stayed with its golden id, although the row that named it is no longer sent."""
    source = (override.where or {}).get("source")
    if not source or not clusters.members.is_from(source, rows).any():
        return None
    why = f"its row is gone, and it now applies to another row of {source}"
    return Lapse(", ".join(override.set or ()), rows, record.rows_lapsed_on or day, why)


def with_mates(clusters: Clusters, records: Sequence[Followed]) -> list[Followed]:
    """Each named row beside the other rows of its entity, which will show what has become of that if the row goes."""

    def is_due(one: Named) -> bool:
        return bool(one.found and not one.mates)

    every = [one for record in records for one in record.named if is_due(one)]
    found = clusters.members.with_origins([one.found[:1] for one in every])
    mates = iter(members_of(clusters, end_to_end(clusters.cluster[rows] for rows in found)))

    def noted(one: Named) -> Named:
        if not is_due(one):
            return one
        origins = clusters.members.origin[next(mates)[: _MOST_MATES + len(one.found)]].tolist()
        return one.model_copy(update={"mates": [origin for origin in origins if origin not in one.found]})

    return [record.model_copy(update={"named": list(map(noted, record.named))}) for record in records]


def members_of(clusters: Clusters, chosen: Ints) -> list[Ints]:
    """For each of these clusters."""
    if not len(chosen):
        return []
    which, members = pairs.with_equal_codes(chosen, clusters.cluster)
    return np.split(members, np.cumsum(groups.tally(which, len(chosen))[:-2]))


def with_lapses(review_items: pa.Table, lapses: Sequence[Lapse]) -> pa.Table:
    if not lapses:
        return review_items
    items = ReviewItems()
    for on, rows in dict.fromkeys((lapse.on, tuple(lapse.rows.tolist())) for lapse in lapses):
        items.add(LAPSED, on, np.zeros(len(rows), np.int32), np.array(rows, np.int32))
    return combine_items([review_items, items.table()])
