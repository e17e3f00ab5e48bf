"""Cleaning one column: what is empty, what is rejected, and why."""

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns import groups
from merge_pipeline.columns.arrays import (
    TEXT,
    Ints,
    by_distinct,
    filled,
    is_text,
    negative_where_null,
    only,
    plain,
    whole,
)
from merge_pipeline.columns.text import as_text, fold_case, matching, may_hold, trimmed, visible
from merge_pipeline.errors import AmbiguousError
from merge_pipeline.fields.base import type_name
from merge_pipeline.fields.spelling import Spelling
from merge_pipeline.fields.types.dates import dates_in_calendar
from merge_pipeline.sources.keys import comparable
from merge_pipeline.spec import Field

REASONS = ("placeholder", "type", "pattern", "lost_digits", "error", "expression", "future")
_SAMPLE = 20_000


@dataclass(frozen=True)
class Cleaned:
    values: pa.Array
    reason: Ints  # for each row, an index into REASONS, or -1


def clean_column(
    column: pa.Array | pa.ChunkedArray,
    field: Field,
    is_key: bool,
    spelling: Spelling,
    replacements: Mapping[str, str | None] | None = None,
) -> Cleaned:
    column = _compact(column)
    if replacements:
        column = pc.dictionary_encode(by_distinct(column, lambda values: _replaced(values, replacements)))
    if not pa.types.is_dictionary(column.type):
        return _clean(column, field, is_key, spelling)
    written = _storable(column.dictionary)
    if not field.kind.is_text:  # a value that no row uses must not count as evidence of a spelling
        written = only(written, groups.among(np.arange(len(written)), negative_where_null(column.indices)))
    distinct = _clean(written, field, is_key, spelling)
    reason = np.full(len(column), -1, np.int8)
    if (distinct.reason >= 0).any():
        reason = pa.array(distinct.reason).take(column.indices).fill_null(-1).to_numpy()
    values = pc.dictionary_encode(distinct.values) if is_text(distinct.values.type) else distinct.values
    if is_text(values.type) and values.dictionary.equals(written):
        return Cleaned(pa.DictionaryArray.from_arrays(column.indices.cast(pa.int32()), written, safe=False), reason)
    return Cleaned(values.take(column.indices), reason)


