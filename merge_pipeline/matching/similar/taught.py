"""A taught model: the weights that were learned without labels, shifted by what a steward's answers showed.

A pair has two *traits* for each field, each from -1 for values with nothing in common to +1 for equal ones. One is the
field's level, and the other the cosine of its words. The model has some bits for each trait:

                      trait   bits   shift
    any pair           1      -2.0   -2.0
    address, level     0.4    +1.5   +0.6
    address, words    -0.5    +3.0   -1.5     so a pair that weighed +2.0 now weighs -0.9, and is not joined

The shift is small beside the weight of a sure pair, so it moves only the doubtful ones. lessons.py finds the bits.
"""

from dataclasses import dataclass

import numpy as np

from merge_pipeline.columns.arrays import Floats, Ints
from merge_pipeline.matching.similar.by_fields import PAIRS_AT_ONCE, FieldScorer
from merge_pipeline.matching.similar.by_text import TextScorer
from merge_pipeline.matching.similar.compared_field import EQUAL, NO_VALUE
from merge_pipeline.matching.similar.relatives import are_ruled_out
from merge_pipeline.matching.similar.scorer import DOUBTFUL
from merge_pipeline.spec.weights import Taught

ANSWERS = "(a steward's answers)"
OUT_OF_REACH = -20  # bits. A pair with less is neither shifted nor asked about
# Where a pair that was held back starts. Relatives are many, so a few answers about other pairs must not join them all.
_HELD_BACK = -5


@dataclass(frozen=True)
class Traits:
    """Of those of some pairs that answers can move.

    The others are too far apart, or are one row twice, or their types rule them out, which no answer undoes.
    """

    pair: Ints  # their positions among the given pairs
    start: Floats  # the strength that is shifted
    values: Floats  # a line for each pair: 1, and then each field's level and words

    @classmethod
    def of(cls, scorer: FieldScorer | TextScorer, left: Ints, right: Ints, strengths: Floats) -> "Traits":
        """From pairs of rows, with their untaught strengths."""
        rows = scorer.rows
        pair = np.flatnonzero((strengths > OUT_OF_REACH) & (left != right))
        left = left[pair]
        right = right[pair]
        levels = rows.levels(left, right)
        values = np.zeros((len(pair), 1 + 2 * len(rows.fields)))
        values[:, 0] = 1
        for line, field in enumerate(rows.fields):
            both = np.flatnonzero(levels[line] != NO_VALUE)
            cosine = field.values.vectors.cosine(field.codes[left[both]], field.codes[right[both]])
            values[both, 1 + 2 * line] = 2 * levels[line, both] / EQUAL - 1
            values[both, 2 + 2 * line] = 2 * cosine - 1
        if isinstance(scorer, FieldScorer):
            may_match = ~are_ruled_out(rows, left, right, rows.agreements(left, right, levels))
        else:
            may_match = ~rows.are_ruled_out(left, right)
        start = np.where(strengths[pair] == DOUBTFUL, _HELD_BACK, strengths[pair])
        return cls(pair, start, values).take(np.flatnonzero(may_match))

    def take(self, chosen: Ints) -> "Traits":
        return Traits(self.pair[chosen], self.start[chosen], self.values[chosen])


@dataclass(frozen=True)
class TaughtScorer:
    untaught: FieldScorer | TextScorer
    taught: Taught
    cut: float = 0

    def strengths(self, left: Ints, right: Ints) -> Floats:
        return self.shifted(left, right, self.untaught.strengths(left, right))

    def shifted(self, left: Ints, right: Ints, strengths: Floats) -> Floats:
        """From the pairs' untaught strengths."""
        of_fields = (self.taught.fields.get(field.name, (0, 0)) for field in self.untaught.rows.fields)
        bits = np.array([self.taught.any_pair, *(one for two in of_fields for one in two)])
        shifted = strengths.copy()
        for start in range(0, len(left), PAIRS_AT_ONCE):
            some = slice(start, start + PAIRS_AT_ONCE)
            traits = Traits.of(self.untaught, left[some], right[some], strengths[some])
            # A product of matrices might round two equal pairs differently, and so break a tie.
            shifted[start + traits.pair] = traits.start + (traits.values * bits).sum(axis=1)
        # A pair that the answers do not set free is still held back, and so still listed for review.
        return np.where((strengths == DOUBTFUL) & (shifted < self.cut), DOUBTFUL, shifted)

    def linkage(self, strengths: Floats, meeting: Ints, count: int) -> Floats:
        return self.untaught.linkage(strengths, meeting, count)

    def scores(self, strengths: Floats) -> Floats:
        return self.untaught.scores(strengths)

    def parts(self, left: Ints, right: Ints) -> dict[str, Floats]:
        strengths = self.untaught.strengths(left, right)
        shifted = self.shifted(left, right, strengths)
        shift = np.subtract(shifted, strengths, out=np.zeros(len(left)), where=np.isfinite(strengths))
        return self.untaught.parts(left, right) | {ANSWERS: shift}
