"""A tier without a threshold: choosing its method, and learning its weights."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from merge_pipeline.columns.arrays import NONE, Floats, Ints
from merge_pipeline.matching.similar.by_fields import FieldScorer, learn_field_weights
from merge_pipeline.matching.similar.by_text import LEAST_TRUE_SHARE, Rivals, TextScorer, learn_cut
from merge_pipeline.matching.similar.rows import ENOUGH_ROWS, ComparedRows
from merge_pipeline.matching.similar.scorer import Scorer
from merge_pipeline.matching.similar.search import Search
from merge_pipeline.matching.similar.taught import TaughtScorer
from merge_pipeline.matching.similar.threshold import ThresholdScorer
from merge_pipeline.spec.merge import SimilarTier
from merge_pipeline.spec.weights import FieldWeights, Taught, TextWeights, TierModel

_ENOUGH_FIELDS = 3  # to share, however many are compared. What is missing adds no weight anyway
_WORDS_IN_A_TITLE = 4
_MOSTLY = 0.9
_TELLING_BITS = 2  # a field with less, such as sex or country, is too little to learn another's weights from
_FOUND_BY_FIELDS = 0.7  # of the rows that text finds a match for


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


def score_candidates(search: Search, frozen: TierModel | None) -> Scored:
    if not (weights := field_weights(search, frozen)):
        return by_the_better_method(search, frozen, None)
    scorer = field_scorer(search.tier, search.rows, weights)
    left, right = search.pairs_by_fields
    return by_the_better_method(search, frozen, Scored(scorer, left, right, scorer.strengths(left, right)))


def field_weights(search: Search, frozen: TierModel | None) -> FieldWeights | None:
    """They are learned from the pairs that the other fields show to match, so one field alone has none."""
    if frozen:
        return frozen.by_fields
    rows = search.rows
    others = [field for field in rows.fields if field is not rows.title]
    is_all_there_is = all(field.information < min(_TELLING_BITS, rows.title.information / 3) for field in others)
    if is_all_there_is and rows.title.values.amounts is None:
        return None
    return learn_field_weights(rows, *search.sample(), search.unique)


def by_the_better_method(search: Search, frozen: TierModel | None, by_fields: Scored | None) -> Scored:
    """Titles with little beside them go by text. That shows when it matches many rows that the fields miss."""
    if not by_fields:
        return _by_text(search, frozen.by_text if frozen else None)[0]
    rows = search.rows
    has_titles = rows.title.values.mean_words >= _WORDS_IN_A_TITLE and np.mean(rows.title.codes != NONE) > _MOSTLY
    if frozen or not has_titles or not rows.has_several_sources:
        return by_fields
    by_text, true_share = _by_text(search, None)
    finds_more = true_share >= LEAST_TRUE_SHARE and by_fields.rows_matched < _FOUND_BY_FIELDS * by_text.rows_matched
    return by_text if finds_more else by_fields


def _by_text(search: Search, weights: TextWeights | None) -> tuple[Scored, float]:
    rows = search.rows
    left, right = search.pairs_by_text()
    weights, true_share = (weights, 1) if weights else learn_cut(rows, left, right)
    scorer = TextScorer(rows, Rivals.among(rows, left, right), weights, search.tier.min_fields or 1)
    return Scored(scorer, left, right, scorer.strengths(left, right)), true_share


def scorer_for(tier: SimilarTier, model: TierModel | None, rows: ComparedRows, rivals: Callable[[], Rivals]) -> Scorer:
    """With weights that are known already. Only scoring by text asks for the rivals."""
    scorer: FieldScorer | TextScorer
    if model and model.by_fields:
        scorer = field_scorer(tier, rows, model.by_fields)
    elif model and model.by_text:
        scorer = TextScorer(rows, rivals(), model.by_text, tier.min_fields or 1)
    else:
        return ThresholdScorer.of(tier, tier.threshold or 1, rows)
    return TaughtScorer(scorer, model.taught) if model.taught else scorer


def field_scorer(tier: SimilarTier, rows: ComparedRows, weights: FieldWeights) -> FieldScorer:
    least = min(len(rows.fields) // 2 + 1, _ENOUGH_FIELDS)
    return FieldScorer(rows, weights, tier.min_fields or (least if rows.day_count < ENOUGH_ROWS else 1))
