"""Which columns of a file become fields, and each field once it is cleaned."""

import dataclasses
import datetime as dt
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns import arrays, groups, lists
from merge_pipeline.columns.arrays import Ints, Mask
from merge_pipeline.columns.taking import take
from merge_pipeline.columns.text import as_text, may_hold
from merge_pipeline.columns.widen import Column, stack
from merge_pipeline.errors import AmbiguousError, MergeError, SpecError, suggest
from merge_pipeline.fields.spelling import Century, Spelling, examples
from merge_pipeline.records.tables import SEEN_AT, fields_in, others_column
from merge_pipeline.sources.cleaning.column import REASONS, Cleaned, clean_column, first_mangled_key
from merge_pipeline.sources.cleaning.rejects import failed_rows, no_rejects, rejected_values
from merge_pipeline.sources.cleaning.several import first_and_others, has_objects, taken_apart
from merge_pipeline.sources.reading import headers
from merge_pipeline.sources.reading.maps import replacements
from merge_pipeline.sources.reading.raw import RawTable
from merge_pipeline.spec import Field, Source, Spec
from merge_pipeline.spec.expressions.computing import for_field, on_rows
from merge_pipeline.spec.expressions.evaluation import Evaluated
from merge_pipeline.spec.expressions.syntax import names_in

Examples = Mapping[tuple[int, str], str]
Clean = Callable[[Column, Field, Ints | None], Cleaned]  # with the row of each value, where a row has several


@dataclass(frozen=True)
class CleanField:
    written: Column  # for each row
    values: pa.Array
    rejects: pa.Table
    own_columns: dict[str, pa.Array]  # its other values, or the time of day of a last_seen


def clean_fields(
    spec: Spec, source: Source, raw: RawTable, earlier_fields: Collection[str], only: Collection[str] | None = None
) -> tuple[dict[str, CleanField], dict[str, CleanField]]:
    """Those of the file's columns and of `constants`, before and after `compute`."""
    names = raw.table.column_names
    positions = headers.assign_fields(spec, source, names, raw.at_header())
    # A copy that was kept without a column lacks it, even if the spec no longer ignores it.
    positions = {name: i for name, i in positions.items() if i not in raw.left_out}
    if names and only is None:
        headers.require_columns(spec, source, raw, positions, earlier_fields)
    mapped = headers.mapped_positions(source, names, raw.at_header())
    with_text = [name for name, i in positions.items() if names[i].strip() or _has_text(raw.table.column(i))]
    cleaner = _Cleaner(spec, source, raw, {name: mapped.get(name, [positions[name]]) for name in with_text})
    wanted = [name for name in cleaner.columns if only is None or name in only or name in source.fields_read]
    # Keys may have to wait for Numba to load, and other fields can go on meanwhile.
    cleaned = arrays.in_parallel(cleaner.read, wanted, raw.table.num_rows, spare_threads=len(spec.merge.key_fields))
    read = dict(zip(wanted, cleaned, strict=True))
    fields = dict(read)
    for name in source.compute if names else ():
        fields[name] = cleaner.computed(name, fields)
    if source.modified_at in fields and raw.date and raw.date > dt.date.min:
        fields[source.modified_at] = _without_the_future(spec, source.modified_at, fields[source.modified_at], raw.date)
    return read, fields


def computed_again(spec: Spec, source: Source, raw: RawTable) -> dict[str, CleanField]:
    """The fields of a table that is clean already, after `compute`."""
    columns = {name: arrays.whole(raw.table[name]) for name in raw.table.column_names}
    fields = {}
    for name in fields_in(columns):
        others = {own: columns[own] for own in [others_column(name)] if own in columns}
        fields[name] = CleanField(columns[name], columns[name], no_rejects(), others)
    cleaner = _Cleaner(spec, source, raw, {})
    for name in source.compute:
        fields[name] = cleaner.computed(name, fields)
    return fields


