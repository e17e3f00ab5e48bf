"""Folders that are tables with a log. Their files hold old and deleted rows too, so they are never read as files."""

import io
from collections.abc import Callable, Collection
from importlib import metadata
from typing import IO

import pyarrow as pa
import pyarrow.parquet as pq

from merge_pipeline.columns.widen import without_views
from merge_pipeline.errors import TransientError

DELTA_LOG = "_delta_log"


def unsupported_kind(names: Collection[str], metadata_names: Callable[[], Collection[str]]) -> str | None:
    """Of a folder with these names in it. `metadata_names` lists its folder `metadata`."""
    if ".hoodie" in names:
        return "Hudi"
    is_iceberg = "metadata" in names and any(".metadata.json" in name for name in metadata_names())
    return "Iceberg" if is_iceberg else None


def delta_version() -> str:
    """What the bytes of `delta_opener` depend on, beside the table."""
    try:
        return f"{metadata.version('deltalake')} {pa.__version__}"
    except metadata.PackageNotFoundError:
        raise TransientError(
            "a source's folder is a Delta table. Install merge-pipeline with the extra `delta`."
        ) from None


def delta_opener(location: str, name: str) -> Callable[[], IO[bytes]]:
    """Opens the table's current rows as one Parquet file."""
    return lambda: io.BytesIO(_current_rows(location, name))


def _current_rows(location: str, name: str) -> bytes:
    import deltalake

    try:
        table = pa.table(deltalake.DeltaTable(location).scan())
    except (deltalake.exceptions.DeltaError, pa.ArrowException) as error:
        raise TransientError(f"{name}: the Delta table cannot be read: {error}") from None
    # A scan has no order of its own, and the same table must give the same bytes.
    table = without_views(table)
    order = [(one.name, "ascending") for one in table.schema if not pa.types.is_nested(one.type)]
    pq.write_table((table.sort_by(order) if order else table).combine_chunks(), content := io.BytesIO())
    return content.getvalue()
