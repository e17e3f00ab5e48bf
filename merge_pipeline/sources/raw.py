"""A table as its reader found it, and where its rows came from."""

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
    separator: str = ","
    # Where each cell has its own type: a column by position, in the form that suits a numeric field.
    numbers: Callable[[int], pa.Array] | None = None

    def at_header(self) -> str:
        return f"{self.name}:{self.header_line}" if self.header_line else self.name

    def at_row(self, index: int) -> str:
        return f"{self.name}:{self.line_of_row(index)}" if self.line_of_row else f"{self.name}: row {index + 1}"
