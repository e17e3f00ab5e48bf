"""Minting golden ids from how each cluster's oldest member was first seen. `identity` keeps the published ones."""

import numpy as np

from merge_pipeline.columns import groups
from merge_pipeline.columns.arrays import Hashes, Ints
from merge_pipeline.sources.layout import ORIGIN
from merge_pipeline.sources.members import Members


def mint(members: Members, cluster: Ints) -> Hashes:
    age, positions = members.age(), np.arange(members.count, dtype=np.int32)
    # Clusters are numbered by their first members, and the first is mostly the oldest. Only the others are searched.
    oldest = np.flatnonzero(np.diff(np.maximum.accumulate(cluster), prepend=np.int32(-1)) > 0)
    older = positions[age < age[oldest][cluster]]
    contested, leaders = groups.renumber(cluster[older])
    oldest[cluster[older[leaders]]] = older[groups.argmin(contested, age[older], len(leaders))]
    return members.numbers(ORIGIN)[oldest].astype(np.uint64, copy=False)
