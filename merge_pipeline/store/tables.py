"""Tables in the store. Our own are Arrow files, which are quickest; the golden table is Parquet, for everyone."""

import contextlib
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from merge_pipeline.columns.arrays import TEXT, Ints, is_text, whole
from merge_pipeline.columns.widen import decimal_type
from merge_pipeline.store.folder import Folder

BATCH_ROWS = 1 << 18
# Readers of several days take the first file's type and round to it, so decimals are stored at a steady scale.
STEADY_SCALES = (9, 18)


def write_arrow(folder: Folder, name: str, table: pa.Table, batch_rows: int = BATCH_ROWS) -> None:
    table = pa.table([whole(column) for column in table.columns], schema=table.schema)
    write_arrow_stream(folder, name, table.schema, [table], batch_rows)


def write_arrow_stream(
    folder: Folder, name: str, schema: pa.Schema, tables: Iterable[pa.Table], batch_rows: int = BATCH_ROWS
) -> None:
    """Every table but the last must be a whole number of batches, since readers find a row by division."""
    options = pa.ipc.IpcWriteOptions(compression="lz4")
    with folder.create(name) as file, pa.ipc.new_file(file, schema, options=options) as writer:
        for table in tables:
            writer.write_table(table.combine_chunks(), batch_rows)


class ArrowRows:
    """An Arrow file, read a column or a few batches at a time."""

    def __init__(self, folder: Folder, name: str, batch_rows: int = BATCH_ROWS) -> None:
        self.folder, self.name, self.batch_rows = folder, name, batch_rows

    @contextlib.contextmanager
    def _reader(self, columns: Collection[str] | None = None) -> Iterator[pa.ipc.RecordBatchFileReader]:
        """Where none of `columns` is there, the first stands in, so that rows can still be counted."""
        fields = None if columns is None else [i for i, name in enumerate(self.schema.names) if name in columns] or [0]
        with self.folder.open(self.name) as file:
            yield pa.ipc.open_file(file, options=pa.ipc.IpcReadOptions(included_fields=fields))

    @cached_property
    def schema(self) -> pa.Schema:
        with self._reader() as reader:
            return reader.schema

    @cached_property
    def num_rows(self) -> int:
        with self._reader(()) as reader:
            full = reader.num_record_batches - 1
            return full * self.batch_rows + reader.get_batch(full).num_rows if full >= 0 else 0

    def read(self) -> pa.Table:
        with self._reader() as reader:
            return reader.read_all()

    def column(self, name: str) -> pa.ChunkedArray:
        with self._reader([name]) as reader:
            return reader.read_all().column(name)

    def slice(self, start: int, stop: int, columns: Collection[str] | None = None) -> pa.Table:
        with self._reader(columns) as reader:
            batches = map(reader.get_batch, range(start // self.batch_rows, -(-stop // self.batch_rows)))
            return pa.Table.from_batches(batches, reader.schema).slice(start % self.batch_rows, stop - start)

    def take(self, rows: Ints) -> pa.Table:
        order = np.argsort(rows, kind="stable")
        needed, starts = np.unique(rows[order] // self.batch_rows, return_index=True)
        runs = np.split(rows[order] % self.batch_rows, starts[1:])
        with self._reader() as reader:
            batches = [reader.get_batch(batch).take(run) for batch, run in zip(needed, runs, strict=False)]
        return pa.Table.from_batches(batches, self.schema).take(np.argsort(order, kind="stable"))


def decimal_scales(schema: pa.Schema) -> dict[str, int]:
    return {field.name: field.type.scale for field in schema if pa.types.is_decimal(field.type)}


def write_parquet(folder: Folder, name: str, table: pa.Table) -> None:
    write_parquet_stream(folder, name, table, [table])


def write_parquet_stream(folder: Folder, name: str, extremes: pa.Table, tables: Iterable[pa.Table]) -> None:
    """`extremes` has the types, and the largest numbers, of all the tables."""
    schema = pa.schema((_stored_name(name), _steady_type(extremes[name])) for name in extremes.column_names)
    with folder.create(name) as file, pq.ParquetWriter(file, schema, **parquet_settings(schema)) as writer:
        for table in tables:
            writer.write_table(table.rename_columns(schema.names).cast(schema), BATCH_ROWS)


def parquet_settings(schema: pa.Schema) -> dict[str, Any]:
    return {
        "store_schema": False,
        "write_statistics": False,  # rows are in no useful order, so they would skip nothing
        "dictionary_pagesize_limit": 1 << 16,  # a column of keys soon gives up
        "compression": {field.name: "snappy" for field in schema if field.name != "golden_id"} or "snappy",
    }


def _stored_name(field: str) -> str:
    """Readers would take a column called `date` for the one in the folder's name. No field ends in an underscore."""
    return "date_" if field == "date" else field


def _steady_type(column: pa.ChunkedArray) -> pa.DataType:
    if pa.types.is_decimal(column.type) and column.type.scale <= STEADY_SCALES[-1]:
        steady = pa.decimal128(38, next(scale for scale in STEADY_SCALES if scale >= column.type.scale))
        with contextlib.suppress(pa.ArrowInvalid):
            return pa.array(pc.min_max(column).values(), column.type).cast(steady).type
    return column.type


class ParquetRows:
    """A golden file, with its text and decimals as they were before it was written."""

    def __init__(self, folder: Folder, name: str, scales: Mapping[str, int]) -> None:
        self.folder, self.name, self.scales = folder, name, scales

    @cached_property
    def _metadata(self) -> pq.FileMetaData:
        with self.folder.open(self.name) as file:
            return pq.read_metadata(file)

    @cached_property
    def schema(self) -> pa.Schema:
        return pa.schema(
            (field.name.removesuffix("_"), self._own_type(field.name.removesuffix("_"), field.type))
            for field in self._metadata.schema.to_arrow_schema()
        )

    @property
    def num_rows(self) -> int:
        return int(self._metadata.num_rows)

    def column(self, name: str) -> pa.ChunkedArray:
        with self.folder.open(self.name) as file:
            column = pq.ParquetFile(file, metadata=self._metadata).read([_stored_name(name)]).column(0)
        return column.cast(self.schema.field(name).type)

    def take(self, rows: Ints) -> pa.Table:
        needed, position = np.unique(rows // BATCH_ROWS, return_inverse=True)
        with self.folder.open(self.name) as file:
            table = pq.ParquetFile(file, metadata=self._metadata).read_row_groups(needed.tolist())
        return table.take(position * BATCH_ROWS + rows % BATCH_ROWS).rename_columns(self.schema.names).cast(self.schema)

    def _own_type(self, name: str, kind: pa.DataType) -> pa.DataType:
        if pa.types.is_list(kind):
            return pa.large_list(self._own_type("", kind.value_type))
        if name in self.scales:
            return decimal_type(kind.precision - kind.scale, self.scales[name])
        return TEXT if is_text(kind) else kind
