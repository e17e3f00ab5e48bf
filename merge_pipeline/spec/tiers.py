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
    block_on: tuple[Fields, ...] = ()
    """Only rows that agree exactly on one of these are compared. By default, each row and its nearest are."""
    threshold: Annotated[float, pydantic.Field(gt=0, le=1)] | None = None
    """The least mean similarity. Without one, weights are learned from the rows."""
    model: str | None = None
    """A file of weights that `learn` has frozen."""
    weights: dict[Name, PositiveFloat] = {}
    measure: Measure = "levenshtein"
    measures: dict[Name, Measure] = {}
    """For single fields."""
    min_fields: PositiveInt | None = None
    """How many fields both rows must have. By default, more than half, but at most three with learned weights."""
    review_margin: Share | None = None
    """How far a near miss may fall short. By default 0.05 of a threshold's score, or 0.25 of a probability."""
    max_block_size: PositiveInt = 1000
    unless: PairExpression | None = None
    """An SQL expression over two rows, a and b. This tier never joins a pair for which it is true."""

    @pydantic.model_validator(mode="after")
    def _names_its_own_fields(self) -> Self:
        if strangers := {*self.weights, *self.measures} - set(self.fields):
            raise ValueError(f"'{min(strangers)}' has a weight or a measure, but is not in `similar`. Add it there.")
        if (self.min_fields or 0) > len(self.fields):
            raise ValueError("min_fields is more than the fields in `similar`, so nothing could match.")
        if not self.threshold and (given := self.model_fields_set & {"weights", "measure", "measures"}):
            raise ValueError(f"without a threshold, weights are learned. Remove `{min(given)}`, or set `threshold`.")
        if self.threshold and self.model:
            raise ValueError("a tier has a threshold or a model, not both. Remove one.")
        return self

    @property
    def least_fields(self) -> int:
        return self.min_fields or len(self.fields) // 2 + 1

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
