"""What each entity is called, where a page mentions it."""

from collections.abc import Collection

import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns.text import as_text, join
from merge_pipeline.fields.types.companies import CompanyName
from merge_pipeline.fields.types.people import FamilyName, GivenName, PersonName
from merge_pipeline.fields.types.places import PlaceName
from merge_pipeline.spec import Spec
from merge_pipeline.survivorship.merged import Merged

_FIELDS_TRIED = 3


def captions(spec: Spec, merged: Merged, private: Collection[str]) -> pa.Array:
    """For each cluster: its name, or else one of its first values, or else its id."""
    recipe = merged.recipe
    fields = [
        one
        for one in recipe.fields
        if one not in (*private, *recipe.references) and not recipe.rules_of(one).is_aggregate
    ]

    def of_type(*kinds: type) -> list[str]:
        return [field for field in fields if isinstance(spec.field(field).kind, kinds)]

    called_name = sorted((field for field in fields if "name" in field.split("_")), key="name".__ne__)
    given_and_family = [*of_type(GivenName)[:1], *of_type(FamilyName)[:1]]
    typed = of_type(PersonName, CompanyName, PlaceName)
    choices = [*([field] for field in typed), given_and_family, *([field] for field in (*called_name, *fields))]
    best = list(dict.fromkeys(tuple(choice) for choice in choices if choice))[:_FIELDS_TRIED]
    texts = (
        join(*(as_text(merged.golden.column(one)) for one in choice), separator=" ", skip_nulls=True) for choice in best
    )
    filled = (pc.if_else(pc.equal(text, ""), None, text) for text in texts)
    return pc.coalesce(*filled, as_text(merged.golden.column("golden_id")))
