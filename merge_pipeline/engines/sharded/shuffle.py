"""Moving rows between blocks, shards and one ordered stream, through scratch files in the store."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns.arrays import Ints, has_column, is_text, plain, with_columns
from merge_pipeline.columns.widen import as_type, column_or_nulls, stack, stack_tables
from merge_pipeline.store.arrow_files import BATCH_ROWS, ArrowRows, write_arrow
from merge_pipeline.store.folder import Folder
from merge_pipeline.store.row_sets import StoredRows

POSITION = "_position"  # a row's place among all the rows that are being sharded
_SCRATCH_BATCH = 1 << 13  # small, since a reader wants only a short run of each file


@dataclass(frozen=True)
class Block:
    """A run of a stored table's rows."""

    side: str
    rows: ArrowRows | StoredRows
    start: int
    stop: int
    position: int
    shifts: Mapping[str, int] = field(default_factory=dict)  # added to columns that were numbered within a piece
    types: Mapping[str, pa.DataType] = field(default_factory=dict)

    def load(self, columns: Collection[str] | None = None) -> pa.Table:
        table = self._adjusted(self.rows.slice(self.start, self.stop, columns))
        return with_columns(table, {POSITION: np.arange(self.stop - self.start) + self.position})

    def take(self, rows: Ints) -> pa.Table:
        return self._adjusted(self.rows.take(self.start + rows))

    def _adjusted(self, table: pa.Table) -> pa.Table:
        shifted = {
            name: pc.add(table[name], pa.scalar(by, pa.int32()))
            for name, by in self.shifts.items()
            if name in table.column_names
        }
        typed = {name: as_type(table[name], kind) for name, kind in self.types.items() if has_column(table, name)}
        return with_columns(table, shifted | typed)


def blocks_of(side: str, rows: ArrowRows | StoredRows, position: int, size: int) -> list[Block]:
    """At least one, so that an empty table still has its columns."""
    starts = range(0, max(rows.num_rows, 1), size)
    return [Block(side, rows, start, min(start + size, rows.num_rows), position + start) for start in starts]


class Stacked:
    """Blocks end to end, as one table that is read a column or a few rows at a time."""

    def __init__(self, blocks: Sequence[Block], schema: pa.Schema | None = None) -> None:
        self.blocks = blocks
        self.schema = schema or pa.schema({one.name: one.type for block in blocks for one in block.rows.schema})
        self._starts = np.cumsum([0, *(block.stop - block.start for block in blocks)])
        self.num_rows = int(self._starts[-1])

    def column(self, name: str) -> pa.ChunkedArray:
        return pa.chunked_array([stack([column_or_nulls(block.load([name]), name) for block in self.blocks])])

    def take(self, rows: Ints) -> pa.Table:
        owner = np.searchsorted(self._starts, rows, side="right") - 1
        needed = np.unique(owner) if len(rows) else [0]
        tables = [self.blocks[i].take(rows[owner == i] - self._starts[i]) for i in needed]
        return stack_tables(tables).take(np.argsort(np.argsort(owner, kind="stable")))


@dataclass(frozen=True)
class Spill:
    """A block's rows, sorted by shard."""

    side: str
    rows: ArrowRows
    starts: Ints


@dataclass(frozen=True)
class Part:
    """One shard's result."""

    rows: ArrowRows
    extremes: pa.Table  # enough of its values to choose types that hold them all


def write_scratch(folder: Folder, name: str, table: pa.Table) -> ArrowRows:
    with folder.create(name) as file:
        write_arrow(file, [table], "lz4", _SCRATCH_BATCH)
    return ArrowRows(folder, name, _SCRATCH_BATCH)


def scatter(block: Block, columns: Collection[str] | None, shard_of: Ints, shards: int, name: str) -> Spill:
    shard = shard_of[block.position : block.position + block.stop - block.start]
    rows = write_scratch(block.rows.folder, name, block.load(columns).take(np.argsort(shard, kind="stable")))
    return Spill(block.side, rows, np.cumsum([0, *np.bincount(shard, minlength=shards)]))


def collect(spills: Sequence[Spill], shard: int) -> dict[str, pa.Table]:
    """The shard's rows of each side, in their original order."""
    sides: dict[str, list[pa.Table]] = {}
    for spill in spills:
        sides.setdefault(spill.side, []).append(
            spill.rows.slice(int(spill.starts[shard]), int(spill.starts[shard + 1]))
        )
    return {side: stack_tables(tables) for side, tables in sides.items()}


def write_part(folder: Folder, name: str, table: pa.Table) -> Part:
    return Part(
        write_scratch(folder, name, table), pa.table({name: _extremes(table[name]) for name in table.column_names})
    )


def _extremes(column: pa.ChunkedArray) -> pa.Array:
    if column.null_count == len(column):
        return plain(pa.nulls(2, column.type))
    if is_text(column.type) or pa.types.is_nested(column.type):
        return plain(column.take([pc.index(column.is_valid(), True).as_py()] * 2))
    return pa.array(pc.min_max(column).values(), column.type)


def extremes_of(parts: Sequence[Part]) -> pa.Table:
    return stack_tables([part.extremes for part in parts])


def gather(parts: Sequence[Part], owner: Ints) -> Iterator[pa.Table]:
    """The parts' rows as one stream, in which row i is the next of part `owner[i]`."""
    schema, taken = extremes_of(parts).schema, np.zeros(len(parts), np.int64)

    def run_of(part: int, count: int) -> pa.Table:
        table = parts[part].rows.slice(int(taken[part]), int(taken[part] + count))
        return pa.table([as_type(column_or_nulls(table, f.name), f.type) for f in schema], schema=schema)

    for start in range(0, len(owner), BATCH_ROWS):
        owners = owner[start : start + BATCH_ROWS]
        counts = np.bincount(owners, minlength=len(parts))
        runs = pa.concat_tables(run_of(part, count) for part, count in enumerate(counts) if count)
        taken += counts
        yield runs.take(np.argsort(np.argsort(owners, kind="stable")))


def end_to_end(parts: Sequence[Part]) -> Iterator[pa.Table]:
    return gather(parts, np.repeat(np.arange(len(parts), dtype=np.uint16), [part.rows.num_rows for part in parts]))


def stacked(parts: Sequence[Part]) -> Stacked:
    """In types that hold the values of all the parts."""
    schema = extremes_of(parts).schema
    types = dict(zip(schema.names, schema.types, strict=True))
    return Stacked([Block("", part.rows, 0, part.rows.num_rows, 0, types=types) for part in parts], schema)
