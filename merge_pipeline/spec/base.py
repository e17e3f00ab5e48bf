"""What every model of the spec shares: strictness, shorthands, and errors in the user's terms."""

import re
from collections.abc import Iterator
from typing import Any, ClassVar, TypeVar

import pydantic
from pydantic_core import ErrorDetails

from merge_pipeline.errors import suggest
from merge_pipeline.spec.document import Document

M = TypeVar("M", bound="Model")


class Model(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True, defer_build=True)

    shorthand: ClassVar[str | None] = None  # the key whose value may be written in place of the whole mapping

    @classmethod
    def expand(cls, written: Any) -> Any:
        return {cls.shorthand: written} if cls.shorthand and not isinstance(written, dict | Model) else written

    @classmethod
    def in_place_of(cls, blank_keys: list[str]) -> dict[str, Any]:
        """A key without a value is as good as left out."""
        return {}

    @classmethod
    def __get_pydantic_json_schema__(cls, core: Any, handler: pydantic.GetJsonSchemaHandler) -> dict[str, Any]:
        schema = handler.resolve_ref_schema(reference := handler(core))
        if cls.shorthand and "properties" in schema:
            full = dict(schema)
            schema.clear()
            schema["anyOf"] = [full["properties"][cls.shorthand], full]
        return reference

    @pydantic.model_validator(mode="before")
    @classmethod
    def _prepare(cls, written: Any, info: pydantic.ValidationInfo) -> Any:
        data = cls.expand(written)
        if not isinstance(data, dict):
            return data
        known = [field.alias or name for name, field in cls.model_fields.items()]
        if info.context is not None:
            info.context.update({key: known for key in data if key not in known})
        blank = [key for key in known if key in data and data[key] is None]
        return {key: value for key, value in data.items() if key not in blank} | cls.in_place_of(blank)


def describe(error: ErrorDetails, keys_beside: dict[str, list[str]]) -> str:
    """One of pydantic's errors as a sentence. `keys_beside` is the context that validation filled."""
    key = str(error["loc"][-1]) if error["loc"] else ""
    given = error["input"]
    context = error.get("ctx", {})
    match error["type"]:
        case "extra_forbidden":
            return f"unknown key '{key}'. {suggest(key, keys_beside.get(key, []))}"
        case "missing":
            return f"'{key}' is missing. Add it."
        case "literal_error":
            allowed = re.findall("'([^']*)'", context["expected"])
            return f"'{given}' is not allowed here. {suggest(given, allowed)}"
        case "value_error":
            return str(context["error"])
        case "model_type" | "dict_type":
            return "should be a mapping. Write `key: value` lines here."
        case "tuple_type":
            return "should be a list. Write it as [a, b]."
        case "too_short":
            return "is empty. Give at least one."
        case "too_long":
            return f"has {len(given):,} entries, and the limit is {context['max_length']:,}. Remove some."
        case "string_type":
            return "should be text. Quote it if it holds { } or [ ]."
    return f"{error['msg'].removeprefix('Input ').partition(', unable')[0]}, not {given!r}."


def valid_entries(document: Document, model: type[M]) -> Iterator[tuple[int, M]]:
    """Of a file that is a list, each beside its position. The errors of the others join the document's problems."""
    for i, entry in enumerate(document.data or []):
        keys_beside: dict[str, list[str]] = {}
        try:
            yield i, model.model_validate(entry, context=keys_beside)
        except pydantic.ValidationError as invalid:
            errors = invalid.errors()
            document.problems += [document.problem_at((i, *one["loc"]), describe(one, keys_beside)) for one in errors]
