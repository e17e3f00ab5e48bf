"""Columns from Python values, as spreadsheets, JSON and databases give them: each cell has its own type."""

import math
import re
from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Any

import pyarrow as pa

from merge_pipeline.columns.arrays import Ints, end_to_end, in_parallel, spans
from merge_pipeline.columns.frames import from_values


def column_of(cells: Sequence[Any]) -> pa.Array | pa.ChunkedArray:
    return from_values([_stored(cell) for cell in cells])


def numbers_of(cells: Sequence[Any]) -> pa.Array | pa.ChunkedArray:
    """For a numeric field. A number among text is written as 1234e-3, which no decimal mark can make into another."""
    if not any(isinstance(cell, str) for cell in cells):
        return from_values([Decimal(str(cell)) if _is_fraction(cell) else cell for cell in cells])
    return from_values([_without_mark(Decimal(str(cell))) if _is_fraction(cell) else cell for cell in cells])


def texts_in_row(table: pa.Table, row: int) -> list[str]:
    return ["" if (cell := column[row].as_py()) is None else str(cell).strip() for column in table.columns]


def rows_where(find: Callable[[pa.Table], Ints], table: pa.Table) -> Ints:
    """`find(table)`, on all the cores."""
    return end_to_end(in_parallel(lambda span: span.start + find(table[span]), spans(table.num_rows), table.num_rows))


def is_number(text: str) -> bool:
    """Or a date, or anything else that has digits and no letter."""
    return bool(re.fullmatch(r"\W*\d[\d\W]*", text))


def take_out_errors(columns: Sequence[list[Any]], kind: type[Any]) -> list[tuple[int, int, str]]:
    """Empty the cells of this kind, which has a `value`. Gives each one's column, row and text."""
    with_errors = (i for i, cells in enumerate(columns) if kind in set(map(type, cells)))
    errors = [(i, row, cell.value) for i in with_errors for row, cell in enumerate(columns[i]) if type(cell) is kind]
    for i, row, _ in errors:
        columns[i][row] = None
    return errors


def _stored(cell: Any) -> Any:
    """JSON's fractions are floats, unless that would lose a digit."""
    return float(cell) if isinstance(cell, Decimal) and Decimal(repr(float(cell))) == cell else cell


def _is_fraction(cell: Any) -> bool:
    return isinstance(cell, float | Decimal) and math.isfinite(cell)


def _without_mark(number: Decimal) -> str:
    sign, digits, exponent = number.as_tuple()
    return f"{'-' * sign}{''.join(map(str, digits))}e{exponent}"
