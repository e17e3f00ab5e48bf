"""Applying a snapshot on Dask. Rows that share any key go to the same shard."""

import datetime as dt
import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from merge_pipeline.columns import lookup
from merge_pipeline.columns.arrays import (
    Hashes,
    Ints,
    ahead,
    day_numbers,
    read_all,
    whole,
    with_columns,
    without_columns,
)
from merge_pipeline.columns.taking import take_numbers
from merge_pipeline.pipeline.engines.engine import Apply, StoredCarried
from merge_pipeline.pipeline.engines.sharded import components
from merge_pipeline.pipeline.engines.sharded.blocks import Block, Stacked, blocks_of
from merge_pipeline.pipeline.engines.sharded.parts import Part, end_to_end, gather, schema_of, write_part
from merge_pipeline.pipeline.engines.sharded.shuffling import LABEL, POSITION, Shard, map_shards
from merge_pipeline.pipeline.engines.sharded.workers import Workers
from merge_pipeline.pipeline.snapshots.reader import SnapshotReader
from merge_pipeline.records.sources import State
from merge_pipeline.records.tables import FOLLOWS, KEY, LAST_SEEN, MOVES, ORIGIN, RowSet
from merge_pipeline.sources.carrying.apply import Carried, between_snapshots
from merge_pipeline.sources.carrying.keyless import follow_keyless
from merge_pipeline.store.arrow_files import ArrowRows
from merge_pipeline.store.folder import Folder
from merge_pipeline.store.merges import read_moves
from merge_pipeline.store.row_sets import StoredRows
from merge_pipeline.store.row_writing import put_row_stream, put_rows


@dataclass(frozen=True)
class Ordered:
    """A shard's rows, and for each a number that rises in member order."""

    part: Part
    order: Ints


@dataclass(frozen=True)
class Applied:
    rows: Ordered
    departed: Part | None
    new_moves: pa.Table
    rejects: pa.Table


@dataclass(frozen=True)
class Followed:
    """The snapshot's rows in which keyless ones go on."""

    position: Ints
    origin: Hashes
    old_position: Ints


def carry(
    workers: Workers, reader: SnapshotReader, new: Sequence[Block], apply: Apply, before: State | None
) -> StoredCarried:
    spec = reader.spec
    blocks = list(new)
    for side, rows in (("rows", before.rows), ("departed", before.departed)) if before else ():
        if rows.count or side == "rows":
            position = sum(block.num_rows for block in blocks)
            blocks += blocks_of(side, StoredRows(reader.folder, rows), position, spec.engine.shard_rows)
    keys = spec.row_keys(reader.source)
    hashes = [[workers.start(components.key_hashes, spec, block, fields) for block in blocks] for fields in keys]
    of_tiers = hashes[-len(spec.merge.tiers) :]  # or of the id, if there is no exact tier
    by_block = ([of_blocks[n] for of_blocks in of_tiers] for n in range(len(blocks)))
    keyless = [workers.start(components.keyless_hashes, *given) for given in zip(blocks, by_block, strict=True)]
    count = sum(block.num_rows for block in blocks)
    shards = workers.shard_count(count)
    part_files = [workers.scratch_file() for _ in range(shards)]
    followed: Followed = workers.result(workers.start(_follow_keyless, reader, before, new))
    works = [functools.partial(_apply, reader.folder, apply, before, followed, name) for name in part_files]
    component = workers.connect(count, [*hashes, keyless], workers.start(_as_links, followed))
    shard_of = workers.start(components.shard_of, component, shards)
    applied = map_shards(workers, blocks, None, shard_of, works)
    del hashes, of_tiers, keyless, component, shard_of
    stored: StoredCarried = workers.result(workers.start(_store, reader, before, applied))
    reader.folder.vouch_for(stored.rows.files())
    # Or the scratch folder would hold every source twice until the run ends.
    for name in (*part_files, *(block.rows.name for block in new if isinstance(block.rows, ArrowRows))):
        reader.folder.delete(name)
    return stored


