"""Cutting a large file into pieces that can be read apart. Parquet and plain CSV can be; other files stay whole."""

import dataclasses
import io
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from merge_pipeline.errors import MergeError
from merge_pipeline.pipeline.snapshots.reader import SnapshotReader
from merge_pipeline.sources.reading.formats import delimited, parquet
from merge_pipeline.sources.reading.formats.totals import TOTAL
from merge_pipeline.sources.reading.headers import expected_headers
from merge_pipeline.sources.reading.raw import RawTable
from merge_pipeline.sources.reading.read import format_of, read_file, with_folder_columns
from merge_pipeline.spec import Source
from merge_pipeline.store.copies import read_raw

BYTES_PER_ROW = 100  # a guess, which only sets the size of a CSV's pieces


@dataclass(frozen=True)
class Piece:
    name: str
    stored: str
    row_groups: list[int] | None = None
    span: tuple[int, int] | None = None  # bytes
    header: bytes = b""  # what stands above the first data row, for all but the first piece
    lines_skipped: int = 0
    is_last: bool = True
    is_table: bool = False  # whether `stored` is a copy that was kept as a table

    @property
    def is_part(self) -> bool:
        return bool(self.row_groups or self.span or self.is_table)


def cut(reader: SnapshotReader, name: str, stored: str) -> list[Piece]:
    source = reader.source
    rows = reader.spec.engine.shard_rows
    whole = Piece(name, stored)
    kind = None if name.lower().endswith((".gz", ".zip")) else format_of(source, name)
    with reader.folder.open(stored) as file:
        pieces = _by_row_groups(file, whole, rows) if kind == "parquet" else []
        if kind == "csv":
            pieces = _by_lines(file, whole, source, rows * BYTES_PER_ROW, expected_headers(reader.spec, source))
    return pieces if len(pieces) > 1 else [whole]


def read_piece(reader: SnapshotReader, piece: Piece) -> Iterator[RawTable]:
    source = reader.source
    expected = expected_headers(reader.spec, reader.source)
    if piece.is_table:
        yield from read_raw(reader.folder, reader.prefix, [piece.stored])
        return
    with reader.folder.open(piece.stored) as file:
        if piece.row_groups:
            yield with_folder_columns(source, parquet.read_row_groups(file, piece.name, piece.row_groups))
        elif piece.span:
            file.seek(piece.span[0])
            content = piece.header + file.read(piece.span[1] - piece.span[0])
            yield _read_lines(content, source, piece, expected)
        else:
            yield from read_file(source, piece.name, file.read(), expected)


def _by_row_groups(file: IO[bytes], whole: Piece, rows: int) -> list[Piece]:
    try:
        metadata = pq.read_metadata(file)
    except (pa.ArrowException, OSError):  # the reader will say what is wrong
        return []
    runs: dict[int, list[int]] = {}
    before = 0
    for group in range(metadata.num_row_groups):
        runs.setdefault(before // rows, []).append(group)
        before += metadata.row_group(group).num_rows
    return [dataclasses.replace(whole, row_groups=run) for run in runs.values()]


def _by_lines(file: IO[bytes], whole: Piece, source: Source, size: int, expected: Collection[str]) -> list[Piece]:
    head = file.read(delimited.HEAD)
    if b"\0" in head or b"\n" not in head:  # UTF-16, or a single line
        return []
    header = delimited.above_data(head[: head.rfind(b"\n") + 1], whole.name, source, expected)
    total = file.seek(0, io.SEEK_END)
    start = 0
    lines = 0
    pieces = []
    while start < total:
        file.seek(start)
        content = file.read(size + len(header))
        end = content.rfind(b"\n") + 1
        in_quotes = content.count(b'"', 0, end) % 2
        while in_quotes and end > len(header):
            end, line_end = content.rfind(b"\n", 0, end - 1) + 1, end
            in_quotes ^= content.count(b'"', end, line_end) % 2
        stop = total if end <= len(header) or start + len(content) + size // 4 >= total else start + end
        content += file.read(max(stop - start - len(content), 0))
        # A row of totals is known by the sums of all the rows, so such a file stays whole.
        if not source.footer_rows and _has_totals(content[0 if start else len(header) :]):
            return []
        skipped = lines - header.count(b"\n") if start else 0
        piece = dataclasses.replace(whole, span=(start, stop), header=header if start else b"")
        pieces.append(dataclasses.replace(piece, lines_skipped=skipped, is_last=stop == total))
        start = stop
        lines = lines + content.count(b"\n", 0, end)
    return pieces


def _has_totals(lines: bytes) -> bool:
    """Whether a line may be one: it starts with the bare word, or has no other text beside a label with the word."""
    gap = r'[",;|\t ]'
    cell = r'[^",;|\t\n]'
    pattern = rf"(?im)^{gap}*(?:(?:grand |sub )?{TOTAL}:?{gap}|{cell}*{TOTAL}{cell}*[^a-z\n]*$)"
    return pc.match_substring_regex(pa.array([lines], pa.large_binary()), pattern)[0].as_py()


def _read_lines(content: bytes, source: Source, piece: Piece, expected: Collection[str]) -> RawTable:
    settings = source if piece.is_last else source.model_copy(update={"footer_rows": 0})
    try:
        [raw] = read_file(settings, piece.name, content, expected)
    except MergeError as error:
        line = rf"(?<=^{re.escape(piece.name)}:)\d+"
        raise MergeError(re.sub(line, lambda found: str(int(found[0]) + piece.lines_skipped), str(error))) from None
    line_in_piece = raw.line_of_row or int
    return dataclasses.replace(
        raw, size=raw.size - len(piece.header), line_of_row=lambda row: line_in_piece(row) + piece.lines_skipped
    )
