"""The spec's JSON Schema, for editors."""

import ast
import inspect
import itertools
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue

from merge_pipeline.spec.models import Spec


class _ForEditors(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def model_schema(self, schema: Any) -> JsonSchemaValue:
        model = schema["cls"]
        generated = super().model_schema(schema)
        for name, docstring in _docstrings(model).items():
            generated["properties"][model.model_fields[name].alias or name]["description"] = docstring
        return generated

    def nullable_schema(self, schema: Any) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: Any) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])


def _docstrings(model: type) -> dict[str, str]:
    """Those under its fields. Pydantic can read them too, but would do so at the start of every command."""
    if getattr(inspect.getmodule(model), model.__name__, None) is not model:  # made by a function, with no source
        return {}
    [definition] = ast.parse(inspect.getsource(model)).body
    return {
        ast.unparse(field.target): inspect.cleandoc(ast.literal_eval(below.value))
        for field, below in itertools.pairwise(ast.iter_child_nodes(definition))
        if isinstance(field, ast.AnnAssign) and isinstance(below, ast.Expr)
    }


def json_schema() -> dict[str, Any]:
    schema = Spec.model_json_schema(schema_generator=_ForEditors)
    return {"$schema": _ForEditors.schema_dialect} | schema | {"required": ["name", "start_date", "sources", "merge"]}
