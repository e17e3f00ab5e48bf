"""From an asset's steps to Dagster's definition of it: one op, or a graph of them."""

import json
from collections.abc import Iterator
from typing import Any

import dagster as dg

from merge_pipeline.orchestration import upstream
from merge_pipeline.orchestration.asset_checks import check_specs
from merge_pipeline.orchestration.handover import Handoff
from merge_pipeline.orchestration.metadata import as_markdown
from merge_pipeline.orchestration.ops import StepOp
from merge_pipeline.orchestration.parents import golden_key, same_day
from merge_pipeline.orchestration.pipeline import Pipeline
from merge_pipeline.pipeline.day import Asset
from merge_pipeline.spec import Spec
from merge_pipeline.steps import Step, last_read_by

_CONFIG_TYPES = {str: dg.String, bool: dg.Bool, int: dg.Int, float: dg.Float}


def source_asset(pipeline: Pipeline, asset: Asset) -> dg.AssetsDefinition:
    """Not a graph, since a graph's inputs cannot be plain dependencies."""
    [step] = asset.steps
    of_parents = [dg.AssetDep(golden_key(one), partition_mapping=same_day(pipeline, one)) for one in asset.parents]
    out = dg.AssetOut(
        key=pipeline.key(asset.name),
        description=as_markdown(asset.description),
        code_version=asset.version,
        io_manager_key=pipeline.name("handover"),
        is_required=False,
    )

    @dg.multi_asset(
        name=pipeline.name("", asset.name),
        outs={"result": out},
        deps=[*upstream.dependencies(pipeline, pipeline.spec.source(asset.name)), *of_parents],
        group_name=pipeline.spec.name,
        partitions_def=pipeline.partitions,
        check_specs=check_specs(pipeline, asset.name),
        required_resource_keys={pipeline.name("run")},
        can_subset=True,
    )
    def read(context: dg.AssetExecutionContext) -> Iterator[Any]:
        yield from StepOp(pipeline, asset, step).compute(context.op_execution_context, [])

    return read


def graph_asset(pipeline: Pipeline, asset: Asset) -> dg.AssetsDefinition:
    checks = check_specs(pipeline, asset.name)
    check_names = [check.get_python_identifier() for check in checks]
    first = asset.steps[0]
    last = asset.steps[-1]

    def compose(**inputs: Any) -> dict[str, Any]:
        results = {name: inputs[input_name] for input_name, name in _inputs(first).items()}
        for step in asset.steps:
            op = _op(pipeline, asset, step, check_names if step is last else [])
            own = {input_name: results[name] for input_name, name in _inputs(step).items()}
            results[step.name] = op(**own, **{name: inputs[name] for name in _parents(asset) if step is first})
        outputs = results[last.name] if check_names else [results[last.name]]
        return dict(zip(["result", *check_names], outputs, strict=True))

    keys = dict(zip(_inputs(first), map(pipeline.key, asset.upstream), strict=True))
    keys |= {name: golden_key(parent) for name, parent in _parents(asset).items()}
    graph = dg.graph(
        name=pipeline.name("", asset.name),
        ins={name: dg.GraphIn() for name in keys},
        out={name: dg.GraphOut() for name in ("result", *check_names)},
    )(compose)
    # Not `graph_multi_asset`, which drops an IdentityPartitionMapping.
    return dg.AssetsDefinition.from_graph(
        graph,
        keys_by_input_name=keys,
        keys_by_output_name={"result": pipeline.key(asset.name)},
        descriptions_by_output_name={"result": as_markdown(asset.description)},
        code_versions_by_output_name={"result": asset.version},
        partition_mappings={name: same_day(pipeline, parent) for name, parent in _parents(asset).items()},
        check_specs=checks,
        group_name=pipeline.spec.name,
        partitions_def=pipeline.partitions,
        can_subset=True,
    )


def _op(pipeline: Pipeline, asset: Asset, step: Step, check_names: list[str]) -> Any:
    step_op = StepOp(pipeline, asset, step)
    last_read = last_read_by(step, asset.steps)
    inputs = _inputs(step)
    ins = {
        input_name: dg.In(metadata={"step": name, "is_last_reader": name in last_read})
        for input_name, name in inputs.items()
    }
    if step is asset.steps[0]:
        # A run of checks alone has no partition, and Dagster would then refuse to load an asset. So the op asks itself.
        ins = {input_name: dg.In(dg.Nothing) for input_name in (*inputs, *_parents(asset))}
    result = dg.Out(io_manager_key=pipeline.name("handover"), is_required=step is not asset.steps[-1])

    @dg.op(
        name=pipeline.name(step.name),
        description=as_markdown(step.description),
        config_schema={name: _config_field(value) for name, value in step_op.settings.items()},
        ins=ins,
        out={"result": result} | {name: dg.Out(dg.Nothing, is_required=False) for name in check_names},
        required_resource_keys=set(pipeline.resources),
        code_version=asset.version,
    )
    def compute(context: dg.OpExecutionContext, **handoffs: Handoff) -> Iterator[Any]:
        yield from step_op.compute(context, [handoffs[name] for name in inputs if name in handoffs])

    # The graph's name has the prefix already, and the UI cuts long names short.
    return compute.alias(compute.name.removeprefix(pipeline.name("")))


def _inputs(step: Step) -> dict[str, str]:
    """Numbered, because a source or a field may have any name."""
    return {f"input_{number}": name for number, name in enumerate(step.after, 1)}


def _parents(asset: Asset) -> dict[str, Spec]:
    """By the name of the input, through which nothing passes."""
    return {f"parent_{number}": parent for number, parent in enumerate(asset.parents, 1)}


def _config_field(value: object) -> dg.Field:
    """The UI shows a field's description beside it, but not its default."""
    shown = json.dumps(value, ensure_ascii=False)
    return dg.Field(_CONFIG_TYPES.get(type(value), dg.Any), default_value=value, description=shown)
