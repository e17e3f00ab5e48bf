"""Choosing the reader for a file."""

import dataclasses
import importlib
from collections.abc import Collection, Iterator
from urllib.parse import unquote

import pyarrow as pa

from merge_pipeline.errors import MergeError
from merge_pipeline.sources.reading.formats.archives import unpack
from merge_pipeline.sources.reading.paths import inside_folder
from merge_pipeline.sources.reading.raw import RawTable
from merge_pipeline.spec import Source

_READERS = {"csv": "delimited", "excel": "excel", "json": "json_records", "jsonl": "json_records", "parquet": "parquet"}
_FORMATS = {
    **dict.fromkeys([".parquet", ".pq", ".parq"], "parquet"),
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], "excel"),
    **dict.fromkeys([".json", ".jsonl", ".ndjson"], "json"),
}


def read_file(source: Source, name: str, content: bytes, expected: Collection[str] = ()) -> Iterator[RawTable]:
    """`expected` are squashed headers by which the header row and the sheet are recognised."""
    for inner_name, extension, unpacked in unpack(name, content):
        if not unpacked and format_of(source, extension) in ("excel", "parquet"):
            raise MergeError(f"{inner_name}: is empty, with not even a header. It may still be being written.")
        reader = importlib.import_module(
            f"merge_pipeline.sources.reading.formats.{_READERS[format_of(source, extension)]}"
        )
        yield with_folder_columns(source, reader.read(unpacked, inner_name, source, expected))


def format_of(source: Source, name: str) -> str:
    return source.format or _FORMATS.get(name[name.rfind(".") :].lower(), "csv")


def with_folder_columns(source: Source, raw: RawTable) -> RawTable:
    """A partitioned dataset keeps some of its columns in folder names, such as state=MI."""
    table = raw.table
    for key, equals, value in (folder.partition("=") for folder in inside_folder(source, raw.name).split("/")[:-1]):
        if equals and key not in table.column_names:
            text = None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
            table = table.append_column(key, pa.repeat(pa.scalar(text, pa.string()), table.num_rows))
    return dataclasses.replace(raw, table=table)
