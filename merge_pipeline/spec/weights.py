"""What a similarity tier has learned. A day keeps it, and `learn` freezes it in a file for the tier's `model`."""

from pathlib import Path
from typing import Annotated, Any, Self

import pydantic
from pydantic import NonNegativeFloat, NonNegativeInt

from merge_pipeline.errors import SpecError
from merge_pipeline.fields.comparing import LEVELS
from merge_pipeline.spec.base import Model, describe
from merge_pipeline.spec.document import read_document
from merge_pipeline.spec.scalars import Name

Bits = Annotated[float, pydantic.Field(allow_inf_nan=False)]


class Relatives(Model):
    """Rows of one source that differ on these fields are not joined, however well they agree on the others."""

    differ_on: Annotated[tuple[Name, ...], pydantic.Field(min_length=1)]
    across_sources: bool  # whether that goes for rows of two sources too


class Pattern(Model):
    """The likely pairs that differ on just these fields: how many there were, and how many seemed to be strangers."""

    differ_on: tuple[Name, ...] = ()
    within_a_source: tuple[NonNegativeFloat, NonNegativeFloat] = (0, 0)
    across_sources: tuple[NonNegativeFloat, NonNegativeFloat] = (0, 0)

    @property
    def pairs(self) -> float:
        return self.within_a_source[0] + self.across_sources[0]

    @property
    def strangers(self) -> float:
        return self.within_a_source[1] + self.across_sources[1]


class FieldWeights(Model):
    bits: dict[Name, Annotated[tuple[Bits, ...], pydantic.Field(min_length=len(LEVELS), max_length=len(LEVELS))]]
    # The weight of a pair before any field is looked at:
    within_a_source: Bits
    across_sources: Bits
    patterns: tuple[Pattern, ...] = ()
    relatives: tuple[Relatives, ...] = ()  # only in the models that version 0.2 froze

    @pydantic.model_validator(mode="after")
    def _has_its_fields(self) -> Self:
        named = [one.differ_on for one in self.patterns] + [one.differ_on for one in self.relatives]
        if unknown := set().union(*named) - self.bits.keys():
            raise ValueError(f"`differ_on` names '{min(unknown)}', which has no bits.")
        return self


class TextWeights(Model):
    cut: Bits
    words_must_agree: bool = False  # whether rows that each have a word that the other lacks are left to a steward


class Taught(Model):
    """How a steward's answers shift the weight of a pair. See matching/similar/taught.py."""

    same: NonNegativeInt = 0  # how many answers there were of each kind
    different: NonNegativeInt = 0
    any_pair: Bits = 0
    fields: dict[Name, tuple[Bits, Bits]] = {}  # for the field's level, and for its words


class TierModel(Model):
    similar: tuple[Name, ...]
    by_fields: FieldWeights | None = None
    by_text: TextWeights | None = None
    taught: Taught | None = None

    @pydantic.model_serializer(mode="wrap")
    def _without_empty_taught(self, dump: pydantic.SerializerFunctionWrapHandler) -> dict[str, Any]:
        """So a model that nobody has taught has the fingerprint that it had before models could be taught."""
        return {key: value for key, value in dump(self).items() if key != "taught" or value}

    @pydantic.model_validator(mode="after")
    def _is_whole(self) -> Self:
        if bool(self.by_fields) == bool(self.by_text) or (
            self.by_fields and not {*self.by_fields.bits} <= {*self.similar}
        ):
            raise ValueError("should have either by_text, or by_fields with bits for each field. Run `learn` again.")
        if self.taught and (unknown := self.taught.fields.keys() - set(self.similar)):
            raise ValueError(f"`taught` names '{min(unknown)}', which is not in `similar`. Take it out.")
        return self


def load_models(path: Path) -> list[TierModel]:
    document = read_document(path)
    try:
        return pydantic.TypeAdapter(list[TierModel]).validate_python(document.data)
    except pydantic.ValidationError as invalid:
        raise SpecError(document.problem(error["loc"], describe(error, {})) for error in invalid.errors()) from None
