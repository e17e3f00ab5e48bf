"""Putting a snapshot together again from its steady rows and the others, which have inherited what they will."""

import numpy as np
import pyarrow as pa

from merge_pipeline.columns import arrays
from merge_pipeline.columns.arrays import NONE, Ints, Rows, day_numbers, plain, raw_numbers, whole, with_columns
from merge_pipeline.columns.taking import take, take_numbers
from merge_pipeline.columns.widen import column_or_nulls, stack
from merge_pipeline.members.layout import BORN, BORN_AT, CORRECTED, FIRST_SEEN, LAST_SEEN, ORIGIN
from merge_pipeline.spec import Spec

_IDENTITY = (FIRST_SEEN, BORN, BORN_AT, ORIGIN)


def rejoin(spec: Spec, carried: Rows, new: pa.Table, partner: Ints, unsteady: pa.Table) -> pa.Table:
    """`unsteady` are the rows of `new` that have no partner."""
    unsteady_rows = np.flatnonzero(partner == NONE)

    def identity(name: str) -> pa.Array:
        numbers = take_numbers(raw_numbers(whole(carried.column(name))), partner)
        if name == FIRST_SEEN:
            days = numbers.view(np.int32)
            np.minimum(days, day_numbers(new[LAST_SEEN]), out=days)
        if len(unsteady_rows):
            numbers[unsteady_rows] = raw_numbers(whole(unsteady[name]))
        return pa.array(numbers).view(unsteady[name].type)

    columns = dict(zip(_IDENTITY, arrays.in_parallel(identity, _IDENTITY, new.num_rows), strict=True))
    return with_columns(new, columns | _changed_keys(spec, new, unsteady_rows, unsteady))


def _changed_keys(spec: Spec, new: pa.Table, unsteady_rows: Ints, unsteady: pa.Table) -> dict[str, pa.Array]:
    """Only a row that is not steady can inherit a key, so most columns stay as they were sent."""
    columns = {}
    for name in (name for name in (*spec.merge.match_fields, CORRECTED) if arrays.has_column(unsteady, name)):
        as_sent = column_or_nulls(new, name)
        if not plain(take(as_sent, unsteady_rows)).equals(plain(unsteady[name])):
            rows = np.arange(new.num_rows)
            rows[unsteady_rows] = new.num_rows + np.arange(len(unsteady_rows))
            columns[name] = take(stack([as_sent, unsteady[name]]), rows)
    return columns
