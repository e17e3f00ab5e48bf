"""Moving rows from blocks to shards, with Dask's peer-to-peer shuffle.

Blocks differ in their columns and types, which a Dask frame does not allow. So what is shuffled is a frame of packets,
each with the rows that one batch of a block has for one shard, in Arrow's own format.

    shard  position  side    rows
    0      0         orders  <bytes>
    1      0         orders  <bytes>

Often most of a batch's rows belong to one shard, its *home*. That reads them from the store, and they are not shuffled.
"""

import itertools
import operator
import uuid
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import TypeVar

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
from dask.delayed import Delayed
from dask.utils import funcname

from merge_pipeline.columns import groups
from merge_pipeline.columns.arrays import NONE, Ints, with_columns
from merge_pipeline.columns.taking import take_table
from merge_pipeline.columns.widen import stack_chunks, stack_tables
from merge_pipeline.pipeline.engines.sharded.blocks import Block
from merge_pipeline.pipeline.engines.sharded.workers import Future, Workers
from merge_pipeline.store.arrow_files import BATCH_ROWS

POSITION = "_position"  # a row's place among all the rows that are being sharded
LABEL = "_label"
R = TypeVar("R")
Shard = dict[str, pa.Table]  # its rows of each side, in their original order


@dataclass(frozen=True)
class Routes:
    """Where the rows go. Each has a label, and a shard is a run of labels."""

    labels: Ints
    labels_per_shard: int
    home: dict[int, int]  # by a batch's position, the shard that gets most of its rows
    batches_at_home: dict[int, list[Block]]  # by shard

    def shards_of(self, batch: Block) -> Ints:
        return self.labels[batch.position : batch.position + batch.num_rows] // self.labels_per_shard

    def load(self, batch: Block, columns: Collection[str] | None, rows: Ints) -> pa.Table:
        """Some of a batch's rows. POSITION and LABEL may be among the columns."""
        table = (batch if len(rows) else batch.part(0, 0)).load(columns)
        if not np.array_equal(rows, np.arange(table.num_rows)):
            table = take_table(table, rows)
        positions = (batch.position + rows).astype(np.int32)
        own = {POSITION: positions, LABEL: self.labels[positions]}
        return with_columns(table, {name: own[name] for name in own if columns is None or name in columns})


def map_shards(
    workers: Workers,
    blocks: Sequence[Block],
    columns: Collection[str] | None,
    labels: Future,
    works: Sequence[Callable[..., R]],
    labels_per_shard: int = 1,
    beside: Sequence[Sequence[Future]] = (),
) -> list[Future]:
    """Each work gets its own shard, and after that its own entry of each list in `beside`.

    `labels` has a number for each row, and a shard is a run of those numbers.
    """
    count = len(works)
    routes = workers.start(_find_routes, blocks, labels, labels_per_shard)
    packed = []
    for block in blocks:
        frames = _delayed(_pack)(block, columns, routes, count)
        packed += [dask.delayed(operator.getitem)(frames, i) for i in range(len(_batches(block)))]
    packets = dd.from_delayed(packed, _packets([], 0, "", []), verify_meta=False)
    shuffled = packets.set_index("shard", divisions=[*range(count), count - 1], shuffle_method="p2p").to_delayed()
    shards = [_delayed(_unpack)(arrived, shard, columns, routes) for shard, arrived in enumerate(shuffled)]
    return workers.compute([_delayed(work)(*given) for work, *given in zip(works, shards, *beside, strict=True)])


def _delayed(work: Callable[..., object]) -> Callable[..., Delayed]:
    def call(*arguments: object) -> Delayed:
        return dask.delayed(work)(*arguments, dask_key_name=f"{funcname(work)}-{uuid.uuid4().hex}")

    return call


def _batches(block: Block) -> list[Block]:
    """The shuffle holds several copies of a frame at once, so a block goes in several. An empty one still goes."""
    # Cut where the store's batches are, so that none is unpacked twice.
    cuts = range(-block.start % BATCH_ROWS or BATCH_ROWS, block.num_rows, BATCH_ROWS)
    return [block.part(start, stop) for start, stop in itertools.pairwise([0, *cuts, block.num_rows])]


def _find_routes(blocks: Sequence[Block], labels: Ints, labels_per_shard: int) -> Routes:
    routes = Routes(labels, labels_per_shard, {}, {})
    for batch in (batch for block in blocks if block.num_rows for batch in _batches(block)):
        sizes = np.bincount(routes.shards_of(batch))
        if 2 * sizes.max() > batch.num_rows:
            home = routes.home[batch.position] = int(sizes.argmax())
            routes.batches_at_home.setdefault(home, []).append(batch)
    return routes


def _pack(block: Block, columns: Collection[str] | None, routes: Routes, count: int) -> list[pd.DataFrame]:
    """Every shard gets a packet, so that it knows the columns even of a side of which it has no row."""
    frames = []
    for batch in _batches(block):
        order, shard = groups.sort_by(routes.shards_of(batch))
        travels = shard != routes.home.get(batch.position, NONE)
        in_order = routes.load(batch, columns, order[travels])
        starts = np.searchsorted(shard[travels], np.arange(count + 1)).tolist()
        by_shard = [in_order[start:stop] for start, stop in itertools.pairwise(starts)]
        frames.append(_packets(range(count), batch.position, block.side, by_shard))
    return frames


def _packets(shards: Sequence[int], position: int, side: str, tables: Sequence[pa.Table]) -> pd.DataFrame:
    def write(stream: pa.NativeFile) -> list[int]:
        ends = [0]
        for table in tables:
            with pa.ipc.new_stream(stream, table.schema) as writer:
                writer.write_table(table)
            ends.append(stream.tell())
        return ends

    # Measured first, since a buffer that grows is copied again and again.
    content = pa.allocate_buffer(write(pa.MockOutputStream())[-1])
    buffers = [None, pa.py_buffer(np.array(write(pa.FixedSizeBufferWriter(content)), np.int64)), content]
    rows = pd.arrays.ArrowExtensionArray(pa.Array.from_buffers(pa.large_binary(), len(shards), buffers))
    return pd.DataFrame({"shard": np.array(shards, np.int64), "position": position, "side": side, "rows": rows})


def _unpack(packets: pd.DataFrame, shard: int, columns: Collection[str] | None, routes: Routes) -> Shard:
    contents = (pa.ipc.open_stream(content.as_buffer()).read_all() for content in pa.array(packets["rows"]))
    arrived = list(zip(packets["position"].tolist(), packets["side"].tolist(), contents, strict=True))
    for batch in routes.batches_at_home.get(shard, ()):
        own_rows = np.flatnonzero(routes.shards_of(batch) == shard)
        arrived.append((batch.position, batch.side, routes.load(batch, columns, own_rows)))

    tables: dict[str, list[pa.Table]] = {}
    for _, side, table in sorted(arrived, key=operator.itemgetter(0)):
        tables.setdefault(side, []).append(table)
    return {side: stack_tables(of_side, stack_chunks) for side, of_side in tables.items()}
