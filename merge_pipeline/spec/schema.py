"""The spec's JSON Schema, for editors."""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue

from merge_pipeline.spec.models import Spec


class _ForEditors(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def nullable_schema(self, schema: Any) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: Any) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])


def json_schema() -> dict[str, Any]:
    schema = Spec.model_json_schema(schema_generator=_ForEditors)
    return {"$schema": _ForEditors.schema_dialect} | schema | {"required": ["name", "start_date", "sources", "merge"]}
