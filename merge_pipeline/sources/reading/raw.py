"""A table as its reader found it, and where its rows came from."""

import datetime as dt
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import pyarrow as pa


@dataclass(frozen=True)
class RawTable:
    table: pa.Table
    name: str
    header_line: int | None = None
    line_of_row: Callable[[int], int] | None = None
    plain_is_point: bool = True  # whether the text 1.234 can be trusted to have a decimal point
    # Rows of totals and repeated headers, each with its first text and what it is.
    not_data: Mapping[int, tuple[str, str]] = field(default_factory=dict)
    # Where each cell has its own type: a column by position, in the form that suits a numeric field.
    numbers: Callable[[int], pa.Array] | None = None
    # Cells that hold an error or NaN, and that the table has as empty: the column, the row, and what stood there.
    errors: Sequence[Sequence[Any]] = ()
    size: int = 0  # for text, in bytes
    lacks_final_newline: bool = False
    date: dt.date | None = None  # of its snapshot
    # By column and spelling, a value that fits only that one. It stands for a row of another piece, or an erased one.
    examples: Mapping[tuple[int, str], str] = field(default_factory=dict)
    left_out: Sequence[int] = ()  # columns that were emptied, since the spec ignored them
    erased: int = 0  # rows that were emptied

    # What a stored copy keeps as it is, beside the table.
    DESCRIBED_BY: ClassVar = (
        "name",
        "header_line",
        "plain_is_point",
        "left_out",
        "erased",
        "errors",
        "size",
        "lacks_final_newline",
    )

    @property
    def is_typed(self) -> bool:
        """Whether a cell can be anything but text."""
        return not self.size

    def at_header(self) -> str:
        return f"{self.name}:{self.header_line}" if self.header_line else self.name

    def at_row(self, index: int) -> str:
        return f"{self.name}:{self.line_of_row(index)}" if self.line_of_row else f"{self.name}: row {index + 1}"
