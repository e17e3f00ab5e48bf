"""What clustering needs of any way to score pairs of rows."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from merge_pipeline.columns import groups
from merge_pipeline.columns.arrays import Floats, Ints, Mask

CHANCE = "(before any field)"  # the part of a pair's weight that is the same for all pairs
HELD_BACK = "(held back for review)"  # the part that brings a doubtful pair down to DOUBTFUL
TWINS = "(identical rows)"  # the part that makes two identical rows the best match of each other
DOUBTFUL = -1.0  # bits, which makes a near miss
_SUREST = 300  # bits. Beyond them, a float cannot tell one probability from another


class Scorer(Protocol):
    @property
    def cut(self) -> float:
        """The least strength at which rows are joined."""

    def strengths(self, left: Ints, right: Ints) -> Floats:
        """Higher is more alike. NaN, where two rows share too few fields to say."""

    def linkage(self, strengths: Floats, meeting: Ints, count: int) -> Floats:
        """The strength of each of `count` meetings of two clusters, from those of their members' pairs."""

    def scores(self, strengths: Floats) -> Floats:
        """As people are shown them, from 0 to 1."""

    def parts(self, left: Ints, right: Ints) -> dict[str, Floats]:
        """What a learned strength is the sum of, in bits. NaN, for a pair that has no such part."""


def probability(bits: Floats) -> Floats:
    """A weight in bits is the base-2 logarithm of the odds."""
    return 1 / (1 + np.exp2(-np.clip(bits, -_SUREST, _SUREST)))


def held_back(strengths: Floats, is_doubtful: Mask) -> Floats:
    return np.where(is_doubtful & (strengths > DOUBTFUL), DOUBTFUL, strengths)


def with_held_back(parts: dict[str, Floats], is_doubtful: Mask) -> dict[str, Floats]:
    strengths = np.sum(list(parts.values()), axis=0)
    return parts | {HELD_BACK: held_back(strengths, is_doubtful) - strengths}


def means(values: Floats, group: Ints, count: int) -> Floats:
    """NaN is left out, and a group with nothing else has NaN."""
    is_known = ~np.isnan(values)
    sizes = np.bincount(group[is_known], minlength=count)
    return np.bincount(group[is_known], values[is_known], count) / np.where(sizes, sizes, np.nan)


@dataclass(frozen=True)
class ByPlace:
    """A scorer of distinct rows, which is asked about their members' places.

    A row that is alike enough to another is alike enough to its own twin. Twins are then joined first, and go on as
    one. So giving every row twice changes nothing.
    """

    scorer: Scorer
    row: Ints  # for each place
    best_match: Floats  # for each row, the strength of its best pair that passes the cut, or -inf

    @classmethod
    def of(cls, scorer: Scorer, row: Ints, left: Ints, right: Ints, strengths: Floats) -> "ByPlace":
        """From scored pairs of rows."""
        best_match = np.full(groups.size(row), -np.inf)
        passes = strengths >= scorer.cut
        for side in (left, right):
            np.maximum.at(best_match, side[passes], strengths[passes])
        return cls(scorer, row, best_match)

    @property
    def cut(self) -> float:
        return self.scorer.cut

    def strengths(self, left: Ints, right: Ints) -> Floats:
        strengths = self.scorer.strengths(self.row[left], self.row[right])
        return strengths + self._for_twins(left, right, strengths)

    def linkage(self, strengths: Floats, meeting: Ints, count: int) -> Floats:
        return self.scorer.linkage(strengths, meeting, count)

    def scores(self, strengths: Floats) -> Floats:
        return self.scorer.scores(strengths)

    def parts(self, left: Ints, right: Ints) -> dict[str, Floats]:
        parts = self.scorer.parts(self.row[left], self.row[right])
        more = self._for_twins(left, right, np.sum(list(parts.values()), axis=0))
        return parts | {TWINS: np.where(more, more, np.nan)} if more.any() else parts

    def _for_twins(self, left: Ints, right: Ints, strengths: Floats) -> Floats:
        """The bits that put two twins just ahead of their row's best match."""
        least = np.where(self.row[left] == self.row[right], self.best_match[self.row[left]] + 1, -np.inf)
        return np.subtract(least, strengths, out=np.zeros(len(left)), where=least > strengths)
