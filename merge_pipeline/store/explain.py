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
from merge_pipeline.records.recipe import GOLDEN_ID, HIERARCHY, MASTER, Recipe, ReferenceRecipe
from merge_pipeline.records.tables import Resolution, others_column, resolution_column
from merge_pipeline.sources import keys
from merge_pipeline.spec import Spec
from merge_pipeline.spec.models import MASK
from merge_pipeline.spec.overrides import NOT_FIELDS
from merge_pipeline.spec.scalars import snake_case
from merge_pipeline.survivorship import tables
from merge_pipeline.survivorship.lineage import deciding_rule, verdict_names
from merge_pipeline.survivorship.merged import Merged
from merge_pipeline.survivorship.verdicts import EMPTY, WON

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
    return [{"date": str(day)} | _entity(spec, few.only(np.array([i])), review_items) for i in range(len(chosen))]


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
    for i, member in enumerate(members):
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


def reference_in_words(reference: Json) -> str:
    """As in: 'A7' is the account_id of a row of crm in accounts, and that row is in g3f9c0a17be42d586."""
    cell = f"'{reference['cell']}'"
    row = f"row of {reference['source']}" if reference["source"] else "row"
    where = f"in {reference['spec']}"
    if reference["by"] == GOLDEN_ID and reference["golden_id"]:
        was_merged = reference["cell"].lower() != reference["golden_id"]
        return f"{cell} is a golden id {where}" + f", which was merged into {reference['golden_id']}" * was_merged
    return {
        "found": f"{cell} is the {reference['by']} of a {row} {where}, and that row is in {reference['golden_id']}",
        "no_entity": f"{cell} is the {reference['by']} of no {row} {where}, so the reference is empty",
        "several_entities": f"{cell} is the {reference['by']} of several entities {where}, so the reference is empty",
        "itself": f"{cell} names this entity itself, which cannot be its own parent",
        "erased": f"it named an entity {where} that has been erased",
    }[reference["outcome"]]


def _field(spec: Spec, one: Merged, field: str, values: list[str | None], members: list[Json]) -> Json:
    rules = one.recipe.rules_of(field)
    verdict = one.verdict(field)
    override = setting(one.clusters.overrides, field).get(0)
    names = verdict_names(list(rules.rules))

    def outcome(code: int) -> str:
        if code == WON:
            return "overridden" if override else "won"
        rule = "member_is_preferred" if rules.fields[0] == MASTER else names[code]
        return _LOSSES.get(rule, f"lost on {rule}")

    expression = one.recipe.computed.get(field)
    rule = deciding_rule(rules, one.clusters.by_cluster.cluster, verdict, 1)[0].as_py()
    rule = rule if (verdict != EMPTY).any() or rule == HIERARCHY else None
    return {
        "value": spec.field(field).kind.display(one.golden.column(field))[0],
        "rule": "compute" if expression else "override" if override else rule,
        "expression": expression,
        "rules": rules.shown_rules,
        "reason": override.note if override else None,
        "candidates": [
            {"source": member["source"], "row": member["row"], "value": value, "outcome": outcome(int(code))}
            for member, value, code in zip(members, values, verdict, strict=True)
        ],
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
    return entity | {
        "members": list(map(member, entity["members"])),
        "fields": {name: field(one) if name in private else one for name, one in entity["fields"].items()},
        "review": [item | {"keys": [MASK]} if has_private_key else item for item in entity["review"]],
    }
