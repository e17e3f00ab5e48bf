"""The store's copy of an input file.

A file is kept byte for byte, so that it can be read again with other settings. Where a column must not be kept, or a
row has been erased, what was read of it is kept in its place, as a table.
"""

import dataclasses
import io
import itertools
import json
from collections.abc import Callable, Iterable, Iterator
from typing import IO, TypeVar

import pyarrow as pa

from merge_pipeline.columns.arrays import in_parallel
from merge_pipeline.columns.widen import stack_tables
from merge_pipeline.fields.spelling import made_up_example
from merge_pipeline.sources.reading.raw import RawTable
from merge_pipeline.store.arrow_files import ArrowRows, put_table
from merge_pipeline.store.folder import SMALL_BYTES, Folder

T = TypeVar("T")
_PACKED_ALREADY = (b"PAR1", b"PK\x03\x04", b"\x1f\x8b")
_BLOCK = 8 << 20
_BLOCKS_AT_ONCE = 4


def put_whole(folder: Folder, prefix: str, original: IO[bytes]) -> str:
    return _put_whole(lambda: None, folder, prefix, original, is_large=False)[1]


def put_whole_during(work: Callable[[], T], folder: Folder, prefix: str, content: bytes) -> tuple[T, str]:
    """The copy is kept only if the work succeeds."""
    return _put_whole(work, folder, prefix, io.BytesIO(content), is_large=len(content) > SMALL_BYTES)


def _put_whole(
    work: Callable[[], T], folder: Folder, prefix: str, original: IO[bytes], is_large: bool
) -> tuple[T, str]:
    is_packed = original.read(4).startswith(_PACKED_ALREADY)
    original.seek(0)

    def write(file: IO[bytes]) -> None:
        # Frames that follow each other are one file, so blocks can be packed side by side.
        while blocks := list(itertools.islice(iter(lambda: original.read(_BLOCK), b""), _BLOCKS_AT_ONCE)):
            for block in blocks if is_packed else in_parallel(lambda block: pa.compress(block, "zstd"), blocks):
                file.write(block)

    place = (f"{prefix}/files", ".raw" if is_packed else ".zst")
    result, name = folder.put_during(work, *place, write) if is_large else (work(), folder.put(*place, write))
    return result, name.removeprefix(f"{prefix}/")


def open_whole(folder: Folder, prefix: str, name: str) -> IO[bytes]:
    file = folder.open(f"{prefix}/{name}")
    return pa.CompressedInputStream(file, "zstd") if name.endswith(".zst") else file


def put_raw(folder: Folder, prefix: str, raw: RawTable) -> str:
    """Columns are numbered, since headers may be empty or repeated."""
    columns = {str(i): column for i, column in enumerate(raw.table.columns)}
    for i, column in enumerate(raw.table.columns) if raw.numbers else ():
        if raw.numbers and not pa.chunked_array([numbers := raw.numbers(i)]).equals(column):
            columns[f"{i} as numbers"] = numbers
    about = {name: getattr(raw, name) for name in RawTable.DESCRIBED_BY}
    about |= {"headers": raw.table.column_names, "not_data": list(raw.not_data.items()), "ways": list(raw.examples)}
    table = pa.table(columns, metadata={"about": json.dumps(about)})
    return put_table(folder, f"{prefix}/files", ".table", table).removeprefix(f"{prefix}/")


def read_raw(folder: Folder, prefix: str, names: Iterable[str]) -> Iterator[RawTable]:
    """A file that was read in pieces comes back as one table."""
    stored = (ArrowRows(folder, f"{prefix}/{name}").read() for name in names)
    for _, pieces in itertools.groupby(stored, lambda table: json.loads(table.schema.metadata[b"about"])["name"]):
        yield _joined(list(pieces))


def _joined(pieces: list[pa.Table]) -> RawTable:
    abouts = [json.loads(piece.schema.metadata[b"about"]) for piece in pieces]
    starts = itertools.accumulate((piece.num_rows for piece in pieces), initial=0)
    not_data = {
        start + row: tuple(what)
        for about, start in zip(abouts, starts, strict=False)
        for row, what in about["not_data"]
    }
    table = stack_tables(pieces)
    headers = abouts[-1]["headers"]
    names = set(table.column_names)
    raw = RawTable(
        pa.table(table.columns[: len(headers)], headers), **{k: abouts[-1][k] for k in RawTable.DESCRIBED_BY}
    )
    return dataclasses.replace(
        raw,
        not_data=not_data,
        examples={(i, way): made_up_example(way) for about in abouts for i, way in about.get("ways", ())},
        size=sum(about["size"] for about in abouts),
        erased=sum(about["erased"] for about in abouts),
        numbers=lambda i: table[f"{i} as numbers" if f"{i} as numbers" in names else str(i)],
    )
