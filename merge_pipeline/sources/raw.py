"""A table as its reader found it, and where its rows came from."""

import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns.arrays import is_text, mask
from merge_pipeline.columns.text import as_text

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

    def rows_that_are_not_data(self) -> dict[int, tuple[str, str]]:
        """Each with its first text, and what it is."""
        return self._repeated_headers() | self._totals() if self.is_report and self.table.num_columns > 1 else {}

    def _repeated_headers(self) -> dict[int, tuple[str, str]]:
        """As where files were joined end to end."""
        names = self.table.column_names
        if not names[0] or not is_text(self.table.column(0).type):
            return {}
        rows = np.flatnonzero(mask(pc.ends_with(self.table.column(0), names[0])))
        for i, name in list(enumerate(names))[1:] if len(rows) else ():
            rows = rows[mask(pc.equal(as_text(self.table.column(i).take(rows)).fill_null(""), name))]
        return dict.fromkeys(rows.tolist(), (names[0], "header"))

    def _totals(self) -> dict[int, tuple[str, str]]:
        """A row near the end that says Total, and otherwise has only numbers."""
        start = max(self.table.num_rows - 5, 0)
        found = {}
        for i, row in enumerate(zip(*(column[start:].to_pylist() for column in self.table.columns), strict=True)):
            label, *others = [text for cell in row if (text := str("" if cell is None else cell).strip())] or [""]
            if re.fullmatch(r"(?i)(grand )?totals?:?", label) and not re.search(r"[^\W\d_]", "".join(others)):
                found[start + i] = label, "totals"
        return found
