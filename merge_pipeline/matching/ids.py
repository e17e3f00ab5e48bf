"""Golden ids: minted from how the oldest member was first seen, unless one has been published already."""

import dataclasses
import datetime as dt
from collections.abc import Iterable

import numpy as np

from merge_pipeline.columns import groups
from merge_pipeline.columns.arrays import Hashes, Ints, day_number
from merge_pipeline.columns.hashing import mix
from merge_pipeline.matching.clusters import Clusters
from merge_pipeline.matching.succession import succession
from merge_pipeline.sources.layout import ORIGIN
from merge_pipeline.sources.members import Members
from merge_pipeline.spec import Spec


def mint(members: Members, cluster: Ints) -> Hashes:
    age, positions = members.age(), np.arange(members.count, dtype=np.int32)
    # Clusters are numbered by their first members, and the first is mostly the oldest. Only the others are searched.
    oldest = np.flatnonzero(np.diff(np.maximum.accumulate(cluster), prepend=np.int32(-1)) > 0)
    older = positions[age < age[oldest][cluster]]
    contested, leaders = groups.renumber(cluster[older])
    oldest[cluster[older[leaders]]] = older[groups.argmin(contested, age[older], len(leaders))]
    return members.numbers(ORIGIN)[oldest].astype(np.uint64, copy=False)


def keep_published(spec: Spec, clusters: Clusters, published: Iterable[Clusters], day: dt.date) -> Clusters:
    """Give each cluster the id that it has in the first of `published` that knows it."""
    ids, inherited = clusters.ids.copy(), np.zeros(clusters.count, bool)
    for other in published:
        link = succession(spec, other, clusters)
        offers = np.flatnonzero(link.heir >= 0)
        offers = offers[~inherited[link.heir[offers]] & (groups.index_in(other.ids[offers], ids[inherited]) < 0)]
        best = groups.argmin(link.heir[offers], link.seniority[offers], clusters.count)
        ids[best >= 0] = other.ids[offers[best[best >= 0]]]
        inherited |= best >= 0
        if inherited.all():
            break
    # A member that has left its cluster may mint the very id that stayed behind.
    fresh = np.flatnonzero(~inherited)
    while len(fresh := fresh[groups.index_in(ids[fresh], ids[inherited & (ids != clusters.ids)]) >= 0]):
        ids[fresh] = mix(ids[fresh], day_number(day))
    return dataclasses.replace(clusters, ids=ids)
