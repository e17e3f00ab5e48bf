"""The pairs of rows that a learning tier may join or list, and the model that scored them.

Finding and scoring them is most of the work of such a day. No override has a say in it, so after a steward's decision
the day is rebuilt from the candidates that the last run found.
"""

import hashlib
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from merge_pipeline.columns.arrays import Floats, Ints, Mask
from merge_pipeline.matching.similar.by_text import Rivals, TextScorer
from merge_pipeline.matching.similar.learning import Scored
from merge_pipeline.matching.similar.scorer import probability
from merge_pipeline.matching.similar.search import Search
from merge_pipeline.matching.similar.taught import TaughtScorer
from merge_pipeline.spec.merge import SimilarTier
from merge_pipeline.spec.weights import Taught, TierModel

_MARGIN_OF_A_THRESHOLD = 0.05
_MARGIN_OF_A_PROBABILITY = 0.25


def review_margin(tier: SimilarTier) -> float:
    usual = _MARGIN_OF_A_THRESHOLD if tier.threshold else _MARGIN_OF_A_PROBABILITY
    return usual if tier.review_margin is None else tier.review_margin


def are_near(tier: SimilarTier, strengths: Floats) -> Mask:
    """For pairs that a learning tier has scored, whether they are likely enough to be joined or listed."""
    return probability(strengths) >= 0.5 - review_margin(tier)


@dataclass(frozen=True)
class Candidates:
    model: TierModel
    left: Ints
    right: Ints
    strengths: Floats
    rivals: Rivals | None = None  # in an excerpt, which lacks the weak pairs that would show them

    @classmethod
    def of(cls, scored: Scored, tier: SimilarTier, taught: Taught | None) -> "Candidates":
        """A pair of titles is judged beside its rivals, so of those even the weak ones are kept."""
        strengths = scored.strengths
        if taught:
            strengths = TaughtScorer(scored.scorer, taught).shifted(scored.left, scored.right, strengths)
        is_kept = are_near(tier, strengths) | isinstance(scored.scorer, TextScorer)
        return cls(scored.model(tier, taught), scored.left[is_kept], scored.right[is_kept], strengths[is_kept])

    def as_table(self) -> pa.Table:
        columns = {"left": self.left, "right": self.right, "strength": self.strengths}
        return pa.table(columns, metadata={"model": self.model.model_dump_json()})

    @classmethod
    def from_table(cls, table: pa.Table) -> "Candidates":
        left, right, strengths = (column.to_numpy() for column in table.columns)
        return cls(TierModel.model_validate_json(table.schema.metadata[b"model"]), left, right, strengths)


@dataclass(frozen=True)
class Found:
    """All that a similarity tier knows before it looks at the clusters."""

    search: Search
    candidates: Candidates | None  # none, with a threshold


def version_of(search: Search) -> str:
    """All that the candidates depend on, beside the spec."""
    rows = search.rows
    digest = hashlib.sha256(repr([str(field.values.values.type) for field in rows.fields]).encode())
    for codes in (rows.content, search.unique, *search.blocks, *[rows.row] * bool(search.blocks)):
        digest.update(np.ascontiguousarray(codes).data)
    return digest.hexdigest()
