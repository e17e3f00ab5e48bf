"""A tier without a threshold: choosing its method, and learning its weights."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from merge_pipeline.columns.arrays import NONE, Floats, Ints
from merge_pipeline.matching.similar.by_fields import FieldScorer, learn_field_weights
from merge_pipeline.matching.similar.by_text import LEAST_TRUE_SHARE, TextScorer, learn_cut
from merge_pipeline.matching.similar.rows import ENOUGH_ROWS, ComparedRows
from merge_pipeline.matching.similar.scorer import Scorer
from merge_pipeline.matching.similar.taught import TaughtScorer
from merge_pipeline.matching.similar.threshold import ThresholdScorer
from merge_pipeline.spec.merge import SimilarTier
from merge_pipeline.spec.weights import FieldWeights, Taught, TextWeights, TierModel

_ENOUGH_FIELDS = 3  # to share, however many are compared. What is missing adds no weight anyway
_WORDS_IN_A_TITLE = 4
_MOSTLY = 0.9
_TELLING_BITS = 2  # a field with less, such as sex or country, is too little to learn another's weights from
_FOUND_BY_FIELDS = 0.7  # of the rows that text finds a match for

# From codes that keep rows apart, to candidate pairs.
FindPairs = Callable[[Ints], tuple[Ints, Ints]]


@dataclass(frozen=True)
class Scored:
    scorer: FieldScorer | TextScorer
    left: Ints
    right: Ints
    strengths: Floats

    @property
    def rows_matched(self) -> int:
        """With a row of another source."""
        source = self.scorer.rows.source
        likely = (self.strengths >= self.scorer.cut) & (source[self.left] != source[self.right])
        return len(np.union1d(self.left[likely], self.right[likely]))

    def model(self, tier: SimilarTier, taught: Taught | None) -> TierModel:
        method = "by_fields" if isinstance(self.scorer, FieldScorer) else "by_text"
        return TierModel.model_validate({"similar": tier.fields, method: self.scorer.weights, "taught": taught})


def score_candidates(
    rows: ComparedRows, find_pairs: FindPairs, unique: Ints, tier: SimilarTier, frozen: TierModel | None
) -> Scored:
    """Fields' weights are learned from the pairs that the other fields show to match, so one field is not enough. Nor
    are titles with little beside them: that shows when text finds clear matches for many rows that the fields miss.
    """

    def by_fields(weights: FieldWeights | None) -> Scored:
        # Pairs within a unique source are wanted too, since they show what strangers look like.
        left, right = find_pairs(np.full(rows.count, NONE))
        scorer = _field_scorer(tier, rows, weights or learn_field_weights(rows, left, right, unique))
        return Scored(scorer, left, right, scorer.strengths(left, right))

    def by_text(weights: TextWeights | None) -> tuple[Scored, float]:
        left, right = find_pairs(rows.source if rows.has_several_sources else np.full(rows.count, NONE))
        weights, true_share = (weights, 1) if weights else learn_cut(rows, left, right)
        scorer = TextScorer.of(rows, left, right, weights, tier.min_fields or 1)
        return Scored(scorer, left, right, scorer.strengths(left, right)), true_share

    if frozen:
        return by_fields(frozen.by_fields) if frozen.by_fields else by_text(frozen.by_text)[0]
    others = [field for field in rows.fields if field is not rows.title]
    is_all_there_is = all(field.information < min(_TELLING_BITS, rows.title.information / 3) for field in others)
    if is_all_there_is and rows.title.values.amounts is None:
        return by_text(None)[0]
    of_fields = by_fields(None)
    has_titles = rows.title.values.mean_words >= _WORDS_IN_A_TITLE and np.mean(rows.title.codes != NONE) > _MOSTLY
    if not has_titles or not rows.has_several_sources:
        return of_fields
    of_text, true_share = by_text(None)
    finds_more = true_share >= LEAST_TRUE_SHARE and of_fields.rows_matched < _FOUND_BY_FIELDS * of_text.rows_matched
    return of_text if finds_more else of_fields


def scorer_for(tier: SimilarTier, model: TierModel | None, rows: ComparedRows, left: Ints, right: Ints) -> Scorer:
    """With weights that are known already, for these candidate pairs."""
    scorer: FieldScorer | TextScorer
    if model and model.by_fields:
        scorer = _field_scorer(tier, rows, model.by_fields)
    elif model and model.by_text:
        scorer = TextScorer.of(rows, left, right, model.by_text, tier.min_fields or 1)
    else:
        return ThresholdScorer.of(tier, tier.threshold or 1, rows)
    return TaughtScorer(scorer, model.taught) if model.taught else scorer


def _field_scorer(tier: SimilarTier, rows: ComparedRows, weights: FieldWeights) -> FieldScorer:
    least = min(len(rows.fields) // 2 + 1, _ENOUGH_FIELDS)
    return FieldScorer(rows, weights, tier.min_fields or (least if rows.count < ENOUGH_ROWS else 1))
