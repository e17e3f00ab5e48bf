"""Runs of a stored table's rows, each small enough for one task."""

import dataclasses
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns.arrays import Ints, has_column, value_type, with_columns
from merge_pipeline.columns.taking import take_from_parts
from merge_pipeline.columns.widen import as_type, column_or_nulls, stack_chunks
from merge_pipeline.references.rows import ResolvedRows
from merge_pipeline.store.arrow_files import ArrowRows
from merge_pipeline.store.row_sets import StoredRows


@dataclass(frozen=True)
class Block:
    side: str  # the table that it is a part of, where several are sharded together
    rows: ArrowRows | StoredRows | ResolvedRows
    start: int
    stop: int
    position: int  # of its first row, among all the rows that are being sharded
    shifts: Mapping[str, int] = field(default_factory=dict)  # added to columns that were numbered within a piece
    types: Mapping[str, pa.DataType] = field(default_factory=dict)

    @property
    def num_rows(self) -> int:
        return self.stop - self.start

    def part(self, start: int, stop: int) -> "Block":
        """A run of its own rows."""
        return dataclasses.replace(
            self, start=self.start + start, stop=self.start + stop, position=self.position + start
        )

    def load(self, columns: Collection[str] | None = None) -> pa.Table:
        return self._adjusted(self.rows.slice(self.start, self.stop, columns))

    def take(self, rows: Ints) -> pa.Table:
        return self._adjusted(self.rows.take(self.start + rows))

    def _adjusted(self, table: pa.Table) -> pa.Table:
        shifted = {
            name: pc.add(table[name], pa.scalar(by, pa.int32()))
            for name, by in self.shifts.items()
            if has_column(table, name)
        }
        typed = {
            name: as_type(table[name], kind)
            for name, kind in self.types.items()
            if has_column(table, name) and value_type(table[name].type) != kind
        }
        return with_columns(table, shifted | typed)


def blocks_of(side: str, rows: StoredRows | ResolvedRows, position: int, size: int) -> list[Block]:
    """At least one, so that an empty table still has its columns."""
    rows.sums_before_batches()  # here, or every task would work them out
    starts = range(0, max(rows.num_rows, 1), size)
    return [Block(side, rows, start, min(start + size, rows.num_rows), position + start) for start in starts]


class Stacked:
    """Blocks end to end, as one table that is read a column or a few rows at a time."""

    def __init__(self, blocks: Sequence[Block], schema: pa.Schema | None = None) -> None:
        self.blocks = blocks
        self.schema = schema or pa.schema({one.name: one.type for block in blocks for one in block.rows.schema})
        self._starts = np.cumsum([0, *(block.num_rows for block in blocks)])
        self.num_rows = int(self._starts[-1])

    def column(self, name: str) -> pa.ChunkedArray:
        return stack_chunks([column_or_nulls(block.load([name]), name) for block in self.blocks])

    def take(self, rows: Ints) -> pa.Table:
        return take_from_parts(rows, self._starts, lambda block, some: self.blocks[block].take(some))
