"""Tables in the store. Our own are Arrow files, which are quickest; the golden table is Parquet, for everyone."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from merge_pipeline.columns.arrays import TEXT, Ints, is_text, whole
from merge_pipeline.columns.widen import decimal_type
from merge_pipeline.store.folder import Folder

BATCH_ROWS = 1 << 18
# Readers of several days take the first file's type and round to it, so decimals are stored at a steady scale.
STEADY_SCALES = (9, 18)


def write_arrow(folder: Folder, name: str, table: pa.Table) -> None:
    options = pa.ipc.IpcWriteOptions(compression="lz4", unify_dictionaries=True)
    with folder.create(name) as file, pa.ipc.new_file(file, table.schema, options=options) as writer:
        writer.write_table(pa.table([whole(column) for column in table.columns], schema=table.schema), BATCH_ROWS)


class ArrowRows:
    """An Arrow file, read a column or a few batches at a time."""

    def __init__(self, folder: Folder, name: str) -> None:
        self.folder, self.name = folder, name

    @cached_property
    def schema(self) -> pa.Schema:
        with self.folder.open(self.name) as file:
            return pa.ipc.open_file(file).schema

    @cached_property
    def num_rows(self) -> int:
        with self.folder.open(self.name) as file:
            reader = pa.ipc.open_file(file, options=pa.ipc.IpcReadOptions(included_fields=[0] if self.schema else []))
            full = reader.num_record_batches - 1
            return full * BATCH_ROWS + reader.get_batch(full).num_rows if full >= 0 else 0

    def read(self) -> pa.Table:
        with self.folder.open(self.name) as file:
            return pa.ipc.open_file(file).read_all()

    def column(self, name: str) -> pa.ChunkedArray:
        options = pa.ipc.IpcReadOptions(included_fields=[self.schema.get_field_index(name)])
        with self.folder.open(self.name) as file:
            return pa.ipc.open_file(file, options=options).read_all().column(0)

    def take(self, rows: Ints) -> pa.Table:
        needed, position = np.unique(rows // BATCH_ROWS, return_inverse=True)
        with self.folder.open(self.name) as file:
            reader = pa.ipc.open_file(file)
            batches = [reader.get_batch(b).take(rows[position == i] % BATCH_ROWS) for i, b in enumerate(needed)]
        return pa.Table.from_batches(batches, self.schema).take(np.argsort(np.argsort(position, kind="stable")))


def decimal_scales(schema: pa.Schema) -> dict[str, int]:
    return {field.name: field.type.scale for field in schema if pa.types.is_decimal(field.type)}


def write_parquet(folder: Folder, name: str, table: pa.Table) -> None:
    table = pa.table(
        [_at_steady_scale(column) for column in table.columns], list(map(_stored_name, table.column_names))
    )
    repetitive = [field.name for field in table.schema if field.type != TEXT or table.num_rows < BATCH_ROWS]
    with folder.create(name) as file:
        pq.write_table(table, file, row_group_size=BATCH_ROWS, use_dictionary=repetitive, store_schema=False)


def _stored_name(field: str) -> str:
    """Readers would take a column called `date` for the one in the folder's name. No field ends in an underscore."""
    return "date_" if field == "date" else field


def _at_steady_scale(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if not pa.types.is_decimal(column.type) or column.type.scale > STEADY_SCALES[-1]:
        return column
    try:
        return column.cast(pa.decimal128(38, next(scale for scale in STEADY_SCALES if scale >= column.type.scale)))
    except pa.ArrowInvalid:
        return column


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
