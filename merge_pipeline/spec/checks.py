"""How checks and row filters are written."""

import datetime as dt
from typing import Annotated, Any, Self

import pydantic
from pydantic import NonNegativeFloat, NonNegativeInt

from merge_pipeline.spec.base import Model
from merge_pipeline.spec.expressions.syntax import names_in
from merge_pipeline.spec.scalars import Day, Expression, Identifier, Name, Regex, Some, Text

Share = Annotated[float, pydantic.Field(ge=0, le=1)]


class Condition(Model):
    """All that are given must hold. An empty value passes only `not_in` and `empty: true`."""

    shorthand = "in"
    among: Some[Text] | None = pydantic.Field(None, alias="in")
    not_in: Some[Text] | None = None
    min: Text | None = None
    max: Text | None = None
    pattern: Regex | None = None
    empty: bool | None = None

    @property
    def is_flag(self) -> bool:
        """Whether it asks only whether a value is true or false."""
        listed = {value.lower() for value in (*(self.among or ()), *(self.not_in or ()))}
        return bool(listed) and listed <= {"true", "false"} and self.model_fields_set <= {"among", "not_in"}


class AcceptedValues(Model):
    field: Name
    values: Some[Text]


class Bounded(Model):
    @pydantic.model_validator(mode="after")
    def _has_a_bound(self) -> Self:
        if not self.model_fields_set & {"min", "max"}:
            raise ValueError("give min, max or both.")
        return self


class Range(Bounded):
    field: Name
    min: Text | None = None
    max: Text | None = None


class RowCount(Bounded):
    min: NonNegativeInt = 0
    max: NonNegativeInt | None = None


class Pattern(Model):
    field: Name
    regex: Regex


class FillChange(Model):
    field: Name
    max: Share
    """0.1 lets the share of rows with a value move by ten points."""


class DeclaredCheck(Model):
    """One check. Give exactly one kind."""

    not_null: Annotated[Some[Name], pydantic.Field(min_length=1)] | None = None
    unique: Annotated[Some[Name], pydantic.Field(min_length=1)] | None = None
    accepted_values: AcceptedValues | None = None
    range: Range | None = None
    pattern: Pattern | None = None
    holds: Expression | None = None
    """An SQL expression that must not be false for any row."""
    row_count: RowCount | None = None
    match_rate: Share | None = None
    """The least share of rows that meet a row of another source."""
    freshness: NonNegativeInt | None = None
    """The most days since any row was seen."""
    row_change: NonNegativeFloat | None = None
    """0.2 lets the number of rows move by a fifth."""
    fill_change: FillChange | None = None

    blocking: bool = False
    tolerate: Share = 0
    """The share of rows that may fail."""
    name: Identifier | None = None
    first_day: Day = pydantic.Field(default=dt.date.min, alias="from")
    """The first snapshot that it judges or, on golden, the first day."""

    @pydantic.model_validator(mode="after")
    def _has_one_kind(self) -> Self:
        if len(self._kinds) != 1:
            raise ValueError("a check has exactly one kind, such as not_null. Give each its own list item.")
        return self

    @property
    def _kinds(self) -> set[str]:
        return self.model_fields_set - {"blocking", "tolerate", "name", "first_day"}

    @property
    def kind(self) -> str:
        return self._kinds.pop()

    @property
    def argument(self) -> Any:
        return getattr(self, self.kind)

    @property
    def fields(self) -> tuple[str, ...]:
        if self.holds:
            return names_in(self.holds)
        return self.not_null or self.unique or ((self.argument.field,) if hasattr(self.argument, "field") else ())
