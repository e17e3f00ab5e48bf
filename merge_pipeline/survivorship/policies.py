"""Which rules decide which fields. `coalesce` and `column_selection` are two ways to write the same thing."""

from collections.abc import Sequence
from dataclasses import dataclass

from merge_pipeline.records.recipe import AGGREGATES, FieldRules
from merge_pipeline.spec import Merge, Rule

PRIORITY = (Rule("priority"),)


@dataclass(frozen=True)
class Policy:
    fields: tuple[str, ...]
    rules: tuple[Rule, ...]
    step: str  # the op that applies it
    keep_empty: bool = False
    evict_stale: bool = False

    @property
    def aggregate(self) -> str | None:
        return self.rules[-1].name if self.rules[-1].name in AGGREGATES else None

    @property
    def field_rules(self) -> FieldRules:
        return FieldRules(
            fields=self.fields,
            rules=[rule.name for rule in self.rules],
            evict_stale=self.evict_stale,
            name=self.step.removeprefix("column_") if len(self.fields) > 1 else None,
            columns=[rule.column or None for rule in self.rules],
        )


def default_rules(merge: Merge) -> tuple[Rule, ...]:
    return merge.default_rules or ((Rule("from_master"),) if merge.master_selection else PRIORITY)


def default_step(merge: Merge) -> str:
    return "priority" if default_rules(merge) == PRIORITY else "default_rules"


def stated_policies(merge: Merge) -> list[Policy]:
    """Those that the spec gives field by field."""
    stale = set(merge.coalesce.evict_stale)
    stated = []
    for name, entry in merge.column_selection.items():
        fields = entry.fields or (name,)
        evicts = not stale.isdisjoint(fields)
        rules = entry.rules or (PRIORITY if evicts or name in merge.match_fields else default_rules(merge))
        stated.append(Policy(fields, rules, f"column_{name}", entry.keep_empty, evicts))
    for field in dict.fromkeys(merge.coalesce.use_latest):
        stated.append(Policy((field,), (Rule("latest"),), "use_latest", evict_stale=field in stale))
    ruled = {field for policy in stated for field in policy.fields}
    evicted = [field for field in dict.fromkeys(merge.coalesce.evict_stale) if field not in ruled]
    return stated + [Policy((field,), PRIORITY, "evict_stale", evict_stale=True) for field in evicted]


def policies(merge: Merge, fields: Sequence[str]) -> list[Policy]:
    if "member_is_preferred" in merge.options:
        return []
    stated = stated_policies(merge)
    ruled = {field for policy in stated for field in policy.fields}
    return stated + [
        Policy((field,), PRIORITY if field in merge.match_fields else default_rules(merge), default_step(merge))
        for field in fields
        if field not in ruled
    ]


def master_rules(merge: Merge) -> tuple[Rule, ...]:
    return () if "member_quick_select" in merge.options else merge.master_selection
