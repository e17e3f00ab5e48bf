"""The pairs of rows that a learning tier may join or list, and the model that scored them.

Finding and scoring them is most of the work of such a day. No override has a say in it, so after a steward's decision
the day is rebuilt from the candidates that the last run found.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from merge_pipeline.columns.arrays import Floats, Ints
from merge_pipeline.matching.similar.by_text import TextScorer
from merge_pipeline.matching.similar.learning import Scored
from merge_pipeline.matching.similar.rows import ComparedRows
from merge_pipeline.matching.similar.taught import TaughtScorer
from merge_pipeline.spec.merge import SimilarTier
from merge_pipeline.spec.weights import Taught, TierModel


@dataclass(frozen=True)
class Candidates:
    model: TierModel
    left: Ints
    right: Ints
    strengths: Floats

    @classmethod
    def of(cls, scored: Scored, tier: SimilarTier, taught: Taught | None, least_score: float) -> "Candidates":
        """A pair of titles is judged beside its rivals, so of those even the weak ones are kept."""
        strengths = scored.strengths
        if taught:
            strengths = TaughtScorer(scored.scorer, taught).shifted(scored.left, scored.right, strengths)
        is_kept = (scored.scorer.scores(strengths) >= least_score) | isinstance(scored.scorer, TextScorer)
        return cls(scored.model(tier, taught), scored.left[is_kept], scored.right[is_kept], strengths[is_kept])

    def as_table(self) -> pa.Table:
        columns = {"left": self.left, "right": self.right, "strength": self.strengths}
        return pa.table(columns, metadata={"model": self.model.model_dump_json()})

    @classmethod
    def from_table(cls, table: pa.Table) -> "Candidates":
        left, right, strengths = (column.to_numpy() for column in table.columns)
        return cls(TierModel.model_validate_json(table.schema.metadata[b"model"]), left, right, strengths)


def version_of(rows: ComparedRows, unique: Ints, blocks: Sequence[Ints]) -> str:
    """All that the candidates depend on, beside the spec."""
    digest = hashlib.sha256(repr([str(field.values.values.type) for field in rows.fields]).encode())
    for codes in (rows.content, unique, *blocks, *[rows.row] * bool(blocks)):
        digest.update(np.ascontiguousarray(codes).data)
    return digest.hexdigest()
