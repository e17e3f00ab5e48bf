"""Taking out of a file's table what must not be kept: ignored columns, and erased rows."""

import dataclasses
import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from merge_pipeline.cleaning.erased import Erasure, erased_in_file
from merge_pipeline.cleaning.fields import Witnesses, find_witnesses
from merge_pipeline.columns import arrays
from merge_pipeline.columns.arrays import Mask
from merge_pipeline.columns.taking import take
from merge_pipeline.reading.headers import ignored_positions
from merge_pipeline.reading.raw import RawTable
from merge_pipeline.spec import Source, Spec
from merge_pipeline.values.convert import made_up_witness

_MAY_START_WITH_YEAR = re.compile(r"\d\d\D\d\d\D\d\d\b")


def blanked(spec: Spec, source: Source, raw: RawTable, erasures: Sequence[Erasure]) -> RawTable:
    """Columns and rows are emptied, so the others keep their numbers. With none to empty, this is `raw` itself."""
    columns = ignored_positions(source, raw.table.column_names)
    rows = erased_in_file(spec, source, raw, erasures)
    if not columns and not rows.any():
        return raw
    witnesses = {**raw.witnesses, **_in_place_of(spec, source, raw, rows)}
    erased = raw.erased + int(np.count_nonzero(rows))
    rows[list(raw.not_data)] = True  # a total has their values in it too

    def blank(position: int, column: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
        return pa.nulls(len(column)) if position in columns else _without(column, rows)

    numbers = raw.numbers
    return dataclasses.replace(
        raw,
        table=pa.table([blank(i, column) for i, column in enumerate(raw.table.columns)], raw.table.column_names),
        numbers=(lambda i: blank(i, numbers(i))) if numbers else None,
        left_out=sorted({*raw.left_out, *columns}),
        erased=erased,
        witnesses=witnesses,
        errors=[(i, row, text) for i, row, text in raw.errors if i not in columns and not rows[row]],
    )


def _in_place_of(spec: Spec, source: Source, raw: RawTable, rows: Mask) -> Witnesses:
    """An erased 25/03/1980 may be all that shows how 03/04/1990 is to be read. So a made-up value takes its place."""
    if raw.is_typed or not rows.any():
        return {}
    found = find_witnesses(spec, source, dataclasses.replace(raw, table=raw.table.filter(rows)))
    return {
        (i, way): made_up_witness(way) for (i, way), value in found.items() if not _MAY_START_WITH_YEAR.match(value)
    }


def _without(column: pa.Array | pa.ChunkedArray, rows: Mask) -> pa.Array | pa.ChunkedArray:
    """`take` copies only what it takes. A null that is merely masked would still have its bytes."""
    if not rows.any():
        return column
    return arrays.without_unused_values(take(arrays.whole(column), np.where(rows, -1, np.arange(len(rows)))))
