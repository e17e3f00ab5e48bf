"""How alike two rows are: the weighted mean similarity of the fields that both have."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray
from rapidfuzz import distance, process

from merge_pipeline.columns import arrays
from merge_pipeline.columns.arrays import Ints
from merge_pipeline.columns.text import rewrite
from merge_pipeline.members import keys
from merge_pipeline.members.members import Members
from merge_pipeline.spec import Spec
from merge_pipeline.spec.tiers import SimilarTier

Scores = NDArray[np.float32]
ROUNDING = 1e-6
_MEASURES: dict[str, Any] = {
    "levenshtein": distance.Levenshtein.normalized_similarity,
    "damerau_levenshtein": distance.OSA.normalized_similarity,
    "indel": distance.Indel.normalized_similarity,
    "jaro_winkler": distance.JaroWinkler.normalized_similarity,
    "token_sort": distance.Levenshtein.normalized_similarity,
}


@dataclass(frozen=True)
class ComparedField:
    codes: Ints
    texts: NDArray[np.object_]  # for each code
    weight: float
    measure: Callable[..., float] | None  # None for exact

    def similarity(self, left: Ints, right: Ints) -> Scores:
        """Of pairs of codes. Where either is empty it is 0."""
        scores = ((left == right) & (left >= 0)).astype(np.float32)
        if self.measure and len(differ := np.flatnonzero((left != right) & (left >= 0) & (right >= 0))):
            pairs = (self.texts[codes[differ]].tolist() for codes in (left, right))
            scores[differ] = process.cpdist(*pairs, scorer=self.measure, dtype=np.float32, workers=-1)
        return scores


@dataclass(frozen=True)
class Scorer:
    columns: list[ComparedField]
    min_fields: int

    @classmethod
    def of(cls, spec: Spec, tier: SimilarTier, members: Members) -> "Scorer":
        columns = arrays.in_parallel(functools.partial(_column, spec, tier, members), tier.fields)
        # Fields with many values rule out the most pairs, so they go first.
        columns.sort(key=lambda column: (-column.weight, -len(column.texts)))
        return cls(columns, tier.min_fields or (len(columns) + 1) // 2)

    def for_rows(self, rows: Ints) -> "Scorer":
        return Scorer(
            [ComparedField(c.codes[rows], c.texts, c.weight, c.measure) for c in self.columns], self.min_fields
        )

    def score(self, left: Ints, right: Ints, floor: float = 0) -> Scores:
        """NaN where too few fields are shared. A pair is given up, as 0, once it cannot reach `floor`."""
        shared, total = np.zeros(len(left), np.int16), np.zeros(len(left), np.float32)
        codes = [(column.codes[left], column.codes[right]) for column in self.columns]
        for column, (ours, theirs) in zip(self.columns, codes, strict=True):
            both = (ours >= 0) & (theirs >= 0)
            shared += both
            total += both * np.float32(column.weight)
        alive = np.flatnonzero(shared >= self.min_fields)
        lost, may_lose = np.zeros(len(alive), np.float32), total[alive] * np.float32(1 - floor + ROUNDING)
        for column, (all_ours, all_theirs) in zip(self.columns, codes, strict=True):
            ours, theirs = all_ours[alive], all_theirs[alive]
            lost += ((ours >= 0) & (theirs >= 0)) * (1 - column.similarity(ours, theirs)) * np.float32(column.weight)
            if not (going := lost <= may_lose).all():
                alive, lost, may_lose = alive[going], lost[going], may_lose[going]
        scores = np.where(shared >= self.min_fields, np.float32(0), np.float32(np.nan))
        scores[alive] = 1 - lost / total[alive]
        return scores


def _column(spec: Spec, tier: SimilarTier, members: Members, field: str) -> ComparedField:
    measure = tier.measures.get(field, tier.measure)
    encoded = pc.dictionary_encode(keys.comparable(members.column(field), spec.field(field), composed=True))
    texts = encoded.dictionary
    if measure == "token_sort":
        texts = rewrite(texts, lambda text: " ".join(sorted(text.replace(",", " ").split())))
    codes = encoded.indices.fill_null(-1).to_numpy()
    return ComparedField(
        codes, texts.to_numpy(zero_copy_only=False), tier.weights.get(field, 1), _MEASURES.get(measure)
    )
