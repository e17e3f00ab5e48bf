"""The assets: one for each source, then clusters, then golden."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import dagster as dg

from merge_pipeline.columns.frames import from_frame
from merge_pipeline.days.fetch import Delivery
from merge_pipeline.days.run import DayRun
from merge_pipeline.matching import matcher
from merge_pipeline.orchestration import checks, metadata
from merge_pipeline.orchestration.pipeline import Pipeline, Step
from merge_pipeline.reporting.report import store_report
from merge_pipeline.spec import Source
from merge_pipeline.spec.models import Publish
from merge_pipeline.survivorship import policies

Events = Iterator[Any]


def source_asset(pipeline: Pipeline, source: Source) -> dg.AssetsDefinition:
    upstream = dg.AssetKey.from_user_string(source.asset) if source.asset and pipeline.is_mounted else None

    def read(frames: dict[str, Any], context: dg.OpExecutionContext, run: DayRun) -> Events:
        built = run.build_source(source, _delivery(context, upstream, frames["frame"]) if upstream else None)
        yield dg.Output(None, metadata=metadata.of_source(run, built))
        yield from checks.report(pipeline, built.checks)

    origin = source.path or source.asset or "a query"
    description = metadata.as_markdown(f"The rows of {origin}, typed and carried from day to day.")

    @dg.multi_asset(
        name=pipeline.name("read", source.name),
        ins={"frame": dg.AssetIn(upstream)} if upstream else None,
        outs={"result": dg.AssetOut(key=pipeline.key(source.name), dagster_type=dg.Nothing, description=description)},
        check_specs=checks.check_specs(pipeline, source.name),
        required_resource_keys=set(pipeline.resources),
        **_common(pipeline),
    )
    def asset(context: dg.AssetExecutionContext, **frames: Any) -> Events:
        yield from pipeline.take(functools.partial(read, frames), context.op_execution_context)

    return asset


def _delivery(context: dg.OpExecutionContext, upstream: dg.AssetKey, frame: Any) -> Delivery:
    is_dated = context.job_def.asset_layer.get(upstream).is_partitioned
    return Delivery(from_frame(frame, f"the asset {upstream.to_user_string()}"), is_dated)


def published_asset(pipeline: Pipeline, target: Publish) -> dg.AssetsDefinition:
    def write(context: dg.OpExecutionContext, run: DayRun) -> Events:
        from merge_pipeline.destinations.sql import publish_to_sql

        rows = publish_to_sql(run.spec, target, run.store, run.day)
        run.store.forget(run.day, "failure")
        yield dg.Output(None, metadata={"dagster/table_name": target.table, "dagster/partition_row_count": rows})

    description = metadata.as_markdown(f"Each day's golden rows, in the SQL table {target.table}.")

    @dg.multi_asset(
        name=pipeline.name("write_sql"),
        ins={"golden": dg.AssetIn(pipeline.key("golden"), dagster_type=dg.Nothing)},
        outs={"result": dg.AssetOut(key=pipeline.key("published"), dagster_type=dg.Nothing, description=description)},
        required_resource_keys=set(pipeline.resources),
        **_common(pipeline),
    )
    def asset(context: dg.AssetExecutionContext) -> Events:
        yield from pipeline.take(write, context.op_execution_context)

    return asset


def clusters_asset(pipeline: Pipeline) -> dg.AssetsDefinition:
    spec = pipeline.spec
    # Numbered, because a source may have any name.
    inputs = {f"source_{i}": source.name for i, source in enumerate(spec.sources, 1)}

    def take(step: str, context: dg.OpExecutionContext, run: DayRun) -> Events:
        run.matcher.run_through(step)
        yield dg.Output(None, metadata=run.matcher.progress())

    def waves(**sources: Any) -> dict[str, Any]:
        after = sources
        for step in () if spec.engine.is_sharded else matcher.steps(spec):
            op = pipeline.op(step.name, step.description, functools.partial(take, step.name), list(after))
            after = {"so_far": op(**after)}
        return after

    def finish(context: dg.OpExecutionContext, run: DayRun) -> Events:
        built = run.build_clusters()
        yield dg.Output(None, metadata=metadata.of_clusters(built))
        yield from checks.report(pipeline, built.checks)

    tiers = ", then ".join(f"`{tier.label}`" for tier in spec.merge.match_on)
    name = "match_shards" if spec.engine.is_sharded else "assign_golden_ids"
    last = (name, "Give each cluster its id, and list what should be reviewed.", finish)
    return _graph_asset(pipeline, "clusters", f"Rows matched on {tiers}.", inputs, waves, last)


def golden_asset(pipeline: Pipeline) -> dg.AssetsDefinition:
    merge = pipeline.spec.merge

    def choose_masters(context: dg.OpExecutionContext, run: DayRun) -> Events:
        yield dg.Output(None, metadata={"masters": int(run.golden_builder.is_master.sum())})

    def decide(step: str, context: dg.OpExecutionContext, run: DayRun) -> Events:
        yield dg.Output(None, metadata={"fields": ", ".join(run.golden_builder.decide(step))})

    def set_values(context: dg.OpExecutionContext, run: DayRun) -> Events:
        fields = [
            f for f in run.golden_builder.corrected if any(f in one.values for one in run.clusters_day.corrections)
        ]
        yield dg.Output(None, metadata={"fields": ", ".join(fields)})

    def check(context: dg.OpExecutionContext, run: DayRun) -> Events:
        yield dg.Output(None, metadata={"checks failed": sum(not result.passed for result in run.golden_results)})

    def rules(**clusters: Any) -> dict[str, Any]:
        if pipeline.spec.engine.is_sharded:
            description = "Run every rule on each shard, and then the checks."
            return {"checked": pipeline.op("decide_shards", description, check, ["clusters"])(**clusters)}
        named = ", ".join(f"`{rule.name}`" for rule in policies.master_rules(merge)) or "member order"
        master = pipeline.op("select_master", f"Choose each cluster's master by {named}.", choose_masters, ["clusters"])
        after = {"master": master(**clusters)}
        steps = [
            pipeline.op(step, description, functools.partial(decide, step), ["master"])(**after)
            for step, description in policies.steps(merge).items()
        ]
        if pipeline.spec.overrides:
            steps = [
                pipeline.op("set_values", "Apply the overrides that set values.", set_values, ["values"])(
                    values=steps or after["master"]
                )
            ]
        audit = pipeline.op("check_golden", "Run the checks, before anything is published.", check, ["values"])
        return {"checked": audit(values=steps or after["master"])}

    def publish(context: dg.OpExecutionContext, run: DayRun) -> Events:
        if not any(result.blocks for result in run.golden_results):
            manifest = run.publish()
            run.engine.call(store_report, run.spec, run.store, manifest)
            yield dg.Output(None, metadata=metadata.of_golden(run, manifest))
        yield from checks.report(pipeline, run.golden_results)

    last = ("publish", "Switch the day to the new tables, unless a blocking check failed.", publish)
    description = "One row for each entity, with every field decided by the spec's rules."
    inputs = {"clusters": "clusters"}
    return _graph_asset(pipeline, "golden", description, inputs, rules, last)


def _graph_asset(
    pipeline: Pipeline,
    name: str,
    description: str,
    inputs: dict[str, str],
    earlier_ops: Callable[..., dict[str, Any]],
    last_op: tuple[str, str, Step],
) -> dg.AssetsDefinition:
    specs = checks.check_specs(pipeline, name)
    outputs = checks.outputs(specs)

    def compose(**upstream: Any) -> dict[str, Any]:
        after = earlier_ops(**upstream)
        return dict(zip(outputs, pipeline.op(*last_op, list(after), outputs)(**after), strict=True))

    return dg.graph_asset(
        key=pipeline.key(name),
        description=description,
        ins={
            input_name: dg.AssetIn(pipeline.key(asset), dagster_type=dg.Nothing) for input_name, asset in inputs.items()
        },
        check_specs=specs,
        **_common(pipeline),
    )(compose)


def _common(pipeline: Pipeline) -> dict[str, Any]:
    return {"group_name": pipeline.spec.name, "partitions_def": pipeline.partitions, "code_version": pipeline.version}
