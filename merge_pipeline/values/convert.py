"""Giving a column its declared type. A value that does not fit becomes null."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns.arrays import TEXT, Mask, filled, is_number, is_text, mask, only
from merge_pipeline.columns.text import as_text, ascii_upper, has_any_of, matching, own_bytes
from merge_pipeline.errors import AmbiguousError
from merge_pipeline.spec import Field
from merge_pipeline.values import dates, numbers
from merge_pipeline.values.century import ANY_CENTURY, Century

ARROW_TYPES = {
    "text": TEXT,
    "vin": TEXT,
    "integer": pa.int64(),
    "decimal": pa.decimal128(38, 0),
    "float": pa.float64(),
    "boolean": pa.bool_(),
    "date": pa.date32(),
    "timestamp": dates.TIMESTAMP,
}
_TO_NUMBER = {"integer": numbers.to_integer, "decimal": numbers.to_decimal, "float": numbers.to_float}
_TO_TIME = {"date": dates.to_date, "timestamp": dates.to_timestamp}
_TYPE_NAMES = {
    "float": pa.types.is_floating,
    "decimal": is_number,
    "boolean": pa.types.is_boolean,
    "date": pa.types.is_date,
    "timestamp": pa.types.is_timestamp,
}
_TRUE = ["true", "t", "yes", "y", "1"]
_FALSE = ["false", "f", "no", "n", "0"]


@dataclass(frozen=True)
class Spelling:
    """What is known of how a file writes numbers and dates, beyond the column at hand."""

    zone: str = "UTC"
    decimal_mark: str | None = None
    date_format: str | None = None
    plain_is_point: bool = True
    columns_of_type: Callable[[Collection[str]], Iterable[pa.Array]] = lambda types: ()
    century: Century = ANY_CENTURY
    source_zone: str | None = None  # of the times without an offset, if it is not the spec's


def type_name(kind: pa.DataType) -> str | None:
    """The type in which to read a value that is compared with a column of this kind. None for text."""
    return next((name for name, test in _TYPE_NAMES.items() if test(kind)), None)


def convert(values: pa.Array, field: Field, spelling: Spelling) -> pa.Array:
    if field.type is None:
        return values
    if field.type in _TO_NUMBER:
        return _number(values, field, spelling)
    if field.type in _TO_TIME:
        return _time(values, field, spelling)
    text = as_text(values)
    if field.type == "boolean":
        found = pc.index_in(pc.ascii_lower(text), pa.array(_TRUE + _FALSE, TEXT))
        return pc.less(found, len(_TRUE))
    return _vin(text, field.check_digit) if field.type == "vin" else text


def _number(values: pa.Array, field: Field, spelling: Spelling) -> pa.Array:
    to_number = _TO_NUMBER[str(field.type)]
    if values.type == ARROW_TYPES[str(field.type)]:
        return values
    text = as_text(values)
    if not is_text(values.type):
        return to_number(matching(text, numbers.PLAIN))
    if not pc.ascii_is_decimal(text).false_count and (pc.max(pc.binary_length(text)).as_py() or 0) < 19:
        return text.cast(ARROW_TYPES[str(field.type)])
    mark = field.decimal_mark or spelling.decimal_mark
    is_plain = matching(text, numbers.PLAIN).null_count == text.null_count
    if is_plain and (mark == "." or (not mark and spelling.plain_is_point and field.type != "integer")):
        return to_number(text)
    read = {mark: to_number(plain) for mark, plain in numbers.readings(text).items()}
    others = (numbers.readings(column) for column in spelling.columns_of_type(_TO_NUMBER))
    if not mark and is_plain and spelling.plain_is_point and read["."].null_count <= read[","].null_count:
        mark = "."
    return read[mark] if mark else _settle(text, read, others, "decimal_mark")


def _time(values: pa.Array, field: Field, spelling: Spelling) -> pa.Array:
    zone = spelling.zone if field.type == "date" else spelling.source_zone or spelling.zone
    if pa.types.is_date(values.type) or pa.types.is_timestamp(values.type):
        if field.type == "date":
            return dates.date_in(values, zone)
        is_zoned = getattr(values.type, "tz", None)
        return values.cast(dates.TIMESTAMP, safe=False) if is_zoned else dates.from_local(values, zone)
    text = as_text(values)
    century = Century(spelling.century.snapshot_year, field.century_start or spelling.century.start)
    if form := field.date_format or spelling.date_format:
        text = dates.with_format(text, form, century)
    elif matching(text, dates.ISO).null_count > text.null_count:
        if dates.may_start_with_year(text, century.snapshot_year):
            written = text.drop_null()[0].as_py()
            raise AmbiguousError(written, "date_format", [written[2].join(["%y", "%m", "%d"]), dates.DAY_FIRST])
        others = (dates.readings(column) for column in spelling.columns_of_type(_TO_TIME))
        text = _settle(text, dates.readings(text, century), others, "date_format")
    return _TO_TIME[str(field.type)](text, zone)


def _settle(
    text: pa.Array, read: Mapping[str, pa.Array], others: Iterable[Mapping[str, pa.Array]], setting: str
) -> pa.Array:
    """Choose between two readings by the values that fit only one: in this column, or else in the file's others."""
    one, other = read.values()
    differ = pc.not_equal(as_text(one), as_text(other))
    shown = _shown(read)
    if not differ.true_count:
        if len(shown) < 2:
            return read[shown.pop()] if shown else one
        return min(read.values(), key=lambda values: values.null_count)
    shown = shown or set().union(*map(_shown, others))
    if len(shown) != 1:
        raise AmbiguousError(text.filter(differ)[0].as_py(), setting, read)
    return read[shown.pop()]


