"""Where matching has got to. Its arrays are in order of arrival."""

import numpy as np

from merge_pipeline.columns import groups
from merge_pipeline.columns.arrays import Ints
from merge_pipeline.matching.clusters import Outcome
from merge_pipeline.matching.keybook import KeyBook
from merge_pipeline.matching.review import Doubts
from merge_pipeline.sources.members import Members
from merge_pipeline.spec import Spec


class Placement:
    def __init__(self, spec: Spec, members: Members, book: KeyBook) -> None:
        self.spec, self.members, self.book = spec, members, book
        self.cluster: Ints = np.full(members.count, -1, np.int32)
        self.tier: Ints = np.full(members.count, -1, np.int8)
        self.outcome: Ints = np.full(members.count, Outcome.KEYLESS, np.int8)
        self.score = np.zeros(members.count, np.float32)
        self.holders = book.holders(self.cluster[:0], self.cluster[:0], 0)
        self.doubts = Doubts(book)

    @property
    def count(self) -> int:
        return int(self.holders.shape[1])

    def found(self, holders: Ints) -> Ints:
        numbers = np.arange(self.count, self.count + holders.shape[1], dtype=np.int32)
        self.holders = np.hstack([self.holders, holders])
        return numbers

    def place_keyless(self) -> None:
        rows = np.flatnonzero(self.cluster < 0).astype(np.int32)
        self.cluster[rows] = self.found(self.book.holders(rows, np.arange(len(rows)), len(rows)))

    def unite(self, left: Ints, right: Ints) -> Ints:
        """Make each pair of clusters one. Gives each cluster's new number; those left empty hold no key."""
        label = groups.join_sets(np.arange(self.count, dtype=np.int32), left, right)
        emptied = np.flatnonzero(label != np.arange(self.count))
        for holder in self.holders:
            np.minimum.at(holder, label[emptied], holder[emptied])
            holder[emptied] = self.book.nobody
        self.cluster = np.append(label, np.int32(-1))[self.cluster]
        return label

    def in_member_order(self, values: np.ndarray) -> np.ndarray:
        ordered = np.empty_like(values)
        ordered[self.book.member] = values
        return ordered
