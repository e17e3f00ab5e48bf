"""A taught model: the weights that were learned without labels, shifted by what a steward's answers showed."""

from dataclasses import dataclass

import numpy as np

from merge_pipeline.columns.arrays import NONE, Floats, Ints
from merge_pipeline.matching.similar.by_fields import FieldScorer
from merge_pipeline.matching.similar.by_text import TextScorer
from merge_pipeline.matching.similar.scorer import DOUBTFUL
from merge_pipeline.spec.weights import Taught

ANSWERS = "(a steward's answers)"
Trait = tuple[str | None, str]  # a field, or None for the pair as a whole, and what is measured


def traits(scorer: FieldScorer | TextScorer, left: Ints, right: Ints, strengths: Floats) -> dict[Trait, Floats]:
    found: dict[Trait, Floats] = {(None, "any"): np.ones(len(left))}
    for field in scorer.rows.fields:
        both = np.flatnonzero((field.codes[left] != NONE) & (field.codes[right] != NONE))
        found[field.name, "words"] = np.zeros(len(left))
        found[field.name, "words"][both] = (
            2 * field.values.vectors.cosine(field.codes[left[both]], field.codes[right[both]]) - 1
        )
    return found


@dataclass(frozen=True)
class TaughtScorer:
    untaught: FieldScorer | TextScorer
    taught: Taught
    cut: float = 0

    def strengths(self, left: Ints, right: Ints) -> Floats:
        return self.shifted(left, right, self.untaught.strengths(left, right))

    def shifted(self, left: Ints, right: Ints, strengths: Floats) -> Floats:
        """From the pairs' untaught strengths."""
        shifted = strengths.copy()
        for (field, name), values in traits(self.untaught, left, right, strengths).items():
            shifted += (self.taught.fields.get(field, {}) if field else self.taught.pair).get(name, 0) * values
        return np.where((strengths == DOUBTFUL) & (shifted < self.cut), DOUBTFUL, shifted)

    def linkage(self, strengths: Floats, meeting: Ints, count: int) -> Floats:
        return self.untaught.linkage(strengths, meeting, count)

    def scores(self, strengths: Floats) -> Floats:
        return self.untaught.scores(strengths)

    def parts(self, left: Ints, right: Ints) -> dict[str, Floats]:
        parts = self.untaught.parts(left, right)
        strengths = self.untaught.strengths(left, right)
        is_finite = np.isfinite(strengths)
        shift = np.subtract(self.shifted(left, right, strengths), strengths, out=np.zeros(len(left)), where=is_finite)
        return parts | {ANSWERS: shift}
