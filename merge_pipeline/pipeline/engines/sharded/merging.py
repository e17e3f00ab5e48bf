"""Matching and survivorship on Dask."""

import dataclasses
import datetime as dt
import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from merge_pipeline.columns import groups
from merge_pipeline.columns.arrays import Hashes, Ints, read_all, with_columns
from merge_pipeline.matching.clusters import Clusters
from merge_pipeline.matching.evidence import combine_evidence
from merge_pipeline.matching.linking import as_pairs
from merge_pipeline.matching.matcher import columns_read, match
from merge_pipeline.matching.review.items import combine_items
from merge_pipeline.matching.separating import named_members
from merge_pipeline.matching.similar.candidates import Found
from merge_pipeline.pipeline.engines.sharded import components
from merge_pipeline.pipeline.engines.sharded.blocks import Block, blocks_of
from merge_pipeline.pipeline.engines.sharded.parts import Part, stacked, write_part, write_scratch
from merge_pipeline.pipeline.engines.sharded.shuffling import LABEL, POSITION, Shard, map_shards
from merge_pipeline.pipeline.engines.sharded.similar import ShardedTier
from merge_pipeline.pipeline.engines.sharded.workers import Future, Workers
from merge_pipeline.records.days import ClustersDay
from merge_pipeline.records.decisions import Followed
from merge_pipeline.records.recipe import Recipe
from merge_pipeline.records.tables import (
    REVIEW_ITEMS,
)
from merge_pipeline.references.rows import ResolvedRows
from merge_pipeline.sources.members import InDoubt, Members
from merge_pipeline.spec import Spec
from merge_pipeline.spec.weights import TierModel
from merge_pipeline.store.arrow_files import ArrowRows
from merge_pipeline.store.folder import Folder
from merge_pipeline.store.merges import read_clusters, read_members
from merge_pipeline.store.row_sets import StoredRows
from merge_pipeline.survivorship.choosing import choose_values
from merge_pipeline.survivorship.golden import hierarchies
from merge_pipeline.survivorship.merged import GoldenRows, Merged


def match_shards(workers: Workers, spec: Spec, members: Members, day: dt.date) -> Future:
    blocks = _blocks(workers, spec, members)
    telling = [workers.start(components.most_telling, spec, blocks, tier.fields) for tier in spec.merge.tiers]
    fields = set(workers.result(telling))
    hashes = [[workers.start(components.key_hashes, spec, block, [field]) for block in blocks] for field in fields]
    shards = workers.shard_count(members.count)
    similar = [ShardedTier(workers, spec, members, n) for n in range(len(spec.merge.tiers), len(spec.merge.match_on))]
    links = [workers.start(_linked, spec, members, day), *(tier.links for tier in similar)]
    component = workers.connect(members.count, hashes, *links)
    shard_of = workers.start(components.shard_of, component, shards)
    found = [tier.for_shards(component, shard_of, shards) for tier in similar]
    oversized = [tier.oversized for tier in similar]
    del hashes, similar, links, component  # so that the workers can let them go
    matched = map_shards(
        workers,
        blocks,
        {POSITION, *columns_read(spec, members, day)},
        shard_of,
        [functools.partial(_match, spec, day, members.moves, members.followed, members.in_doubt)] * shards,
        beside=found,
    )
    del shard_of, found
    return workers.start(_assemble, members, matched, oversized)


