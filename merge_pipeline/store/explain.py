"""Why a golden record says what it says. The answer is plain data, ready for JSON."""

import datetime as dt
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from merge_pipeline.columns import groups
from merge_pipeline.columns.arrays import Ints, read_all
from merge_pipeline.columns.text import texts
from merge_pipeline.errors import MergeError, suggest
from merge_pipeline.matching.clusters import id_text, parse_id
from merge_pipeline.matching.evidence import weighed_pairs
from merge_pipeline.matching.review.table import review_table
from merge_pipeline.matching.selecting import find_members
from merge_pipeline.records.decisions import setting
from merge_pipeline.records.recipe import HIERARCHY, MASTER, Recipe, ReferenceRecipe
from merge_pipeline.records.tables import Resolution, others_column, resolution_column
from merge_pipeline.sources import keys
from merge_pipeline.spec import Spec
from merge_pipeline.spec.models import MASK
from merge_pipeline.spec.overrides import NOT_FIELDS
from merge_pipeline.spec.scalars import snake_case
from merge_pipeline.store.sentences import why_it_lost, with_sentences
from merge_pipeline.survivorship import tables
from merge_pipeline.survivorship.lineage import deciding_rule, verdict_names
from merge_pipeline.survivorship.merged import Merged
from merge_pipeline.survivorship.verdicts import EMPTY, FIRST_RULE, WON
from merge_pipeline.wording import row_names

MAX_ENTITIES = 20
_LOSSES = {
    "only_value": "empty",
    "evict_stale": "stale",
    "latest": "older",
    "earliest": "newer",
    "priority": "lower priority",
    **dict.fromkeys(["from_master", "prefer_master", "member_is_preferred"], "not the master"),
}
Json = dict[str, Any]


def parse_query(query: str | Sequence[str] | Mapping[str, object]) -> dict[str, str]:
    """`vin=V1`, or a golden id, or several of those, or a mapping of fields to values."""
    if isinstance(query, Mapping):
        return {snake_case(field): str(value) for field, value in query.items()}
    parsed = {}
    for term in [query] if isinstance(query, str) else query:
        field, equals, value = term.partition("=")
        if not equals and parse_id(term) is None:
            raise MergeError(f"'{term}' is neither FIELD=VALUE nor a golden id.")
        parsed[snake_case(field) if equals else "golden_id"] = value if equals else term
    return parsed


def explain(spec: Spec, merged: Merged, day: dt.date, query: Mapping[str, str]) -> list[Json]:
    """Every entity that has a member with these values."""
    for field in query.keys() - {*merged.recipe.fields, *NOT_FIELDS}:
        raise MergeError(f"there is no field '{field}'. {suggest(field, merged.recipe.fields)}")
    chosen = np.unique(merged.clusters.cluster[find_members(spec, merged.clusters, [query])[0]])
    asked = ", ".join(f"{field}={spec.shown(field, value)}" for field, value in query.items())
    if not len(chosen):
        raise MergeError(f"no entity of {day} has {asked}.")
    if len(chosen) > MAX_ENTITIES:
        raise MergeError(f"{len(chosen):,} entities have {asked}. Add another FIELD=VALUE.")
    return explain_clusters(spec, merged, day, chosen)


def explain_clusters(spec: Spec, merged: Merged, day: dt.date, chosen: Ints) -> list[Json]:
    review_items = _review(merged, chosen)
    few = merged.only(chosen)
    entities = (_entity(spec, few.only(np.array([i])), review_items) for i in range(len(chosen)))
    return [with_sentences({"date": str(day)} | entity) for entity in entities]


def add_to_history(spec: Spec, entities: list[Json], merged: Merged, day: dt.date) -> None:
    for entity in entities:
        history = entity.setdefault("history", [])
        if len(found := merged.clusters.with_id(entity["golden_id"])):
            row = merged.golden.take(found)
            history.append(
                {
                    "date": str(day),
                    "values": {field: spec.field(field).kind.display(row[field])[0] for field in merged.recipe.fields},
                }
            )


def _review(merged: Merged, chosen: Ints) -> list[Json]:
    review_items = merged.clusters.review_items
    item = review_items["item"].to_numpy()
    cluster = merged.clusters.cluster[review_items["member"].to_numpy()]
    review_items = review_items.filter(groups.among(item, item[np.isin(cluster, chosen)]))[:1000]
    return review_table(merged.clusters, merged.recipe.compared_fields, review_items).to_pylist()


