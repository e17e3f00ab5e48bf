"""Storing the status sensor's results of `up_to_date`. Dagster wants each under a run.

A result goes under the run that built the day, so the list of runs has only real work. A day whose run failed is the
exception. Dagster lists every check that such a run did not reach as failed, which hides the one that did fail. So
that day gets a short run of the sensor's own, which takes those checks over. They then show as skipped.
"""

import datetime as dt
from collections.abc import Mapping
from typing import Any

import dagster as dg

from merge_pipeline.orchestration import asset_checks, history
from merge_pipeline.orchestration.pipeline import Pipeline
from merge_pipeline.orchestration.private import private
from merge_pipeline.records.checks import CheckResult

_EVALUATION = dg.DagsterEventType.ASSET_CHECK_EVALUATION


def report(pipeline: Pipeline, instance: dg.DagsterInstance, results: Mapping[dt.date, CheckResult]) -> None:
    checks = [check.key for asset in pipeline.asset_names for check in asset_checks.check_specs(pipeline, asset)]
    shown = history.shown_results(instance, checks) or {}
    own_run = None
    for day, result in sorted(results.items()):
        last = shown.get((asset_checks.up_to_date_key(pipeline), str(day)))
        run = instance.get_run_by_id(last.run_id) if last and last.has_run else None
        if not run:
            run = own_run = own_run or _start_run(pipeline, instance)
            unreached = [check for check in checks if (one := shown.get((check, str(day)))) and not one.has_run]
            _take_over(pipeline, instance, run, day, unreached)
        _log(instance, run, _EVALUATION, asset_checks.evaluation(pipeline, instance, day, result))
    if own_run:
        _log(instance, own_run, dg.DagsterEventType.RUN_SUCCESS)


def _start_run(pipeline: Pipeline, instance: dg.DagsterInstance) -> dg.DagsterRun:
    """It is only recorded. Executing one would take over the output of the process that all sensors share."""
    job = dg.GraphDefinition(pipeline.name("status_report")).to_job()
    run = instance.create_run_for_job(job, tags={"dagster/sensor_name": pipeline.name("status")})
    _log(instance, run, dg.DagsterEventType.RUN_START)
    return run


def _take_over(
    pipeline: Pipeline, instance: dg.DagsterInstance, run: dg.DagsterRun, day: dt.date, checks: list[dg.AssetCheckKey]
) -> None:
    if as_planned := private("AssetCheckEvaluationPlanned"):
        the_day = pipeline.partitions.subset_with_partition_keys([str(day)]).to_serializable_subset()
        for check in checks:
            planned = as_planned(asset_key=check.asset_key, check_name=check.name, partitions_subset=the_day)
            _log(instance, run, dg.DagsterEventType.ASSET_CHECK_EVALUATION_PLANNED, planned)


def _log(instance: dg.DagsterInstance, run: dg.DagsterRun, kind: dg.DagsterEventType, content: Any = None) -> None:
    instance.report_dagster_event(dg.DagsterEvent(kind.value, run.job_name, event_specific_data=content), run.run_id)
