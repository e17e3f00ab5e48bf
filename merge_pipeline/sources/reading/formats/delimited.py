"""CSV and its relatives: finding the separator and the header."""

import csv
import io
import itertools
import re
from collections.abc import Collection

import pyarrow as pa

from merge_pipeline.decoding import as_utf8, decode
from merge_pipeline.errors import MergeError
from merge_pipeline.sources.reading.formats.archives import MAX_ROW_BYTES, refuse_too_wide
from merge_pipeline.sources.reading.formats.delimited_rows import Body, CsvLayout, quoting_of
from merge_pipeline.sources.reading.formats.header_lines import ROWS_SEARCHED, find_header
from merge_pipeline.sources.reading.formats.report_rows import as_laid_out
from merge_pipeline.sources.reading.raw import RawTable
from merge_pipeline.spec import Source

SEPARATORS = ",;\t|"
HEAD = 4 << 20


def read(content: bytes, name: str, source: Source, expected: Collection[str]) -> RawTable:
    content = as_utf8(content, source.encoding, name)
    _refuse_long_line(content, name)
    size = len(content)
    lacks_final_newline = not content[-100:].rstrip(b" \t\x1a").endswith((b"\n", b"\r"))
    if source.footer_rows:
        content = b"".join(content.rstrip().splitlines(keepends=True)[: -source.footer_rows])
    head = content[:HEAD].decode(errors="ignore")
    if not head.strip():
        return RawTable(pa.table({}), name)
    layout = _find_layout(head, source, expected, name)
    refuse_too_wide(name, len(layout.names))
    body = Body(content, _data_start(content, layout), layout, name, source.ragged_rows)
    raw = RawTable(
        body.parse(),
        name,
        layout.header_line,
        body.line_of_row,
        plain_is_point=layout.separator == ",",
        size=size,
        lacks_final_newline=lacks_final_newline,
    )
    return as_laid_out(raw, source, expected, layout.has_title, body.rows_after_empty_lines())


def _refuse_long_line(content: bytes, name: str) -> None:
    start = 0
    while len(content) - start > MAX_ROW_BYTES:
        end = max(content.rfind(line_end, start, start + MAX_ROW_BYTES) for line_end in (b"\n", b"\r"))
        if end < 0:
            line = content.count(b"\n", 0, start) + 1
            raise MergeError(f"{name}:{line}: this row is longer than the limit of {MAX_ROW_BYTES >> 20} MB.")
        start = end + 1


def above_data(head: bytes, name: str, source: Source, expected: Collection[str]) -> bytes:
    """The title and the header, given a file's first lines."""
    text = decode(head, source.encoding, name)
    return head[: _data_start(head, _find_layout(text, source, expected, name))] if text.strip() else b""


def _data_start(content: bytes, layout: CsvLayout) -> int:
    ends = itertools.islice(re.finditer(rb"\r\n|\r|\n|\Z", content), layout.lines_before_data)
    return max((end.end() for end in ends), default=0)


def _find_layout(head: str, source: Source, expected: Collection[str], name: str) -> CsvLayout:
    def attempt(separator: str) -> tuple[tuple[int, ...], CsvLayout]:
        skipped = max((source.header_row or 0) - 1, 0)
        reader = csv.reader(
            itertools.islice(io.StringIO(head, newline=""), skipped, None),
            delimiter=separator,
            quoting=quoting_of(source.quotes),
        )
        rows = []
        ends = [skipped]
        for row in itertools.islice(reader, ROWS_SEARCHED):
            rows.append(row)
            ends.append(skipped + reader.line_num)
        if not rows or (source.header_row and not rows[0]):
            raise MergeError(f"{name}: there is no header on line {source.header_row}. Correct `header_row`.")
        index, score = find_header(rows[:1] if source.header_row else rows, expected)
        if source.header_row == 0:
            return score, CsvLayout(separator, [""] * len(next(row for row in rows if row)), None, 0, source.quotes)
        names = rows[index]
        if source.row_names or (
            source.row_names is None and _is_as_r_writes(head, ends[index], separator, rows[index:])
        ):
            names = ["", *names]
        return score, CsvLayout(
            separator, names, ends[index] + 1, ends[index + 1], source.quotes, any(map(any, rows[:index]))
        )

    return max(map(attempt, source.separator or SEPARATORS), key=lambda tried: tried[0])[1]


def _is_as_r_writes(head: str, lines_above: int, separator: str, rows: list[list[str]]) -> bool:
    """R's write.table starts each row with its name, in quotes even if it is a number, and gives that no header.

    "vin","price"
    "1","V1",500

    Without those signs, it may as well be the last column that lacks its header.
    """
    header, *below = filter(None, rows)
    if not below or any(len(row) != len(header) + 1 for row in below) or not any(row[-1].strip() for row in below):
        return False
    lines = list(itertools.islice(io.StringIO(head, newline=""), lines_above, lines_above + 2))
    starts_with_a_name = rf'"\d+"|"[^"]+".*{re.escape(separator)}-?\d'
    return lines[0].startswith('"') and bool(re.match(starts_with_a_name, lines[1]))
