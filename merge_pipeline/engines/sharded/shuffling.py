"""Moving rows from blocks to shards, with Dask's peer-to-peer shuffle.

Blocks differ in their columns and types, which a Dask frame does not allow. So what is shuffled is a frame of parcels,
each with one block's rows for one shard, in Arrow's own format.

    shard  position  side    rows
    0      0         orders  <bytes>
    1      0         orders  <bytes>
"""

import itertools
import operator
import uuid
from collections.abc import Callable, Collection, Sequence
from typing import TypeVar

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
from dask.delayed import Delayed
from dask.utils import funcname

from merge_pipeline.columns import groups
from merge_pipeline.columns.arrays import Ints, spans, with_columns
from merge_pipeline.columns.taking import take_table
from merge_pipeline.columns.widen import stack_chunks, stack_tables
from merge_pipeline.engines.sharded.blocks import Block
from merge_pipeline.engines.sharded.workers import Future, Workers, tidily

POSITION = "_position"  # a row's place among all the rows that are being sharded
LABEL = "_label"
R = TypeVar("R")
Shard = dict[str, pa.Table]  # its rows of each side, in their original order


def map_shards(
    workers: Workers,
    blocks: Sequence[Block],
    columns: Collection[str] | None,
    labels: Future,
    works: Sequence[Callable[[Shard], R]],
    labels_per_shard: int = 1,
) -> list[Future]:
    """Each work gets its own shard. `labels` has a number for each row, and a shard is a run of those numbers."""
    count = len(works)
    packed = []
    for block in blocks:
        frames = _delayed(_pack)(block, columns, labels, labels_per_shard, count)
        packed += [dask.delayed(operator.getitem)(frames, i) for i in range(len(_spans_of(block)))]
    parcels = dd.from_delayed(packed, _parcels([], 0, "", []), verify_meta=False)
    shards = parcels.set_index("shard", divisions=[*range(count), count - 1], shuffle_method="p2p").to_delayed()
    return workers.compute(
        [_delayed(work)(_delayed(_unpack)(shard)) for work, shard in zip(works, shards, strict=True)]
    )


def _delayed(work: Callable[..., object]) -> Callable[..., Delayed]:
    def call(*arguments: object) -> Delayed:
        return dask.delayed(tidily)(work, *arguments, dask_key_name=f"{funcname(work)}-{uuid.uuid4().hex}")

    return call


def _spans_of(block: Block) -> list[slice]:
    """The shuffle holds several copies of a frame at once, so a block goes in several. An empty one still goes."""
    return spans(max(block.num_rows, 1))


def _pack(
    block: Block, columns: Collection[str] | None, labels: Ints, per_shard: int, count: int
) -> list[pd.DataFrame]:
    """Every shard gets a parcel, so that it knows the columns even of a side of which it has no row."""
    positions = np.arange(block.position, block.position + block.num_rows, dtype=np.int32)
    labels = labels[positions]
    table = with_columns(block.load(columns), {POSITION: positions, LABEL: labels})
    frames = []
    for span in _spans_of(block):
        order, shard = groups.sort_by(labels[span] // per_shard)
        in_order = take_table(table[span], order)
        starts = np.searchsorted(shard, np.arange(count + 1)).tolist()
        by_shard = [in_order[start:stop] for start, stop in itertools.pairwise(starts)]
        frames.append(_parcels(range(count), block.position + span.start, block.side, by_shard))
    return frames


def _parcels(shards: Sequence[int], position: int, side: str, tables: Sequence[pa.Table]) -> pd.DataFrame:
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


def _unpack(parcels: pd.DataFrame) -> Shard:
    contents, sides = pa.array(parcels["rows"]), parcels["side"].tolist()
    tables: dict[str, list[pa.Table]] = {}
    for parcel in np.argsort(parcels["position"].to_numpy()).tolist():
        tables.setdefault(sides[parcel], []).append(pa.ipc.open_stream(contents[parcel].as_buffer()).read_all())
    return {side: stack_tables(of_side, stack_chunks) for side, of_side in tables.items()}
