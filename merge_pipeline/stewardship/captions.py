"""What each entity is called, where a page mentions it."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns.text import as_text, join
from merge_pipeline.fields.types.companies import CompanyName
from merge_pipeline.fields.types.people import FamilyName, GivenName, PersonName
from merge_pipeline.fields.types.places import PlaceName
from merge_pipeline.records.recipe import Recipe
from merge_pipeline.spec import Spec
from merge_pipeline.survivorship.merged import Merged

_FIELDS_TRIED = 3


def captions(spec: Spec, merged: Merged, private: Collection[str]) -> pa.Array:
    """For each cluster: its name, or else one of its first values, or else its id."""
    texts = (
        join(*(as_text(merged.golden.column(one)) for one in choice), separator=" ", skip_nulls=True)
        for choice in caption_fields(spec, merged.recipe, private)
    )
    filled = (pc.if_else(pc.equal(text, ""), None, text) for text in texts)
    return pc.coalesce(*filled, as_text(merged.golden.column("golden_id")))


def caption(spec: Spec, merged: Merged, cluster: int, private: Collection[str]) -> str:
    return str(captions(spec, merged.only(np.array([cluster])), private)[0].as_py())


def caption_of(rows: Sequence[Mapping[str, str | None]], choices: Sequence[Sequence[str]]) -> str | None:
    """The same for one entity, from some of its rows. `choices` are from `caption_fields`."""
    texts = (" ".join(filter(None, map(row.get, choice))) for choice in choices for row in rows)
    return next(filter(None, texts), None)


def caption_fields(spec: Spec, recipe: Recipe, private: Collection[str]) -> list[tuple[str, ...]]:
    """The best first. Each is a field, or a given name with a family name."""
    fields = _plain_fields(recipe, private)
    return list(dict.fromkeys([*_names_among(spec, fields), *((field,) for field in fields)]))[:_FIELDS_TRIED]


def name_fields(spec: Spec, recipe: Recipe) -> list[str]:
    """Those that hold an entity's name, if any do."""
    best = _names_among(spec, _plain_fields(recipe, ()))[:_FIELDS_TRIED]
    return list(dict.fromkeys(field for choice in best for field in choice))


def _plain_fields(recipe: Recipe, private: Collection[str]) -> list[str]:
    left_out = (*private, *recipe.references)
    return [field for field in recipe.fields if field not in left_out and not recipe.rules_of(field).is_aggregate]


def _names_among(spec: Spec, fields: list[str]) -> list[tuple[str, ...]]:
    def of_type(*kinds: type) -> list[str]:
        return [field for field in fields if isinstance(spec.field(field).kind, kinds)]

    called_name = sorted((field for field in fields if "name" in field.split("_")), key="name".__ne__)
    given_and_family = (*of_type(GivenName)[:1], *of_type(FamilyName)[:1])
    typed = of_type(PersonName, CompanyName, PlaceName)
    choices = [*((field,) for field in typed), given_and_family, *((field,) for field in called_name)]
    return list(dict.fromkeys(filter(None, choices)))
