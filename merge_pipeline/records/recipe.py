"""Enough of the spec to read a merge's tiers and verdicts after the spec has changed."""

from collections.abc import Sequence
from functools import cached_property

from merge_pipeline.records import Record

MASTER = "_master"
AGGREGATES = ("sum", "mean", "count", "collect")  # the rules whose values are made, and so must be stored


HIERARCHY = "hierarchy"  # stands in for the rule of a root and a depth
GOLDEN_ID = "golden_id"


def hierarchy_columns(field: str) -> tuple[str, str]:
    return f"{field}_root", f"{field}_depth"


class Lookup(Record):
    """Where a reference's cell is looked for, in the spec that it refers to."""

    field: str  # or GOLDEN_ID
    source: str | None = None  # without one, in all of them


class ReferenceRecipe(Record):
    spec: str  # the name of the one that it refers to
    lookups: dict[str, Lookup]  # by source


class FieldRules(Record):
    fields: Sequence[str]
    rules: Sequence[str]
    evict_stale: bool = False
    name: str | None = None  # of a group of fields
    columns: Sequence[str | None] = ()  # for each rule, the other field that it goes by

    @property
    def shown_rules(self) -> list[str]:
        return ["evict_stale"] * self.evict_stale + list(self.rules)

    @property
    def is_aggregate(self) -> bool:
        return self.rules[-1] in AGGREGATES


class Recipe(Record):
    tiers: Sequence[Sequence[str]]
    fields: Sequence[str]
    normalized: dict[str, Sequence[str]]
    not_decisive: Sequence[str]
    master_rules: Sequence[str]
    master_columns: Sequence[str | None] = ()  # for each of those, the field that it goes by
    decisions: Sequence[FieldRules]  # none, where the golden record is the master whole
    computed: dict[str, str] = {}  # the expression of each golden field that has one
    computed_on_sources: dict[str, dict[str, str]] = {}  # by source
    source_ids: dict[str, str] = {}  # by source, the field that is its `id`
    about_rows: dict[str, Sequence[str]] = {}  # by source, its constants, `modified_at` and `source_column`
    exact_tier_count: int | None = None  # where similarity tiers follow
    references: dict[str, ReferenceRecipe] = {}  # by field

    @property
    def compared_fields(self) -> list[str]:
        return list(dict.fromkeys(field for tier in self.tiers for field in tier))

    @property
    def has_golden_file(self) -> bool:
        return bool(self.decisions)

    @property
    def exact_tiers(self) -> Sequence[Sequence[str]]:
        return self.tiers[: self.exact_tier_count]

    def is_derived(self, field: str) -> bool:
        """Whether the field's golden values are made, and not chosen."""
        return field in self.computed or self.rules_of(field).rules[-1] in (*AGGREGATES, HIERARCHY)

    def own_fields(self, source: str) -> set[str | None]:
        """Those that describe the source's row, and not the entity."""
        return {self.source_ids.get(source), *self.about_rows.get(source, ())}

    def rules_of(self, field: str) -> FieldRules:
        return self._rules_by_field.get(field) or FieldRules(fields=[MASTER], rules=["member_is_preferred"])

    @cached_property
    def _rules_by_field(self) -> dict[str, FieldRules]:
        return {field: rules for rules in self.decisions for field in rules.fields}
