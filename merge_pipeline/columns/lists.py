"""Cells that hold several values."""

import contextlib
import json

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns import arrays
from merge_pipeline.columns.arrays import TEXT, Ints
from merge_pipeline.columns.text import as_text, may_hold
from merge_pipeline.columns.widen import Column, stack

TEXTS = pa.large_list(TEXT)


def is_list(kind: pa.DataType) -> bool:
    return pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind)


def has_lists(column: Column) -> bool:
    """A typed source's lists are kept as JSON text, unless all its cells are lists of one type."""
    if not arrays.is_text(column.type):
        return is_list(column.type)
    if not may_hold(column, "["):
        return False
    texts = arrays.stored_values(column)
    return any(
        pc.starts_with(text.cast(TEXT) if text.type == pa.string_view() else text, "[").true_count for text in texts
    )


def items_of(column: Column) -> tuple[Ints, pa.Array]:
    """Each item of each list, beside its row. Any other value is one item."""
    column = arrays.plain(column)
    if not has_lists(column):
        return np.arange(len(column)), column
    return flattened(column if is_list(column.type) else pa.array(map(_from_json, column.to_pylist()), TEXTS))


def with_others(first: pa.Array, others: pa.Array) -> tuple[Ints, pa.Array]:
    """Every value of a field that has several, beside its row, in the order of the rows. The others are text."""
    first = arrays.plain(first)
    (rows, texts) = flattened(arrays.whole(others))
    rows = np.append(np.arange(len(first)), rows)
    in_order = np.argsort(rows, kind="stable")
    return rows[in_order], stack([first, texts.cast(first.type)]).take(in_order)


def split(column: Column, separator: str) -> tuple[Ints, pa.Array]:
    return flattened(pc.split_pattern(as_text(column), separator))


def flattened(lists: pa.Array) -> tuple[Ints, pa.Array]:
    if pa.types.is_null(lists.type):
        return np.zeros(0, np.int64), pa.nulls(0)
    return np.repeat(np.arange(len(lists)), pc.list_value_length(lists).fill_null(0).to_numpy()), lists.flatten()


def _from_json(text: str | None) -> list[str | None]:
    with contextlib.suppress(ValueError, RecursionError):
        if text and text.startswith("["):
            items = json.loads(text, parse_int=str, parse_float=str)
            return [item if isinstance(item, str | None) else json.dumps(item, ensure_ascii=False) for item in items]
    return [text]
