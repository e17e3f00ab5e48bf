"""Handing each row to an expression in the types that it would have alone.

    amount   in a column with the others   alone
    19.99    19.990                        19.99
    0.125    0.125                         0.125

SQL has one number of decimal places for a whole column. So `concat(ref, ':', amount)` would end in 19.990 only because
of another row, and a product could overflow for it. Rows are therefore worked out in groups that have the same places.
"""

from collections.abc import Collection, Iterator, Mapping
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns import arrays, encoding, groups
from merge_pipeline.columns.arrays import Ints
from merge_pipeline.columns.widen import Column

K = TypeVar("K")
_MOST_DIGITS = 38  # of a decimal in SQL
# SQL makes room for a result by adding to its operands' digits, and drops places where that would pass the most.
_USUAL_WHOLE_DIGITS = 19
_OwnTypes = tuple[Ints, list[pa.DataType | None]]  # for each row, an index into the types. None fits no type of SQL's


def without_rows(columns: Mapping[K, Column]) -> dict[K, Column]:
    """In types that any of their rows could have, to try an expression on."""
    whole_number = pa.decimal128(_USUAL_WHOLE_DIGITS, 0)
    return {key: pa.nulls(0, whole_number) if _is_decimal(one) else one[:0] for key, one in columns.items()}


def has_own_types(columns: Mapping[K, Column]) -> bool:
    return any(_is_decimal(column) or pa.types.is_floating(column.type) for column in columns.values())


def in_groups(
    columns: Mapping[K, Column], may_be_whole: Collection[K]
) -> Iterator[tuple[Ints, dict[K, Column] | None]]:
    """Each group's rows and columns, or None if SQL cannot hold them.

    `may_be_whole` are columns that may be floats only because of other rows, as where JSON has 2 and 2.5.
    """
    own = {key: _of_decimals(arrays.whole(column)) for key, column in columns.items() if _is_decimal(column)}
    own |= {key: _of_floats(columns[key]) for key in may_be_whole if pa.types.is_floating(columns[key].type)}
    if not own:
        yield np.arange(len(next(iter(columns.values())))), dict(columns)
        return
    rows, codes = groups.sort_by(encoding.combine([codes for codes, _ in own.values()]))
    for group in np.split(rows, np.flatnonzero(np.diff(codes)) + 1):
        types = {key: kinds[codes[group[0]]] for key, (codes, kinds) in own.items()}
        if None in types.values():
            yield group, None
        else:
            chosen = {key: column if len(group) == len(rows) else column.take(group) for key, column in columns.items()}
            yield group, chosen | {key: chosen[key].cast(kind) for key, kind in types.items()}


def _is_decimal(column: Column) -> bool:
    return pa.types.is_decimal(column.type)


def _of_decimals(values: pa.Array) -> _OwnTypes:
    places = np.zeros(len(values), np.int32)
    longer = np.arange(len(values))
    for count in range(values.type.scale):
        some = values.take(longer) if count else values
        longer = longer[arrays.mask(pc.not_equal(pc.round(some, count, "towards_zero"), some))]
        places[longer] += 1
    size = np.abs(values.cast(pa.float64()).fill_null(0).to_numpy())
    whole_digits = np.log10(np.maximum(size, 1)).astype(np.int32) + 1
    digits = np.maximum(np.minimum(places + _USUAL_WHOLE_DIGITS, _MOST_DIGITS), places + whole_digits)
    distinct = pc.dictionary_encode(pa.array(digits * 100 + places))
    forms = (divmod(form, 100) for form in distinct.dictionary.to_pylist())
    return distinct.indices.to_numpy(), [pa.decimal128(*form) if form[0] <= _MOST_DIGITS else None for form in forms]


def _of_floats(values: Column) -> _OwnTypes:
    is_whole = arrays.mask(pc.equal(pc.trunc(values), values)) & arrays.mask(pc.less(pc.abs(values), 2.0**53))
    return is_whole.astype(np.int32), [values.type, pa.int64()]
