"""The assets at either end: one for each source, and the SQL table."""

import functools
from typing import Any

import dagster as dg

from merge_pipeline.columns.frames import from_frame
from merge_pipeline.days.stages import RefusedError, build_source
from merge_pipeline.inputs.fetch import Delivery
from merge_pipeline.orchestration import metadata
from merge_pipeline.orchestration.asset_checks import check_specs, report_checks
from merge_pipeline.orchestration.handover import Handover
from merge_pipeline.orchestration.pipeline import Events, Pipeline
from merge_pipeline.spec import Source
from merge_pipeline.spec.models import Publish


def source_asset(pipeline: Pipeline, source: Source) -> dg.AssetsDefinition:
    upstream = dg.AssetKey.from_user_string(source.asset) if source.asset and pipeline.is_mounted else None

    def read(frames: dict[str, Any], context: dg.OpExecutionContext, handover: Handover) -> Events:
        delivery = _delivery(context, upstream, frames["frame"]) if upstream else None
        try:
            built = handover.sources[source.name] = build_source(handover.run, source, delivery)
        except RefusedError as refusal:
            yield from report_checks(pipeline, refusal.checks)
            raise
        if not any(result.blocks for result in built.checks):
            yield dg.Output(None, metadata=metadata.of_source(handover.run, built))
        yield from report_checks(pipeline, built.checks)

    origin = source.path or source.asset or "a query"
    description = metadata.as_markdown(f"The rows of {origin}, typed and carried from day to day.")

    @dg.multi_asset(
        name=pipeline.name("read", source.name),
        ins={"frame": dg.AssetIn(upstream)} if upstream else None,
        outs={"result": dg.AssetOut(key=pipeline.key(source.name), dagster_type=dg.Nothing, description=description)},
        check_specs=check_specs(pipeline, source.name),
        required_resource_keys=set(pipeline.resources),
        **pipeline.asset_settings,
    )
    def asset(context: dg.AssetExecutionContext, **frames: Any) -> Events:
        yield from pipeline.take(functools.partial(read, frames), context.op_execution_context)

    return asset


def _delivery(context: dg.OpExecutionContext, upstream: dg.AssetKey, frame: Any) -> Delivery:
    is_dated = context.job_def.asset_layer.get(upstream).is_partitioned
    return Delivery(from_frame(frame, f"the asset {upstream.to_user_string()}"), is_dated)


def published_asset(pipeline: Pipeline, target: Publish) -> dg.AssetsDefinition:
    def write(context: dg.OpExecutionContext, handover: Handover) -> Events:
        from merge_pipeline.destinations.sql import publish_to_sql

        run = handover.run
        rows = publish_to_sql(run.spec, target, run.store, run.day)
        run.store.forget(run.day, "failure")
        yield dg.Output(None, metadata={"dagster/table_name": target.table, "dagster/partition_row_count": rows})

    description = metadata.as_markdown(f"Each day's golden rows, in the SQL table {target.table}.")

    @dg.multi_asset(
        name=pipeline.name("write_sql"),
        ins={"golden": dg.AssetIn(pipeline.key("golden"), dagster_type=dg.Nothing)},
        outs={"result": dg.AssetOut(key=pipeline.key("published"), dagster_type=dg.Nothing, description=description)},
        required_resource_keys=set(pipeline.resources),
        **pipeline.asset_settings,
    )
    def asset(context: dg.AssetExecutionContext) -> Events:
        yield from pipeline.take(write, context.op_execution_context)

    return asset
