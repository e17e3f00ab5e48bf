"""The rejects table."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from merge_pipeline.columns import arrays
from merge_pipeline.columns.arrays import TEXT, Ints, Mask
from merge_pipeline.columns.text import as_text
from merge_pipeline.values.column import REASONS

REJECTS = pa.schema({"source": TEXT, "file": TEXT, "row": pa.int32(), "field": TEXT, "value": TEXT, "reason": TEXT})


def rejected_values(
    source: str, file: str, field: str, written: pa.ChunkedArray, reason: Ints, among: Mask
) -> pa.Table:
    rows = np.flatnonzero((reason >= 0) & among)
    if not len(rows):
        return REJECTS.empty_table()
    return _table(
        source, file, rows, field, as_text(written.take(rows)), arrays.plain(arrays.labels(REASONS, reason[rows]))
    )


def rejected_rows(source: str, file: str, not_data: Mapping[int, tuple[str, str]]) -> pa.Table:
    texts, reasons = ([entry[i] for entry in not_data.values()] for i in (0, 1))
    return _table(
        source, file, np.array(list(not_data), np.int32), None, pa.array(texts, TEXT), pa.array(reasons, TEXT)
    )


def _table(source: str, file: str, rows: Ints, field: str | None, values: pa.Array, reasons: pa.Array) -> pa.Table:
    sources, files, fields = (pa.repeat(pa.scalar(text, TEXT), len(rows)) for text in (source, file, field))
    return pa.table([sources, files, rows + 1, fields, values, reasons], schema=REJECTS)