def made_up_witness(way: str) -> str:
    """One that is nobody's value."""
    return {dates.DAY_FIRST: "31/12/2000", dates.MONTH_FIRST: "12/31/2000", ".": "1,000,000", ",": "1.000.000"}[way]


def witnesses(column: pa.ChunkedArray, field: Field) -> dict[str, str]:
    """For each way of writing the field's type, a value that can be read only in that way."""
    if field.type not in (*_TO_NUMBER, *_TO_TIME):
        return {}
    text = pc.utf8_trim_whitespace(as_text(pc.unique(column)))
    text = text.filter(matching(text, r"\d*" if field.is_numeric else dates.ISO).is_null())
    if field.is_numeric:
        read = {mark: _TO_NUMBER[str(field.type)](plain) for mark, plain in numbers.readings(text).items()}
    else:
        read = dates.readings(text)
    return {choice: text[int(fits.argmax())].as_py() for choice, fits in _fits_alone(read).items() if fits.any()}


def _shown(read: Mapping[str, pa.Array]) -> set[str]:
    return {choice for choice, fits in _fits_alone(read).items() if fits.any()}


def _fits_alone(read: Mapping[str, pa.Array]) -> dict[str, Mask]:
    fits = {choice: filled(values) for choice, values in read.items()}
    fits_both = np.logical_and.reduce(list(fits.values()))
    return {choice: fit & ~fits_both for choice, fit in fits.items()}


_VIN_LETTERS = dict(
    zip(b"0123456789ABCDEFGHJKLMNPRSTUVWXYZ", map(int, "012345678912345678123457923456789"), strict=True)
)
_VIN_VALUES = np.array([_VIN_LETTERS.get(byte, 0) for byte in range(256)], np.int16)
_VIN_WEIGHTS = np.array([8, 7, 6, 5, 4, 3, 2, 10, 0, 9, 8, 7, 6, 5, 4, 3, 2], np.int16)


def _vin(text: pa.Array, check_digit: bool) -> pa.Array:
    text = ascii_upper(text)
    has_other_character = has_any_of(text, set(range(256)) - _VIN_LETTERS.keys())
    vins = only(text, mask(pc.equal(pc.binary_length(text), 17)) & ~has_other_character)
    if not check_digit or vins.null_count == len(vins):
        return vins
    letters = own_bytes(vins.fill_null("0" * 17)).reshape(-1, 17)
    expected = np.frombuffer(b"0123456789X", np.uint8)[_VIN_VALUES[letters] @ _VIN_WEIGHTS % 11]
    return only(vins, letters[:, 8] == expected)
