"""An explained entity without the values of its private fields."""

from collections.abc import Collection

from merge_pipeline.records.recipe import Recipe
from merge_pipeline.spec.models import MASK
from merge_pipeline.store.explain import Json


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
        return one | own | {"values": masked_values(one["values"], private), "other_values": others}

    def field(one: Json) -> Json:
        candidates = [masked_values(candidate, ["value"]) for candidate in one["candidates"]]
        return masked_values(one, ["value"]) | {"candidates": candidates}

    has_private_key = not set(recipe.compared_fields).isdisjoint(private)
    return entity | {
        "members": list(map(member, entity["members"])),
        "fields": {name: field(one) if name in private else one for name, one in entity["fields"].items()},
        "review": [item | {"keys": [MASK]} if has_private_key else item for item in entity["review"]],
    }
