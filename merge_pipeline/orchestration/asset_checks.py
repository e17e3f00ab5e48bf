"""Our checks as Dagster's asset checks."""

import datetime as dt
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import dagster as dg

from merge_pipeline.orchestration.links import console_link, page_of_check
from merge_pipeline.orchestration.metadata import as_markdown, table_value
from merge_pipeline.orchestration.pipeline import Pipeline
from merge_pipeline.orchestration.private import private
from merge_pipeline.pipeline.checking import checks_of
from merge_pipeline.pipeline.status import DayStatus
from merge_pipeline.records.checks import CheckResult
from merge_pipeline.records.days import Manifest

# These two are about the day as a whole. They stop nothing, but show as errors, so that a bad day stands out.
UP_TO_DATE = "up_to_date"
SOME_FILE_ARRIVED = "some_file_arrived"


def check_specs(pipeline: Pipeline, asset: str) -> list[dg.AssetCheckSpec]:
    own = [] if asset == "published" else checks_of(pipeline.spec, asset)
    checks = [(check.name, check.description, check.blocking) for check in own]
    if asset == "golden":
        checks.append((SOME_FILE_ARRIVED, "At least one source had something new for the day.", False))
    if asset == pipeline.last_asset:
        checks.append((UP_TO_DATE, "No file, spec or override has changed since the day was built.", False))
    key = pipeline.key(asset)
    days = pipeline.partitions
    with warnings.catch_warnings(action="ignore", category=dg.PreviewWarning):
        return [
            dg.AssetCheckSpec(name, asset=key, description=description, blocking=blocking, partitions_def=days)
            for name, description, blocking in checks
        ]


def up_to_date_key(pipeline: Pipeline) -> dg.AssetCheckKey:
    return dg.AssetCheckKey(pipeline.key(pipeline.last_asset), UP_TO_DATE)


def up_to_date(pipeline: Pipeline, status: DayStatus) -> CheckResult:
    """What `status` says of a day, as a check."""
    remedy = f" Launch {pipeline.rebuild_job_name} to rebuild every such day."
    verb = "has" if status.state == "failed" else "is"
    why = f": {status.reason.rstrip('.')}." if status.reason else "."
    return CheckResult(
        asset=pipeline.last_asset,
        name=UP_TO_DATE,
        blocking=False,
        passed=not status.needs_run,
        message=f"{status.day} {verb} {status.state}{why}{remedy if status.needs_run else ''}",
        failing=int(status.needs_run),
        sample=[],
    )


def some_file_arrived(manifest: Manifest) -> CheckResult:
    is_bad = manifest.clusters.has_no_file
    return CheckResult(
        asset="golden",
        name=SOME_FILE_ARRIVED,
        blocking=False,
        passed=not is_bad,
        message="No file arrived, so every row is from an earlier day." if is_bad else "The day has rows of its own.",
        failing=int(is_bad),
        sample=[],
    )


def results(
    pipeline: Pipeline, context: dg.OpExecutionContext, day: dt.date, checks: Sequence[CheckResult]
) -> Iterator[dg.AssetCheckResult]:
    """For an asset's last op, whose outputs they are."""
    return (dg.AssetCheckResult(**_described(pipeline, day, check)) for check in _selected(pipeline, context, checks))


def evaluations(
    pipeline: Pipeline, context: dg.OpExecutionContext, day: dt.date, checks: Sequence[CheckResult]
) -> Iterator[dg.AssetCheckEvaluation]:
    """For any op that is about to fail because of them."""
    return (evaluation(pipeline, context.instance, day, check) for check in _selected(pipeline, context, checks))


def evaluation(
    pipeline: Pipeline, instance: dg.DagsterInstance, day: dt.date, check: CheckResult
) -> dg.AssetCheckEvaluation:
    """The UI counts it only if it names the day's latest materialization."""
    of_day = dg.AssetRecordsFilter(pipeline.key(check.asset), asset_partitions=[str(day)])
    target = None
    if as_target := private("AssetCheckEvaluationTargetMaterializationData"):
        for latest in instance.fetch_materializations(of_day, limit=1).records:
            target = as_target(storage_id=latest.storage_id, run_id=latest.run_id, timestamp=latest.timestamp)
    return dg.AssetCheckEvaluation(
        **_described(pipeline, day, check),
        partition=str(day),
        blocking=check.blocking,
        target_materialization_data=target,
    )


def _selected(pipeline: Pipeline, context: dg.OpExecutionContext, checks: Sequence[CheckResult]) -> list[CheckResult]:
    selected = context.selected_asset_check_keys
    return [check for check in checks if dg.AssetCheckKey(pipeline.key(check.asset), check.name) in selected]


def _described(pipeline: Pipeline, day: dt.date, check: CheckResult) -> dict[str, Any]:
    is_grave = check.blocking or check.name in (UP_TO_DATE, SOME_FILE_ARRIVED)
    return {
        "asset_key": pipeline.key(check.asset),
        "check_name": check.name,
        "passed": check.passed,
        "description": as_markdown(check.message),
        "severity": dg.AssetCheckSeverity.ERROR if is_grave else dg.AssetCheckSeverity.WARN,
        "metadata": console_link(pipeline.spec, pipeline.store_location, day, page_of_check(check.name))
        | {"failing": check.failing}
        | ({"sample": table_value(check.sample)} if check.sample else {}),
    }
