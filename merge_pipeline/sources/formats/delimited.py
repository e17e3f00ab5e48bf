"""CSV and its relatives. Arrow parses; Python's slow, strict parser finds the line when something is wrong."""

import csv
import io
import itertools
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from merge_pipeline.columns.arrays import TEXT
from merge_pipeline.errors import MergeError
from merge_pipeline.sources.formats.header_row import ROWS_SEARCHED, find_header
from merge_pipeline.sources.formats.report_rows import rows_that_are_not_data
from merge_pipeline.sources.formats.text import decode
from merge_pipeline.sources.raw import MAX_COLUMNS, RawTable
from merge_pipeline.spec import Source

SEPARATORS = ",;\t|"
MAX_ROW_BYTES = 16 << 20
HEAD = 1 << 20
csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_BYTES))


@dataclass(frozen=True)
class Layout:
    separator: str
    names: list[str]
    header_line: int | None
    lines_before_data: int
    quotes: bool | None


def read(content: bytes, name: str, source: Source, expected: Collection[str]) -> RawTable:
    content = decode(content, source.encoding, name).encode()
    if source.footer_rows:
        content = b"".join(content.rstrip().splitlines(keepends=True)[: -source.footer_rows])
    head = content[:HEAD].decode(errors="ignore")
    if not head.strip():
        return RawTable(pa.table({}), name)
    layout = _find_layout(head, source, expected, name)
    if len(layout.names) > MAX_COLUMNS:
        raise MergeError(f"{name}: has {len(layout.names):,} columns, and the limit is {MAX_COLUMNS:,}.")
    start = _data_start(content, layout)
    table = _parse(content, start, layout, name)

    def line_of_row(index: int) -> int:
        return next(itertools.islice(_checked_lines(content, start, layout, name), index, None), 0)

    return RawTable(
        table,
        name,
        layout.header_line,
        line_of_row,
        plain_is_point=layout.separator == ",",
        not_data=rows_that_are_not_data(table),
    )


def above_data(head: bytes, name: str, source: Source, expected: Collection[str]) -> bytes:
    """The title and the header, given a file's first lines."""
    text = decode(head, source.encoding, name)
    return head[: _data_start(head, _find_layout(text, source, expected, name))] if text.strip() else b""


def _data_start(content: bytes, layout: Layout) -> int:
    ends = itertools.islice(re.finditer(rb"\r\n|\r|\n|\Z", content), layout.lines_before_data)
    return max((end.end() for end in ends), default=0)


def _find_layout(head: str, source: Source, expected: Collection[str], name: str) -> Layout:
    def attempt(separator: str) -> tuple[tuple[int, ...], Layout]:
        skipped = max((source.header_row or 0) - 1, 0)
        reader = csv.reader(
            itertools.islice(io.StringIO(head, newline=""), skipped, None),
            delimiter=separator,
            quoting=_quoting(source.quotes),
        )
        rows, ends = [], [skipped]
        for row in itertools.islice(reader, ROWS_SEARCHED):
            rows.append(row)
            ends.append(skipped + reader.line_num)
        if not rows or (source.header_row and not rows[0]):
            raise MergeError(f"{name}: there is no header on line {source.header_row}. Correct `header_row`.")
        index, score = find_header(rows[:1] if source.header_row else rows, expected)
        if source.header_row == 0:
            return score, Layout(separator, [""] * len(next(row for row in rows if row)), None, 0, source.quotes)
        return score, Layout(separator, rows[index], ends[index] + 1, ends[index + 1], source.quotes)

    return max(map(attempt, source.separator or SEPARATORS), key=lambda tried: tried[0])[1]


def _parse(content: bytes, start: int, layout: Layout, name: str) -> pa.Table:
    numbered = [str(i) for i in range(len(layout.names))]
    if start == len(content):
        return pa.table([pa.array([], TEXT)] * len(numbered), layout.names)
    quotes = 0 if layout.quotes is False or b'"' not in content else content.count(b'"', start)
    try:
        table = arrow_csv.read_csv(
            pa.py_buffer(content)[start:],
            arrow_csv.ReadOptions(column_names=numbered, block_size=MAX_ROW_BYTES),
            arrow_csv.ParseOptions(
                delimiter=layout.separator,
                quote_char='"' if quotes else False,
                newlines_in_values=quotes > 0,
                invalid_row_handler=lambda row: "error" if row.text.strip(f' \t\x1a"{layout.separator}') else "skip",
            ),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(numbered, TEXT)),
        )
    except pa.ArrowInvalid as error:
        for _ in _checked_lines(content, start, layout, name):
            pass
        raise MergeError(f"{name}: cannot be read, perhaps for a row over {MAX_ROW_BYTES >> 20} MB: {error}") from None
    # Arrow lets a quote that is never closed swallow the rows below it.
    if quotes % 2 or (quotes and any(pc.any(pc.match_substring_regex(c, "[\r\n]")).as_py() for c in table.columns)):
        for _ in _checked_lines(content, start, layout, name):
            pass
    return table.rename_columns(layout.names)


def _checked_lines(content: bytes, start: int, layout: Layout, name: str) -> Iterator[int]:
    """The line on which each data row starts. Raises at the first row that is malformed."""
    stream = io.BytesIO(content)
    stream.seek(start)
    reader = csv.reader(
        io.TextIOWrapper(stream, "utf-8", newline=""),
        delimiter=layout.separator,
        quoting=_quoting(layout.quotes),
        strict=True,
    )
    line = layout.lines_before_data + 1
    try:
        for row in reader:
            if layout.separator == "\t" and layout.quotes is None and any("\t" in v and "\n" in v for v in row):
                raise MergeError(
                    f"{name}:{line}: a quoted value seems to swallow other rows. Set the source's `quotes`."
                )
            if len(row) == len(layout.names):
                yield line
            elif "".join(row).strip(" \t\x1a"):
                raise MergeError(
                    f"{name}:{line}: the header has {len(layout.names)} columns, but this row has {len(row)}. The file "
                    "may be cut short or lack quotes. If it is sound, set `separator`, `header_row` or `footer_rows`."
                )
            line = layout.lines_before_data + reader.line_num + 1
    except csv.Error as error:
        raise MergeError(
            f"{name}:{line}: a quote is not closed ({error}). The file may be cut short, or need `quotes: false`."
        ) from None


def _quoting(quotes: bool | None) -> Any:
    return csv.QUOTE_NONE if quotes is False else csv.QUOTE_MINIMAL
