"""Every id that a merge knows: first those of its clusters, and then the retired ones that it remembers."""

from functools import cached_property

import numpy as np

from merge_pipeline.columns import arrays, encoding, groups, lookup
from merge_pipeline.columns.arrays import NONE, Hashes, Ints, Mask
from merge_pipeline.columns.taking import take_flags
from merge_pipeline.identity.keyed import Keyed
from merge_pipeline.matching.clusters import NEVER


class Entities:
    """An entity is a position in `ids`. Its rows are positions among the members, followed by the absent rows."""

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
