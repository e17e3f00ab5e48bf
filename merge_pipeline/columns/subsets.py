"""Tables whose rows do not lie in the order in which they are read. A row's *slot* says where it lies.

    lies as    read as    slot
    V1         V3         2
    V2         V1         0
    V3

Moving a column of millions of values is slow. Work that wants only some of them can look those up by their slots.
"""

from collections.abc import Collection
from typing import Protocol, runtime_checkable

import pyarrow as pa

from merge_pipeline.columns.arrays import Ints, Rows
from merge_pipeline.columns.taking import take, take_table


@runtime_checkable
class Slotted(Rows, Protocol):
    @property
    def slot_count(self) -> int: ...

    def slots(self) -> Ints | None:
        """None if each row lies where it is read, and no slot is unused."""

    def by_slot(self, name: str) -> pa.ChunkedArray:
        """A field's values, as they lie."""

    def select(self, names: list[str]) -> Rows: ...


class Subset:
    """Some rows of a table, in any order, without a copy of them."""

    def __init__(self, rows: Rows, chosen: Ints) -> None:
        self.rows = rows
        self.chosen = chosen
        self.schema = rows.schema
        self.num_rows = len(chosen)
        self.slot_count = rows.num_rows

    def column(self, name: str) -> pa.ChunkedArray:
        return pa.chunked_array([take(self.rows.column(name), self.chosen)])

    def take(self, rows: Ints) -> pa.Table:
        chosen = self.chosen[rows]
        return take_table(self.rows, chosen) if isinstance(self.rows, pa.Table) else self.rows.take(chosen)

    def slots(self) -> Ints:
        return self.chosen

    def by_slot(self, name: str) -> pa.ChunkedArray:
        return self.rows.column(name)

    def select(self, names: list[str]) -> "Subset":
        return Subset(select(self.rows, names), self.chosen)


def select(rows: Rows, wanted: Collection[str]) -> Rows:
    """Without the columns that are not wanted, where that spares reading them."""
    names = [name for name in rows.schema.names if name in wanted]
    return rows.select(names) if isinstance(rows, pa.Table | Slotted) else rows
