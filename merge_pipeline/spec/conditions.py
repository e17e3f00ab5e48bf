"""Comparing a column with values written in the spec, which are read in the column's type."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns import arrays, groups
from merge_pipeline.columns.arrays import Mask, by_distinct, filled
from merge_pipeline.columns.lists import with_others
from merge_pipeline.columns.text import as_text, matching
from merge_pipeline.columns.widen import stack
from merge_pipeline.errors import AmbiguousError, MergeError
from merge_pipeline.fields.base import type_name
from merge_pipeline.fields.spelling import Spelling
from merge_pipeline.records.tables import others_column
from merge_pipeline.spec import Field, Spec
from merge_pipeline.spec.checks import Condition


def satisfies(spec: Spec, field: str, column: pa.Array, condition: Condition) -> Mask:
    holds = np.ones(len(column), bool)
    if condition.is_flag and not spec.field(field).type:
        column = as_flags(column)
    if condition.empty is not None:
        holds &= filled(column) != condition.empty
    if condition.among is not None:
        holds &= filled(place_in(spec, field, column, condition.among))
    if condition.not_in is not None:
        holds &= ~filled(place_in(spec, field, column, condition.not_in))
    if condition.pattern is not None:
        holds &= filled(by_distinct(column, lambda values: matching(as_text(values), str(condition.pattern))))
    for bound, compare in ((condition.min, pc.greater_equal), (condition.max, pc.less_equal)):
        if bound is not None and column.null_count < len(column):
            require_declared(spec, field, column, "compared")
            values, limit = _alike(spec, field, arrays.plain(column), [bound])
            holds &= arrays.mask(compare(*_comparable(values, limit)))
        elif bound is not None:
            holds[:] = False
    return holds


def as_flags(column: pa.Array) -> pa.Array:
    """Exports write a flag as TRUE, Y or 1, and a deletion must not be missed for its spelling."""
    return by_distinct(column, lambda values: Field(type="boolean").kind.parse(values, Spelling()))


def satisfies_all(spec: Spec, conditions: Mapping[str, Condition], values: Mapping[str, pa.Array], count: int) -> Mask:
    """Of a field's several values, one must meet the condition, and none may be in its `not_in`."""
    holds = np.ones(count, bool)
    for field, condition in conditions.items():
        column = values.get(field, pa.nulls(count))
        if others_column(field) not in values:
            holds &= satisfies(spec, field, column, condition)
            continue
        rows, every = with_others(column, values[others_column(field)])
        holds &= groups.among(np.arange(count), rows[satisfies(spec, field, every, condition)])
        if condition.not_in:
            holds[rows[filled(place_in(spec, field, every, condition.not_in))]] = False
    return holds


def place_in(spec: Spec, field: str, column: pa.Array, written: Sequence[str]) -> pa.Array:
    """Where each value stands among `written`, or null."""
    column, wanted = _alike(spec, field, column, written)
    return by_distinct(column, lambda values: pc.index_in(as_text(values), as_text(wanted)))


def require_declared(spec: Spec, field: str, column: pa.Array, verb: str) -> None:
    if arrays.is_text(column.type) and not spec.field(field).type and column.null_count < len(column):
        raise MergeError(
            f"'{field}' is {verb}, but its type was never declared, and it is text or its sources' types differ. "
            "As text, 1000 would be less than 800. "
            f"Add `{field}: {{type: decimal}}` (or integer, float, date, timestamp or text) under `fields`."
        )


def read_as(spec: Spec, field: str, kind: pa.DataType, written: Sequence[str | None]) -> pa.Array:
    """Null where a value does not fit."""
    as_kind = Field.model_validate({"type": type_name(kind), "date_format": spec.field(field).date_format})
    try:
        values = as_kind.kind.parse(pa.array(written, arrays.TEXT), Spelling(spec.timezone, "."))
    except AmbiguousError as error:
        raise MergeError(f"'{error.value}', given for '{field}', can be read in two ways. Write YYYY-MM-DD.") from None
    if arrays.is_text(values.type):
        return spec.field(field).kind.tidy(values)
    if pa.types.is_timestamp(kind) and not kind.tz:
        return pc.local_timestamp(values.cast(pa.timestamp("us", spec.timezone)))
    return Field(type="integer").kind.parse(values, Spelling()) if pa.types.is_integer(kind) else values


def _alike(spec: Spec, field: str, column: pa.Array, written: Sequence[str]) -> tuple[pa.Array, pa.Array]:
    kind = pa.decimal128(38, 0) if pa.types.is_integer(column.type) else column.type
    wanted = read_as(spec, field, kind, written)
    if wanted.null_count:
        value = written[wanted.is_null().to_pylist().index(True)]
        raise MergeError(f"the spec compares '{field}' with '{value}', which is not of its type. Correct the value.")
    return column.cast(wanted.type, safe=False) if pa.types.is_timestamp(kind) else column, wanted


def _comparable(values: pa.Array, limit: pa.Array) -> tuple[pa.Array, pa.Scalar]:
    both = stack([values, limit])
    return both[:-1], both[-1]
