"""A table as its reader found it, and where its rows came from."""

import re
from collections.abc import Callable
from dataclasses import dataclass

import pyarrow as pa

MAX_COLUMNS = 20_000


@dataclass(frozen=True)
class RawTable:
    table: pa.Table
    name: str
    header_line: int | None = None
    line_of_row: Callable[[int], int] | None = None
    plain_is_point: bool = True  # whether the text 1.234 can be trusted to have a decimal point
    is_report: bool = False  # laid out for people, so it may end in a row of totals
    # Where each cell has its own type: a column by position, in the form that suits a numeric field.
    numbers: Callable[[int], pa.Array] | None = None

    def at_header(self) -> str:
        return f"{self.name}:{self.header_line}" if self.header_line else self.name

    def at_row(self, index: int) -> str:
        return f"{self.name}:{self.line_of_row(index)}" if self.line_of_row else f"{self.name}: row {index + 1}"

    def totals_row(self) -> tuple[int, str] | None:
        """The last row and its label, if it says Total and otherwise has only numbers and gaps."""
        start = max(self.table.num_rows - 10, 0)
        tail = zip(*(column[start:].to_pylist() for column in self.table.columns), strict=True)
        rows = [[text for cell in row if (text := str("" if cell is None else cell).strip())] for row in tail]
        last = max((i for i, cells in enumerate(rows) if cells), default=None)
        if last is None or not self.is_report or len(rows[last]) == self.table.num_columns:
            return None
        label, *others = rows[last]
        is_total = re.fullmatch(r"(?i)(grand )?totals?:?", label) and not re.search(r"[^\W\d_]", "".join(others))
        return (start + last, label) if is_total else None
