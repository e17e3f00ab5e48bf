"""The steps of the clusters asset: the keys, the matcher's steps, and the ids.

Each hands on the day's sources beside its own result, since the clusters' record names them.
"""

import functools
from collections.abc import Iterator

from merge_pipeline.days.resuming import noted_source
from merge_pipeline.days.run import Run
from merge_pipeline.days.stages import assign_ids, gather_members
from merge_pipeline.engines.embedded import InMemory
from merge_pipeline.engines.engine import Held
from merge_pipeline.inputs.fingerprints import match_version
from merge_pipeline.matching.clusters import Clusters
from merge_pipeline.matching.matcher import Matching, MatchStep, finish_matching, match_steps, start_matching
from merge_pipeline.orchestration import data_versions, metadata
from merge_pipeline.orchestration.steps import AssetSteps, Ending, Materialization, Step, as_input
from merge_pipeline.spec import Spec
from merge_pipeline.store.records import SourceDay
from merge_pipeline.wording import counted

SoFar = tuple[list[SourceDay], Matching]
Matched = tuple[list[SourceDay], Clusters]


def cluster_steps(spec: Spec) -> AssetSteps:
    sources = [source.name for source in spec.sources]
    inputs = [as_input(name) for name in sources]
    tiers = ", then ".join(f"`{tier.label}`" for tier in spec.merge.match_on)
    return AssetSteps(
        "clusters",
        f"Rows matched on {tiers}.",
        match_version(spec),
        sources,
        lambda run: [noted_source(run, name) for name in sources],
        [_on_shards(spec, inputs)] if spec.engine.is_sharded else list(_in_memory(spec, inputs)),
    )


def _in_memory(spec: Spec, sources: list[str]) -> Iterator[Step]:
    key_fields = {name: spec.field(name).model_dump(exclude_defaults=True) for name in spec.merge.compared_fields}
    yield Step(
        "encode_keys",
        "Bring each key to the form that is compared.",
        sources,
        _encode_keys,
        lambda so_far: f"Prepared the keys of {counted(so_far[1].placement.members.count, 'row')}.",
        {"fields": key_fields},
    )
    names = ["encode_keys"]
    for step in match_steps(spec):
        # The tiers [a, b] and [a_b] would give the same name.
        name = f"{step.name}_{len(names)}" if step.name in names else step.name
        take = functools.partial(_take, step)
        summary = functools.partial(_summary, step)
        yield Step(name, step.description, names[-1:], take, summary, step.settings)
        names.append(name)
    yield Step(
        "list_for_review",
        "Number the clusters, and list what a person should look at.",
        names[-1:],
        lambda run, so_far: (so_far[0], finish_matching(so_far[1])),
        _review_summary,
    )
    yield Step(
        "assign_golden_ids",
        "Give each cluster the id that it was published with, or a new one.",
        ["list_for_review"],
        lambda run, matched: _assign_ids(run, matched[0], InMemory(matched[1])),
    )


def _on_shards(spec: Spec, sources: list[str]) -> Step:
    """One step, since what Dask's workers hold cannot pass to another op's process."""

    def match(run: Run, *read: SourceDay) -> Ending:
        return _assign_ids(run, list(read), run.engine.match(gather_members(run, list(read)), run.day))

    settings = spec.merge.model_dump(mode="json", include={"match_on"})
    return Step("match_shards", "Match each shard, and give each cluster its id.", sources, match, settings=settings)


def _encode_keys(run: Run, *sources: SourceDay) -> SoFar:
    return list(sources), start_matching(run.spec, gather_members(run, list(sources)), run.day)


def _take(step: MatchStep, run: Run, so_far: SoFar) -> SoFar:
    sources, matching = so_far
    return sources, step.take(matching)


def _summary(step: MatchStep, so_far: SoFar) -> str:
    return step.summary(so_far[1])


def _review_summary(matched: Matched) -> str:
    clusters = matched[1]
    rows = counted(clusters.members.count, "row")
    return f"Made {counted(clusters.count, 'cluster')} of {rows}."


def _assign_ids(run: Run, sources: list[SourceDay], matched: Held[Clusters]) -> Ending:
    built = assign_ids(run, sources, matched)
    version = data_versions.of_clusters(built)
    return Ending(built.checks, lambda: Materialization(built, version, metadata.of_clusters(built)))
