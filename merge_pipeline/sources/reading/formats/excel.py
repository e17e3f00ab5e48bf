"""Excel workbooks, and OpenDocument's."""

import io
import zipfile
import zlib
from collections.abc import Collection
from typing import Any
from xml.etree import ElementTree

import pyarrow as pa
import python_calamine as calamine

from merge_pipeline.errors import MergeError, suggest
from merge_pipeline.sources.reading.formats import cells
from merge_pipeline.sources.reading.formats.archives import MAX_CELLS
from merge_pipeline.sources.reading.formats.header_lines import ROWS_SEARCHED, find_header
from merge_pipeline.sources.reading.formats.report_rows import as_laid_out
from merge_pipeline.sources.reading.formats.xlsx_parts import Parts
from merge_pipeline.sources.reading.raw import RawTable
from merge_pipeline.spec import Source

Grid = list[list[Any]]


def read(content: bytes, name: str, source: Source, expected: Collection[str]) -> RawTable:
    try:
        parts = Parts(content, name)
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheet, grid = _choose_sheet(book, parts, source, expected)
        parts.refuse_uncalculated(sheet)
        for row, column, digits in parts.padded_cells(sheet):
            _pad(grid, row, column, digits)
    except (calamine.CalamineError, zipfile.BadZipFile, zlib.error, ElementTree.ParseError, OSError) as error:
        raise MergeError(f"{name}: is not a whole workbook. It may be cut short, damaged or locked: {error}") from None
    grid = grid[: max(len(grid) - source.footer_rows, 0)]
    if not grid:
        return RawTable(pa.table({}), name)
    header = _header(grid, source, expected)[0] + 1 if source.header_row is None else source.header_row
    if header > len(grid):
        raise MergeError(f"{name}: there is no header in row {header}. Correct `header_row`.")
    names = _as_text(grid[header - 1]) if header else [""] * len(grid[0])
    columns = [[_value(row[i]) for row in grid[header:]] for i in range(len(names))]
    errors = cells.take_out_errors(columns, calamine.CellError)
    raw = RawTable(
        pa.table([cells.column_of(column) for column in columns], names),
        name,
        header,
        lambda row: header + row + 1,
        plain_is_point=False,
        numbers=lambda i: cells.numbers_of(columns[i]),
        errors=errors,
    )
    has_title = any(cell != "" for row in grid[: max(header - 1, 0)] for cell in row)
    return as_laid_out(raw, source, expected, has_title)


def _pad(grid: Grid, row: int, column: int, digits: int) -> None:
    """A code such as 02109 may be the number 2109, shown with zeros."""
    if row < len(grid) and column < len(grid[row]) and type(value := _value(grid[row][column])) is int and value >= 0:
        grid[row][column] = str(value).zfill(digits)


def _value(cell: Any) -> Any:
    if isinstance(cell, float) and cell.is_integer():
        # Excel keeps 15 digits. Written as it shows a longer number, a key that has lost some is caught later.
        return int(cell) if abs(cell) < 1e15 else f"{cell:.14E}"
    return None if cell == "" else cell


def _as_text(row: list[Any]) -> list[str]:
    return ["" if cell == "" else str(getattr(cell, "value", _value(cell))) for cell in row]


def _header(grid: Grid, source: Source, expected: Collection[str]) -> tuple[int, tuple[int, ...]]:
    first = max((source.header_row or 1) - 1, 0)
    return find_header([_as_text(row) for row in grid[first : first + ROWS_SEARCHED]] or [[]], expected)


def _choose_sheet(
    book: calamine.CalamineWorkbook, parts: Parts, source: Source, expected: Collection[str]
) -> tuple[str, Grid]:
    name = parts.name

    def grid_of(sheet: str) -> Grid:
        parts.refuse_oversized_sheet(sheet)
        loaded = book.get_sheet_by_name(sheet, load_merged_cells=False)
        if loaded.end and (loaded.end[0] + 1) * (loaded.end[1] + 1) > MAX_CELLS:
            raise MergeError(f"{name}: a sheet spans over {MAX_CELLS:,} cells. Delete its stray rows and columns.")
        return loaded.to_python(skip_empty_area=False, preserve_errors=True)

    if source.sheet:
        numbered = {str(number): sheet for number, sheet in enumerate(book.sheet_names, 1)}
        sheet = (numbered | {sheet.lower(): sheet for sheet in book.sheet_names}).get(source.sheet.lower())
        if not sheet:
            raise MergeError(f"{name}: there is no sheet '{source.sheet}'. {suggest(source.sheet, book.sheet_names)}")
        return sheet, grid_of(sheet)
    visible = [
        sheet.name
        for sheet in book.sheets_metadata
        if sheet.typ == calamine.SheetTypeEnum.WorkSheet and sheet.visible == calamine.SheetVisibleEnum.Visible
    ]
    grids = {sheet: grid for sheet in visible if (grid := grid_of(sheet))}
    likely = {sheet: grid for sheet, grid in grids.items() if _header(grid, source, expected)[1][0]} or grids
    if len(likely) > 1:
        raise MergeError(f"{name}: several sheets could hold the rows: {', '.join(likely)}. Set the source's `sheet`.")
    return next(iter(likely.items()), ("", []))
