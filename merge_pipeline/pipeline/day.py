"""A day's steps, from its files to its publication. This is the one list of them.

    orders ────┐
               ├─ clusters ── golden ── published
    inventory ─┘

These are the *assets*, and each is a list of steps. Dagster makes an op of every step. `build_day` takes the same
steps in one process. `merge()` has no store, so it takes only those of matching and of survivorship.
"""

import dataclasses
import functools
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from merge_pipeline.errors import MergeError
from merge_pipeline.matching.clusters import Clusters
from merge_pipeline.matching.matcher import matching_steps
from merge_pipeline.pipeline.checking import check_golden
from merge_pipeline.pipeline.clustering import assign_ids, gather_members, look_up_references
from merge_pipeline.pipeline.dependencies import Inputs
from merge_pipeline.pipeline.engines.embedded import InMemory
from merge_pipeline.pipeline.engines.engine import Held
from merge_pipeline.pipeline.fingerprints import match_version, source_version, spec_version
from merge_pipeline.pipeline.parents import needs_a_failed_day, parents_to_build
from merge_pipeline.pipeline.publish import publish_day
from merge_pipeline.pipeline.resuming import current_publication, noted_clusters, noted_source
from merge_pipeline.pipeline.run import Run, open_run, open_trial
from merge_pipeline.pipeline.snapshots.fetch import UpstreamAsset
from merge_pipeline.pipeline.source_day import build_golden_source, build_source
from merge_pipeline.quality.results import refuse_blocked
from merge_pipeline.records import paths
from merge_pipeline.records.checks import CheckResult
from merge_pipeline.records.days import Manifest
from merge_pipeline.spec import Source, Spec
from merge_pipeline.spec.models import Publish
from merge_pipeline.steps import Step, in_a_row, run_steps
from merge_pipeline.store.merges import read_clusters
from merge_pipeline.store.publishing import RenderReport
from merge_pipeline.survivorship.choosing import survivorship_steps
from merge_pipeline.survivorship.merged import Merged

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Ending:
    """The result of an asset's last step. A trial, or a run of checks alone, stops short of `commit`."""

    checks: list[CheckResult]
    commit: Callable[[], Any]  # gives the asset's record, which the next asset takes
    merged: Held[Merged] | None = None  # the golden asset's tables


@dataclass(frozen=True)
class Asset:
    name: str
    description: str
    version: str  # fingerprint of its part of the spec
    steps: Sequence[Step]
    upstream: Sequence[str] = ()  # the assets whose records its first step takes
    noted: Callable[[Run], list[Any]] = lambda run: []  # those records as an earlier run left them, if they still hold
    parents: Sequence[Spec] = ()  # the other specs whose golden tables its first step needs


@dataclass(frozen=True)
class Result:
    """What one step of an asset hands to the next."""

    built_from: Sequence[Any]  # see `Run`
    value: Any


def day_assets(spec: Spec, render_report: RenderReport | None = None) -> list[Asset]:
    return [
        *(_source(spec, source) for source in spec.sources),
        _clusters(spec),
        _golden(spec, render_report),
        *([_published(spec, spec.publish)] if spec.publish else []),
    ]


def build_day(run: Run) -> Ending:
    """Takes every step up to the golden asset's last. To commit its ending is to publish the day."""
    endings: dict[str, Ending] = {}
    for asset in (asset for asset in day_assets(run.spec) if asset.name != "published"):
        upstream = [endings.pop(name) for name in asset.upstream]
        refuse_blocked([check for ending in upstream for check in ending.checks])
        for parent in parents_to_build(run, asset.parents):
            _build_parent(run, parent)
        endings[asset.name] = run_steps(asset.steps, run, *(ending.commit() for ending in upstream))
    return endings["golden"]


def _build_parent(run: Run, parent: Inputs) -> None:
    with (open_trial if run.is_trial else open_run)(parent.spec, parent.store, run.day) as its_run:
        try:
            build_day(its_run).commit()
        except MergeError as error:
            raise MergeError(needs_a_failed_day(run, parent.spec, str(error))) from None


def as_input(asset: str) -> str:
    """How a step names an asset in `after`. No step can have such a name."""
    return f"asset.{asset}"


def _source(spec: Spec, source: Source) -> Asset:
    def read(run: Run, users_asset: UpstreamAsset | None = None) -> Ending:
        built = build_golden_source(run, source) if source.golden else build_source(run, source, users_asset)
        return Ending(built.checks, lambda: built)

    description = f"The rows of {source.path or source.asset or 'a query'}, typed and carried from day to day."
    parents = [spec.spec_in(source.golden)] if source.golden else []
    description = f"The golden table of {parents[0].name}, as a source." if parents else description
    steps = [Step("read", description, read)]
    return Asset(source.name, description, source_version(spec, source), steps, parents=parents)