def _entity(spec: Spec, one: Merged, review_items: list[Json]) -> Json:
    """`one` has a single cluster, so its members are in order already."""
    clusters = one.clusters
    recipe = one.recipe
    golden_id = str(id_text(clusters.ids)[0])
    table = tables.clusters(one).drop_columns(["golden_id", "reason"])
    members: list[Json] = [
        {k: v if isinstance(v, int | float | None) else str(v) for k, v in row.items()} for row in table.to_pylist()
    ]
    values = {field: spec.field(field).kind.display(clusters.members.column(field)) for field in recipe.fields}
    others = {field: clusters.members.column(others_column(field)).to_pylist() for field in recipe.fields}
    tier_keys = [texts(keys.describe(fields, clusters.members.column)) for fields in recipe.tiers]
    cells = {field: texts(clusters.members.as_written(field)) for field in recipe.references}
    resolutions = {field: clusters.members.column(resolution_column(field)).to_pylist() for field in recipe.references}
    names = row_names([(member["source"], member["file"], member["row"]) for member in members])
    for i, member in enumerate(members):
        member["name"] = names[i]
        member["key"] = tier_keys[member["tier"] - 1][i] if member["tier"] else None
        member["values"] = {field: column[i] for field, column in values.items()}
        member["other_values"] = {field: column[i] for field, column in others.items() if column[i]}
        source = list(clusters.members.sources)[clusters.members.source[i]]
        member["expressions"] = recipe.computed_on_sources.get(source, {})
        member["references"] = {
            field: _reference(recipe.references[field], source, cells[field][i], Resolution(how[i]), values[field][i])
            for field, how in resolutions.items()
            if how[i]
        }
    is_pinned = any(override.action == "master" and override.clusters for override in clusters.overrides)
    master_rule = verdict_names(list(recipe.master_rules))[int(max(one.verdict(MASTER) % WON))]
    return {
        "golden_id": golden_id,
        "members": members,
        "master_rule": "override" if is_pinned else master_rule,
        "master_rule_column": dict(zip(recipe.master_rules, recipe.master_columns, strict=False)).get(master_rule),
        "fields": {field: _field(spec, one, field, values[field], members) for field in recipe.fields},
        "normalized": {field: list(steps) for field, steps in recipe.normalized.items()},
        "not_decisive": list(recipe.not_decisive),
        "overrides": [
            c.model_dump(include={"action", "place", "reason", "author", "lapse"})
            for c in clusters.overrides
            if c.clusters
        ],
        "evidence": weighed_pairs(read_all(clusters.evidence)),
        "review": [item for item in review_items if golden_id in item["golden_ids"]],
    }


def _reference(recipe: ReferenceRecipe, source: str, cell: str | None, how: Resolution, golden_id: str | None) -> Json:
    """What a member's cell held, where that was looked for, and what came of it."""
    sought = recipe.lookups.get(source)
    return {
        "cell": None if how is Resolution.ERASED else cell,
        "spec": recipe.spec,
        "source": sought and sought.source,
        "by": sought and sought.field,
        "outcome": how.name.lower(),
        "golden_id": golden_id,
    }


def _field(spec: Spec, one: Merged, field: str, values: list[str | None], members: list[Json]) -> Json:
    rules = one.recipe.rules_of(field)
    verdict = one.verdict(field)
    override = setting(one.clusters.overrides, field).get(0)
    names = verdict_names(list(rules.rules))

    def column(code: int) -> str | None:
        return dict(enumerate(rules.columns, FIRST_RULE)).get(code)

    def candidate(member: Json, value: str | None, code: int) -> Json:
        lost_on = "member_is_preferred" if rules.fields[0] == MASTER else names.get(code, "")
        outcome = ("overridden" if override else "won") if code == WON else _LOSSES.get(lost_on, f"lost on {lost_on}")
        why_not = (
            why_it_lost(lost_on, column(code), member) if code != WON else "set aside by a steward" * bool(override)
        )
        return {
            "source": member["source"],
            "row": member["row"],
            "value": value,
            "outcome": outcome,
            "why_not": why_not,
        }

    expression = one.recipe.computed.get(field)
    rule = deciding_rule(rules, one.clusters.by_cluster.cluster, verdict, 1)[0].as_py()
    rule = rule if (verdict != EMPTY).any() or rule == HIERARCHY else None
    return {
        "value": spec.field(field).kind.display(one.golden.column(field))[0],
        "rule": "compute" if expression else "override" if override else rule,
        "expression": expression,
        "rules": rules.shown_rules,
        "reason": override.note if override else None,
        "rule_column": column(int(max(verdict % WON))),
        "group": rules.name,
        "rows_agree": len(set(values) - {None}) == 1,
        "candidates": [candidate(*one) for one in zip(members, values, verdict.tolist(), strict=True)],
    }


def masked_values(values: Json, private: Collection[str]) -> Json:
    return {field: MASK if value and field in private else value for field, value in values.items()}


def masked_entity(entity: Json, recipe: Recipe, private: Collection[str]) -> Json:
    def member(one: Json) -> Json:
        fields_of = {
            "key": recipe.tiers[one["tier"] - 1] if one["tier"] else (),
            "source_id": recipe.source_ids.values(),
        }
        own = {name: MASK for name, fields in fields_of.items() if one[name] and not set(fields).isdisjoint(private)}
        others = {
            field: [MASK] * len(more) if field in private else more for field, more in one["other_values"].items()
        }
        references = {
            field: masked_values(reference, ["cell", "golden_id"] if field in private else ())
            for field, reference in one["references"].items()
        }
        values = masked_values(one["values"], private)
        return one | own | {"values": values, "other_values": others, "references": references}

    def field(one: Json) -> Json:
        candidates = [masked_values(candidate, ["value"]) for candidate in one["candidates"]]
        return masked_values(one, ["value"]) | {"candidates": candidates}

    has_private_key = not set(recipe.compared_fields).isdisjoint(private)
    masked = entity | {
        "members": list(map(member, entity["members"])),
        "fields": {name: field(one) if name in private else one for name, one in entity["fields"].items()},
        "review": [item | {"keys": [MASK]} if has_private_key else item for item in entity["review"]],
    }
    return with_sentences(masked)