def _compact(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Repetitive text as a dictionary, so that each distinct value is cleaned and stored once."""
    if pa.types.is_dictionary(column.type):
        column = whole(column)
        return column if pa.types.is_signed_integer(column.type.index_type) else _compact(plain(column))
    if is_text(column.type) and len(column) > _SAMPLE:
        column = column.cast(TEXT) if column.type == pa.string_view() else column
        sample = column[:_SAMPLE].drop_null()
        if len(pc.unique(sample)) * 2 <= len(sample):
            return whole(pc.dictionary_encode(column))
    return _storable(column)


def _storable(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Text for whatever is not a number, a truth value or a time."""
    kind = column.type
    if is_text(kind):
        return whole(column.cast(TEXT))
    if pa.types.is_date(kind):
        return dates_in_calendar(whole(column.cast(pa.date32(), safe=False)))
    if pa.types.is_floating(kind):
        floats = whole(column) if kind == pa.float64() else as_text(column).cast(pa.float64())
        return only(floats, pc.invert(pc.is_nan(floats)))
    if pa.types.is_decimal(kind) and kind.bit_width < 128:
        return whole(column.cast(pa.decimal128(kind.precision, kind.scale)))
    tests = (pa.types.is_integer, pa.types.is_decimal, pa.types.is_boolean, pa.types.is_timestamp, pa.types.is_null)
    return whole(column) if any(test(kind) for test in tests) else as_text(column)


def _clean(values: pa.Array, field: Field, is_key: bool, spelling: Spelling) -> Cleaned:
    reason = np.full(len(values), -1, np.int8)

    def rejecting(why: str, before: pa.Array, after: pa.Array) -> pa.Array:
        if after.null_count > before.null_count:
            reason[filled(before) & ~filled(after)] = REASONS.index(why)
        return after

    if is_text(values.type):
        values = trimmed(values)
        if not field.kind.is_free_text:  # text stays as written, since some scripts need invisible joiners
            values = visible(values)
        values = only(values, pc.not_equal(pc.binary_length(values), 0))
    if field.null_values:
        values = _without(values, field.null_values)
    if is_key and field.placeholders is not None:
        values = rejecting("placeholder", values, _without(values, field.placeholders))
    elif is_key:
        values = rejecting("placeholder", values, only(values, ~field.kind.is_placeholder(values)))
    if is_text(values.type) and may_hold(values, "\\"):  # \N is how databases dump a null
        values = only(values, pc.not_equal(values, "\\N"))
    if is_key and field.kind.is_exact and (has_lost_digits := _has_lost_digits(values)) is not None:
        values = rejecting("lost_digits", values, only(values, pc.invert(has_lost_digits)))
    written = values
    values = rejecting("type", values, field.kind.parse(values, spelling))
    if field.null_values:
        values = _without_equals(values, field.null_values, field, spelling)
    if is_key and field.placeholders:
        values = rejecting("placeholder", values, _without_equals(values, field.placeholders, field, spelling))
    if field.pattern:
        text = as_text(values if is_text(values.type) else written)
        values = rejecting("pattern", values, only(values, matching(text, field.pattern).is_valid()))
    return Cleaned(values, reason)


def _replaced(values: pa.Array, replacements: Mapping[str, str | None]) -> pa.Array:
    text = pc.utf8_trim_whitespace(as_text(values))
    listed = pa.array(replacements.keys(), TEXT)
    found = pc.coalesce(pc.index_in(text, listed), pc.index_in(fold_case(text), fold_case(listed)))
    return pc.if_else(found.is_valid(), pa.array(replacements.values(), TEXT).take(found), text)


def first_mangled_key(column: pa.Array | pa.ChunkedArray) -> int | None:
    suspect = _has_lost_digits(column)
    return row if suspect is not None and (row := pc.index(suspect, True).as_py()) >= 0 else None


def _has_lost_digits(column: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray | None:
    """Whether a spreadsheet or a float has rounded each code, as in 1.23E+15. None, if that cannot be."""
    if pa.types.is_floating(column.type):
        return pc.greater(pc.abs(column), 2.0**53)
    if is_text(column.type) and may_hold(column, "+"):
        return pc.match_substring_regex(as_text(column), r"^\s*\d([.,]\d+)?[eE]\+\d\d+\s*$")
    return None


def _without(values: pa.Array, unwanted: tuple[str, ...]) -> pa.Array:
    listed = fold_case(visible(pa.array(unwanted, TEXT)))
    return only(values, pc.invert(pc.is_in(fold_case(visible(as_text(values))), listed)))


def _without_equals(values: pa.Array, unwanted: tuple[str, ...], field: Field, spelling: Spelling) -> pa.Array:
    """In any spelling. As a date, 1900-01-01 00:00:00 is 1900-01-01, and a phone is itself with or without brackets."""
    if is_text(values.type) and (field.normalize or field.kind.has_own_key_form):
        ours, theirs = (fold_case(comparable(text, field)) for text in (values, pa.array(unwanted, TEXT)))
        return only(values, pc.invert(pc.is_in(ours, theirs.drop_null())))
    if (kind := type_name(values.type)) in (None, "boolean"):  # where 0 as a null value must not take `no` with it
        return values
    typed = field.model_copy(update={"type": field.type or kind}).kind
    listed = []
    for written in unwanted:
        with contextlib.suppress(AmbiguousError):  # then only its own spelling counts
            listed += as_text(typed.parse(pa.array([written], TEXT), spelling)).drop_null().to_pylist()
    return only(values, pc.invert(pc.is_in(as_text(typed.parse(values, spelling)), pa.array(listed, TEXT))))
