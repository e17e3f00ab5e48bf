"""When each cluster was first and last seen, and last seen by each source."""

import numpy as np
import pyarrow as pa

from merge_pipeline.columns import arrays, groups
from merge_pipeline.columns.arrays import Ints
from merge_pipeline.columns.loops import loop
from merge_pipeline.matching.clusters import Clusters
from merge_pipeline.members.layout import FIRST_SEEN

_DAYS = np.iinfo(np.int32)


def seen_date_names(clusters: Clusters) -> list[str]:
    return ["first_seen", "last_seen", *(f"{source}_last_seen" for source in clusters.members.sources)]


def seen_dates(clusters: Clusters) -> pa.Table:
    roster = clusters.roster
    by_source = np.full((len(clusters.members.sources), clusters.count), _DAYS.min, np.int32)
    first_seen, _ = arrays.both(
        lambda: groups.least(clusters.cluster, clusters.members.numbers(FIRST_SEEN), clusters.count, _DAYS.max),
        lambda: _note_last_seen(roster.cluster, roster.source, roster.last_seen, by_source),
    )
    columns = [
        arrays.dates(first_seen),
        arrays.dates(by_source.max(axis=0)),
        *(arrays.with_nulls(days, days != _DAYS.min).view(pa.date32()) for days in by_source),
    ]
    return pa.table(columns, seen_date_names(clusters))


@loop
def _note_last_seen(cluster: Ints, source: Ints, last_seen: Ints, by_source: Ints) -> None:
    for place in range(len(cluster)):
        by_source[source[place], cluster[place]] = max(by_source[source[place], cluster[place]], last_seen[place])
