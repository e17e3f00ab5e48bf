"""The specs that a spec needs: their golden tables in the asset graph, and building their day first.

A backfill or a run of the whole graph takes the specs in order, so each finds its parents' day built. A run of one
spec's job, as its schedule launches, has no other spec's assets. It runs their daily jobs itself, where it must.
"""

import time
import warnings
from collections.abc import Sequence

import dagster as dg

from merge_pipeline.orchestration.pipeline import Pipeline
from merge_pipeline.orchestration.running import PARENTS_TRIED_TAG, run_day
from merge_pipeline.pipeline.dependencies import Inputs
from merge_pipeline.pipeline.parents import parents_to_build
from merge_pipeline.pipeline.run import Run
from merge_pipeline.spec import Spec

_SECONDS_TO_WAIT = 1800


def golden_key(parent: Spec) -> dg.AssetKey:
    return dg.AssetKey([parent.name, "golden"])


def same_day(pipeline: Pipeline, parent: Spec) -> dg.PartitionMapping:
    """Dagster maps time windows only within one time zone."""
    if parent.timezone != pipeline.spec.timezone and not pipeline.given_partitions:
        return dg.IdentityPartitionMapping()
    with warnings.catch_warnings(action="ignore", category=dg.BetaWarning):
        return dg.TimeWindowPartitionMapping(allow_nonexistent_upstream_partitions=True)


def build_first(context: dg.OpExecutionContext, run: Run, parents: Sequence[Spec]) -> None:
    """A parent that fails says so in its store, where the step that needs it finds the cause."""
    if PARENTS_TRIED_TAG in context.run.tags or not context.selected_asset_keys:
        return
    for parent in parents_to_build(run, parents):
        _wait_for_other_runs(context, run, parent)
    for parent in parents_to_build(run, parents):
        context.log.info(f"Building {run.day} of {parent.spec.name} first.")
        tags = {name: value for name, value in context.run.tags.items() if name == ".dagster/repository"}
        run_day(_daily_job(context, parent), context.instance, run.day, tags, until=run.day)


def _wait_for_other_runs(context: dg.OpExecutionContext, run: Run, parent: Inputs) -> None:
    """Two schedules may tick together. Building the day twice does no harm, so the wait has an end."""
    of_the_day = dg.RunsFilter(
        job_name=f"{parent.spec.name}_daily",
        statuses=[dg.DagsterRunStatus.STARTING, dg.DagsterRunStatus.STARTED],
        tags={"dagster/partition": str(run.day)},
    )
    deadline = time.monotonic() + _SECONDS_TO_WAIT
    while context.instance.get_runs(of_the_day, limit=1) and time.monotonic() < deadline:
        time.sleep(1)


def _daily_job(context: dg.OpExecutionContext, parent: Inputs) -> dg.JobDefinition:
    """That of the same project, if it has one, since only there can a source load a user's own asset."""
    from merge_pipeline.orchestration.build import standalone_job  # which is made of ops that call this

    name = f"{parent.spec.name}_daily"
    if context.run.job_code_origin and context.repository_def.has_job(name):
        return context.repository_def.get_job(name)
    return standalone_job(parent.spec, parent.store.location)