def decide_shards(workers: Workers, spec: Spec, record: ClustersDay, day: dt.date) -> Future:
    """A shard is a run of whole clusters, so the golden table comes out in order."""
    members = read_members(workers.folder, record.sources)
    shards = min(workers.shard_count(members.count), record.count)
    size = -(-record.count // shards)
    cluster = workers.start(_cluster_of_members, workers.folder, record)
    hierarchy = None
    if spec.hierarchies:
        hierarchy = workers.result(workers.start(_hierarchy, spec, day, workers.folder, record, workers.scratch_file()))
    works = [
        functools.partial(_decide, spec, day, workers.folder, record, hierarchy, first, size, workers.scratch_file())
        for first in range(0, record.count, size)
    ]
    workers.folder.is_sound(record.ids_file)  # here, or every shard would hash it
    columns = {LABEL, *(name for rows in members.sources.values() for name in rows.schema.names)}
    decided = map_shards(workers, _blocks(workers, spec, members), columns, cluster, works, size)
    return workers.start(_join_shards, workers.folder, record, decided)


def _blocks(workers: Workers, spec: Spec, members: Members) -> list[Block]:
    types = workers.result(workers.start(Members.widened_types, members))
    return [
        dataclasses.replace(block, types=types)
        for (name, rows), start in zip(members.sources.items(), members.starts, strict=False)
        if isinstance(rows, StoredRows | ResolvedRows)
        for block in blocks_of(name, rows, int(start), spec.engine.shard_rows)
    ]


def _linked(spec: Spec, members: Members, day: dt.date) -> tuple[Ints, Ints]:
    """Rows that an override links must share a shard too."""
    return as_pairs(named_members(spec, members, day, "link"))


def _by_source(spec: Spec, sides: Shard) -> dict[str, pa.Table]:
    return {source.name: sides.get(source.name, pa.table({})) for source in spec.sources}


@dataclass(frozen=True)
class Matched:
    """A shard's `Clusters`, with its members as positions among all."""

    position: Ints
    first_member: Ints  # of each member's cluster
    tier: Ints
    outcome: Ints
    score: NDArray[np.float32]
    ids: Hashes
    review_items: pa.Table
    evidence: pa.Table
    models: Sequence[TierModel]


def _match(
    spec: Spec,
    day: dt.date,
    moves: pa.Table,
    followed: dict[str, Followed],
    in_doubt: InDoubt,
    shard: Shard,
    *found: Found,
) -> Matched:
    members = Members(_by_source(spec, shard), moves, followed, in_doubt)
    clusters = match(spec, members, day, dict(enumerate(found, len(spec.merge.tiers))))
    position = members.numbers(POSITION).astype(np.int32)

    def among_all(table: pa.Table, *columns: str) -> pa.Table:
        return with_columns(table, {name: position[table[name].to_numpy()] for name in columns})

    return Matched(
        position,
        groups.first(clusters.cluster, position, clusters.count)[clusters.cluster],
        clusters.tier,
        clusters.outcome,
        clusters.score,
        clusters.ids,
        among_all(clusters.review_items, "member"),
        among_all(read_all(clusters.evidence), "member", "other"),
        clusters.models,
    )


def _assemble(members: Members, shards: Sequence[Matched], oversized_blocks: Sequence[pa.Table]) -> Clusters:
    first = np.empty(members.count, np.int32)
    (tier, outcome) = np.empty((2, members.count), np.int8)
    score = np.empty(members.count, np.float32)
    for shard in shards:
        first[shard.position] = shard.first_member
        tier[shard.position] = shard.tier
        outcome[shard.position] = shard.outcome
        score[shard.position] = shard.score
    cluster, leaders = groups.renumber(first)
    ids = np.empty(len(leaders), np.uint64)
    for shard in shards:
        ids[cluster[shard.position[shard.position == shard.first_member]]] = shard.ids
    review_items = combine_items([*oversized_blocks, *(shard.review_items for shard in shards)])
    evidence = combine_evidence([shard.evidence for shard in shards])
    placed = (cluster, tier, outcome, score)
    return Clusters(members, *placed, review_items, ids, evidence=evidence, models=shards[0].models)


def _cluster_of_members(folder: Folder, record: ClustersDay) -> Ints:
    return ArrowRows(folder, record.file).column("cluster").to_numpy()


def _hierarchy(spec: Spec, day: dt.date, folder: Folder, record: ClustersDay, name: str) -> ArrowRows:
    """Every cluster's roots and depths. A chain of parents may run through all the shards."""
    of_fields = hierarchies(spec, read_clusters(folder, record), day).items()
    columns = {column: values for field, one in of_fields for column, values in one.columns(field).items()}
    return write_scratch(folder, name, pa.table(columns))


@dataclass(frozen=True)
class ShardValues:
    golden: Part | None
    verdicts: Part
    recipe: Recipe


def _decide(
    spec: Spec,
    day: dt.date,
    folder: Folder,
    record: ClustersDay,
    hierarchy: ArrowRows | None,
    first_cluster: int,
    size: int,
    name: str,
    shard: Shard,
) -> ShardValues:
    members = Members(_by_source(spec, shard))
    cluster = members.numbers(LABEL) - np.int32(first_cluster)
    # No rule looks at how a member was placed.
    tier = outcome = np.zeros(members.count, np.int8)
    score = np.zeros(members.count, np.float32)
    id_rows = ArrowRows(folder, record.ids_file).slice(first_cluster, min(first_cluster + size, record.count), ["id"])
    ids = id_rows["id"].to_numpy()
    own = np.arange(len(ids)) + first_cluster
    overrides = [one.within(own) for one in record.applied_overrides]
    clusters = Clusters(members, cluster, tier, outcome, score, REVIEW_ITEMS.empty_table(), ids, overrides)
    if hierarchy:
        clusters = dataclasses.replace(clusters, hierarchy=hierarchy.slice(first_cluster, first_cluster + len(ids)))
    merged = choose_values(spec, clusters, day)
    golden = write_part(folder, f"{name}.golden", merged.golden) if merged.recipe.has_golden_file else None
    return ShardValues(golden, write_part(folder, name, merged.verdicts), merged.recipe)


def _join_shards(folder: Folder, record: ClustersDay, shards: Sequence[ShardValues]) -> Merged:
    clusters = read_clusters(folder, record)
    recipe = shards[0].recipe
    verdicts = stacked([shard.verdicts for shard in shards])
    parts = [shard.golden for shard in shards if shard.golden]
    return Merged(clusters, stacked(parts) if parts else GoldenRows(clusters, verdicts, recipe), verdicts, recipe)
