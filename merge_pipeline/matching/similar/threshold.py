"""A tier with a threshold: two rows score the weighted mean similarity of the fields that both have."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from merge_pipeline.columns import arrays
from merge_pipeline.columns.arrays import Floats, Ints
from merge_pipeline.matching.similar.compared_field import ComparedField
from merge_pipeline.matching.similar.rows import ComparedRows
from merge_pipeline.matching.similar.scorer import means
from merge_pipeline.spec.merge import SimilarTier

ROUNDING = 1e-6


@dataclass(frozen=True)
class MeasuredField:
    codes: Ints
    weight: float
    of_different_values: Callable[[Ints, Ints], Floats] | None  # None for exact

    def similarity(self, left: Ints, right: Ints) -> Floats:
        """Of pairs of codes. Where either is empty it is 0."""
        scores = ((left == right) & (left >= 0)).astype(np.float64)
        if self.of_different_values and len(differ := np.flatnonzero((left != right) & (left >= 0) & (right >= 0))):
            scores[differ] = self.of_different_values(left[differ], right[differ])
        return scores


@dataclass(frozen=True)
class ThresholdScorer:
    columns: list[MeasuredField]
    min_fields: int
    cut: float

    @classmethod
    def of(cls, tier: SimilarTier, threshold: float, rows: ComparedRows) -> "ThresholdScorer":
        # Fields with many values rule out the most pairs, so they go first.
        fields = sorted(
            rows.fields, key=lambda field: (-tier.weights.get(field.name, 1), -field.values.statistics.distinct)
        )
        return cls(
            arrays.in_parallel(functools.partial(_measured, tier), fields),
            min(tier.least_fields, len(fields)),
            threshold - ROUNDING,
        )

    def for_rows(self, rows: Ints) -> "ThresholdScorer":
        return replace(self, columns=[replace(column, codes=column.codes[rows]) for column in self.columns])

    def strengths(self, left: Ints, right: Ints, floor: float = 0) -> Floats:
        """A pair is given up, as 0, once it cannot reach `floor`."""
        shared = np.zeros(len(left), np.int16)
        total = np.zeros(len(left))
        codes = [(column.codes[left], column.codes[right]) for column in self.columns]
        for column, (ours, theirs) in zip(self.columns, codes, strict=True):
            both = (ours >= 0) & (theirs >= 0)
            shared += both
            total += both * column.weight
        alive = np.flatnonzero(shared >= self.min_fields)
        lost = np.zeros(len(alive))
        may_lose = total[alive] * (1 - floor + ROUNDING)
        for column, (all_ours, all_theirs) in zip(self.columns, codes, strict=True):
            ours = all_ours[alive]
            theirs = all_theirs[alive]
            lost += ((ours >= 0) & (theirs >= 0)) * (1 - column.similarity(ours, theirs)) * column.weight
            if not (going := lost <= may_lose).all():
                alive = alive[going]
                lost = lost[going]
                may_lose = may_lose[going]
        scores = np.where(shared >= self.min_fields, 0, np.nan)
        scores[alive] = 1 - lost / total[alive]
        return scores

    def linkage(self, strengths: Floats, meeting: Ints, count: int) -> Floats:
        return means(strengths, meeting, count)

    def scores(self, strengths: Floats) -> Floats:
        return strengths

    def parts(self, left: Ints, right: Ints) -> dict[str, Floats]:
        return {}


def _measured(tier: SimilarTier, field: ComparedField) -> MeasuredField:
    measure = tier.measures.get(field.name, tier.measure)
    weight = tier.weights.get(field.name, 1)
    if measure == "exact":
        return MeasuredField(field.codes, weight, None)
    if field.name in tier.measures:  # which asks for its spelling, whatever its type
        return MeasuredField(field.codes, weight, functools.partial(field.values.spelled_alike, measure=measure))
    return MeasuredField(field.codes, weight, functools.partial(field.kind.similarity, field.values, measure=measure))
