"""Sources that are the user's own assets.

Such an asset is a plain dependency, which the source's op loads itself. As an input, Dagster would fail the run when
the day's partition is not there, and under its default partitions that is so of today's. We treat it as a late file.
"""

import datetime as dt
import re
import warnings
from typing import Any, NamedTuple

import dagster as dg
import pyarrow as pa

from merge_pipeline.columns.frames import from_frame
from merge_pipeline.errors import MergeError, OutdatedError
from merge_pipeline.orchestration.pipeline import Pipeline
from merge_pipeline.orchestration.private import private
from merge_pipeline.pipeline.dependencies import Inputs
from merge_pipeline.pipeline.run import Run
from merge_pipeline.pipeline.snapshots.fetch import UpstreamAsset, unseen_partitions
from merge_pipeline.spec import Source

_DAY = re.compile(r"\d{4}-\d\d-\d\d")


class Unseen(NamedTuple):
    change: str  # in words
    version: str


def dependencies(pipeline: Pipeline, source: Source) -> list[dg.AssetDep]:
    if not (key := _key(pipeline, source)):
        return []
    # Dagster maps time windows only within one time zone, and the asset's is not known yet.
    is_same_zone = pipeline.partitions.timezone == "UTC"
    with warnings.catch_warnings(action="ignore", category=dg.BetaWarning):
        by_window = dg.TimeWindowPartitionMapping(allow_nonexistent_upstream_partitions=True)
    return [dg.AssetDep(key, partition_mapping=by_window if is_same_zone else dg.IdentityPartitionMapping())]


def of_source(pipeline: Pipeline, context: dg.OpExecutionContext, source: Source) -> UpstreamAsset | None:
    if not (key := _key(pipeline, source)):
        return None
    node = context.job_def.asset_layer.get(key)
    name = f"the asset {source.asset}"
    if not (partitions := node.partitions_def):
        return UpstreamAsset(lambda date: from_frame(_load(context, key, None), name), None)
    if not is_daily(partitions):
        raise MergeError(f"{name} must have daily partitions, named as YYYY-MM-DD, or none.")
    versions = _partition_versions(context.instance, key)

    def load(date: dt.date) -> pa.Table | None:
        if date in versions:
            return from_frame(_load(context, key, str(date)), name)
        if not partitions.has_partition_key(str(date)):
            return None
        # It may have been written outside this instance. If not, IO managers raise, or give no rows.
        try:
            frame = _load(context, key, str(date))
        except Exception as error:
            context.log.warning(f"Going on without {date} of {name}, which cannot be loaded: {type(error).__name__}.")
            return None
        return from_frame(frame, name) if len(frame) else None

    return UpstreamAsset(load, versions)


def is_daily(partitions: dg.PartitionsDefinition) -> bool:
    if not isinstance(partitions, dg.TimeWindowPartitionsDefinition):
        return False
    return partitions.cron_schedule.endswith(" * * *") and partitions.fmt == "%Y-%m-%d"


def unseen(pipeline: Pipeline, instance: dg.DagsterInstance, inputs: Inputs) -> dict[dt.date, Unseen]:
    """By date, the partitions that were materialized after the store last took them in."""
    found = {}
    for source in (source for source in pipeline.spec.sources if source.asset):
        versions = _partition_versions(instance, key) if (key := _key(pipeline, source)) else {}
        for date in unseen_partitions(inputs.timelines[source.name].history, versions):
            found[date] = Unseen(f"{source.asset} has since been materialized for {date}", versions[date])
    return found


def refuse_unseen_partitions(pipeline: Pipeline, instance: dg.DagsterInstance, run: Run) -> None:
    if changes := [one.change for date, one in unseen(pipeline, instance, run.inputs).items() if date <= run.day]:
        raise OutdatedError(f"{run.day} is out of date: {'; '.join(changes[:3])}.")


def _key(pipeline: Pipeline, source: Source) -> dg.AssetKey | None:
    return dg.AssetKey.from_user_string(source.asset) if source.asset and pipeline.is_mounted else None


def _partition_versions(instance: dg.DagsterInstance, key: dg.AssetKey) -> dict[dt.date, str]:
    events = instance.get_latest_storage_id_by_partition(key, dg.DagsterEventType.ASSET_MATERIALIZATION)
    return {dt.date.fromisoformat(day): str(event) for day, event in events.items() if _DAY.fullmatch(day)}


def _load(context: dg.OpExecutionContext, key: dg.AssetKey, partition: str | None) -> Any:
    """`load_asset_value` starts the IO manager anew, so it would not find what this run holds in memory."""
    step_context = context.get_step_execution_context()
    layer = context.job_def.asset_layer
    is_of_this_run = key in layer.selected_asset_keys and partition in (None, context.run.tags.get("dagster/partition"))
    if is_of_this_run and (as_handle := private("StepOutputHandle")):
        output = layer.get_op_output_handle(key)
        handle = as_handle(str(output.node_handle), output.output_name)
        manager = step_context.get_io_manager(handle)
        if isinstance(manager, dg.InMemoryIOManager):
            return manager.values[tuple(step_context.get_output_context(handle).get_identifier())]
    return context.load_asset_value(key, partition_key=partition)
