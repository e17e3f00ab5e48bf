"""The steps from clusters to golden rows: the masters, each rule's fields, and the table. golden.py does the work."""

import datetime as dt
from collections.abc import Iterator

from merge_pipeline.matching.clusters import Clusters
from merge_pipeline.spec import Merge, Spec
from merge_pipeline.steps import Context, Step, run_steps
from merge_pipeline.survivorship import policies
from merge_pipeline.survivorship.golden import Decided, Masters, assemble, decide_fields, select_masters
from merge_pipeline.survivorship.merged import Merged
from merge_pipeline.wording import counted


def choose_values(spec: Spec, clusters: Clusters, day: dt.date) -> Merged:
    return run_steps(survivorship_steps(spec), Context(spec, day), clusters)


def survivorship_steps(spec: Spec) -> list[Step]:
    """From `Clusters` to `Merged`."""
    master_rules = policies.master_rules(spec.merge)
    select = Step(
        "select_master",
        f"Choose each cluster's master by `{', '.join(rule.name for rule in master_rules) or 'priority'}`.",
        lambda context, clusters: select_masters(spec, clusters, context.day),
        summary=lambda masters: f"Chose a master for each of {counted(masters.clusters.count, 'cluster')}.",
        settings={"rules": [rule.written() for rule in master_rules or policies.PRIORITY]},
    )
    rule_steps = [] if "member_is_preferred" in spec.merge.options else list(_rule_steps(spec.merge))
    put_together = Step(
        "assemble",
        "Put the fields together, with the values that overrides set and those that are computed.",
        lambda context, masters, *decided: assemble(masters, [one for of_step in decided for one in of_step]),
        after=[select.name, *(step.name for step in rule_steps)],
        summary=_assembly_summary,
        settings={"compute": spec.compute} if spec.compute else {},
    )
    return [select, *rule_steps, put_together]


def _rule_steps(merge: Merge) -> Iterator[Step]:
    def step(name: str, description: str, settings: dict[str, object]) -> Step:
        def decide(context: Context, masters: Masters) -> list[Decided]:
            return decide_fields(masters, [policy for policy in masters.policies() if policy.step == name])

        return Step(name, description, decide, ["select_master"], _fields_summary, settings)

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


def _fields_summary(decided: list[Decided]) -> str:
    columns = {field: column for one in decided for field, column in one.columns.items()}
    if not columns:
        return "No field was left to decide."
    filled = ", ".join(f"{field} in {len(column) - column.null_count:,}" for field, column in columns.items())
    return f"Of {counted(len(next(iter(columns.values()))), 'golden row')}, a value was chosen for {filled}."


def _assembly_summary(merged: Merged) -> str:
    overridden = sum(len(one.values) * len(one.clusters) for one in merged.clusters.overrides)
    rows = counted(merged.clusters.count, "golden row")
    fields = counted(len(merged.recipe.fields), "field")
    return f"Made {rows} of {fields}. Overrides set {counted(overridden, 'value')}."
