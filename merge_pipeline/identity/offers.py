"""The ids that one publication offers to the clusters of a new merge."""

import dataclasses
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from merge_pipeline.columns import arrays, encoding, groups, lookup
from merge_pipeline.columns.arrays import Hashes, Ints, Mask
from merge_pipeline.columns.taking import take_flags, take_numbers
from merge_pipeline.identity.keyed import Keyed
from merge_pipeline.identity.succession import known_moves, succession
from merge_pipeline.matching.clusters import ABSENT, Clusters
from merge_pipeline.members.layout import ORIGIN
from merge_pipeline.members.moves import moved_between


@dataclass(frozen=True)
class Offers:
    id: Hashes
    heir: Ints
    seniority: Ints
    key: Hashes  # the first-tier key that goes with the id, where the heir may not have it
    split_on: Ints

    def where(self, keep: Mask) -> "Offers":
        return self if keep.all() else Offers(*(column[keep] for column in self._columns()))

    def __add__(self, other: "Offers") -> "Offers":
        return Offers(*map(np.append, self._columns(), other._columns())) if len(other.id) else self

    def _columns(self) -> list[np.ndarray]:
        return [getattr(self, field.name) for field in dataclasses.fields(self)]


class Published:
    """A publication's ids, those of its entities and those that it remembers, followed into a new merge."""

    def __init__(self, clusters: Clusters, new: Keyed, with_same_files: Collection[str]) -> None:
        self.old = Keyed(new.spec, clusters)
        self.new = new
        self.ids = clusters.ids
        self.absent = arrays.read_all(clusters.memory.absent)
        self._link = link = succession(self.old, new, with_same_files)
        offers = Offers(clusters.ids, link.heir, link.seniority, link.key, clusters.memory.split_on)
        self.present = offers.where(link.heir >= 0)
        self.returning, self.unmerged = self._of_absent()

    def knows(self, ids: Hashes) -> Mask:
        return (lookup.index_in(ids, self.ids) >= 0) | (lookup.index_in(ids, self._absent("id")) >= 0)

    def offers(self, ids: Hashes, heirs: Ints) -> Mask:
        """Whether each id is offered to the cluster beside it."""
        offers = self.present + self.returning + self.unmerged
        return take_numbers(offers.heir, lookup.locate(ids, offers.id), -1) == heirs

    def key_of(self, ids: Hashes) -> Hashes:
        """The first-tier key that goes with each id, or 0."""
        if not len(ids):
            return ids
        keys = np.concatenate([self.old.first_key, self._latest("first_key"), [np.uint64(0)]])
        return keys[lookup.index_in(ids, np.append(self.ids, self._absent("id")))]

    def still_absent(self, ids: Hashes) -> pa.Table:
        """What it remembers, without the rows that are back under one of these ids, those of the new merge."""
        if not self.absent.num_rows:
            return self.absent
        is_back = lookup.index_in(self._absent(ORIGIN), self.new.members.origin) >= 0
        return self.absent.filter(~is_back | (lookup.index_in(self._absent("id"), ids) < 0))

    def newly_absent(self, ids: Hashes) -> pa.Table:
        """What to remember of its members that have left, or whose id is not among these."""
        old = self.old
        heir = self._link.heir
        has_lost_id = take_numbers(ids, heir) != self.ids
        has_lost_id[has_lost_id] = lookup.index_in(self.ids[has_lost_id], ids) < 0
        rows = np.flatnonzero(take_flags(has_lost_id, old.clusters.cluster) | (self._link.destination < 0))
        if not len(rows):
            return ABSENT.empty_table()
        cluster = old.clusters.cluster[rows]
        is_merged = has_lost_id & (heir >= 0)
        # An id that is merged away stands for the survivor's entity from now on.
        survivors_key = np.append(self.new.first_key, np.uint64(0))[heir[cluster]] * is_merged[cluster]
        columns = {
            ORIGIN: old.members.origin[rows],
            "id": self.ids[cluster],
            "first_key": np.where(old.first_key[cluster] != 0, old.first_key[cluster], survivors_key),
            "held_first_key": old.of_members(0)[rows] != 0,
            "tying_key": old.tying_key[rows],
            "last_seen": old.members.last_seen[rows],
            "age": old.members.age()[rows],
            "split_on": old.clusters.memory.split_on[cluster],
            "is_merged": is_merged[cluster],
        }
        return pa.table(columns, schema=ABSENT)

    def _of_absent(self) -> tuple[Offers, Offers]:
        """The offers of ids whose entity has come back, and of those that were merged away."""
        new = self.new
        key = self._latest("first_key")
        is_merged = self._latest("is_merged")
        heir = np.full(self.absent.num_rows, -1)
        if self.absent.num_rows:
            member = lookup.index_in(self._absent(ORIGIN), new.members.origin)
            back = np.flatnonzero(member >= 0)
            cluster = new.clusters.cluster[member[back]]
            is_stranger = (key[back] != 0) & (new.first_key[cluster] != 0) & (new.first_key[cluster] != key[back])
            is_stranger &= ~self._absent("held_first_key")[back]
            then = self._absent("last_seen")[back]
            now = new.members.last_seen[member[back]]
            is_stranger |= moved_between(known_moves(self.old, new), self._absent("tying_key")[back], then, now)
            is_stranger |= ~is_merged[back] & ~self._link.is_newcomer[member[back]]
            heir[back[~is_stranger]] = cluster[~is_stranger]

            newcomers = np.flatnonzero(self._link.is_newcomer)
            holder = np.append(newcomers, -1)[lookup.index_in(key, new.of_members(0)[newcomers])]
            by_key = (key != 0) & ~is_merged & (holder >= 0)
            heir[by_key] = new.clusters.cluster[holder[by_key]]
            heir[lookup.index_in(self._absent("id"), self.present.id) >= 0] = -1
        offers = Offers(self._absent("id"), heir, self._absent("age"), key, self._absent("split_on")).where(heir >= 0)
        # An entity's rows may come back in several clusters. Its id goes with the oldest.
        entity, leaders = groups.renumber(encoding.encode(offers.id))
        is_oldest = groups.marked(groups.argmin(entity, offers.seniority, len(leaders)), len(entity))
        was_merged = is_merged[heir >= 0]
        return offers.where(is_oldest & ~was_merged), offers.where(is_oldest & was_merged)

    def _latest(self, name: str) -> np.ndarray:
        """An entity's rows may have left on different days. The last to go says how the entity ended."""
        ids = self._absent("id")
        return self._absent(name)[::-1][lookup.index_in(ids, ids[::-1].copy())]

    def _absent(self, name: str) -> np.ndarray:
        return self.absent[name].to_numpy()
