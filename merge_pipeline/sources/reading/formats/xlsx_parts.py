"""What the XML inside an .xlsx says and the fast reader does not: a sheet's true extent, formulas, and formats."""

import io
import posixpath
import re
import zipfile
from collections.abc import Iterator
from xml.etree import ElementTree

from merge_pipeline.errors import MergeError
from merge_pipeline.sources.reading.formats.archives import MAX_CELLS, is_too_sparse, refuse_oversized

# A cell that is only formatted closes itself, and takes no room.
_CELL_WITH_CONTENT = re.compile(rb'<(?:\w+:)?c\s[^>]*?\br="([A-Z]+)(\d+)"[^>]*(?<!/)>')
_FORMULA = re.compile(rb"<(?:\w+:)?f[\s>]")
_BLOCK = 8 << 20


class Parts:
    """For any other kind of workbook, there is nothing to find."""

    def __init__(self, content: bytes, name: str) -> None:
        self.name = name
        self.sheets: dict[str, str] = {}
        if not content.startswith(b"PK"):
            return
        self.archive = zipfile.ZipFile(io.BytesIO(content))
        refuse_oversized(name, sum(entry.file_size for entry in self.archive.infolist()), len(content))
        book = self._xml("xl/workbook.xml")
        links = {link.get("Id"): link.get("Target", "") for link in self._xml("xl/_rels/workbook.xml.rels")}
        for sheet in book.iterfind(".//{*}sheet"):
            link = next((value for key, value in sheet.items() if key.endswith("}id")), None)
            part = posixpath.normpath(posixpath.join("/xl", links.get(link, ""))).lstrip("/")
            if part in self.archive.namelist():
                self.sheets[sheet.get("name", "")] = part
        # A program that cannot calculate writes 0 for every formula, and sets this.
        self.asks_to_be_calculated = any(
            one.get("fullCalcOnLoad") in ("1", "true") for one in book.iterfind("{*}calcPr")
        )

    def refuse_oversized_sheet(self, sheet: str) -> None:
        """Its own `dimension` cannot be trusted, and reading it takes memory for every cell up to the last."""
        if sheet not in self.sheets:
            return
        xml = self.archive.read(self.sheets[sheet])
        last_column = b"A"
        last_row = 0
        values = 0
        for start in range(0, len(xml), _BLOCK):
            if cells := _CELL_WITH_CONTENT.findall(xml, start, start + _BLOCK + 200):
                columns, rows = zip(*cells, strict=True)
                last_column = max({last_column, *columns}, key=_column_number)
                last_row = max(last_row, *map(int, set(rows)))
                values += len(cells)
        span = _column_number(last_column) * last_row
        if span > MAX_CELLS or is_too_sparse(span, values):
            raise MergeError(
                f"{self.name}: the sheet '{sheet}' reaches to {last_column.decode()}{last_row}, and has only "
                f"{values:,} values in those {span:,} cells. Delete its stray rows and columns. "
                f"The limit is {MAX_CELLS:,} cells."
            )

    def refuse_uncalculated(self, sheet: str) -> None:
        if sheet in self.sheets and _FORMULA.search(self.archive.read(self.sheets[sheet])):
            for cell in (cell for cell in self._cells(sheet) if cell.find("{*}f") is not None):
                value = cell.findtext("{*}v")
                if (not value and cell.get("t") != "str") or (value == "0" and self.asks_to_be_calculated):
                    raise MergeError(
                        f"{self.name}: the formula in {cell.get('r')} has no value yet. Open the file in a "
                        "spreadsheet, and save it."
                    )

    def padded_cells(self, sheet: str) -> Iterator[tuple[int, int, int]]:
        """The row and column, from 0, of each cell with a format such as 00000 or 000-00, and its zeros."""
        if sheet not in self.sheets:
            return
        styles = self._xml("xl/styles.xml")
        codes = {one.get("numFmtId"): one.get("formatCode", "") for one in styles.iterfind(".//{*}numFmt")}
        formats = (codes.get(style.get("numFmtId"), "") for style in styles.iterfind("{*}cellXfs/{*}xf"))
        digits = {str(i): code.count("0") for i, code in enumerate(formats) if re.fullmatch(r"0(\\?-?0)+", code)}
        for cell in self._cells(sheet) if digits else ():
            if cell.get("s") in digits and len(cell) and (at := re.fullmatch(r"([A-Z]+)(\d+)", cell.get("r", ""))):
                yield int(at[2]) - 1, _column_number(at[1].encode()) - 1, digits[cell.get("s", "")]

    def _cells(self, sheet: str) -> Iterator[ElementTree.Element]:
        with self.archive.open(self.sheets[sheet]) as xml:
            for _, element in ElementTree.iterparse(xml):
                if element.tag.endswith("}row"):
                    yield from element
                    element.clear()

    def _xml(self, part: str) -> ElementTree.Element:
        return ElementTree.fromstring(self.archive.read(part) if part in self.archive.namelist() else "<none/>")


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**i for i, letter in enumerate(reversed(letters)))
