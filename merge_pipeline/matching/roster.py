"""Members listed cluster by cluster, in member order within each. A place in this list is a *seat*.

Jumping about in memory costs far more than arithmetic. By seat, whatever is gathered for a cluster is read in sequence.
"""

from functools import cached_property

import numpy as np
import pyarrow as pa

from merge_pipeline.columns import arrays, groups
from merge_pipeline.columns.arrays import Ints
from merge_pipeline.sources.layout import SOURCE
from merge_pipeline.sources.members import Members


class Roster:
    def __init__(self, members: Members, cluster: Ints) -> None:
        self._members = members
        self.member, self.cluster = groups.sort_by(cluster)

    @cached_property
    def source(self) -> Ints:
        return np.searchsorted(self._members.starts[1:].astype(np.int32), self.member, side="right").astype(np.int16)

    @cached_property
    def source_names(self) -> pa.DictionaryArray:
        if self._members.stored_types(SOURCE):
            return self._members.source_names.take(self.member)
        return arrays.labels(self._members.sources, self.source)

    @cached_property
    def last_seen(self) -> Ints:
        return self._members.last_seen[self.member]