def values_by_name(fields: Mapping[str, CleanField]) -> dict[str, pa.Array]:
    own = {name: column for field in fields.values() for name, column in field.own_columns.items()}
    return {name: field.values for name, field in fields.items()} | own


def on_source_rows(
    spec: Spec, source: Source, raw: RawTable, key: tuple[str, ...], sql: str, values: Mapping[str, pa.Array]
) -> Evaluated:
    """`key` is where the expression stands within its source."""
    location = spec.location_of(source, *key)
    count = max(map(len, values.values()), default=raw.table.num_rows)
    for name in (name for name in names_in(sql) if name not in values and not source.may_lack(name)):
        may_be_private = spec.private_fields and set(values).isdisjoint(source.fields_read)  # a record, as its header
        advice = f"If text is meant, put it in single quotes. If the file may lack it, set `optional: [{name}]`."
        hint = advice if may_be_private else suggest(name, fields_in(values), otherwise=advice)
        raise SpecError([spec.problem(location, f"{raw.name} has no field '{name}'. {hint}")])
    return on_rows(spec, location, sql, lambda name: values.get(name, pa.nulls(count)), count)


class _Cleaner:
    def __init__(self, spec: Spec, source: Source, raw: RawTable, positions: dict[str, list[int]]) -> None:
        self.spec = spec
        self.source = source
        self.raw = raw
        self.positions = positions
        self.count = raw.table.num_rows
        self.columns = {name: [self._column(name, i) for i in found] for name, found in positions.items()}
        constant = np.zeros(self.count, np.int32)
        self.columns |= {name: [arrays.labels([value], constant)] for name, value in source.constants.items()}
        evidence = {name: self._with_examples(name, columns[0]) for name, columns in self.columns.items()}
        self.spelling = _spelling(spec, source, raw, evidence)

    def read(self, name: str) -> CleanField:
        def clean(column: Column, field: Field, rows: Ints | None) -> Cleaned:
            self._refuse_mangled_key(name, field, column, rows)
            evidence = self._with_examples(name, column)
            mapping = replacements(self.spec, self.source, name)
            try:
                cleaned = clean_column(evidence, field, self._is_key(name), self.spelling, mapping)
            except AmbiguousError as error:
                found = pc.index(pc.starts_with(pc.utf8_trim_whitespace(as_text(column)), error.value), True).as_py()
                problem = error.about(self.spec.shown(name, error.value))
                raise MergeError(f"{self._place(name, max(found, 0), rows)}: {problem}") from None
            return Cleaned(cleaned.values[: len(column)], cleaned.reason[: len(column)])

        field = self._field(name, self.columns[name], clean, self.raw.is_typed)
        return dataclasses.replace(field, rejects=pa.concat_tables([field.rejects, self._error_cells(name)]))

    def computed(self, name: str, fields: Mapping[str, CleanField]) -> CleanField:
        """It is cleaned like any other value, but SQL has only one way to write a number."""

        def clean(column: Column, field: Field, rows: Ints | None) -> Cleaned:
            try:
                return clean_column(column, field, self._is_key(name), spelling, mapping)
            except AmbiguousError as error:
                problem = error.about(self.spec.shown(name, error.value))
                raise MergeError(f"{self.raw.name}: the computed field '{name}': {problem}") from None

        sql = self.source.compute[name]
        # A field that has a column of its own was mapped when that was read.
        mapping = {} if name in fields else replacements(self.spec, self.source, name)
        spelling = dataclasses.replace(self.spelling, plain_is_point=True)
        values = {one: field.values for one, field in fields.items()}
        rows = np.arange(self.count)
        # A field that is computed from its own several values gets each of them in turn, or the others would be lost.
        others = fields[name].own_columns.get(others_column(name)) if name in fields and name in names_in(sql) else None
        if others is not None:
            rows, every = lists.with_others(values[name], others)
            values = {one: column.take(rows) for one, column in values.items()} | {name: every}
        result = on_source_rows(self.spec, self.source, self.raw, ("compute", name), sql, values)
        computed = for_field(result.values, self.spec.field(name))
        if others is not None:
            field = self._several(name, rows, computed, clean)
        else:
            field = self._field(name, [computed], clean, lists.is_list(computed.type))
        has_failed = groups.marked(rows[result.has_failed], self.count) if len(rows) > self.count else result.has_failed
        earlier = [fields[name].rejects] if name in fields else []
        rejects = pa.concat_tables([*earlier, failed_rows(name, sql, has_failed), field.rejects])
        return dataclasses.replace(field, rejects=rejects)

    def _field(self, name: str, columns: list[Column], clean: Clean, is_typed: bool) -> CleanField:
        field = _settings(self.spec, name)
        # In any other field of text, a list stays whole, so that no item is lost to the first.
        takes_lists = name in self.spec.merge.key_fields or not field.kind.is_free_text or len(columns) > 1
        takes_lists = (takes_lists or bool(field.split)) and is_typed and name not in (self.source.id, "last_seen")
        takes_lists = takes_lists and not field.refers_to
        if field.split or len(columns) > 1 or (takes_lists and lists.has_lists(columns[0])):
            return self._several(name, *taken_apart(columns, field, takes_lists), clean)
        [written] = columns
        own_columns = {}
        cleaned = clean(written, field, None)
        date_format = field.date_format or self.source.date_format
        if name == "last_seen" and (has_time := _has_time_of_day(written, date_format)).any():
            moments = clean(written, field.model_copy(update={"type": "timestamp"}), None).values
            own_columns[SEEN_AT] = arrays.only(moments, has_time)
        return CleanField(written, cleaned.values, rejected_values(name, written, cleaned.reason), own_columns)

    def _several(self, name: str, rows: Ints, written: pa.Array, clean: Clean) -> CleanField:
        if self._is_key(name) and has_objects(written):
            raise MergeError(
                f"{self.raw.name}: '{name}' is a list of objects, which is no key. Map its column to another field, "
                f"and compute this one, as in `{name}: json_extract_string(FIELD, '$[*].value')`."
            )
        cleaned = clean(written, _settings(self.spec, name), rows)
        first, others = first_and_others(rows, cleaned.values, self.count)
        rejects = rejected_values(name, written, cleaned.reason, rows)
        return CleanField(take(written, first), take(cleaned.values, first), rejects, {others_column(name): others})

    def _column(self, name: str, position: int) -> Column:
        as_numbers = self.raw.numbers if self.spec.field(name).kind.is_numeric else None
        return as_numbers(position) if as_numbers else self.raw.table.column(position)

    def _is_key(self, name: str) -> bool:
        return name in self.spec.merge.key_fields or name == self.source.id

    def _with_examples(self, name: str, column: Column) -> Column:
        values = [value for (i, _), value in self.raw.examples.items() if i in self.positions.get(name, ())]
        return stack([column, pa.array(values, arrays.TEXT)]) if values else column

    def _refuse_mangled_key(self, name: str, field: Field, column: Column, rows: Ints | None) -> None:
        is_exact_key = name in (*self.spec.merge.match_fields, self.source.id)
        if is_exact_key and field.kind.is_exact and (found := first_mangled_key(column)) is not None:
            raise MergeError(
                f"{self._place(name, found, rows)}: the key {self.spec.shown(name, column[found])} has lost digits, "
                "as when a spreadsheet takes a long code for a number. Export the file again with that column as text."
            )

    def _place(self, name: str, value: int, rows: Ints | None) -> str:
        header = " or ".join(self.raw.table.column_names[i] for i in self.positions.get(name, ())) or name
        return f"{self.raw.at_row(value if rows is None else int(rows[value]))}: column '{header}'"

    def _error_cells(self, name: str) -> pa.Table:
        """An error cell or a NaN is listed with what stood there, unless that is among the field's `null_values`."""
        field = _settings(self.spec, name)
        positions = self.positions.get(name, ())
        means_empty = {value.lower() for value in field.null_values}
        errors = [(row, text) for i, row, text in self.raw.errors if i in positions and text.lower() not in means_empty]
        reason = np.full(len(errors), REASONS.index("error" if field.kind.is_free_text else "type"))
        written = pa.array([text for _, text in errors], arrays.TEXT)
        return rejected_values(name, written, reason, np.array([row for row, _ in errors], np.int32))


