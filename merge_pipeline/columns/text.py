"""The one text form of a value, whatever its type."""

import contextlib
import json
import re
from collections.abc import Callable, Collection
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns.arrays import (
    TEXT,
    Hashes,
    Ints,
    Mask,
    only,
    plain,
    spans,
    stored_values,
    value_type,
)
from merge_pipeline.columns.loops import loop

# Formatting marks, such as a zero-width space or a change of direction, then variation selectors and control codes.
_INVISIBLE = r"[\p{Cf}\x{fe00}-\x{fe0f}\x{e0100}-\x{e01ef}\x00-\x08\x0e-\x1f\x7f]"
_CONTROL = r"[\x00-\x08\x0e-\x1f]"
WORD_BYTES = 8
_BYTES_AT_ONCE = 1 << 24
_SPACES = r"[\s\p{Z}\x0b\x85]+"


def as_text(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """The integer 7, the float 7.0 and the decimal 7.00 all give `7`."""
    column = plain(column)
    kind = column.type
    if kind == TEXT:
        return column
    if pa.types.is_nested(kind):
        return rewrite(column, lambda value: json.dumps(value, default=str, ensure_ascii=False))
    if isinstance(kind, pa.BaseExtensionType) or pa.types.is_duration(kind) or pa.types.is_interval(kind):
        return rewrite(column, str)
    if pa.types.is_binary(kind) or pa.types.is_large_binary(kind):
        return _bytes_as_text(column)
    if pa.types.is_fixed_size_binary(kind):
        return rewrite(column, bytes.hex)
    text = column.cast(TEXT)
    if pa.types.is_floating(kind) or pa.types.is_decimal(kind):
        text = without_exponent(text)
    if pa.types.is_decimal(kind) or pa.types.is_timestamp(kind) or pa.types.is_time(kind):
        text = pc.replace_substring_regex(text, r"(?:\.0*|(\.\d*[1-9])0*)(Z|[+-]\d+)?$", r"\1\2")
    return text


def _bytes_as_text(column: pa.Array) -> pa.Array:
    """Older writers do not mark their text as text. Bytes that are not printable UTF-8 are spelled in hexadecimal."""

    def spell(value: bytes) -> str:
        text = value.decode(errors="replace")
        return value.hex() if re.search(f"{_CONTROL}|\ufffd", text) else text

    with contextlib.suppress(pa.ArrowInvalid):
        if not pc.any(pc.match_substring_regex(text := column.cast(TEXT), f"{_CONTROL}|\ufffd")).as_py():
            return text
    return rewrite(column, spell)


def texts(column: pa.Array | pa.ChunkedArray) -> list[str | None]:
    """Values as people expect them: decimals keep their places."""
    column = plain(column)
    return (without_exponent(column.cast(TEXT)) if pa.types.is_decimal(column.type) else as_text(column)).to_pylist()


def without_exponent(numbers: pa.Array) -> pa.Array:
    scientific = pc.match_substring(numbers, "e", ignore_case=True).fill_null(False)
    if not scientific.true_count:
        return numbers
    spelled_out = rewrite(numbers.filter(scientific), lambda number: format(Decimal(number), "f"))
    return pc.replace_with_mask(numbers, scientific, spelled_out)


def rewrite(column: pa.Array, spell: Callable[..., str | None]) -> pa.Array:
    """A Python function on each value, for the rare forms that Arrow has no kernel for."""
    values = (value for span in spans(len(column)) for value in column[span].to_pylist())  # not all at once
    return pa.array((None if value is None else spell(value) for value in values), TEXT, size=len(column))


def join(*parts: pa.Array | str, separator: str = "", skip_nulls: bool = False) -> pa.Array:
    pieces = [pa.scalar(part, TEXT) if isinstance(part, str) else as_text(part) for part in parts]
    if not skip_nulls:
        return pc.binary_join_element_wise(*pieces, pa.scalar(separator, TEXT))
    joined = pieces[0]
    for piece in pieces[1:]:
        joined = pc.coalesce(join(joined, piece, separator=separator), joined, piece)
    return joined


def matching(text: pa.Array, pattern: str) -> pa.Array:
    """The values that match in full, and null for the others."""
    return only(text, pc.match_substring_regex(text, f"^(?:{pattern})$"))


def fold_case(text: pa.Array) -> pa.Array:
    if is_ascii(text):
        return ascii_upper(text)
    return pc.utf8_upper(pc.replace_substring(pc.utf8_lower(text), "ß", "ss"))


def ascii_upper(text: pa.Array) -> pa.Array:
    """Most codes have no small letter, which spares them a copy."""
    return text if own_bytes(text).max(initial=0) < ord("a") else pc.ascii_upper(text)


def trimmed(text: pa.Array) -> pa.Array:
    """Most codes have no space, which spares them a copy."""
    has_no_space = own_bytes(text).min(initial=255) > ord(" ") and is_ascii(text)
    return text if has_no_space else pc.utf8_trim_whitespace(text)


def visible(text: pa.Array) -> pa.Array:
    """The text without invisible characters or outer spaces, and with each run of spaces as one."""
    data = own_bytes(text)
    lowest = data.min(initial=255)
    if lowest >= ord(" ") and data.max(initial=0) <= ord("~"):  # as most keys are, which spares them the patterns
        if lowest > ord(" "):
            return text
        if not pc.match_substring(text, "  ").true_count:
            return pc.ascii_trim_whitespace(text)
    text = pc.replace_substring_regex(text, _INVISIBLE, "")
    return pc.ascii_trim_whitespace(pc.replace_substring_regex(text, _SPACES, " "))


def is_ascii(text: pa.Array) -> bool:
    return bool(own_bytes(text).max(initial=0) < 128)


def own_bytes(text: pa.Array) -> Ints:
    """Those of its own values. A slice shares its buffer with the rest of the column."""
    data, offsets = raw_bytes(text)
    return data[offsets[0] : offsets[-1]]


def raw_bytes(text: pa.Array) -> tuple[Ints, Ints]:
    """The bytes of a column of text, and where in them each value starts. One more offset ends the last."""
    text = text if text.type == TEXT else text.cast(TEXT)
    offsets = np.frombuffer(text.buffers()[1] or bytes(8), np.int64)[text.offset : text.offset + len(text) + 1]
    data = np.frombuffer(text.buffers()[2] or b"", np.uint8)
    offsets.flags.writeable = data.flags.writeable = False  # or each loop would be compiled both ways
    return data, offsets


def as_words(data: Ints) -> Hashes:
    """For each byte, the eight that start there, as one number. No word starts in the last seven bytes."""
    return np.ndarray(max(len(data) - WORD_BYTES + 1, 0), "<u8", data.data, strides=(1,))


def may_hold(column: pa.Array | pa.ChunkedArray, character: str) -> bool:
    """False if no value has the character. That is far quicker to tell than which ones have it."""
    if value_type(column.type) == pa.string_view():  # whose short values lie in no buffer of text
        return True
    chunks = stored_values(column)
    buffers = {(data.address, data.size): data for chunk in chunks for data in chunk.buffers()[2:] if data}
    all_bytes = (np.frombuffer(data, np.uint8) for data in buffers.values())  # once, though chunks may share them
    pieces = (
        some[start : start + _BYTES_AT_ONCE] for some in all_bytes for start in range(0, len(some), _BYTES_AT_ONCE)
    )
    byte = ord(character)
    return any(piece.min() <= byte <= piece.max() and byte in piece for piece in pieces)


def has_any_of(text: pa.Array, wanted: Collection[int]) -> Mask:
    """For each value, whether one of its bytes is wanted. It takes a fifth of a regular expression's time."""
    data, offsets = raw_bytes(text)
    is_wanted = np.zeros(256, bool)
    is_wanted[list(wanted)] = True
    found = np.zeros(len(text), bool)
    _find_bytes(found, offsets, data, is_wanted)
    return found


@loop
def _find_bytes(found: Mask, offsets: Ints, data: Ints, is_wanted: Mask) -> None:
    for row in range(len(found)):
        for position in range(offsets[row + 1] - 1, offsets[row] - 1, -1):  # codes differ most at their ends
            if is_wanted[data[position]]:
                found[row] = True
                break
