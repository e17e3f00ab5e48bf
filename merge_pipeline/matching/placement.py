"""Where matching has got to: the clusters so far, and how each member that has arrived was placed."""

import datetime as dt

import numpy as np

from merge_pipeline.columns import groups
from merge_pipeline.columns.arrays import NONE, Ints, Mask
from merge_pipeline.matching.exact.key_table import KeyTable
from merge_pipeline.matching.exact.member_keys import MemberKeys
from merge_pipeline.matching.review.items import Ambiguity, ReviewItems
from merge_pipeline.matching.separating import KeptApart
from merge_pipeline.matching.vetoes import Meetings, Side, Vetoes
from merge_pipeline.records.clusters import Outcome
from merge_pipeline.records.tables import EVIDENCE
from merge_pipeline.sources.members import Members
from merge_pipeline.spec import Spec
from merge_pipeline.spec.weights import TierModel


class Placement:
    def __init__(self, spec: Spec, members: Members, day: dt.date, keys: MemberKeys) -> None:
        self.spec = spec
        self.members = members
        self.day = day
        self.keys = keys
        self.vetoes = Vetoes(spec, members)
        self.kept_apart = KeptApart.of(spec, members, day)
        self.review = ReviewItems()
        self.evidence = [EVIDENCE.empty_table()]
        self.models: list[TierModel] = []
        self.ambiguities: list[Ambiguity] = []

        # For each member:
        self.cluster: Ints = np.full(members.count, NONE, np.int32)
        self.tier: Ints = np.full(members.count, NONE, np.int8)
        self.outcome: Ints = np.full(members.count, Outcome.KEYLESS, np.int8)
        self.score = np.zeros(members.count, np.float32)

        # There is room for every member to found a cluster. Memory that is never written to costs nothing.
        shape = (len(keys.columns), members.count)
        self._room = KeyTable(np.zeros(shape, np.int32), np.zeros(shape, np.int32))
        self.cluster_count = 0

    @property
    def cluster_keys(self) -> KeyTable:
        return self._room.part(slice(self.cluster_count))

    def clash(self, one: Ints, other: Ints, tier: int | None) -> Mask:
        """For pairs of clusters, whether a decisive key or a veto forbids this tier to make them one."""
        side = Side(self.keys, self.cluster_keys, self.cluster)
        return Meetings(side, one, side, other).clash(self.spec.merge.decisive_tiers(), self.vetoes, tier)

    def are_kept_apart(self, one: Ints, other: Ints) -> Mask:
        """For pairs of clusters."""
        return self.kept_apart.between(self.cluster, one, other)

    def new_clusters(self, count: int) -> Ints:
        """The numbers of new clusters, which have no keys yet."""
        new = slice(self.cluster_count, self.cluster_count + count)
        self._room.clear(new)
        self.cluster_count = new.stop
        return np.arange(new.start, new.stop, dtype=np.int32)

    def place_keyless(self) -> None:
        """A row with no tier is a cluster of its own. It may still have some of a tier's fields."""
        arrival = np.concatenate(
            [
                np.arange(wave.start, wave.stop, dtype=np.int32)
                for (_, tier), wave in self.keys.waves.items()
                if tier == len(self.spec.merge.tiers)
            ]
        )
        self.place_alone(arrival[self.cluster[self.keys.arrivals[arrival]] == NONE])

    def place_alone(self, arrival: Ints) -> None:
        """Members, by their places in the order of arrival."""
        self._place(arrival, self.new_clusters(len(arrival)))

    def put_back(self, cluster: Ints) -> None:
        """Start again with these clusters, numbered from 0. Members after the last of `cluster` stay unplaced."""
        self.cluster_count = 0
        self.new_clusters(groups.size(cluster))
        arrival = np.flatnonzero(self.keys.arrivals < len(cluster)).astype(np.int32)
        self._place(arrival, cluster[self.keys.arrivals[arrival]])

    def _place(self, arrival: Ints, cluster: Ints) -> None:
        members = self.keys.arrivals[arrival]
        self.cluster[members] = cluster
        self.cluster_keys.take_on_rows(self.keys, members, arrival, cluster)

    def unite(self, left: Ints, right: Ints) -> Ints:
        """Make each pair of clusters one. Gives each cluster's new number. Those that are left empty hold no key."""
        numbers = np.arange(self.cluster_count, dtype=np.int32)
        new_number = groups.join_sets(numbers, left, right)
        emptied = np.flatnonzero(new_number != numbers)
        self.cluster_keys.take_on(self.keys, self.cluster_keys.part(emptied), new_number[emptied])
        self.cluster_keys.clear(emptied)
        self.cluster = np.append(new_number, np.int32(NONE))[self.cluster]
        return new_number
