"""Finding members by the values that a person typed. They compare as keys do."""

import functools
from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns import arrays
from merge_pipeline.columns.arrays import Ints, Rows
from merge_pipeline.columns.widen import column_or_nulls
from merge_pipeline.errors import MergeError, suggest
from merge_pipeline.members import keys
from merge_pipeline.members.members import Members
from merge_pipeline.spec import Spec
from merge_pipeline.spec.overrides import NOT_FIELDS
from merge_pipeline.spec.scalars import snake_case
from merge_pipeline.values.conditions import read_as
from merge_pipeline.values.lists import flattened, others_column


def select(spec: Spec, members: Members, selectors: Sequence[Mapping[str, str | None]]) -> list[Ints]:
    """The members that fit each selector. Each column is searched once, for all of them."""
    wanted: dict[str, dict[str, None]] = {}
    for selector in selectors:
        for field, value in selector.items():
            if value is not None and field not in NOT_FIELDS:
                wanted.setdefault(field, {})[value] = None
    holders = {field: _holders(spec, members, field, list(values)) for field, values in wanted.items()}
    is_filled = functools.cache(lambda field: arrays.filled(members.column(field)))

    def rows_of(selector: Mapping[str, str | None]) -> Ints:
        fields = {field: value for field, value in selector.items() if field not in NOT_FIELDS}
        found = [holders[field][value] for field, value in fields.items() if value is not None]
        rows = functools.reduce(np.intersect1d, found) if found else np.arange(members.count)
        for field in (field for field, value in fields.items() if value is None):
            rows = rows[~is_filled(field)[rows]]
        return rows[members.is_from(selector["source"], rows)] if "source" in selector else rows

    return [rows_of(selector) for selector in selectors]


def rows_with(spec: Spec, rows: Rows, where: Mapping[str, object]) -> Ints:
    """The rows of any table that have these values in these columns. None stands for an empty one."""
    found = np.arange(rows.num_rows)
    table = Members({"": rows})
    for written, value in where.items():
        name = written if written in rows.schema.names else snake_case(written)
        if name not in rows.schema.names:
            raise MergeError(f"there is no column '{written}'. {suggest(written, rows.schema.names)}")
        if value is None:
            found = found[~arrays.filled(rows.column(name))[found]]
        elif pa.types.is_nested(rows.schema.field(name).type):
            lists = arrays.whole(rows.column(name))
            items = rows_with(spec, pa.table({name: lists.flatten()}), {name: value})
            found = np.intersect1d(found, pc.list_parent_indices(lists).to_numpy()[items])
        else:
            found = np.intersect1d(found, _holders(spec, table, name, [str(value)])[str(value)])
    return found


def _holders(spec: Spec, members: Members, field: str, values: list[str]) -> dict[str, Ints]:
    def search(rows: Rows) -> tuple[Ints, Ints, pa.Array]:
        """The source's rows that hold any of the values, and which."""
        column = column_or_nulls(rows, field)
        other_rows, others = flattened(arrays.whole(column_or_nulls(rows, others_column(field))))
        typed = read_as(spec, field, arrays.value_type(column.type), [value.strip() for value in values])
        sought = keys.comparable(typed, spec.field(field))

        def place(some: pa.Array) -> pa.Array:
            return pc.index_in(keys.comparable(some, spec.field(field)), sought, skip_nulls=True)

        chunks = [*arrays.chunks_of(column), others]
        found = arrays.whole(pa.chunked_array([arrays.by_distinct(chunk, place) for chunk in chunks], pa.int32()))
        first_alike = pc.index_in(sought, sought, skip_nulls=True).fill_null(-1).to_numpy()
        places = np.flatnonzero(arrays.filled(found))
        is_other = places >= len(column)
        places[is_other] = other_rows[places[is_other] - len(column)]
        return places, found.drop_null().to_numpy(), first_alike

    results = list(zip(members.starts, arrays.in_parallel(search, members.sources.values()), strict=False))
    return {
        value: np.concatenate(
            [start + np.unique(rows[which == first_alike[i]]) for start, (rows, which, first_alike) in results]
        )
        for i, value in enumerate(values)
    }
