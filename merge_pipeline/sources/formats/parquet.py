"""Parquet."""

from collections.abc import Collection
from typing import IO

import pyarrow as pa
import pyarrow.parquet as pq

from merge_pipeline.errors import MergeError
from merge_pipeline.sources.raw import RawTable
from merge_pipeline.spec import Source


def read(content: bytes, name: str, source: Source, expected: Collection[str]) -> RawTable:
    return read_row_groups(pa.BufferReader(content), name, None)


def read_row_groups(file: IO[bytes], name: str, row_groups: list[int] | None) -> RawTable:
    try:
        reader = pq.ParquetFile(file, read_dictionary=_repetitive_text(pq.read_metadata(file)))
        table = reader.read_row_groups(row_groups) if row_groups else reader.read()
    except (pa.ArrowException, OSError) as error:
        raise MergeError(f"{name}: is not a whole Parquet file. It may be cut short or damaged: {error}") from None
    while any(pa.types.is_struct(kind) for kind in table.schema.types):
        table = table.flatten()
    unnamed_index = [column for column in table.column_names if column.startswith("__index_level_")]
    return RawTable(table.drop_columns(unnamed_index), name)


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
