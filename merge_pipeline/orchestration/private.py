"""The parts of Dagster that are not public, and that any release may move. We work without each, if less well."""

import importlib
from typing import Any

_MODULES = {
    "AssetCheckEvaluationPlanned": "definitions.asset_checks.asset_check_evaluation",
    "AssetCheckEvaluationTargetMaterializationData": "definitions.asset_checks.asset_check_evaluation",
    "DefinitionsLoadContext": "definitions.definitions_load_context",
    "InstanceRef": "instance.ref",
    "StepOutputHandle": "execution.plan.outputs",
}


def private(name: str) -> Any:
    """None, if it has gone."""
    try:
        return getattr(importlib.import_module(f"dagster._core.{_MODULES[name]}"), name, None)
    except ImportError:
        return None
