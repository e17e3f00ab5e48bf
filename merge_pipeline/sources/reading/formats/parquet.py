"""Parquet."""

import os
from collections.abc import Collection
from typing import IO

import pyarrow as pa
import pyarrow.parquet as pq

from merge_pipeline.columns.arrays import in_parallel, with_columns
from merge_pipeline.columns.frames import from_values
from merge_pipeline.columns.widen import without_views
from merge_pipeline.errors import MergeError
from merge_pipeline.sources.reading.formats.archives import BYTES_THAT_ALWAYS_FIT, MAX_RATIO, refuse_too_wide
from merge_pipeline.sources.reading.raw import RawTable
from merge_pipeline.spec import Source


def read(content: bytes, name: str, source: Source, expected: Collection[str]) -> RawTable:
    return read_row_groups(pa.BufferReader(content), name, None)


def read_row_groups(file: IO[bytes], name: str, row_groups: list[int] | None) -> RawTable:
    try:
        metadata = pq.read_metadata(file)
        _refuse_oversized(name, metadata, file.seek(0, os.SEEK_END))
        # Spark's INT96 times would be read as nanoseconds, which wrap around after the year 2262.
        settings = {"coerce_int96_timestamp_unit": "us", "page_checksum_verification": True}
        reader = pq.ParquetFile(file, read_dictionary=_repetitive_text(metadata), **settings)
        table = reader.read_row_groups(row_groups) if row_groups else reader.read()
        in_parallel(lambda number: _validate(table, number), range(table.num_columns), table.num_rows)
        table = without_views(_with_periods_as_text(table))
    except (pa.ArrowException, OSError) as error:
        raise MergeError(f"{name}: is not a whole Parquet file. It may be cut short or damaged: {error}") from None
    while any(pa.types.is_struct(kind) for kind in table.schema.types):
        table = table.flatten()
    table = table.drop_columns([column for column in table.column_names if column.startswith("__index_level_")])
    return RawTable(table, name)


def _validate(table: pa.Table, number: int) -> None:
    """Text that is not UTF-8 would otherwise pass."""
    try:
        table.column(number).validate(full=True)
    except pa.ArrowInvalid as error:
        raise pa.ArrowInvalid(f"column {number + 1}: {error}") from None


def _with_periods_as_text(table: pa.Table) -> pa.Table:
    """pandas stores the month 2026-03 as the number 674."""
    described = (table.schema.pandas_metadata or {}).get("columns", ())
    names = [one["field_name"] for one in described if str(one.get("numpy_type")).startswith("period")]
    if not (names := [name for name in names if name in table.column_names]):
        return table
    return with_columns(
        table, {name: from_values(table.select([name]).to_pandas().reset_index()[name]) for name in names}
    )


def _refuse_oversized(name: str, metadata: pq.FileMetaData, size: int) -> None:
    refuse_too_wide(name, metadata.num_columns)
    # Each row takes at least a byte of memory, however well it was packed.
    unpacked = sum(metadata.row_group(i).total_byte_size for i in range(metadata.num_row_groups))
    if max(unpacked, metadata.num_rows) > max(size * MAX_RATIO, BYTES_THAT_ALWAYS_FIT):
        raise MergeError(f"{name}: unpacks to over {MAX_RATIO} times its size. If it is sound, split it.")


def _repetitive_text(metadata: pq.FileMetaData) -> list[str]:
    """Columns that the file holds as a dictionary throughout, which shows in how little room they take."""
    if not metadata.num_row_groups:
        return []
    chunks = map(metadata.row_group(0).column, range(metadata.num_columns))
    return [
        chunk.path_in_schema
        for chunk in chunks
        if chunk.physical_type == "BYTE_ARRAY" and chunk.total_uncompressed_size < 3 * chunk.num_values
    ]