def find_examples(spec: Spec, source: Source, raw: RawTable) -> Examples:
    """For each column of dates or numbers, and each way of writing those, a value that fits only that way."""
    found: dict[tuple[int, str], str] = {}
    for name, i in headers.assign_fields(spec, source, raw.table.column_names, raw.at_header()).items():
        kind = _settings(spec, name).kind
        if arrays.is_text(raw.table.column(i).type) and not kind.is_text:
            text = pc.utf8_trim_whitespace(as_text(pc.unique(raw.table.column(i))))
            found |= {(i, way): value for way, value in examples(text, kind.readings(text)).items()}
    return found


def _without_the_future(spec: Spec, name: str, field: CleanField, date: dt.date) -> CleanField:
    """A version that is dated 2062 by mistake would outrank every later change, and the row's deletion too."""
    times = arrays.plain(field.values)
    if pa.types.is_timestamp(times.type) and times.type.tz:
        times = pc.local_timestamp(times.cast(pa.timestamp(times.type.unit, spec.timezone)))
    if not (pa.types.is_timestamp(times.type) or pa.types.is_date(times.type)):
        return field
    is_future = arrays.mask(pc.greater(times.cast(pa.date32()), date + dt.timedelta(1)))
    rejects = rejected_values(name, field.written, np.where(is_future, REASONS.index("future"), -1))
    values = arrays.only(field.values, ~is_future)
    return dataclasses.replace(field, values=values, rejects=pa.concat_tables([field.rejects, rejects]))


