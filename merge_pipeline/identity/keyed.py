"""A merge's clusters with the hashes of their keys, by which they can be known in another merge."""

import contextlib
from functools import cached_property

import numpy as np
import pyarrow as pa

from merge_pipeline.columns import arrays, groups
from merge_pipeline.columns.arrays import NONE, Hashes, Ints, Mask
from merge_pipeline.columns.taking import take_flags, take_numbers
from merge_pipeline.columns.widen import column_or_nulls
from merge_pipeline.errors import AmbiguousError
from merge_pipeline.matching.clusters import NEVER, Clusters, Outcome
from merge_pipeline.members import keys
from merge_pipeline.members.layout import MISSING
from merge_pipeline.spec import Spec
from merge_pipeline.values.column import clean_column
from merge_pipeline.values.convert import Spelling


class Keyed:
    """A hash of 0 stands for no key. Most days need none of them, so each is worked out when it is first asked for."""

    def __init__(self, spec: Spec, clusters: Clusters) -> None:
        self.spec = spec
        self.clusters = clusters
        self.members = clusters.members
        self._as_written: dict[int, Hashes] = {}

    def as_written(self, tier: int) -> Hashes:
        """Each member's key at this tier."""
        if tier >= len(self.spec.merge.tiers):
            return np.zeros(self.members.count, np.uint64)
        if tier not in self._as_written:
            self._as_written[tier] = keys.key_hashes(self.spec, self.spec.merge.tiers[tier].fields, self.column)
        return self._as_written[tier]

    def of_members(self, tier: int) -> Hashes:
        """A steward has said that the keys of a row that is taken out are not its own."""
        return self.as_written(tier) * ~self.is_taken_out if self.is_taken_out.any() else self.as_written(tier)

    def best_keys(self, members: Ints) -> Hashes:
        best = np.zeros(len(members), np.uint64)
        for tier in range(len(self.spec.merge.tiers)):
            if (best == 0).any():
                best = np.where(best != 0, best, self.as_written(tier)[members])
        return best * ~self.is_taken_out[members]

    def hold(self, members: Ints, keys: Hashes) -> Mask:
        """Whether each member has the key beside it, at any tier."""
        holds = np.zeros(len(members), bool)
        for tier in range(len(self.spec.merge.tiers)) if len(members) else ():
            holds |= self.of_members(tier)[members] == keys
        return holds & (keys != 0)

    def key_holder(self, tier: int) -> Ints:
        """Each cluster's first member with the tier, or NONE. Where a link joined several, it is the oldest."""
        clusters = self.clusters
        holders = np.flatnonzero(self.of_members(tier))
        first = groups.first(clusters.cluster[holders], holders, clusters.count)
        is_linked = groups.marked(clusters.cluster[Outcome.are_linked(clusters.outcome)], clusters.count)
        if len(linked := holders[is_linked[clusters.cluster[holders]]]):
            oldest = groups.argmin(clusters.cluster[linked], self.age[linked], clusters.count)
            first = np.where(oldest != NONE, linked[oldest], first)
        return first

    @cached_property
    def first_key(self) -> Hashes:
        """Each cluster's first-tier key, or the one that it had last."""
        present = take_numbers(self.as_written(0), self._first_key_holder)
        return np.where(present != 0, present, self.clusters.memory.former_key)

    @cached_property
    def key_seen(self) -> Ints:
        """The day on which each cluster was last seen with that key. It says which meaning of a moved key it has."""
        seen = take_numbers(self.members.last_seen, self._first_key_holder, NEVER)
        cluster = self.clusters.cluster
        keyless = np.flatnonzero(take_flags(self._first_key_holder == NONE, cluster))
        np.maximum.at(seen, cluster[keyless], self.members.last_seen[keyless])
        return seen

    @cached_property
    def _first_key_holder(self) -> Ints:
        return self.key_holder(0)

    @cached_property
    def age(self) -> Ints:
        return self.members.age()

    @cached_property
    def is_taken_out(self) -> Mask:
        return Outcome.are_taken_out(self.clusters.outcome)

    @cached_property
    def is_sent(self) -> Mask:
        return ~arrays.mask(self.members.column(MISSING))

    @cached_property
    def has_id(self) -> Mask:
        has_id = np.zeros(self.members.count, bool)
        for name, field in self.id_fields.items():
            has_id[self.members.spans[name]] = arrays.filled(column_or_nulls(self.members.sources[name], field))
        return has_id

    @property
    def id_fields(self) -> dict[str, str]:
        """By source."""
        return {one.name: one.id for one in self.spec.sources if one.id and one.name in self.members.sources}

    def column(self, name: str) -> pa.Array:
        """In the type that the field has now. It may have been given one since the merge."""
        values = self.members.column(name)
        field = self.spec.field(name)
        if arrays.is_text(values.type) and field.type not in (None, "text", "vin"):
            with contextlib.suppress(AmbiguousError):
                return clean_column(values, field, True, Spelling(self.spec.timezone)).values
        return values
