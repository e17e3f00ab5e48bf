"""The clusters and golden assets, each a graph of ops that the spec names."""

import functools
from collections.abc import Callable
from typing import Any

import dagster as dg

from merge_pipeline.days.stages import assign_ids, publish_day
from merge_pipeline.matching.matcher import match_steps
from merge_pipeline.orchestration import metadata
from merge_pipeline.orchestration.asset_checks import check_outputs, check_specs, report_checks
from merge_pipeline.orchestration.handover import Handover
from merge_pipeline.orchestration.pipeline import Events, OpBody, Pipeline
from merge_pipeline.reporting.report import render_report
from merge_pipeline.survivorship import policies
from merge_pipeline.upkeep.prune import apply_retention


def clusters_asset(pipeline: Pipeline) -> dg.AssetsDefinition:
    spec = pipeline.spec
    # Numbered, because a source may have any name.
    inputs = {f"source_{i}": source.name for i, source in enumerate(spec.sources, 1)}

    def take(step_count: int, context: dg.OpExecutionContext, handover: Handover) -> Events:
        yield dg.Output(None, metadata=handover.match_through(step_count).group_counts())

    def waves(**sources: Any) -> dict[str, Any]:
        after = sources
        for count, step in enumerate(() if spec.engine.is_sharded else match_steps(spec), 1):
            op = pipeline.op(step.name, step.description, functools.partial(take, count), list(after))
            after = {"so_far": op(**after)}
        return after

    def finish(context: dg.OpExecutionContext, handover: Handover) -> Events:
        built = handover.clusters = assign_ids(handover.run, handover.take_up_sources(), handover.finish_matching())
        yield dg.Output(None, metadata=metadata.of_clusters(built))
        yield from report_checks(pipeline, built.checks)

    tiers = ", then ".join(f"`{tier.label}`" for tier in spec.merge.match_on)
    name = "match_shards" if spec.engine.is_sharded else "assign_golden_ids"
    last = (name, "Give each cluster its id, and list what should be reviewed.", finish)
    return _graph_asset(pipeline, "clusters", f"Rows matched on {tiers}.", inputs, waves, last)


def golden_asset(pipeline: Pipeline) -> dg.AssetsDefinition:
    merge = pipeline.spec.merge

    def choose_masters(context: dg.OpExecutionContext, handover: Handover) -> Events:
        yield dg.Output(None, metadata={"masters": handover.select_masters().clusters.count})

    def decide(step: str, context: dg.OpExecutionContext, handover: Handover) -> Events:
        fields = [field for decided in handover.decide_fields(step) for field in decided.columns]
        yield dg.Output(None, metadata={"fields": ", ".join(fields)})

    def set_values(context: dg.OpExecutionContext, handover: Handover) -> Events:
        fields = {field for override in handover.assemble().clusters.overrides for field in override.values}
        yield dg.Output(None, metadata={"fields": ", ".join(sorted(fields))})

    def check(context: dg.OpExecutionContext, handover: Handover) -> Events:
        failed = [result for result in handover.check_day().golden_checks if not result.passed]
        yield dg.Output(None, metadata={"checks failed": len(failed)})

    def rules(**clusters: Any) -> dict[str, Any]:
        if pipeline.spec.engine.is_sharded:
            description = "Run every rule on each shard, and then the checks."
            return {"checked": pipeline.op("decide_shards", description, check, ["clusters"])(**clusters)}
        named = ", ".join(f"`{rule.name}`" for rule in policies.master_rules(merge)) or "member order"
        master = pipeline.op("select_master", f"Choose each cluster's master by {named}.", choose_masters, ["clusters"])
        chosen = master(**clusters)
        values = [
            pipeline.op(step, description, functools.partial(decide, step), ["master"])(master=chosen)
            for step, description in policies.steps(merge).items()
        ] or chosen
        if pipeline.spec.overrides:
            setter = pipeline.op("set_values", "Apply the overrides that set values.", set_values, ["values"])
            values = setter(values=values)
        audit = pipeline.op("check_golden", "Run the checks, before anything is published.", check, ["values"])
        return {"checked": audit(values=values)}

    def publish(context: dg.OpExecutionContext, handover: Handover) -> Events:
        run, day = handover.run, handover.check_day()
        if not any(result.blocks for result in day.golden_checks):
            manifest = publish_day(run, day, render_report)
            run.engine.call(apply_retention, run.spec, run.store, run.day)
            yield dg.Output(None, metadata=metadata.of_golden(run, manifest))
        yield from report_checks(pipeline, day.golden_checks)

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
    last_op: tuple[str, str, OpBody],
) -> dg.AssetsDefinition:
    specs = check_specs(pipeline, name)
    outputs = check_outputs(specs)

    def compose(**upstream: Any) -> dict[str, Any]:
        after = earlier_ops(**upstream)
        return dict(zip(outputs, pipeline.op(*last_op, list(after), outputs)(**after), strict=True))

    return dg.graph_asset(
        key=pipeline.key(name),
        description=description,
        ins={key: dg.AssetIn(pipeline.key(asset), dagster_type=dg.Nothing) for key, asset in inputs.items()},
        check_specs=specs,
        **pipeline.asset_settings,
    )(compose)
