"""The golden table as a Parquet file, for anyone to read. We never read it back, so no edit of it can harm a day."""

import contextlib
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from merge_pipeline.columns.arrays import Rows, ahead, read_all
from merge_pipeline.store.arrow_files import BATCH_ROWS, tidied
from merge_pipeline.survivorship.merged import GoldenRows

# Readers of several days take the first file's type and round to it, so decimals are stored at a steady scale.
STEADY_SCALES = (9, 18)


def parquet_settings(schema: pa.Schema) -> dict[str, Any]:
    return {
        "store_schema": False,
        "write_statistics": False,  # rows are in no useful order, so they would skip nothing
        "dictionary_pagesize_limit": 1 << 16,  # a column of keys soon gives up
        "write_batch_size": 1 << 14,
        "compression": {name: "none" if name == "golden_id" else "snappy" for name in schema.names},  # ids are random
    }


def write_golden(file: IO[bytes], golden: Rows) -> None:
    if isinstance(golden, GoldenRows):  # which is far quicker by column than by row
        golden = read_all(golden)
    schema = pa.schema((stored_name(field.name), _steady_type(golden, field)) for field in golden.schema)

    def batch(start: int) -> pa.Table:
        stop = min(start + BATCH_ROWS, golden.num_rows)
        table = golden[start:stop] if isinstance(golden, pa.Table) else golden.take(np.arange(start, stop))
        return tidied(table).rename_columns(schema.names).cast(schema)

    with pq.ParquetWriter(file, schema, **parquet_settings(schema)) as writer:
        batches = map(batch, range(0, golden.num_rows, BATCH_ROWS))
        for table in ahead(batches) if golden.num_rows > BATCH_ROWS else batches:
            writer.write_table(table, BATCH_ROWS)


def stored_name(field: str) -> str:
    """Readers would take a column called `date` for the one in the folder's name. No field ends in an underscore."""
    return "date_" if field == "date" else field


def _steady_type(golden: Rows, field: pa.Field) -> pa.DataType:
    if pa.types.is_decimal(field.type) and field.type.scale <= STEADY_SCALES[-1]:
        steady = pa.decimal128(38, next(scale for scale in STEADY_SCALES if scale >= field.type.scale))
        with contextlib.suppress(pa.ArrowInvalid):
            return pa.array(pc.min_max(golden.column(field.name)).values(), field.type).cast(steady).type
    return field.type
