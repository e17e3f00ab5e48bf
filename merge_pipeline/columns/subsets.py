"""Tables whose rows do not lie in the order in which they are read. A row's *slot* says where it lies.

    lies as    read as    slot
    V1         V3         2
    V2         V1         0
    V3

Moving a column of millions of values is slow. Work that wants only some of them can look those up by their slots.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection

import numpy as np
import pyarrow as pa

from merge_pipeline.columns import groups
from merge_pipeline.columns.arrays import Ints, Rows, has_column
from merge_pipeline.columns.taking import take, take_flags, take_table
from merge_pipeline.columns.widen import Column

_MOST_SLOTS_PER_ROW = 1.3


class Slotted(ABC):
    """Beside what `Rows` has."""

    slot_count: int

    @abstractmethod
    def slots(self) -> Ints | None:
        """None if each row lies where it is read, and no slot is unused."""

    @abstractmethod
    def by_slot(self, name: str) -> pa.ChunkedArray:
        """A field's values, as they lie."""

    @abstractmethod
    def select(self, names: list[str]) -> Rows: ...


class Subset(Slotted):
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
        return Subset(only_columns(self.rows, names), self.chosen)


def only_columns(rows: Rows, wanted: Collection[str]) -> Rows:
    """Without the columns that are not wanted, where that spares reading them."""
    names = [name for name in rows.schema.names if name in wanted]
    return rows.select(names) if isinstance(rows, pa.Table | Slotted) else rows


def slots(rows: Rows) -> Ints | None:
    """For each row, where it lies in `by_slot`. None if that is where it is read."""
    return slotted.slots() if (slotted := _worth_slots(rows)) else None


def slot_count(rows: Rows) -> int:
    return slotted.slot_count if (slotted := _worth_slots(rows)) else rows.num_rows


def by_slot(rows: Rows, name: str) -> Column:
    """Nulls, if the table has no such column."""
    if not has_column(rows, name):
        return pa.nulls(slot_count(rows))
    return slotted.by_slot(name) if (slotted := _worth_slots(rows)) else rows.column(name)


def without_slots(rows: Rows, unwanted: Ints) -> pa.Table:
    """The rows that lie in none of these slots, in the order in which they are read."""
    is_unwanted = groups.marked(unwanted, slot_count(rows))
    if (own := slots(rows)) is not None:
        is_unwanted = take_flags(is_unwanted, own)
    return rows.take(np.flatnonzero(~is_unwanted))


def _worth_slots(rows: Rows) -> Slotted | None:
    """Where many slots are unused, it is quicker to read the rows in order and leave those behind."""
    return rows if isinstance(rows, Slotted) and rows.slot_count <= _MOST_SLOTS_PER_ROW * rows.num_rows else None
