"""A merge's clusters with the hashes of their keys, by which they can be known in another merge."""

import contextlib
from functools import cached_property

import numpy as np
import pyarrow as pa

from merge_pipeline.columns import arrays, groups
from merge_pipeline.columns.arrays import NONE, Hashes, Mask
from merge_pipeline.errors import AmbiguousError
from merge_pipeline.matching.clusters import Clusters, Outcome
from merge_pipeline.members import keys
from merge_pipeline.spec import Spec
from merge_pipeline.values.column import clean_column
from merge_pipeline.values.convert import Spelling


class Keyed:
    """A hash of 0 stands for no key. Most days need none of them, so each is worked out when it is first asked for."""

    def __init__(self, spec: Spec, clusters: Clusters) -> None:
        self.spec = spec
        self.clusters = clusters
        self.members = clusters.members
        self._of_members: dict[int, Hashes] = {}

    def of_members(self, tier: int) -> Hashes:
        if tier >= len(self.spec.merge.tiers):
            return np.zeros(self.members.count, np.uint64)
        if tier not in self._of_members:
            self._of_members[tier] = keys.key_hashes(self.spec, self.spec.merge.tiers[tier].fields, self.column)
        return self._of_members[tier]

    def of_clusters(self, tier: int) -> Hashes:
        """That of each cluster's first member with the tier. Where a link joined several, that of the oldest."""
        hashes = self.of_members(tier)
        holders = np.flatnonzero(hashes)
        first = groups.first(self.clusters.cluster[holders], holders, self.clusters.count)
        if len(linked := holders[self.is_linked[self.clusters.cluster[holders]]]):
            oldest = groups.argmin(self.clusters.cluster[linked], self.members.age()[linked], self.clusters.count)
            first = np.where(oldest != NONE, linked[oldest], first)
        return np.append(hashes, np.uint64(0))[first]

    @cached_property
    def is_linked(self) -> Mask:
        clusters = self.clusters
        return groups.marked(clusters.cluster[clusters.outcome == Outcome.LINKED.value], clusters.count)

    @cached_property
    def first_key(self) -> Hashes:
        """Each cluster's first-tier key, or the one that it had last."""
        present = self.of_clusters(0)
        return np.where(present != 0, present, self.clusters.memory.former_key)

    @cached_property
    def tying_key(self) -> Hashes:
        """For each member that lacks the first tier: its best key, which is all that ties it to an entity."""
        best = np.zeros(self.members.count, np.uint64)
        for tier in range(1, len(self.spec.merge.tiers)):
            best = np.where(best != 0, best, self.of_members(tier))
        return best * (self.of_members(0) == 0)

    def column(self, name: str) -> pa.Array:
        """In the type that the field has now. It may have been given one since the merge."""
        values = self.members.column(name)
        field = self.spec.field(name)
        if arrays.is_text(values.type) and field.type not in (None, "text", "vin"):
            with contextlib.suppress(AmbiguousError):
                return clean_column(values, field, True, Spelling(self.spec.timezone)).values
        return values