def _settings(spec: Spec, name: str) -> Field:
    return spec.field(name).model_copy(update={"type": "date"}) if name == "last_seen" else spec.field(name)


def _has_time_of_day(column: pa.ChunkedArray, date_format: str | None) -> Mask:
    if pa.types.is_timestamp(column.type):
        # pandas and spreadsheets hold a plain date as midnight, in no zone.
        is_midnight = arrays.mask(pc.equal(pc.floor_temporal(column, unit="day"), column))
        return arrays.filled(column) & (bool(column.type.tz) | ~is_midnight)
    has_hours = "%H" in (date_format or "")
    if not arrays.is_text(column.type) or not (has_hours or may_hold(column, ":")):
        return np.zeros(len(column), bool)
    sign_of_time = r":|\d{9}" if has_hours else ":"
    return arrays.mask(pc.match_substring_regex(as_text(column), sign_of_time))


def _has_text(column: pa.ChunkedArray) -> bool:
    """A spreadsheet often saves empty, nameless columns beside the table."""
    return bool(pc.any(pc.not_equal(pc.utf8_trim_whitespace(as_text(column)), "")).as_py())


def _spelling(spec: Spec, source: Source, raw: RawTable, columns: dict[str, Column]) -> Spelling:
    def columns_of(family: type) -> Sequence[pa.Array]:
        chosen = [column for name, column in columns.items() if isinstance(_settings(spec, name).kind, family)]
        return [pc.utf8_trim_whitespace(as_text(pc.unique(c))) for c in chosen if arrays.is_text(c.type)]

    century = Century((raw.date if raw.date and raw.date > dt.date.min else spec.today()).year, source.century_start)
    return Spelling(
        spec.timezone,
        source.decimal_mark,
        source.date_format,
        raw.plain_is_point,
        columns_of,
        century,
        source.timezone,
    )
