"""The rows of a CSV. Arrow parses; Python's slow, strict parser takes over where a row is out of step."""

import contextlib
import csv
import io
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from merge_pipeline.columns.arrays import TEXT, plain, stored_values
from merge_pipeline.errors import MergeError
from merge_pipeline.sources.reading.formats.archives import MAX_ROW_BYTES

_BATCH_ROWS = 50_000
_LARGE_BYTES = 32 << 20
_SAMPLE_ROWS = 10_000
_DICTIONARY = pa.dictionary(pa.int32(), TEXT)
_MOST_BYTES_BY_HAND = 1 << 20
csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_BYTES))


@dataclass(frozen=True)
class CsvLayout:
    separator: str
    names: list[str]
    header_line: int | None
    lines_before_data: int
    quotes: bool | None
    has_title: bool = False


class Body:
    """The rows below the header.

    They are as wide as the header, or else all as wide as the first, where only empty cells or nameless columns make
    the difference. One row that is out of step may have lost a quote or been cut, so that takes `ragged_rows`.
    """

    def __init__(self, content: bytes, start: int, layout: CsvLayout, name: str, is_ragged: bool) -> None:
        self.content = content
        self.start = start
        self.layout = layout
        self.name = name
        self.is_ragged = is_ragged
        self.columns = self.width = len(layout.names)
        self.named = max((i + 1 for i, header in enumerate(layout.names) if header.strip()), default=self.columns)
        with contextlib.suppress(MergeError):  # Arrow forgives some quotes that the strict parser does not
            rows = (row for _, row in self._all_rows() if not _is_blank(row) and not self._ends_in_a_line_break(row))
            first = next(rows, layout.names)
            if len(first) >= self.named and _is_blank(first[self.columns :]):
                self.width = len(first)

    def parse(self) -> pa.Table:
        columns = self._parse_quickly() or self._parse_strictly()
        # ="007" is how exports keep a spreadsheet from dropping the zeros. One byte is far quicker to look for.
        if b"=" in self.content and b'="' in self.content:
            columns = [pc.replace_substring_regex(plain(column), r'^="([\w-]*)"$', r"\1") for column in columns]
        missing = [pa.nulls(len(columns[0]) if columns else 0, TEXT)] * (self.columns - len(columns))
        return pa.table([*columns, *missing], self.layout.names)

    def rows_after_empty_lines(self) -> list[int]:
        """Only in a file that is small enough to have been laid out by hand."""
        if len(self.content) > _MOST_BYTES_BY_HAND or not re.search(rb"\n\s*\n.", self.content[self.start :]):
            return []
        lines = self.content.splitlines()
        with contextlib.suppress(MergeError):
            return [i for i, (line, _) in enumerate(self._rows()) if i and not lines[line - 2].strip()]
        return []

    def line_of_row(self, index: int) -> int:
        return next(itertools.islice(self._rows(), index, None), (0, []))[0]

    def _parse_quickly(self) -> list[pa.ChunkedArray] | None:
        """None, where the strict parser must have the last word."""
        layout = self.layout
        numbered = [str(i) for i in range(self.width)]
        quotes = 0 if layout.quotes is False or b'"' not in self.content else self.content.count(b'"', self.start)
        try:
            table = arrow_csv.read_csv(
                pa.py_buffer(self.content)[self.start :],
                arrow_csv.ReadOptions(column_names=numbered, block_size=MAX_ROW_BYTES),
                arrow_csv.ParseOptions(
                    delimiter=layout.separator,
                    quote_char='"' if quotes else False,
                    newlines_in_values=quotes > 0,
                    invalid_row_handler=lambda row: (
                        "error" if row.text.strip(f' \t\x1a"{layout.separator}') else "skip"
                    ),
                ),
                arrow_csv.ConvertOptions(column_types=dict(zip(numbered, self._types(), strict=True))),
            )
        except pa.ArrowInvalid:
            return None
        if _any_has(table.columns[self.columns :], r"\S"):
            return None
        # Arrow lets a quote that is never closed swallow the rows below it.
        if quotes % 2 or (quotes and _any_has(table.columns, "[\r\n]")):
            for _ in self._rows():
                pass
        return table.unify_dictionaries().columns[: self.columns]

    def _types(self) -> list[pa.DataType]:
        """In a large file, a column whose first rows repeat themselves is read as a dictionary, to save memory."""
        distinct: list[set[str]] = [set() for _ in range(self.width)]
        with contextlib.suppress(MergeError):
            for _, row in itertools.islice(self._all_rows(), _SAMPLE_ROWS * (len(self.content) > _LARGE_BYTES)):
                for seen, cell in zip(distinct, row, strict=False):
                    seen.add(cell)
        return [_DICTIONARY if 0 < len(seen) <= _SAMPLE_ROWS / 2 else TEXT for seen in distinct]

    def _parse_strictly(self) -> list[pa.ChunkedArray]:
        rows = (row for _, row in self._rows())
        batches = []
        while some := list(itertools.islice(rows, _BATCH_ROWS)):
            batches.append([pa.array(cells, TEXT) for cells in zip(*some, strict=True)])
        return [pa.chunked_array(pieces) for pieces in zip(*batches, strict=True)]

    def _rows(self) -> Iterator[tuple[int, list[str]]]:
        """Each with the line on which it starts, and as wide as the header. Raises at the first that is malformed."""
        may_swallow = self.layout.separator == "\t" and self.layout.quotes is None
        for line, row in self._all_rows():
            if may_swallow and any("\t" in cell and "\n" in cell for cell in row):
                raise MergeError(
                    f"{self.name}:{line}: a quoted value seems to swallow other rows. Set the source's `quotes`."
                )
            if len(row) != self.width and _is_blank(row):
                continue
            lacks_only_nameless = self.named <= len(row) <= self.columns and self.width <= self.columns
            fits = self.is_ragged or len(row) == self.width or lacks_only_nameless or self._ends_in_a_line_break(row)
            if not (fits and _is_blank(row[self.columns :])):
                raise MergeError(f"{self.name}:{line}: {self._misfit(line, row)}")
            yield line, row[: self.columns] + [""] * (self.columns - len(row))

    def _all_rows(self) -> Iterator[tuple[int, list[str]]]:
        stream = io.BytesIO(self.content)
        layout = self.layout
        stream.seek(self.start)
        text = io.TextIOWrapper(stream, "utf-8", newline="")
        reader = csv.reader(text, delimiter=layout.separator, quoting=quoting_of(layout.quotes), strict=True)
        line = layout.lines_before_data + 1
        try:
            for row in reader:
                yield line, row
                line = layout.lines_before_data + reader.line_num + 1
        except csv.Error as error:
            if "field limit" in str(error):
                raise MergeError(
                    f"{self.name}:{line}: this row is longer than the limit of {MAX_ROW_BYTES >> 20} MB, "
                    "or opens a quote that nothing closes."
                ) from None
            raise MergeError(
                f"{self.name}:{line}: a quote is not closed ({error}). "
                "The file may be cut short, or need `quotes: false`."
            ) from None

    def _ends_in_a_line_break(self, row: list[str]) -> bool:
        """As where someone pressed Alt+Enter in the cell beside a table."""
        return len(row) == self.columns + 1 and bool(re.fullmatch(r"\s*[\r\n]\s*", row[-1]))

    def _misfit(self, line: int, row: list[str]) -> str:
        expected = (
            f"the header has {self.columns} columns"
            if self.width == self.columns
            else f"the first row has {self.width} cells"
        )
        blank_above = [
            _is_blank(cells) for _, cells in itertools.takewhile(lambda one: one[0] < line, self._all_rows())
        ]
        is_first = all(blank_above)
        another_table = "Give each table a file of its own, or leave the end of this one out with `footer_rows`."
        # Where every other line is empty, as Python's csv module can write on Windows, a gap says nothing.
        if not is_first and blank_above[-1] and not blank_above[0]:
            return f"a second table, or a note, starts here: {expected}, and this row has {len(row)}. {another_table}"
        sentences = [f"{expected}, but this row has {len(row)}. The file may be cut short or lack quotes."]
        if is_first:
            sentences.append("If it is sound, set `separator` or `header_row`.")
        else:
            sentences.append(f"A second table, or a note, may also start here. {another_table}")
        if _is_blank(row[self.columns :]):
            sentences.append("If the rows differ only by empty cells at their end, set `ragged_rows: true`.")
        elif len(row) == self.columns + 1:
            sentences.append("If every row starts with a name that has no header, as from R, set `row_names: true`.")
        return " ".join(sentences)


def quoting_of(quotes: bool | None) -> Any:
    return csv.QUOTE_NONE if quotes is False else csv.QUOTE_MINIMAL


def _is_blank(cells: list[str]) -> bool:
    return not "".join(cells).strip(" \t\r\n\x1a")


def _any_has(columns: list[pa.ChunkedArray], pattern: str) -> bool:
    chunks = (chunk for column in columns for chunk in stored_values(column))
    return any(pc.any(pc.match_substring_regex(chunk, pattern)).as_py() for chunk in chunks)
