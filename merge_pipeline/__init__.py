"""Merge sources that disagree into golden records. Names load on first use, so importing this is free."""

import importlib
from typing import TYPE_CHECKING, Any

from merge_pipeline.errors import MergeError, SpecError

if TYPE_CHECKING:
    from merge_pipeline.api import explain, match_record, open_publication, read_events, read_table, resolve_id
    from merge_pipeline.fields.base import FieldType
    from merge_pipeline.orchestration.build import build_definitions
    from merge_pipeline.orchestration.component import MergePipelineComponent
    from merge_pipeline.pipeline.in_memory import MergeResult, merge
    from merge_pipeline.store.publication import Publication
    from merge_pipeline.survivorship.candidates import Candidates

__all__ = [
    "Candidates",
    "FieldType",
    "MergeError",
    "MergePipelineComponent",
    "MergeResult",
    "Publication",
    "SpecError",
    "build_definitions",
    "explain",
    "match_record",
    "merge",
    "open_publication",
    "read_events",
    "read_table",
    "resolve_id",
]
_MODULES = {
    "Candidates": "survivorship.candidates",
    "FieldType": "fields.base",
    "MergePipelineComponent": "orchestration.component",
    "MergeResult": "pipeline.in_memory",
    "Publication": "store.publication",
    "build_definitions": "orchestration.build",
    "explain": "api",
    "match_record": "api",
    "merge": "pipeline.in_memory",
    "open_publication": "api",
    "read_events": "api",
    "read_table": "api",
    "resolve_id": "api",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
