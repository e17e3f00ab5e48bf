"""Excel workbooks, and OpenDocument's."""

import contextlib
import io
import re
import zipfile
import zlib
from collections.abc import Collection
from typing import Any

import pyarrow as pa
import python_calamine as calamine

from merge_pipeline.errors import MergeError, suggest
from merge_pipeline.sources.formats import cells
from merge_pipeline.sources.formats.archives import refuse_oversized
from merge_pipeline.sources.formats.header_row import ROWS_SEARCHED, find_header
from merge_pipeline.sources.formats.report_rows import rows_that_are_not_data
from merge_pipeline.sources.raw import RawTable
from merge_pipeline.spec import Source

MAX_CELLS = 100_000_000
_UNCALCULATED = re.compile(rb'<c r="(\w+)"(?![^>]*t="str")[^>]*><f>[^<]*</f>(?:<v ?/>|<v></v>)?</c>')
Grid = list[list[Any]]


def read(content: bytes, name: str, source: Source, expected: Collection[str]) -> RawTable:
    try:
        has_padded_numbers = _inspect(content, name)
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheet, grid = _choose_sheet(book, name, source, expected)
    except (calamine.CalamineError, zipfile.BadZipFile, zlib.error, OSError) as error:
        raise MergeError(f"{name}: is not a whole workbook. It may be cut short, damaged or locked: {error}") from None
    grid = grid[: max(len(grid) - source.footer_rows, 0)]
    if not grid:
        return RawTable(pa.table({}), name)
    if has_padded_numbers:
        _pad_numbers(content, sheet, grid)
    header = _header(grid, source, expected)[0] + 1 if source.header_row is None else source.header_row
    if header > len(grid):
        raise MergeError(f"{name}: there is no header in row {header}. Correct `header_row`.")
    names = _as_text(grid[header - 1]) if header else [""] * len(grid[0])
    columns = [[_value(row[i]) for row in grid[header:]] for i in range(len(names))]
    table = pa.table([cells.column_of(column) for column in columns], names)
    return RawTable(
        table,
        name,
        header,
        lambda row: header + row + 1,
        plain_is_point=False,
        not_data=rows_that_are_not_data(table),
        numbers=lambda i: cells.numbers_of(columns[i]),
    )


def _value(cell: Any) -> Any:
    if isinstance(cell, float) and cell.is_integer():
        # Excel keeps 15 digits. Written as it shows a longer number, a key that has lost some is caught later.
        return int(cell) if abs(cell) < 1e15 else f"{cell:.14E}"
    return None if cell == "" else cell


def _as_text(row: list[Any]) -> list[str]:
    return ["" if cell == "" else str(_value(cell)) for cell in row]


def _header(grid: Grid, source: Source, expected: Collection[str]) -> tuple[int, tuple[int, ...]]:
    first = max((source.header_row or 1) - 1, 0)
    return find_header([_as_text(row) for row in grid[first : first + ROWS_SEARCHED]] or [[]], expected)


def _choose_sheet(
    book: calamine.CalamineWorkbook, name: str, source: Source, expected: Collection[str]
) -> tuple[str, Grid]:
    def grid_of(sheet: str) -> Grid:
        return book.get_sheet_by_name(sheet, load_merged_cells=False).to_python(skip_empty_area=False)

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


def _inspect(content: bytes, name: str) -> bool:
    """Refuse a workbook that would not fit in memory. Gives whether it has a number format such as 00000."""
    if not content.startswith(b"PK"):
        return False
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        refuse_oversized(name, sum(entry.file_size for entry in archive.infolist()), len(content))
        for part in (part for part in archive.namelist() if part.startswith("xl/worksheets/")):
            sheet = archive.read(part)
            if b"</f>" in sheet and (cell := _UNCALCULATED.search(sheet)):
                raise MergeError(f"{name}: the formula in {cell[1].decode()} has no value yet. Open and save the file.")
            corner = re.search(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', sheet[:4096])
            columns = sum((letter - 64) * 26**i for i, letter in enumerate(reversed(corner[1]))) if corner else 0
            if corner and columns * int(corner[2]) > MAX_CELLS:
                raise MergeError(f"{name}: a sheet spans over {MAX_CELLS:,} cells. Delete its unused rows and columns.")
        with contextlib.suppress(KeyError):
            return bool(re.search(rb'formatCode="00+"', archive.read("xl/styles.xml")))
    return False


def _pad_numbers(content: bytes, sheet: str, grid: Grid) -> None:
    """A code such as 02109 may be the number 2109, shown with zeros. Only the slower reader knows of formats."""
    import openpyxl

    with contextlib.closing(openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)) as book:
        for cell in (cell for row in book[sheet].iter_rows() for cell in row):
            if type(cell.value) is int and 0 <= cell.value < 1e15 and re.fullmatch("00+", cell.number_format):
                grid[cell.row - 1][cell.column - 1] = str(cell.value).zfill(len(cell.number_format))
