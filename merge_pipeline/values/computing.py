"""Running one of the spec's expressions on cleaned columns. Its faults are errors of the spec, with their line."""

from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns import arrays
from merge_pipeline.errors import SpecError
from merge_pipeline.expressions.evaluation import Evaluated, UnfitError, evaluate
from merge_pipeline.expressions.syntax import names_in, parse
from merge_pipeline.spec import Field, Spec
from merge_pipeline.spec.document import Location
from merge_pipeline.values.convert import ARROW_TYPES

DIVISION_PLACES = 9
ColumnOf = Callable[[str], pa.Array | pa.ChunkedArray]


def on_rows(spec: Spec, location: Location, sql: str, column_of: ColumnOf, count: int) -> Evaluated:
    columns = {name: _typed(spec, name, column_of(name)) for name in names_in(sql)}
    return _run(spec, location, sql, columns, pa.table(columns or {"_": pa.nulls(count)}))


def on_pairs(
    spec: Spec, location: Location, sql: str, of_a: ColumnOf, of_b: ColumnOf, count: int, own: pa.Table | None = None
) -> Evaluated:
    """`own` has the columns that belong to the pair, and to neither row."""
    names = dict.fromkeys(reference[1] for reference in parse(sql).references if len(reference) == 2)
    a, b = ({name: _typed(spec, name, side(name)) for name in names} for side in (of_a, of_b))
    # To SQL, a.price is the same whether `a` is a table or a struct.
    sides = {"a": _as_struct(a), "b": _as_struct(b)} if a else {"_": pa.nulls(count)}
    return _run(spec, location, sql, a, arrays.with_columns(pa.table({}) if own is None else own, sides))


def for_field(values: pa.Array, field: Field) -> pa.Array:
    """SQL divides in floats, whose last digits are noise that an exact decimal would keep."""
    if field.type in ("decimal", "integer") and pa.types.is_floating(values.type):
        return pc.round(values.cast(pa.float64()), DIVISION_PLACES)
    return values


def as_test(spec: Spec, location: Location, result: Evaluated) -> Evaluated:
    if not (pa.types.is_boolean(result.values.type) or pa.types.is_null(result.values.type)):
        raise SpecError(
            [spec.problem(location, "should be true or false. Compare it with something, as in price > 0.")]
        )
    return Evaluated(result.values.cast(pa.bool_()), result.has_failed)


def _run(spec: Spec, location: Location, sql: str, columns: dict[str, pa.Array], rows: pa.Table) -> Evaluated:
    undeclared = [name for name, column in columns.items() if arrays.is_text(column.type) and not spec.field(name).type]
    advice = "With no type declared, {} text. Declare the right type under `fields`."
    advice = advice.format(" and ".join(f"'{name}'" for name in undeclared) + (" is", " are")[len(undeclared) > 1])
    if any(reference[-1] in undeclared for reference in parse(sql).ordered):
        raise SpecError([spec.problem(location, f"as text, 1000 would be less than 800. {advice}")])
    try:
        return evaluate(sql, rows, spec.timezone)
    except UnfitError as error:
        raise SpecError([spec.problem(location, f"{error}. {advice if undeclared else ''}".strip())]) from None


def _typed(spec: Spec, name: str, column: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """A column with no value says nothing of its type, so only a declared one counts."""
    is_untyped = pa.types.is_null(column.type) or (arrays.is_text(column.type) and 0 < column.null_count == len(column))
    return pa.nulls(len(column), ARROW_TYPES.get(spec.field(name).type or "", pa.null())) if is_untyped else column


def _as_struct(columns: dict[str, pa.Array]) -> pa.Array:
    return pa.StructArray.from_arrays([arrays.plain(column) for column in columns.values()], list(columns))
