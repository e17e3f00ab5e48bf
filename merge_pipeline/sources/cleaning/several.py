"""A field with several values: its cells are taken apart, each value is cleaned, and they go back to their rows.

Email           Other Email     email      others
N/A             ida@a; ida@b    ida@a      [ida@b]
uwe@a           uwe@a           uwe@a      null
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns import arrays, encoding, groups, lists
from merge_pipeline.columns.arrays import Ints
from merge_pipeline.columns.text import as_text
from merge_pipeline.columns.widen import Column, stack
from merge_pipeline.spec import Field


def taken_apart(columns: Sequence[Column], field: Field, may_be_lists: bool) -> tuple[Ints, pa.Array]:
    """Each value beside its row, in the order of the rows, and within a row from left to right."""
    parts = [lists.items_of(one) if may_be_lists else (np.arange(len(one)), arrays.plain(one)) for one in columns]
    rows = np.concatenate([rows for rows, _ in parts])
    order = np.argsort(rows, kind="stable")
    rows = rows[order]
    values = stack([values for _, values in parts]).take(order)
    if field.split and arrays.is_text(values.type):
        cell, values = lists.split(_without_empty_words(values, field, field.split), field.split)
        rows = rows[cell]
    return rows, values


def _without_empty_words(cells: pa.Array, field: Field, separator: str) -> pa.Array:
    """Split at a slash, N/A would be the keys N and A."""
    words = [
        word for word in ("#N/A", "N/A", "\\N", *field.null_values, *(field.placeholders or ())) if separator in word
    ]
    for word in words:
        cells = pc.replace_substring_regex(
            cells, rf"(?i)(^|\Q{separator}\E)\s*\Q{word}\E\s*($|\Q{separator}\E)", separator
        )
    return cells


def has_objects(values: pa.Array) -> bool:
    return pa.types.is_nested(values.type) or (
        arrays.is_text(values.type) and bool(pc.starts_with(values, '{"').true_count)
    )


def first_and_others(rows: Ints, values: pa.Array, count: int) -> tuple[Ints, pa.Array]:
    """For each of `count` rows, the position of its first value, or NONE, and a list of its other distinct ones."""
    usable = np.flatnonzero(arrays.filled(values))
    first = groups.first(rows[usable], usable, count)
    text = as_text(values)
    others = usable[~arrays.mask(pc.equal(text.take(usable), text.take(first[rows[usable]])))]
    listed = encoding.lists(rows[others], text.take(others), count)
    return first, arrays.only(listed, pc.greater(pc.list_value_length(listed), 0))
