"""Our checks as Dagster's asset checks."""

import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import dagster as dg

from merge_pipeline.days.checking import checks_of
from merge_pipeline.days.stages import refuse_blocked
from merge_pipeline.orchestration.metadata import as_markdown, table_value
from merge_pipeline.orchestration.pipeline import Pipeline
from merge_pipeline.quality.results import CheckResult


def check_specs(pipeline: Pipeline, asset: str) -> list[dg.AssetCheckSpec]:
    with warnings.catch_warnings(action="ignore", category=dg.PreviewWarning):
        return [
            dg.AssetCheckSpec(
                check.name,
                asset=pipeline.key(check.asset),
                description=check.description,
                blocking=check.blocking,
                partitions_def=pipeline.partitions,
            )
            for check in checks_of(pipeline.spec, asset)
        ]


def check_outputs(specs: Sequence[dg.AssetCheckSpec]) -> dict[str, dg.Out]:
    return {
        name: dg.Out(dg.Nothing, is_required=False) for name in ["result", *(s.get_python_identifier() for s in specs)]
    }


def report_checks(pipeline: Pipeline, results: Sequence[CheckResult]) -> Iterator[dg.AssetCheckResult]:
    """Yield every result, and then fail the step if one of them blocks."""
    for result in results:
        metadata: dict[str, Any] = {"failing": result.failing}
        if result.sample:
            metadata["sample"] = table_value(result.sample)
        yield dg.AssetCheckResult(
            passed=result.passed,
            asset_key=pipeline.key(result.asset),
            check_name=result.name,
            description=as_markdown(result.message),
            severity=dg.AssetCheckSeverity.ERROR if result.blocking else dg.AssetCheckSeverity.WARN,
            metadata=metadata,
        )
    refuse_blocked(results)
