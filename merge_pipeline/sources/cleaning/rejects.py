"""The rejects table."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from merge_pipeline.columns import arrays
from merge_pipeline.columns.arrays import TEXT, Ints, Mask
from merge_pipeline.columns.text import as_text
from merge_pipeline.columns.widen import Column
from merge_pipeline.records.tables import REJECTS
from merge_pipeline.sources.cleaning.column import REASONS

_OF_A_FILE = pa.schema(list(REJECTS)[2:])


def no_rejects() -> pa.Table:
    return _OF_A_FILE.empty_table()


def rejected_values(field: str, written: Column, reason: Ints, row_of_value: Ints | None = None) -> pa.Table:
    if not len(rejected := np.flatnonzero(reason >= 0)):
        return no_rejects()
    reasons = arrays.plain(arrays.labels(REASONS, reason[rejected]))
    rows = rejected if row_of_value is None else row_of_value[rejected]
    return _table(rows, field, as_text(written.take(rejected)), reasons)


def failed_rows(field: str, sql: str, has_failed: Mask) -> pa.Table:
    """They have no value to show, so the expression stands in its place."""
    rows = np.flatnonzero(has_failed)
    return _table(rows, field, _repeated(sql, len(rows)), _repeated("expression", len(rows)))


def rejected_rows(not_data: Mapping[int, tuple[str, str]]) -> pa.Table:
    texts, reasons = (pa.array([entry[i] for entry in not_data.values()], TEXT) for i in (0, 1))
    return _table(np.array(list(not_data), np.int32), None, texts, reasons)


def only_among(rejects: pa.Table, is_listed: Mask) -> pa.Table:
    return rejects.filter(is_listed[rejects["row"].to_numpy() - 1]) if rejects.num_rows else rejects


def of_file(source: str, file: str | None, rejects: list[pa.Table]) -> pa.Table:
    table = pa.concat_tables([no_rejects(), *rejects]).sort_by("row")
    return pa.table(
        [_repeated(source, table.num_rows), _repeated(file, table.num_rows), *table.columns], schema=REJECTS
    )


def _table(rows: Ints, field: str | None, values: pa.Array, reasons: pa.Array) -> pa.Table:
    return pa.table([rows + 1, _repeated(field, len(rows)), values, reasons], schema=_OF_A_FILE)


def _repeated(text: str | None, count: int) -> pa.Array:
    return pa.repeat(pa.scalar(text, TEXT), count)
