"""Whether the sources have news of a value that a steward has set.

    day   the rules give   published
    1     yes              no           set: {consent: no}, was: {consent: yes}
    2     (empty)          no           an empty value is no news, nor is a change of case
    3     maybe            maybe        news
    4     yes              yes          a new yes, so the decision stays lapsed

Without `was`, the value that was set always stands, and news is only listed.
"""

import datetime as dt
from collections.abc import Collection, Sequence

import numpy as np
import pyarrow as pa

from merge_pipeline.columns import arrays
from merge_pipeline.columns.arrays import Ints, end_to_end
from merge_pipeline.matching.clusters import Clusters
from merge_pipeline.matching.selecting import named_rows
from merge_pipeline.records import fingerprint
from merge_pipeline.records.decisions import Followed, PresentIds
from merge_pipeline.sources import keys
from merge_pipeline.spec import Spec
from merge_pipeline.spec.conditions import read_as
from merge_pipeline.spec.overrides import Override
from merge_pipeline.survivorship.golden import decide_fields, select_masters
from merge_pipeline.survivorship.policies import stated_policies


def by_the_rules(spec: Spec, clusters: Clusters, day: dt.date, chosen: Ints, fields: Collection[str]) -> pa.Table:
    """What these clusters would have, if nothing were set, in these fields and in the rest of their groups."""
    distinct, position = np.unique(chosen, return_inverse=True)
    masters = select_masters(spec, clusters.only(distinct), day)
    decided = decide_fields(masters, [one for one in masters.policies() if not set(one.fields).isdisjoint(fields)])
    return pa.table({name: arrays.plain(column) for one in decided for name, column in one.columns.items()}).take(
        position
    )


def with_news(
    spec: Spec, clusters: Clusters, day: dt.date, sets: Sequence[tuple[Override, int]], present_ids: PresentIds
) -> dict[str, Followed]:
    """The records of these overrides, each of which comes with its cluster, once they have seen this day."""
    if not sets:
        return {}
    fields = {field for override, _ in sets for field in override.set or ()}
    given = by_the_rules(spec, clusters, day, np.array([cluster for _, cluster in sets], np.int32), fields)
    now = {field: _compared(spec, field, given[field]) for field in given.column_names}
    steering = [one for one in spec.overrides_on(day) if one.was and not one.set]
    stating = [*(override for override, _ in sets), *steering]
    was = {}
    for field in given.column_names:
        written = [(override.was or {}).get(field) for override in stating]
        if field in present_ids:  # That the entity which a reference named has been merged is no news.
            written = [one and present_ids[field].get(one) for one in written]
        was[field] = _compared(spec, field, read_as(spec, field, given[field].type, written))
    steered: dict[int, list[int]] = {}  # by cluster, places in `stating`
    for place, chosen in enumerate(named_rows(spec, clusters.members, steering), len(sets)):
        for cluster in set(clusters.cluster[end_to_end(chosen)].tolist()):
            steered.setdefault(cluster, []).append(place)

    records = {}
    for i, (override, cluster) in enumerate(sets):
        record = clusters.members.followed.get(override.fingerprint) or Followed()
        news_on = dict(record.news_on)
        hidden = dict(record.hidden)
        for field in override.set or ():
            values = {name: now[name][i] for name in _group_of(spec, field) if name in now}
            if override.was:
                known = {name: [was[name][place] for place in (i, *steered.get(cluster, ()))] for name in values}
                if any(value and name in override.was and value not in known[name] for name, value in values.items()):
                    news_on.setdefault(field, day)
                continue
            prints = {name: fingerprint(value)[:8] for name, value in values.items() if value or name not in hidden}
            if any(record.hidden.get(name, one) != one for name, one in prints.items()):
                news_on[field] = day
            hidden |= prints
        records[override.fingerprint] = record.model_copy(update={"news_on": news_on, "hidden": hidden})
    return records


def _group_of(spec: Spec, field: str) -> tuple[str, ...]:
    """News in one field of a group is news for all."""
    return next((one.fields for one in stated_policies(spec.merge) if field in one.fields), (field,))


def _compared(spec: Spec, name: str, values: pa.Array | pa.ChunkedArray) -> list[str | None]:
    in_any_case = spec.field(name).model_copy(update={"case_sensitive": False})
    return list(keys.comparable(arrays.whole(values), in_any_case).to_pylist())
