"""How tiers are written: exact, or by similarity."""

from typing import Annotated, Any, Literal, Self

import pydantic
from pydantic import PositiveFloat, PositiveInt

from merge_pipeline.spec.base import Model
from merge_pipeline.spec.checks import Share
from merge_pipeline.spec.expressions import PairExpression
from merge_pipeline.spec.scalars import Name, Some

Fields = Annotated[Some[Name], pydantic.Field(min_length=1)]
Measure = Literal["levenshtein", "damerau_levenshtein", "indel", "jaro_winkler", "token_sort", "exact"]


class Tier(Model):
    shorthand = "fields"
    fields: Fields
    decisive: bool = True
    """With false, a difference here does not forbid a match on a lower tier."""
    unless: PairExpression | None = None
    """An SQL expression over two rows, a and b. This tier never joins a pair for which it is true."""

    @property
    def label(self) -> str:
        return "+".join(self.fields)


class SimilarTier(Model):
    fields: Fields = pydantic.Field(alias="similar")
    block_on: Annotated[tuple[Fields, ...], pydantic.Field(min_length=1)]
    """Only rows that agree exactly on one of these are compared."""
    threshold: Annotated[float, pydantic.Field(gt=0, le=1)]
    weights: dict[Name, PositiveFloat] = {}
    measure: Measure = "levenshtein"
    measures: dict[Name, Measure] = {}
    """For single fields."""
    min_fields: PositiveInt | None = None
    """How many fields both rows must have. By default, half of them."""
    review_margin: Share = 0.05
    """How far below the threshold a pair is still listed as a near miss."""
    max_block_size: PositiveInt = 1000
    unless: PairExpression | None = None
    """An SQL expression over two rows, a and b. This tier never joins a pair for which it is true."""

    @pydantic.model_validator(mode="after")
    def _names_its_own_fields(self) -> Self:
        if strangers := {*self.weights, *self.measures} - set(self.fields):
            raise ValueError(f"'{min(strangers)}' has a weight or a measure, but is not in `similar`. Add it there.")
        if (self.min_fields or 0) > len(self.fields):
            raise ValueError("min_fields is more than the fields in `similar`, so nothing could match.")
        return self

    @property
    def label(self) -> str:
        return "similar " + "+".join(self.fields[:3]) + "+..." * (len(self.fields) > 3)


def _kind(written: Any) -> str:
    is_similar = isinstance(written, SimilarTier) or (
        isinstance(written, dict) and written.keys() & {"similar", "block_on"}
    )
    return "<similar>" if is_similar else "<exact>"


AnyTier = Annotated[
    Annotated[Tier, pydantic.Tag("<exact>")] | Annotated[SimilarTier, pydantic.Tag("<similar>")],
    pydantic.Discriminator(_kind),
]
