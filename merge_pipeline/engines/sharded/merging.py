"""Matching and survivorship on Dask."""

import dataclasses
import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from merge_pipeline.columns import groups
from merge_pipeline.columns.arrays import Hashes, Ints, with_columns
from merge_pipeline.engines.sharded import components, shuffle
from merge_pipeline.engines.sharded.shuffle import POSITION, Block, Part, Spill
from merge_pipeline.engines.sharded.workers import Future, Workers
from merge_pipeline.matching.clusters import Clusters
from merge_pipeline.matching.linking import as_pairs
from merge_pipeline.matching.matcher import match
from merge_pipeline.matching.review_items import REVIEW_ITEMS, combine_items
from merge_pipeline.matching.separating import named_members
from merge_pipeline.members.layout import fields_in
from merge_pipeline.members.members import Members
from merge_pipeline.spec import Spec
from merge_pipeline.store.arrow_files import ArrowRows
from merge_pipeline.store.folder import Folder
from merge_pipeline.store.merges import read_clusters, read_members
from merge_pipeline.store.records import ClustersDay
from merge_pipeline.store.row_sets import StoredRows
from merge_pipeline.survivorship.golden import choose_values
from merge_pipeline.survivorship.golden_rows import GoldenRows
from merge_pipeline.survivorship.merged import Merged
from merge_pipeline.survivorship.recipe import Recipe


def match_shards(workers: Workers, spec: Spec, members: Members, day: dt.date) -> Future:
    blocks = _blocks(workers, spec, members)
    telling = [workers.start(components.most_telling, spec, blocks, tier.fields) for tier in spec.merge.tiers]
    fields = set(workers.result(telling))
    hashes = [[workers.start(components.key_hashes, spec, block, [field]) for block in blocks] for field in fields]
    shards = workers.shard_count(members.count)
    names = {name for rows in members.sources.values() for name in rows.schema.names}
    columns = names - set(fields_in(names))
    columns |= {*spec.merge.match_fields, *(field for one in spec.overrides_on(day) for field in one.fields)}
    shard_of = workers.by_components(hashes, shards, workers.start(_linked, spec, members, day))
    spills = workers.scatter(blocks, columns, shard_of, shards)
    del hashes, shard_of
    matched = [workers.start(_match, spec, day, members.moves, spills, shard) for shard in range(shards)]
    return workers.start(_assemble, members, matched)


def decide_shards(workers: Workers, spec: Spec, record: ClustersDay, day: dt.date) -> Future:
    """A shard is a run of whole clusters, so the golden table comes out in order."""
    members = read_members(workers.folder, record.sources)
    shards = min(workers.shard_count(members.count), record.count)
    size = -(-record.count // shards)
    shard_of = workers.start(_shard_by_cluster, workers.folder, record, size)
    spills = workers.scatter(_blocks(workers, spec, members), None, shard_of, shards)
    decided = [
        workers.start(_decide, spec, day, workers.folder, record, spills, shard, size, workers.scratch_file())
        for shard in range(-(-record.count // size))
    ]
    return workers.start(_join_shards, workers.folder, record, decided)


def _blocks(workers: Workers, spec: Spec, members: Members) -> list[Block]:
    types = workers.result(workers.start(_widened_types, members))
    return [
        dataclasses.replace(block, types=types)
        for (name, rows), start in zip(members.sources.items(), members.starts, strict=False)
        if isinstance(rows, StoredRows)
        for block in shuffle.blocks_of(name, rows, int(start), spec.engine.shard_rows)
    ]


def _linked(spec: Spec, members: Members, day: dt.date) -> Ints:
    """Components before any key is looked at: rows that an override links must share a shard."""
    pairs = as_pairs(named_members(spec, members, day, "link"))
    return groups.join_sets(np.arange(members.count, dtype=np.int32), *pairs)


def _widened_types(members: Members) -> dict[str, pa.DataType]:
    """For fields on whose type the sources disagree. A shard cannot tell from its own values."""
    return {field: members.type_of(field) for field in members.fields if len(members.stored_types(field)) > 1}


def _members(spec: Spec, spills: Sequence[Spill], shard: int, moves: pa.Table | None = None) -> Members:
    sides = shuffle.collect(spills, shard)
    return Members({source.name: sides.get(source.name, pa.table({})) for source in spec.sources}, moves)


@dataclass(frozen=True)
class Matched:
    position: Ints
    first_member: Ints  # of each member's cluster, as a position
    tier: Ints
    outcome: Ints
    ids: Hashes
    review_items: pa.Table


def _match(spec: Spec, day: dt.date, moves: pa.Table, spills: Sequence[Spill], shard: int) -> Matched:
    members = _members(spec, spills, shard, moves)
    clusters, position = match(spec, members, day), members.numbers(POSITION).astype(np.int32)
    first = groups.first(clusters.cluster, position, clusters.count)
    review_items = with_columns(clusters.review_items, {"member": position[clusters.review_items["member"].to_numpy()]})
    return Matched(position, first[clusters.cluster], clusters.tier, clusters.outcome, clusters.ids, review_items)


def _assemble(members: Members, shards: Sequence[Matched]) -> Clusters:
    first, (tier, outcome) = np.empty(members.count, np.int32), np.empty((2, members.count), np.int8)
    for shard in shards:
        first[shard.position], tier[shard.position], outcome[shard.position] = (
            shard.first_member,
            shard.tier,
            shard.outcome,
        )
    cluster, leaders = groups.renumber(first)
    ids = np.empty(len(leaders), np.uint64)
    for shard in shards:
        ids[cluster[shard.position[shard.position == shard.first_member]]] = shard.ids
    return Clusters(
        members,
        cluster,
        tier,
        outcome,
        np.zeros(members.count, np.float32),
        combine_items([shard.review_items for shard in shards]),
        ids,
    )


def _shard_by_cluster(folder: Folder, record: ClustersDay, size: int) -> Ints:
    return (ArrowRows(folder, record.file).column("cluster").to_numpy() // size).astype(np.uint16)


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
    spills: Sequence[Spill],
    shard: int,
    size: int,
    name: str,
) -> ShardValues:
    members = _members(spec, spills, shard)
    cluster, tier, outcome, score = (
        c.to_numpy() for c in ArrowRows(folder, record.file).take(members.numbers(POSITION)).columns
    )
    ids = ArrowRows(folder, record.ids_file).slice(shard * size, min((shard + 1) * size, record.count))["id"].to_numpy()
    own = np.arange(len(ids)) + shard * size
    overrides = [one.within(own) for one in record.applied_overrides]
    clusters = Clusters(
        members, cluster - shard * size, tier, outcome, score, REVIEW_ITEMS.empty_table(), ids, overrides
    )
    merged = choose_values(spec, clusters, day)
    golden = shuffle.write_part(folder, f"{name}.golden", merged.golden) if merged.recipe.has_golden_file else None
    return ShardValues(golden, shuffle.write_part(folder, name, merged.verdicts), merged.recipe)


def _join_shards(folder: Folder, record: ClustersDay, shards: Sequence[ShardValues]) -> Merged:
    clusters, recipe = read_clusters(folder, record), shards[0].recipe
    verdicts = shuffle.stacked([shard.verdicts for shard in shards])
    parts = [shard.golden for shard in shards if shard.golden]
    return Merged(
        clusters, shuffle.stacked(parts) if parts else GoldenRows(clusters, verdicts, recipe), verdicts, recipe
    )
