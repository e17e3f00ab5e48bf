"""How the `merge` block is written, with its tiers: exact, or by similarity."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self

import pydantic
from pydantic import PositiveFloat, PositiveInt

from merge_pipeline.spec.base import Model
from merge_pipeline.spec.checks import Share
from merge_pipeline.spec.document import Location
from merge_pipeline.spec.expressions.syntax import names_in
from merge_pipeline.spec.rules import ColumnRule, MasterRule, Rule
from merge_pipeline.spec.scalars import Name, PairExpression, Place, Some

Fields = Annotated[Some[Name], pydantic.Field(min_length=1)]
Measure = Literal["levenshtein", "damerau_levenshtein", "indel", "jaro_winkler", "token_sort", "exact"]
Option = Literal["member_is_preferred", "member_quick_select", "audit_preferred"]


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
    model: Place | None = None
    """A file of weights that `learn` has frozen."""
    weights: dict[Name, PositiveFloat] = {}
    measure: Measure = "levenshtein"
    measures: dict[Name, Measure] = {}
    """For single fields."""
    min_fields: PositiveInt | None = None
    """How many fields both rows must have. By default, more than half with a threshold, and otherwise one."""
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


class Coalesce(Model):
    use_latest: Some[Name] = ()
    """Fields taken from the member that was seen last."""
    evict_stale: Some[Name] = ()
    """Fields taken only from members seen on the day."""


class ColumnSelection(Model):
    shorthand = "rules"
    rules: Annotated[Some[ColumnRule], pydantic.Field(max_length=100)] = ()
    fields: Some[Name] = ()
    """A group: all of them come from one member."""
    keep_empty: bool = False
    """Let a source clear the value."""


class Merge(Model):
    match_on: Annotated[tuple[AnyTier, ...], pydantic.Field(min_length=1, max_length=30)]
    """Tiers of keys, strongest first."""
    fall_through: bool = True
    """Try lower tiers when the best one finds nothing."""
    match_aliases: bool = False
    """Let a row match a key that any member holds, when no cluster's own key matches."""
    link_bridges: bool = False
    """Join clusters that a later row shows to be the same."""
    on_ambiguous: Literal["review", "freshest"] = "review"
    suspect: bool = True
    """List the clusters whose members look like different entities."""
    max_rows_per_key: PositiveInt = 100
    coalesce: Coalesce = Coalesce()
    master_selection: Annotated[Some[MasterRule], pydantic.Field(max_length=100)] = ()
    column_selection: dict[Name, ColumnSelection] = {}
    default_rules: Annotated[Some[ColumnRule], pydantic.Field(max_length=100)] = ()
    options: Some[Option] = ()
    definition: Place | None = None
    """An Informatica definition file, which gives the master and column selection."""
    definition_name: str | None = None
    """Which of its MERGE-DEFINITIONs, if it has several."""

    @property
    def tiers(self) -> tuple[Tier, ...]:
        """The exact ones. Similarity tiers come after them."""
        return tuple(tier for tier in self.match_on if isinstance(tier, Tier))

    def decisive_tiers(self, above: int | None = None) -> list[int]:
        """The numbers of the tiers on which a difference forbids a match: all, or those above one tier."""
        return [number for number, tier in enumerate(self.tiers[:above]) if tier.decisive]

    @property
    def similar_tiers(self) -> tuple[SimilarTier, ...]:
        return tuple(tier for tier in self.match_on if isinstance(tier, SimilarTier))

    @property
    def compared_fields(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(field for tier in self.match_on for field in tier.fields))

    @property
    def key_fields(self) -> set[str]:
        """All that matching looks at, in which a placeholder therefore is no value."""
        return {
            *self.compared_fields,
            *(field for tier in self.similar_tiers for block in tier.block_on for field in block),
        }

    @property
    def match_fields(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(field for tier in self.tiers for field in tier.fields))

    def fields_in_vetoes(self) -> Iterator[tuple[Location, str]]:
        for t, tier in enumerate(self.match_on):
            names = names_in(tier.unless) if tier.unless else ()
            yield from ((("merge", "match_on", t, "unless"), name) for name in names if name != "last_seen")

    def rules(self) -> Iterator[tuple[Location, Rule]]:
        for key, rules in (("master_selection", self.master_selection), ("default_rules", self.default_rules)):
            yield from ((("merge", key, i), rule) for i, rule in enumerate(rules))
        for name, entry in self.column_selection.items():
            yield from ((("merge", "column_selection", name, "rules", i), rule) for i, rule in enumerate(entry.rules))

    def field_uses(self) -> Iterator[tuple[Location, str]]:
        """Every field that matching or a rule names, and where."""
        for t, tier in enumerate(self.match_on):
            yield from ((("merge", "match_on", t, "fields", i), field) for i, field in enumerate(tier.fields))
            for block in tier.block_on if isinstance(tier, SimilarTier) else ():
                yield from ((("merge", "match_on", t, "block_on"), field) for field in block)
        yield from self.fields_in_vetoes()
        for policy, fields in self.coalesce:
            yield from ((("merge", "coalesce", policy, i), field) for i, field in enumerate(fields))
        for name, entry in self.column_selection.items():
            yield from ((("merge", "column_selection", name), field) for field in entry.fields or [name])
        yield from ((location, rule.column) for location, rule in self.rules() if rule.column)
