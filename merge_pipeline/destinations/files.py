"""A table as a file. Text stays text, even where a spreadsheet opens it."""

import contextlib
import datetime as dt
import json
import math
import os
import uuid
from collections.abc import Callable, Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv
import pyarrow.parquet as pq

from merge_pipeline.columns.arrays import TEXT, is_text, plain_table, with_columns
from merge_pipeline.columns.text import as_text, join, without_exponent
from merge_pipeline.errors import MergeError
from merge_pipeline.store.arrow_files import tidied
from merge_pipeline.store.golden_file import parquet_settings

EXCEL_ROWS = 1_048_575
EXCEL_COLUMNS = 16_384
EXCEL_CELL = 32_767
EXCEL_DIGITS = 15
_INFINITIES = (math.inf, -math.inf)  # which neither JSON nor Excel has


def write_file(table: pa.Table, path: Path, mode: int = 0o666, exact: bool = False) -> int:
    """Gives how many values were changed, so that a spreadsheet that opens a CSV does not run them."""
    write = require_format(path)
    changed = 0
    if path.suffix.lower() == ".csv" and not exact:
        table, changed = _without_formulas(plain_table(table))
    with replacing(path, mode) as partial:
        write(table, partial)
    return changed


def require_format(path: Path) -> Callable[[pa.Table, Path], None]:
    writers = {".parquet": _parquet, ".csv": _csv, ".xlsx": _excel, ".jsonl": _json_lines, ".ndjson": _json_lines}
    if path.suffix.lower() not in writers:
        raise MergeError(f"{path}: the extension chooses the format. Use .parquet, .csv, .xlsx or .jsonl.")
    return writers[path.suffix.lower()]


@contextlib.contextmanager
def replacing(path: Path, mode: int) -> Iterator[Path]:
    """A file to write, which takes the path's place once it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    try:
        partial.touch(mode)
        yield partial
        os.replace(partial, path)
    finally:
        partial.unlink(missing_ok=True)


def _parquet(table: pa.Table, path: Path) -> None:
    pq.write_table(tidied(table), path, **parquet_settings(table.schema))


def _without_formulas(table: pa.Table) -> tuple[pa.Table, int]:
    columns = {}
    changed = 0
    for name in (field.name for field in table.schema if is_text(field.type)):
        column = table[name].combine_chunks()
        # A signed number is harmless, and stays as it is.
        is_number = pc.match_substring_regex(column, r"^[+-]?[\d.,]+$")
        would_run = pc.and_not(pc.match_substring_regex(column, r"^[=+\-@\t\r]"), is_number)
        columns[name] = pc.if_else(would_run, join("'", column), column)
        changed += would_run.true_count
    return with_columns(table, columns), changed


def _csv(table: pa.Table, path: Path) -> None:
    def cells(column: pa.Array) -> pa.Array:
        if pa.types.is_nested(column.type):
            return as_text(column)
        if pa.types.is_decimal(column.type):
            return without_exponent(column.cast(TEXT))
        return column

    table = plain_table(table)
    arrow_csv.write_csv(
        pa.table([cells(column.combine_chunks()) for column in table.columns], table.column_names), path
    )


def _rows(table: pa.Table) -> Iterator[dict[str, Any]]:
    for batch in table.to_batches(10_000):
        yield from batch.to_pylist()


def _json_lines(table: pa.Table, path: Path) -> None:
    """Decimals are written as text, because most JSON readers would round them."""

    def spell(value: Any) -> str:
        return format(value, "f") if isinstance(value, Decimal) else value.isoformat()

    with open(path, "w", encoding="utf-8") as file:
        for row in _rows(table):
            values = {name: str(value) if value in _INFINITIES else value for name, value in row.items()}
            file.write(json.dumps(values, default=spell, ensure_ascii=False) + "\n")


def _excel(table: pa.Table, path: Path) -> None:
    import xlsxwriter

    if table.num_rows > EXCEL_ROWS or table.num_columns > EXCEL_COLUMNS:
        raise MergeError(f"a sheet holds {EXCEL_ROWS:,} rows, and this table has {table.num_rows:,}. Use .csv.")
    with xlsxwriter.Workbook(path, {"constant_memory": True, "nan_inf_to_errors": True}) as book:
        sheet = book.add_worksheet()
        bold = book.add_format({"bold": True})
        day, moment = (book.add_format({"num_format": form}) for form in ("yyyy-mm-dd", "yyyy-mm-dd hh:mm:ss"))
        sheet.freeze_panes(1, 0)
        sheet.set_column(0, table.num_columns - 1, 19)
        sheet.write_row(0, 0, table.column_names, bold)
        for r, row in enumerate(_rows(table), 1):
            for c, (name, value) in enumerate(row.items()):
                value = _excel_value(value)
                if isinstance(value, str) and len(value) > EXCEL_CELL:
                    raise MergeError(
                        f"row {r:,}: '{name}' is longer than a cell's {EXCEL_CELL:,} characters. Use .csv."
                    )
                if isinstance(value, str):
                    sheet.write_string(r, c, value)
                elif isinstance(value, dt.date):
                    sheet.write_datetime(r, c, value, moment if isinstance(value, dt.datetime) else day)
                elif value is not None:
                    sheet.write(r, c, value)


def _excel_value(value: Any) -> Any:
    """Text for whatever Excel would round or cannot hold."""
    if isinstance(value, list):
        return json.dumps(value, default=str, ensure_ascii=False)
    if (
        isinstance(value, int | Decimal)
        and len(format(abs(Decimal(value)), "f").replace(".", "").strip("0")) > EXCEL_DIGITS
    ):
        return format(Decimal(value), "f")
    if isinstance(value, dt.date) and ((value.year, value.month) < (1900, 3) or getattr(value, "tzinfo", None)):
        return value.isoformat()
    return str(value) if value in _INFINITIES else value
