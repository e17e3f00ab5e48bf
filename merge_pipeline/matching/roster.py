"""Members listed cluster by cluster, and in member order within each.

    place     0  1  2  3
    member    0  2  1  3
    cluster   0  0  1  1

Jumping about in memory costs far more than arithmetic. In this order, a cluster's values are read in sequence.
"""

from functools import cached_property

import numpy as np
import pyarrow as pa

from merge_pipeline.columns import arrays, groups
from merge_pipeline.columns.arrays import Ints
from merge_pipeline.columns.taking import take_numbers
from merge_pipeline.members.layout import SOURCE
from merge_pipeline.members.members import Members


class Roster:
    """Every array has an entry for each place."""

    def __init__(self, members: Members, cluster: Ints) -> None:
        self._members = members
        self.member, self.cluster = groups.sort_by(cluster)

    @cached_property
    def source(self) -> Ints:
        source = np.zeros(len(self.member), np.int16)
        for start in self._members.starts[1:-1].tolist():
            source += self.member >= start
        return source

    @cached_property
    def source_names(self) -> pa.DictionaryArray:
        if self._members.stored_types(SOURCE):
            return self._members.source_names.take(self.member)
        return arrays.labels(self._members.sources, self.source)

    @cached_property
    def last_seen(self) -> Ints:
        return take_numbers(self._members.last_seen, self.member)