def _clusters(spec: Spec) -> Asset:
    def give_ids(run: Run, matched: Held[Clusters]) -> Ending:
        built = assign_ids(run, run.built_from, matched)
        return Ending(built.checks, lambda: built)

    if spec.engine.is_sharded:  # one step, since what Dask's workers hold cannot pass to another op's process
        steps = [
            Step(
                "match_shards",
                "Match each shard, and give each cluster its id.",
                lambda run, members: give_ids(run, run.engine.match(members, run.day)),
                settings=spec.merge.model_dump(mode="json", include={"match_on"}),
            )
        ]
    else:
        last = Step(
            "assign_golden_ids",
            "Give each cluster the id that it was published with, or a new one.",
            lambda run, clusters: give_ids(run, InMemory(clusters)),
        )
        steps = in_a_row([*matching_steps(spec), last])

    sources = [source.name for source in spec.sources]
    steps = _starting_from(sources, gather_members, steps)
    tiers = ", then ".join(f"`{tier.label}`" for tier in spec.merge.match_on)
    return Asset(
        "clusters",
        f"Rows matched on {tiers}.",
        match_version(spec),
        _after_references(spec, steps) if spec.referred_to else steps,
        sources,
        lambda run: [noted_source(run, name) for name in sources],
        spec.referred_to,
    )


def _after_references(spec: Spec, steps: Sequence[Step]) -> list[Step]:
    """The sources' records pass through one more step, which adds the golden ids of their references."""
    first, *rest = steps
    names = ", ".join(parent.name for parent in spec.referred_to)
    looking_up = Step(
        "resolve_references",
        f"Look each reference up in the same day of `{names}`.",
        lambda run, *sources: look_up_references(run, sources),
        first.after,
    )
    first_work = first.work
    first = dataclasses.replace(first, work=lambda run, sources: first_work(run, *sources), after=[looking_up.name])
    return [looking_up, first, *rest]


def _golden(spec: Spec, render_report: RenderReport | None) -> Asset:
    def check(run: Run, merged: Held[Merged]) -> tuple[Held[Merged], list[CheckResult]]:
        checks = merged.use(functools.partial(check_golden, spec, run.store, run.day))
        if not (run.is_trial or spec.engine.is_sharded):  # so that it is this op that fails
            refuse_blocked(checks)
        return merged, checks

    def end(run: Run, checked: tuple[Held[Merged], list[CheckResult]]) -> Ending:
        merged, checks = checked
        return Ending(checks, lambda: publish_day(run, run.built_from[0], merged, checks, render_report), merged)

    if spec.engine.is_sharded:
        rules = {"coalesce", "master_selection", "column_selection", "default_rules"}
        on_shards = Step(
            "decide_shards",
            "Run every rule on each shard, and then check and publish the day.",
            lambda run, record: end(run, check(run, run.engine.choose_values(record, run.day))),
            settings=spec.merge.model_dump(include=rules),
        )
        steps = _starting_from(["clusters"], lambda run, records: records[0], [on_shards])
    else:
        declared = spec.checks.get("golden", ())
        checking = Step(
            "check_golden",
            "Run the checks, before anything is published.",
            lambda run, merged: check(run, InMemory(merged)),
            after=["assemble"],
            summary=lambda checked: f"{sum(one.passed for one in checked[1])} of {len(checked[1])} checks passed.",
            settings={
                "checks": [one.model_dump(mode="json", by_alias=True, exclude_defaults=True) for one in declared]
            },
        )
        publishing = Step("publish", "Switch the day to the new tables.", end, after=[checking.name])
        steps = _starting_from(
            ["clusters"],
            lambda run, records: read_clusters(run.store.folder, records[0]),
            [*survivorship_steps(spec), checking, publishing],
        )

    description = "One row for each entity, with every field decided by the spec's rules."
    return Asset("golden", description, spec_version(spec), steps, ["clusters"], lambda run: [noted_clusters(run)])


def _published(spec: Spec, target: Publish) -> Asset:
    def write(run: Run, manifest: Manifest) -> tuple[Manifest, int]:
        """Gives the number of rows too."""
        from merge_pipeline.destinations.sql import publish_to_sql

        rows = publish_to_sql(spec, target, run.store, run.day)
        run.store.folder.delete(paths.failure(run.day))
        return manifest, rows

    description = f"Each day, in SQL: {target.label}."
    step = Step(
        "write_sql", description, lambda run, manifest: Ending([], lambda: write(run, manifest)), [as_input("golden")]
    )
    return Asset(
        "published", description, spec_version(spec), [step], ["golden"], lambda run: [current_publication(run)]
    )


def _starting_from(upstream: Sequence[str], load: Callable[[Run, Any], object], steps: Sequence[Step]) -> list[Step]:
    """Makes steps that work on rows into those of an asset, which starts from the records of the assets before it.

    The first step is given what `load` reads of those records. The records then travel with every result, because the
    asset's own record must name them, and the next op may be in another process.
    """

    def adapted(step: Step) -> Step:
        is_first = step is steps[0]

        def work(run: Run, *inputs: Any) -> Result | Ending:
            built_from = list(inputs) if is_first else inputs[0].built_from
            values = [load(run, built_from)] if is_first else [one.value for one in inputs]
            value = step.work(dataclasses.replace(run, built_from=built_from), *values)
            return value if isinstance(value, Ending) else Result(built_from, value)

        summary = step.summary
        return dataclasses.replace(
            step,
            work=work,
            after=[as_input(name) for name in upstream] if is_first else step.after,
            summary=(lambda result: summary(result.value)) if summary else None,
        )

    return list(map(adapted, steps))
