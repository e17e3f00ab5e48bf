"""Merge sources that disagree into golden records. Names load on first use, so importing this is free."""

import importlib
from typing import TYPE_CHECKING, Any

from merge_pipeline.errors import MergeError, SpecError

if TYPE_CHECKING:
    from merge_pipeline.frames import MergeResult, merge
    from merge_pipeline.orchestration.build import build_definitions
    from merge_pipeline.orchestration.component import MergePipelineComponent
    from merge_pipeline.publications.publication import Publication
    from merge_pipeline.published import explain, match_record, open_publication, read_table, resolve_id
    from merge_pipeline.survivorship.candidates import Candidates

__all__ = [
    "Candidates",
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
    "read_table",
    "resolve_id",
]
_MODULES = {
    "Candidates": "survivorship.candidates",
    "MergePipelineComponent": "orchestration.component",
    "MergeResult": "frames",
    "Publication": "publications.publication",
    "build_definitions": "orchestration.build",
    "explain": "published",
    "match_record": "published",
    "merge": "frames",
    "open_publication": "published",
    "read_table": "published",
    "resolve_id": "published",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
