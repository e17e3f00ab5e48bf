"""Running one of the spec's expressions on cleaned columns. Its faults are errors of the spec, with their line."""

import contextlib
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns import arrays
from merge_pipeline.columns.widen import Column, stack
from merge_pipeline.errors import SpecError
from merge_pipeline.spec import Field, Spec
from merge_pipeline.spec.document import Location
from merge_pipeline.spec.expressions.evaluation import Evaluated, UnfitError, evaluate
from merge_pipeline.spec.expressions.own_types import has_own_types, in_groups, without_rows
from merge_pipeline.spec.expressions.sandbox import LimitError
from merge_pipeline.spec.expressions.syntax import Reference, names_in, parse

DIVISION_PLACES = 9
ColumnOf = Callable[[str], Column]
Columns = dict[Reference, Column]


def on_rows(spec: Spec, location: Location, sql: str, column_of: ColumnOf, count: int) -> Evaluated:
    columns: Columns = {(name,): _typed(spec, name, column_of(name)) for name in names_in(sql)}
    return _run(spec, location, sql, columns, count, _undeclared_text(spec, columns))


def on_pairs(
    spec: Spec, location: Location, sql: str, of_a: ColumnOf, of_b: ColumnOf, count: int, own: pa.Table | None = None
) -> Evaluated:
    """`own` has the columns that belong to the pair, and to neither row."""
    names = dict.fromkeys(reference[1] for reference in parse(sql).references if len(reference) == 2)
    sides = {"a": of_a, "b": of_b}
    columns: Columns = {(side, name): _typed(spec, name, of(name)) for side, of in sides.items() for name in names}
    undeclared = _undeclared_text(spec, columns)
    if own is not None:
        columns |= {(name,): own[name] for name in own.column_names}
    return _run(spec, location, sql, columns, count, undeclared)


def for_field(values: pa.Array, field: Field) -> pa.Array:
    """SQL divides in floats, whose last digits are noise that an exact decimal would keep."""
    if field.kind.is_numeric and field.kind.is_exact and pa.types.is_floating(values.type):
        return pc.round(values.cast(pa.float64()), DIVISION_PLACES)
    return values


def as_test(spec: Spec, location: Location, result: Evaluated) -> Evaluated:
    if not (pa.types.is_boolean(result.values.type) or pa.types.is_null(result.values.type)):
        raise SpecError(
            [spec.problem(location, "should be true or false. Compare it with something, as in price > 0.")]
        )
    return Evaluated(result.values.cast(pa.bool_()), result.has_failed)


def _run(spec: Spec, location: Location, sql: str, columns: Columns, count: int, undeclared: list[str]) -> Evaluated:
    advice = "With no type declared, {} text. Declare the right type under `fields`."
    advice = advice.format(" and ".join(f"'{name}'" for name in undeclared) + (" is", " are")[len(undeclared) > 1])
    if any(reference[-1] in undeclared for reference in parse(sql).ordered):
        raise SpecError([spec.problem(location, f"as text, 1000 would be less than 800. {advice}")])
    try:
        if has_own_types(columns):
            return _in_own_types(spec, sql, columns, count)
        return evaluate(sql, _as_table(columns, count), spec.timezone)
    except UnfitError as error:
        raise SpecError([spec.problem(location, f"{error}. {advice if undeclared else ''}".strip())]) from None
    except LimitError as error:
        raise SpecError([spec.problem(location, f"{error}. Make it simpler.")]) from None


def _in_own_types(spec: Spec, sql: str, columns: Columns, count: int) -> Evaluated:
    usual = evaluate(sql, _as_table(without_rows(columns), 0), spec.timezone)
    # 2.0 and 2 differ only as text.
    may_be_whole = [key for key in columns if arrays.is_text(usual.values.type) and not spec.field(key[-1]).type]
    rows = []
    results = [usual]
    for group, of_group in in_groups(columns, may_be_whole) if count else ():
        result = Evaluated(pa.nulls(len(group)), np.ones(len(group), bool))
        with contextlib.suppress(UnfitError):  # as for a product with more places than SQL has
            result = evaluate(sql, _as_table(of_group, len(group)), spec.timezone) if of_group else result
        rows.append(group)
        results.append(result)
    values = stack([result.values for result in results])
    has_failed = np.concatenate([result.has_failed for result in results])
    if len(rows) < 2:
        return Evaluated(values, has_failed)
    place = np.empty(count, np.int64)
    place[np.concatenate(rows)] = np.arange(count)
    return Evaluated(values.take(place), has_failed[place])


def _as_table(columns: Columns, count: int) -> pa.Table:
    """To SQL, a.price is the same whether `a` is a table or a struct."""
    table = {key[0]: column for key, column in columns.items() if len(key) == 1}
    for side in {key[0] for key in columns if len(key) == 2}:
        fields = {key[1]: arrays.plain(column) for key, column in columns.items() if key[:-1] == (side,)}
        table[side] = pa.StructArray.from_arrays(list(fields.values()), list(fields))
    return pa.table(table or {"_": pa.nulls(count)})


def _undeclared_text(spec: Spec, columns: Columns) -> list[str]:
    names = (key[-1] for key, column in columns.items() if arrays.is_text(column.type))
    return [name for name in dict.fromkeys(names) if not spec.field(name).type]


def _typed(spec: Spec, name: str, column: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """A column with no value says nothing of its type, so only a declared one counts."""
    is_untyped = pa.types.is_null(column.type) or (arrays.is_text(column.type) and 0 < column.null_count == len(column))
    field = spec.field(name)
    return pa.nulls(len(column), field.kind.arrow_type if field.type else pa.null()) if is_untyped else column
