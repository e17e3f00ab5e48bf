"""Some rows or some columns of a table, without a copy of them."""

from collections.abc import Collection

import pyarrow as pa

from merge_pipeline.columns.arrays import Ints, Rows
from merge_pipeline.columns.taking import take, take_table


class Subset:
    """Some rows of a table, in any order."""

    def __init__(self, rows: Rows, chosen: Ints) -> None:
        self.rows = rows
        self.chosen = chosen
        self.schema = rows.schema
        self.num_rows = len(chosen)

    def column(self, name: str) -> pa.ChunkedArray:
        return pa.chunked_array([take(self.rows.column(name), self.chosen)])

    def take(self, rows: Ints) -> pa.Table:
        chosen = self.chosen[rows]
        return take_table(self.rows, chosen) if isinstance(self.rows, pa.Table) else self.rows.take(chosen)

    def select(self, names: list[str]) -> "Subset":
        return Subset(only_columns(self.rows, names), self.chosen)


def only_columns(rows: Rows, wanted: Collection[str]) -> Rows:
    """Without the columns that are not wanted, where that spares reading them."""
    names = [name for name in rows.schema.names if name in wanted]
    return rows.select(names) if hasattr(rows, "select") else rows
