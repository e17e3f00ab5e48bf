"""Which columns of a file become fields, and each field once it is cleaned."""

import datetime as dt
from collections.abc import Collection, Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns import arrays
from merge_pipeline.columns.arrays import Mask
from merge_pipeline.columns.text import as_text
from merge_pipeline.columns.widen import stack
from merge_pipeline.errors import AmbiguousError, MergeError
from merge_pipeline.members.layout import SEEN_AT
from merge_pipeline.reading import headers
from merge_pipeline.reading.raw import RawTable
from merge_pipeline.spec import Field, Source, Spec
from merge_pipeline.values.century import Century
from merge_pipeline.values.column import REASONS, Cleaned, clean_column, first_mangled_key
from merge_pipeline.values.convert import Spelling, witnesses

Witnesses = Mapping[tuple[int, str], str]


def clean_fields(
    spec: Spec, source: Source, raw: RawTable, earlier_fields: Collection[str], only: Collection[str] | None = None
) -> tuple[dict[str, pa.ChunkedArray], dict[str, Cleaned]]:
    """Each field as it was read, and as it is once cleaned."""
    names = raw.table.column_names
    positions = headers.assign_fields(spec, source, names, raw.at_header())
    # A copy that was kept without a column lacks it, even if the spec no longer ignores it.
    positions = {name: i for name, i in positions.items() if i not in raw.left_out}
    if names and only is None:
        headers.require_columns(spec, source, names, positions, earlier_fields, raw.at_header())
    columns = {
        name: raw.numbers(i) if raw.numbers and spec.field(name).is_numeric else raw.table.column(i)
        for name, i in positions.items()
        if names[i].strip() or _has_text(raw.table.column(i))
    }
    constant = np.zeros(raw.table.num_rows, np.int32)
    columns |= {name: arrays.labels([value], constant) for name, value in source.constants.items()}
    fields = {name: _field(spec, name) for name in columns}
    evidence = {name: _with_witnesses(raw, positions.get(name), column) for name, column in columns.items()}
    spelling = _spelling(spec, source, raw, evidence, fields)
    keys, exact_keys = {*spec.merge.key_fields, source.id}, {*spec.merge.match_fields, source.id}

    def clean_one(name: str, field: Field) -> Cleaned:
        column, is_key = columns[name], name in keys
        header = (names[positions[name]] if name in positions else "") or name
        if name in exact_keys and field.type != "float" and (row := first_mangled_key(column)) is not None:
            raise MergeError(
                f"{raw.at_row(row)}: column '{header}': the key {spec.shown(name, column[row])} has lost digits, "
                "as when a spreadsheet takes a long code for a number. Export the file again with that column as text."
            )
        try:
            cleaned = clean_column(evidence[name], field, is_key, spelling, source.maps.get(name))
        except AmbiguousError as error:
            row = max(pc.index(pc.starts_with(pc.utf8_trim_whitespace(as_text(column)), error.value), True).as_py(), 0)
            problem = error.about(spec.shown(name, error.value))
            raise MergeError(f"{raw.at_row(row)}: column '{header}': {problem}") from None
        return Cleaned(cleaned.values[: len(column)], cleaned.reason[: len(column)])

    wanted = [name for name in columns if only is None or name in only]
    cleaned = dict(zip(wanted, arrays.in_parallel(lambda name: clean_one(name, fields[name]), wanted), strict=True))
    date_format = spec.field("last_seen").date_format or source.date_format
    if "last_seen" in cleaned and (has_time := _has_time_of_day(columns["last_seen"], date_format)).any():
        moments = clean_one("last_seen", fields["last_seen"].model_copy(update={"type": "timestamp"}))
        cleaned[SEEN_AT] = Cleaned(arrays.only(moments.values, has_time), moments.reason)
    _reject_errors(raw, positions, fields, columns, cleaned)
    return columns, cleaned


def _reject_errors(
    raw: RawTable,
    positions: dict[str, int],
    fields: dict[str, Field],
    written: dict[str, pa.ChunkedArray],
    cleaned: dict[str, Cleaned],
) -> None:
    """An error cell or a NaN is listed with what stood there, unless that is among the field's `null_values`."""
    by_column: dict[int, dict[int, str]] = {}
    for position, row, text in raw.errors:
        by_column.setdefault(position, {})[row] = text
    for name in (name for name in written if name in cleaned and positions.get(name) in by_column):
        means_empty = {value.lower() for value in fields[name].null_values}
        errors = {row: text for row, text in by_column[positions[name]].items() if text.lower() not in means_empty}
        rows, reason = np.arange(raw.table.num_rows), cleaned[name].reason.copy()
        rows[list(errors)] = len(rows) + np.arange(len(errors))
        reason[list(errors)] = REASONS.index("error" if fields[name].type in (None, "text") else "type")
        written[name] = stack([as_text(written[name]), pa.array(errors.values(), arrays.TEXT)]).take(rows)
        cleaned[name] = Cleaned(cleaned[name].values, reason)


def find_witnesses(spec: Spec, source: Source, raw: RawTable) -> Witnesses:
    """For each column of dates or numbers, and each way of writing those, a value that fits only that way."""
    found: dict[tuple[int, str], str] = {}
    for name, i in headers.assign_fields(spec, source, raw.table.column_names, raw.at_header()).items():
        if arrays.is_text(raw.table.column(i).type):
            found |= {(i, way): value for way, value in witnesses(raw.table.column(i), _field(spec, name)).items()}
    return found


def _with_witnesses(raw: RawTable, position: int | None, column: pa.ChunkedArray) -> pa.ChunkedArray | pa.Array:
    values = [value for (i, _), value in raw.witnesses.items() if i == position]
    return stack([column, pa.array(values, arrays.TEXT)]) if values else column


def _field(spec: Spec, name: str) -> Field:
    return spec.field(name).model_copy(update={"type": "date"}) if name == "last_seen" else spec.field(name)


def _has_time_of_day(column: pa.ChunkedArray, date_format: str | None) -> Mask:
    if pa.types.is_timestamp(column.type):
        # pandas and spreadsheets hold a plain date as midnight, in no zone.
        is_midnight = arrays.mask(pc.equal(pc.floor_temporal(column, unit="day"), column))
        return arrays.filled(column) & (bool(column.type.tz) | ~is_midnight)
    if not arrays.is_text(column.type):
        return np.zeros(len(column), bool)
    sign_of_time = r":|\d{9}" if "%H" in (date_format or "") else ":"
    return arrays.mask(pc.match_substring_regex(as_text(column), sign_of_time))


def _has_text(column: pa.ChunkedArray) -> bool:
    """A spreadsheet often saves empty, nameless columns beside the table."""
    return bool(pc.any(pc.not_equal(pc.utf8_trim_whitespace(as_text(column)), "")).as_py())


def _spelling(
    spec: Spec, source: Source, raw: RawTable, columns: dict[str, pa.ChunkedArray], fields: dict[str, Field]
) -> Spelling:
    def columns_of_type(types: Collection[str]) -> Sequence[pa.Array]:
        chosen = [column for name, column in columns.items() if fields[name].type in types]
        return [pc.utf8_trim_whitespace(as_text(pc.unique(c))) for c in chosen if arrays.is_text(c.type)]

    century = Century((raw.date if raw.date and raw.date > dt.date.min else spec.today()).year, source.century_start)
    return Spelling(
        spec.timezone, source.decimal_mark, source.date_format, raw.plain_is_point, columns_of_type, century
    )
