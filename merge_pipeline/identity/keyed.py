"""One merge as another one must know it: the hashes of its clusters' keys, and every id that it remembers."""

import contextlib
from functools import cached_property

import numpy as np
import pyarrow as pa

from merge_pipeline.columns import arrays, encoding, groups, lookup
from merge_pipeline.columns.arrays import NONE, Hashes, Ints, Mask
from merge_pipeline.columns.taking import take_flags, take_numbers
from merge_pipeline.columns.widen import column_or_nulls
from merge_pipeline.errors import AmbiguousError
from merge_pipeline.fields.spelling import Spelling
from merge_pipeline.matching.clusters import Clusters
from merge_pipeline.records.clusters import NEVER, Outcome
from merge_pipeline.records.tables import MISSING
from merge_pipeline.sources import keys
from merge_pipeline.sources.cleaning.column import clean_column
from merge_pipeline.spec import Spec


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
        if arrays.is_text(values.type) and not field.kind.is_text:
            with contextlib.suppress(AmbiguousError):
                return clean_column(values, field, True, Spelling(self.spec.timezone)).values
        return values


class Entities:
    """Every id that a merge knows: first those of its clusters, and then the retired ones that it remembers.

    An entity is a position in `ids`. Its rows are positions among the members, followed by the absent rows.
    """

    def __init__(self, merge: Keyed) -> None:
        self.merge = merge
        self.memory = merge.clusters.memory
        self.absent = arrays.read_all(self.memory.absent)
        self.live_count = merge.clusters.count
        self.member_count = merge.members.count

        absent_ids = self.of_absent("id")
        self.entity_of_absent = lookup.index_in(absent_ids, merge.clusters.ids).copy()
        rows = np.flatnonzero(self.entity_of_absent == NONE)
        retired, first_rows = groups.renumber(encoding.encode(absent_ids[rows]))
        self.entity_of_absent[rows] = self.live_count + retired
        # An entity's rows may have left on different days. The last to go says how it ended.
        self._last_rows = groups.greatest(retired, rows, len(first_rows), NONE)

        self.ids = self._with_retired(merge.clusters.ids, "id")
        self.count = len(self.ids)
        self.split_on = self._with_retired(self.memory.split_on, "split_on")
        self.is_merged = self._with_retired(np.zeros(self.live_count, bool), "is_merged")

    def find(self, ids: Hashes) -> Ints:
        """The entity that has each id, or NONE."""
        return lookup.locate(ids, self.ids)

    def rows_of(self, is_chosen: Mask) -> tuple[Ints, Ints]:
        """The rows of these entities, and the entity of each."""
        cluster = self.merge.clusters.cluster
        members = np.flatnonzero(take_flags(is_chosen, cluster))
        absent = np.flatnonzero(is_chosen[self.entity_of_absent])
        rows = np.append(members, self.member_count + absent)
        return rows, np.append(cluster[members], self.entity_of_absent[absent])

    @cached_property
    def key(self) -> Hashes:
        return self._with_retired(self.merge.first_key, "first_key")

    @cached_property
    def key_seen(self) -> Ints:
        of_absent = groups.greatest(self.entity_of_absent, self.of_absent("last_seen"), self.count, NEVER)
        return np.append(self.merge.key_seen, of_absent[self.live_count :])

    def own_key(self, entities: Ints) -> Hashes:
        return self._of_live(self.memory.own_key, entities)

    def split_from(self, entities: Ints) -> Hashes:
        return self._of_live(self.memory.split_from, entities)

    def lost_id(self, entities: Ints) -> Hashes:
        return self._of_live(self.memory.lost_id, entities)

    def of_absent(self, name: str) -> np.ndarray:
        return self.absent[name].to_numpy()

    def _of_live(self, hashes: Hashes, entities: Ints) -> Hashes:
        return hashes[np.minimum(entities, self.live_count - 1)] * (entities < self.live_count)

    def _with_retired(self, of_live: np.ndarray, name: str) -> np.ndarray:
        return np.append(of_live, self.of_absent(name)[self._last_rows]) if len(self._last_rows) else of_live
