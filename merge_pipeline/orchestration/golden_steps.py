"""The steps of the golden asset: the masters, each rule's fields, the checks, and publishing.

The clusters' record is handed on beside the results, since the publication names it.
"""

import functools
from collections.abc import Iterator

from merge_pipeline.days.resuming import noted_clusters
from merge_pipeline.days.run import Run
from merge_pipeline.days.stages import CheckedDay, check_day, publish_day, refuse_blocked
from merge_pipeline.engines.embedded import InMemory
from merge_pipeline.inputs.fingerprints import spec_version
from merge_pipeline.orchestration import data_versions, metadata
from merge_pipeline.orchestration.steps import AssetSteps, Ending, Materialization, Step, as_input
from merge_pipeline.reporting.report import render_report
from merge_pipeline.spec import Merge, Spec
from merge_pipeline.store.merges import read_clusters
from merge_pipeline.store.records import ClustersDay
from merge_pipeline.survivorship import policies
from merge_pipeline.survivorship.golden import Decided, Masters, assemble, decide_fields, select_masters
from merge_pipeline.survivorship.merged import Merged
from merge_pipeline.upkeep.prune import apply_retention
from merge_pipeline.wording import counted

WithMasters = tuple[ClustersDay, Masters]
Assembled = tuple[ClustersDay, Merged]


def golden_steps(spec: Spec) -> AssetSteps:
    return AssetSteps(
        "golden",
        "One row for each entity, with every field decided by the spec's rules.",
        spec_version(spec),
        ["clusters"],
        lambda run: [noted_clusters(run)],
        [_on_shards(spec.merge)] if spec.engine.is_sharded else list(_in_memory(spec)),
    )


def _in_memory(spec: Spec) -> Iterator[Step]:
    master_rules = policies.master_rules(spec.merge)
    yield Step(
        "select_master",
        f"Choose each cluster's master by `{', '.join(rule.name for rule in master_rules) or 'priority'}`.",
        [as_input("clusters")],
        _select_masters,
        lambda chosen: f"Chose a master for each of {counted(chosen[0].count, 'cluster')}.",
        {"rules": [rule.written() for rule in master_rules or policies.PRIORITY]},
    )
    rule_steps = [] if "member_is_preferred" in spec.merge.options else list(_rule_steps(spec.merge))
    yield from rule_steps
    yield Step(
        "assemble",
        "Put the fields together, with the values that overrides set and those that are computed.",
        ["select_master", *(step.name for step in rule_steps)],
        _assemble,
        _assembly_summary,
        {"compute": spec.compute} if spec.compute else {},
    )
    declared = [
        check.model_dump(mode="json", by_alias=True, exclude_defaults=True) for check in spec.checks.get("golden", ())
    ]
    yield Step(
        "check_golden",
        "Run the checks, before anything is published.",
        ["assemble"],
        _check,
        lambda day: f"{sum(one.passed for one in day.golden_checks)} of {len(day.golden_checks)} checks passed.",
        {"checks": declared},
    )
    yield Step("publish", "Switch the day to the new tables.", ["check_golden"], _ending)


def _rule_steps(merge: Merge) -> Iterator[Step]:
    def step(name: str, description: str, settings: dict[str, object]) -> Step:
        return Step(name, description, ["select_master"], functools.partial(_decide, name), _fields_summary, settings)

    by_step: dict[str, list[policies.Policy]] = {}
    for policy in policies.stated_policies(merge):
        by_step.setdefault(policy.step, []).append(policy)
    for name, stated in by_step.items():
        settings: dict[str, object] = {
            "fields": [field for policy in stated for field in policy.fields],
            "rules": [rule.written() for rule in stated[0].rules],
            "evict_stale": [field for policy in stated if policy.evict_stale for field in policy.fields],
            "keep_empty": stated[0].keep_empty,
        }
        lines = (
            f"- `{', '.join(policy.fields)}` by `{', '.join(policy.field_rules.shown_rules)}`\n" for policy in stated
        )
        yield step(name, "".join(lines), settings)
    rules = policies.default_rules(merge)
    description = f"All other fields, by `{', '.join(rule.name for rule in rules)}`."
    yield step(policies.default_step(merge), description, {"rules": [rule.written() for rule in rules]})


def _on_shards(merge: Merge) -> Step:
    """One step, since what Dask's workers hold cannot pass to another op's process."""

    def decide(run: Run, clusters: ClustersDay) -> Ending:
        return _ending(run, check_day(run, clusters, run.engine.choose_values(clusters, run.day)))

    settings = merge.model_dump(include={"coalesce", "master_selection", "column_selection", "default_rules"})
    description = "Run every rule on each shard, and then check and publish the day."
    return Step("decide_shards", description, [as_input("clusters")], decide, settings=settings)


def _select_masters(run: Run, clusters: ClustersDay) -> WithMasters:
    return clusters, select_masters(run.spec, read_clusters(run.store.folder, clusters), run.day)


def _decide(step: str, run: Run, chosen: WithMasters) -> list[Decided]:
    _, masters = chosen
    return decide_fields(masters, [policy for policy in masters.policies() if policy.step == step])


def _fields_summary(decided: list[Decided]) -> str:
    columns = {field: column for one in decided for field, column in one.columns.items()}
    if not columns:
        return "No field was left to decide."
    filled = ", ".join(f"{field} in {len(column) - column.null_count:,}" for field, column in columns.items())
    return f"Of {counted(len(next(iter(columns.values()))), 'golden row')}, a value was chosen for {filled}."


def _assemble(run: Run, chosen: WithMasters, *decided: list[Decided]) -> Assembled:
    clusters, masters = chosen
    return clusters, assemble(masters, [one for of_step in decided for one in of_step])


def _assembly_summary(assembled: Assembled) -> str:
    clusters, merged = assembled
    overridden = sum(len(one.values) * len(one.clusters) for one in clusters.applied_overrides)
    rows = counted(clusters.count, "golden row")
    fields = counted(len(merged.recipe.fields), "field")
    return f"Made {rows} of {fields}. Overrides set {counted(overridden, 'value')}."


def _check(run: Run, assembled: Assembled) -> CheckedDay:
    clusters, merged = assembled
    day = check_day(run, clusters, InMemory(merged))
    refuse_blocked(day.golden_checks)
    return day


def _ending(run: Run, day: CheckedDay) -> Ending:
    def publish() -> Materialization:
        manifest = publish_day(run, day, render_report)
        run.engine.call(apply_retention, run.spec, run.store, run.day)
        version = data_versions.of_golden(run.store, manifest)
        return Materialization(manifest, version, metadata.of_golden(run, manifest))

    return Ending(day.golden_checks, publish)