def rows_on(workers: Workers, reader: SnapshotReader, state: State, day: dt.date) -> RowSet:
    """No row's fate depends on another's here, so any blocks will do."""
    blocks = blocks_of("rows", StoredRows(reader.folder, state.rows), 0, reader.spec.engine.shard_rows)
    aged = [workers.start(_age, reader, state.snapshot, day, block, workers.scratch_file()) for block in blocks]
    return workers.result(workers.start(_store_in_order, reader, aged, state.rows))


def _follow_keyless(reader: SnapshotReader, before: State | None, new: Sequence[Block]) -> Followed:
    """Whether a value is rare, and which fields change in most rows, shows only in the whole source."""
    if not before:
        return Followed(np.zeros(0, np.int32), np.zeros(0, np.uint64), np.zeros(0, np.int32))
    carried = StoredRows(reader.folder, before.rows)
    follows = follow_keyless(reader.spec, reader.source, carried, Stacked(new))
    position = np.flatnonzero(follows)
    old = lookup.index_in(follows[position], carried.column(ORIGIN).to_numpy()) if len(position) else position
    return Followed(position, follows[position], len(follows) + old)


def _as_links(followed: Followed) -> components.Links:
    return followed.position, followed.old_position


def _apply(folder: Folder, apply: Apply, state: State | None, followed: Followed, name: str, sides: Shard) -> Applied:
    before = Carried(sides["rows"], sides.get("departed", pa.table({})), read_moves(folder, state)) if state else None
    place = lookup.index_in(sides["new"][POSITION].to_numpy().astype(np.int64), followed.position.astype(np.int64))
    after = apply(before, with_columns(sides["new"], {FOLLOWS: take_numbers(followed.origin, place)}))
    return Applied(
        _ordered(folder, name, read_all(after.rows)),
        write_part(folder, f"{name}.departed", after.departed) if after.departed.num_rows else None,
        after.moves.slice(before.moves.num_rows if before else 0),
        after.rejects,
    )


def _age(reader: SnapshotReader, snapshot: dt.date, day: dt.date, block: Block, name: str) -> Ordered:
    rows = with_columns(block.load(), {POSITION: np.arange(block.start, block.stop, dtype=np.int32)})
    return _ordered(reader.folder, name, between_snapshots(reader.source, snapshot, day, rows))


def _ordered(folder: Folder, name: str, rows: pa.Table) -> Ordered:
    order = (-day_numbers(rows[LAST_SEEN]).astype(np.int64) << 32) + whole(rows[POSITION]).to_numpy()
    return Ordered(write_part(folder, name, without_columns(rows, POSITION, LABEL)), order)


def _store(reader: SnapshotReader, before: State | None, shards: Sequence[Applied]) -> StoredCarried:
    folder = reader.folder
    prefix = reader.state_prefix
    departed = [shard.departed for shard in shards if shard.departed]
    schema = schema_of(departed) if departed else pa.schema([])
    stream = functools.partial(end_to_end, departed) if departed else list
    old_moves = read_moves(folder, before) if before else MOVES.empty_table()
    moves = pa.concat_tables([old_moves, *(shard.new_moves for shard in shards)])
    return StoredCarried(
        _store_in_order(reader, [shard.rows for shard in shards], before.rows if before else None),
        put_row_stream(folder, prefix, schema, stream, before.departed if before else None),
        put_rows(folder, prefix, moves, before.moves if before else None, KEY),
        pa.concat_tables(shard.rejects for shard in shards),
    )


def _store_in_order(reader: SnapshotReader, shards: Sequence[Ordered], base: RowSet | None) -> RowSet:
    parts = [shard.part for shard in shards]
    owner = np.repeat(np.arange(len(parts), dtype=np.uint16), [len(shard.order) for shard in shards])
    owner = owner[np.argsort(np.concatenate([shard.order for shard in shards]), kind="stable")]
    return put_row_stream(
        reader.folder, reader.state_prefix, schema_of(parts), lambda: ahead(gather(parts, owner)), base
    )
