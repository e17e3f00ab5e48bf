"""Finding the bits of a taught model from answers, and choosing the pairs to ask about next.

    weight   name   address   answer
    +3       +1.0   -0.6      different
    +2       +0.8   -0.7      different     so the address should count for more, and the name for less
    -1       -0.5   +1.0      same
    +14      +1.0   +1.0      same          as was expected, so it teaches nothing

This is logistic regression on the pairs' traits, with each pair's untaught weight as an offset. Each trait's bits are
expected to be near zero. So a few answers change little, and one wrong answer can move a trait by a bit at most.

A good question is a pair that could go either way, and whose traits are unlike those of the pairs that are answered.
"""

from dataclasses import dataclass

import numpy as np

from merge_pipeline.columns.arrays import Floats, Ints, Mask
from merge_pipeline.matching.similar.by_fields import FieldScorer
from merge_pipeline.matching.similar.by_text import ODDS_AT_THE_CUT, TextScorer
from merge_pipeline.matching.similar.scorer import probability
from merge_pipeline.matching.similar.taught import Traits

_USUAL_BITS = 1.2  # the standard deviation of a trait's bits, before any answer
_SHORTLIST = 3000  # of the least certain pairs, among which the questions are chosen
_MOST_STEPS = 100
_CLOSE_ENOUGH = 1e-4  # bits
_LN_2 = np.log(2)


@dataclass(frozen=True)
class Lesson:
    bits: Floats  # for each trait
    doubt: Floats  # their covariance: how much is still unknown of them
    at_the_cut: float  # the true weight of a pair whose strength is 0

    @classmethod
    def of(cls, scorer: FieldScorer | TextScorer, answered: Traits, is_same: Mask) -> "Lesson":
        """By Newton's method. A step that would make the fit worse is halved."""
        # By text, pairs are joined that are somewhat less likely than not. Answers must not take that for a mistake.
        at_the_cut = np.log2(ODDS_AT_THE_CUT) if isinstance(scorer, TextScorer) else 0
        start = answered.start + at_the_cut
        traits = answered.values
        prior = np.eye(traits.shape[1]) / _USUAL_BITS**2

        def misfit(bits: Floats) -> float:
            against_the_answer = np.where(is_same, -_LN_2, _LN_2) * (start + traits @ bits)
            return float(np.logaddexp(0, against_the_answer).sum() + bits @ prior @ bits / 2)

        bits = np.zeros(len(prior))
        for _ in range(_MOST_STEPS):
            likely = probability(start + traits @ bits)
            doubt = np.linalg.inv(prior + (traits.T * _information(likely)) @ traits).astype(np.float64)
            step = doubt @ (_LN_2 * traits.T @ (is_same - likely) - prior @ bits)
            if np.abs(step).max() < _CLOSE_ENOUGH:
                break
            while misfit(bits + step) > misfit(bits):
                step /= 2
            bits = bits + step
        return cls(bits, doubt, at_the_cut)

    def probabilities(self, pairs: Traits) -> Floats:
        return probability(pairs.start + self.at_the_cut + pairs.values @ self.bits)

    def best_questions(self, pairs: Traits, entities: Ints, count: int) -> Ints:
        """Positions among the pairs. `entities` has the two of each pair, and none comes up twice.

        Each question is taken to be answered before the next is chosen, so that they are not all of one kind.
        """
        information = _information(self.probabilities(pairs))
        shortlist = np.argsort(-information, kind="stable")[:_SHORTLIST]
        doubt = self.doubt
        chosen: list[int] = []
        while len(shortlist) and len(chosen) < count:
            traits = pairs.values[shortlist]
            unknown = traits @ doubt
            gain = information[shortlist] * (unknown * traits).sum(axis=1)
            best = gain.argmax()
            chosen.append(shortlist[best])
            doubt = doubt - np.outer(unknown[best], unknown[best]) * information[chosen[-1]] / (1 + gain[best])
            shortlist = shortlist[~np.isin(entities[shortlist], entities[chosen[-1]]).any(axis=1)]
        return np.array(chosen, np.int64)


def _information(likely: Floats) -> Floats:
    """How much an answer says about a pair's weight. That is most where it could go either way."""
    return _LN_2**2 * likely * (1 - likely)
