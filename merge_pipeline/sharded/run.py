"""Matching and survivorship on Dask."""

import dataclasses
import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from merge_pipeline.columns import groups
from merge_pipeline.columns.arrays import Hashes, Ints, with_columns
from merge_pipeline.days.run import DayRun, refuse_blocked
from merge_pipeline.matching import review, steering
from merge_pipeline.matching.clusters import Clusters
from merge_pipeline.matching.matcher import Matcher
from merge_pipeline.sharded import components, shuffle
from merge_pipeline.sharded.engine import ShardedEngine
from merge_pipeline.sharded.shuffle import POSITION, Block, Part, Spill
from merge_pipeline.sharded.workers import Future, Workers
from merge_pipeline.sources.layout import fields_in
from merge_pipeline.sources.members import Members
from merge_pipeline.spec import Spec
from merge_pipeline.store.folder import Folder
from merge_pipeline.store.publication import new_prefix, read_clusters
from merge_pipeline.store.records import ClustersDay
from merge_pipeline.store.store import Store
from merge_pipeline.store.tables import ArrowRows, ParquetRows, decimal_scales, write_arrow_stream, write_parquet_stream
from merge_pipeline.survivorship.golden import GoldenBuilder
from merge_pipeline.survivorship.merged import Merged, Recipe, masters_as_golden


class ShardedRun(DayRun):
    def __init__(self, spec: Spec, store: Store, day: dt.date) -> None:
        super().__init__(spec, store, day)
        self.workers = Workers(spec, store.folder)
        self.engine = ShardedEngine(self.workers)

    @cached_property
    def _blocks(self) -> list[Block]:
        types = self.engine.call(_widened_types, self.members)
        return [
            dataclasses.replace(block, types=types)
            for (name, rows), start in zip(self.members.sources.items(), self.members.starts, strict=False)
            if isinstance(rows, ArrowRows)
            for block in shuffle.blocks_of(name, rows, int(start), self.spec.engine.shard_rows)
        ]

    def match(self) -> Future:
        spec, workers, blocks = self.spec, self.workers, self._blocks
        fields = {self.engine.call(components.most_telling, spec, blocks, tier.fields) for tier in spec.merge.tiers}
        hashes = [[workers.start(components.key_hashes, spec, block, [field]) for block in blocks] for field in fields]
        shards = workers.shard_count(self.members.count)
        names = {name for rows in self.members.sources.values() for name in rows.schema.names}
        columns = names - set(fields_in(names)) | {
            *spec.merge.match_fields,
            *(f for one in spec.overrides_on(self.day) for f in one.fields),
        }
        spills = workers.scatter(
            blocks,
            columns,
            workers.by_components(hashes, shards, workers.start(_linked, spec, self.members, self.day)),
            shards,
        )
        del hashes
        matched = [workers.start(_match, spec, self.day, spills, shard) for shard in range(shards)]
        return workers.start(_assemble, self.members, matched)

    def decide(self) -> Future:
        """A shard is a run of whole clusters, so the golden table comes out in order."""
        refuse_blocked(self.clusters_day.checks)
        workers, record = self.workers, self.clusters_day
        shards = min(workers.shard_count(self.members.count), record.count)
        size = -(-record.count // shards)
        shard_of = workers.start(_shard_by_cluster, self.folder, record, size)
        spills = workers.scatter(self._blocks, None, shard_of, shards)
        decided = [
            workers.start(
                _decide, self.spec, self.day, self.folder, record, spills, shard, size, workers.scratch_file()
            )
            for shard in range(-(-record.count // size))
        ]
        return workers.start(_write_merged, self.folder, record, new_prefix(self.day), decided)


def _linked(spec: Spec, members: Members, day: dt.date) -> Ints:
    """Components before any key is looked at: rows that an override links must share a shard."""
    pairs = steering.link_pairs(steering.chosen_rows(spec, members, day, "link"))
    return groups.join_sets(np.arange(members.count, dtype=np.int32), *pairs)


def _widened_types(members: Members) -> dict[str, pa.DataType]:
    """For fields on whose type the sources disagree. A shard cannot tell from its own values."""
    return {field: members.type_of(field) for field in members.fields if len(members.stored_types(field)) > 1}


def _members(spec: Spec, spills: Sequence[Spill], shard: int) -> Members:
    sides = shuffle.collect(spills, shard)
    return Members({source.name: sides.get(source.name, pa.table({})) for source in spec.sources})


@dataclass(frozen=True)
class Matched:
    position: Ints
    first_member: Ints  # of each member's cluster, as a position
    tier: Ints
    outcome: Ints
    ids: Hashes
    doubts: pa.Table


def _match(spec: Spec, day: dt.date, spills: Sequence[Spill], shard: int) -> Matched:
    members = _members(spec, spills, shard)
    clusters, position = Matcher(spec, members, day).finish(), members.numbers(POSITION).astype(np.int32)
    first = groups.first(clusters.cluster, position, clusters.count)
    doubts = with_columns(clusters.doubts, {"member": position[clusters.doubts["member"].to_numpy()]})
    return Matched(position, first[clusters.cluster], clusters.tier, clusters.outcome, clusters.ids, doubts)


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
        review.combine([shard.doubts for shard in shards]),
        ids,
    )


def _shard_by_cluster(folder: Folder, record: ClustersDay, size: int) -> Ints:
    return (ArrowRows(folder, record.file).column("cluster").to_numpy() // size).astype(np.uint16)


@dataclass(frozen=True)
class Decided:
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
) -> Decided:
    members = _members(spec, spills, shard)
    cluster, tier, outcome, score = (
        c.to_numpy() for c in ArrowRows(folder, record.file).take(members.numbers(POSITION)).columns
    )
    ids = ArrowRows(folder, record.ids_file).slice(shard * size, min((shard + 1) * size, record.count))["id"].to_numpy()
    own = np.arange(len(ids)) + shard * size
    corrections = [one.within(own) for one in record.corrections]
    clusters = Clusters(
        members, cluster - shard * size, tier, outcome, score, review.DOUBTS.empty_table(), ids, corrections
    )
    merged = GoldenBuilder(spec, clusters, day).finish()
    golden = shuffle.write_part(folder, f"{name}.golden", merged.golden) if merged.recipe.decisions else None
    return Decided(golden, shuffle.write_part(folder, name, merged.verdicts), merged.recipe)


def _write_merged(folder: Folder, record: ClustersDay, prefix: str, shards: Sequence[Decided]) -> Merged:
    parts, recipe = [shard.verdicts for shard in shards], shards[0].recipe
    verdicts = ArrowRows(folder, f"{prefix}.verdicts.arrow")
    write_arrow_stream(folder, verdicts.name, shuffle.extremes_of(parts).schema, shuffle.end_to_end(parts))
    if not (parts := [shard.golden for shard in shards if shard.golden]):
        return masters_as_golden(read_clusters(folder, record), verdicts, recipe)
    extremes = shuffle.extremes_of(parts)
    golden = ParquetRows(folder, f"{prefix}.golden.parquet", decimal_scales(extremes.schema))
    write_parquet_stream(folder, golden.name, extremes, shuffle.end_to_end(parts))
    return Merged(read_clusters(folder, record), golden, verdicts, recipe)
