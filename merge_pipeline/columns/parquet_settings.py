"""How we write Parquet."""

from typing import Any

import pyarrow as pa


def parquet_settings(schema: pa.Schema) -> dict[str, Any]:
    return {
        "store_schema": False,
        "write_statistics": False,  # rows are in no useful order, so they would skip nothing
        "dictionary_pagesize_limit": 1 << 16,  # a column of keys soon gives up
        "write_batch_size": 1 << 14,
        "compression": {name: "none" if name == "golden_id" else "snappy" for name in schema.names},  # ids are random
    }
