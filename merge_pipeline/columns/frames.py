"""pandas, the face that users see."""

import json
from typing import Any

import pandas as pd
import pyarrow as pa

from merge_pipeline.columns.arrays import TEXT, plain_table
from merge_pipeline.columns.text import as_text
from merge_pipeline.columns.widen import stack
from merge_pipeline.errors import MergeError


def to_frame(table: pa.Table) -> pd.DataFrame:
    """Integers and booleans stay what they are beside a null."""
    nullable = {pa.int64(): pd.Int64Dtype(), pa.int32(): pd.Int32Dtype(), pa.bool_(): pd.BooleanDtype()}
    nullable |= {pa.int16(): pd.Int16Dtype(), pa.int8(): pd.Int8Dtype(), pa.uint64(): pd.UInt64Dtype()}
    frame = plain_table(table).to_pandas(types_mapper=nullable.get)
    for field in table.schema:
        if pa.types.is_large_list(field.type):
            frame[field.name] = pd.Series(table[field.name].to_pylist(), dtype=object)
    return frame


def from_frame(frame: Any, what: str) -> pa.Table:
    """pandas, or anything that Arrow takes for a table. A named index counts as columns."""
    try:
        if not isinstance(frame, pd.DataFrame):
            return pa.table(frame)
        named = [name for name in frame.index.names if name is not None and name not in frame.columns]
        frame = frame.reset_index(named) if named else frame
        return pa.table([from_values(column) for _, column in frame.items()], [str(name) for name in frame.columns])
    except (TypeError, ValueError, pa.ArrowException) as error:
        raise MergeError(f"{what} is not a pandas frame or an Arrow table: {error}") from error


def from_values(values: Any) -> pa.Array | pa.ChunkedArray:
    """Python values as a column. Those of mixed types are widened like columns that disagree."""
    values = values if isinstance(values, pd.Series) else pd.Series(values, dtype=object)
    if isinstance(values.dtype, pd.SparseDtype):
        values = values.sparse.to_dense()
    if isinstance(values.dtype, pd.PeriodDtype | pd.IntervalDtype) or values.dtype.kind == "c":
        values = values.astype(str).where(values.notna())
    if values.dtype != object:
        return pa.array(values)
    present = values.reset_index(drop=True).dropna()
    pieces = [piece for _, piece in present.groupby(present.map(type), sort=False)]
    if not pieces:
        return pa.nulls(len(values))
    position = pd.concat(pieces).index.get_indexer(range(len(values)))
    return stack([_of_one_type(piece) for piece in pieces]).take(pa.array(position, mask=position < 0))


def _of_one_type(values: pd.Series) -> pa.Array:
    if isinstance(values.iloc[0], dict | list):  # Arrow would give every one the keys and types of all the others
        return pa.array([json.dumps(value, default=str, ensure_ascii=False) for value in values], TEXT)
    try:
        return pa.array(values)
    except (pa.ArrowException, OverflowError, TypeError):  # such as an integer of 30 digits, or an infinite decimal
        return as_text(pa.array(values.map(str)))
