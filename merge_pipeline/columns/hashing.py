"""64-bit hashes of whole columns. Golden ids are made of them, so their values must never change.

Arrow has no such kernel, and the dataframe libraries do not promise the same hash in their next version.
"""

import contextlib
import hashlib

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns.arrays import TEXT, Hashes, Ints, Mask, filled, negative_where_null, raw_numbers, whole
from merge_pipeline.columns.loops import inner, loop
from merge_pipeline.columns.text import WORD_BYTES, as_text, as_words, raw_bytes


def mix(hashes: Hashes, more: Hashes | Ints | int) -> Hashes:
    """Fold `more` into each hash."""
    mixed = np.empty(len(hashes), np.uint64)
    _mix_each(hashes, np.broadcast_to(np.asarray(more).astype(np.uint64, copy=False), len(hashes)), mixed)
    return mixed


def hash_word(word: str) -> int:
    return int.from_bytes(hashlib.sha256(word.encode()).digest()[:8])


def hash_values(column: pa.Array) -> Hashes:
    """The hash of each value's text. Null gives 0."""
    column = whole(column)
    if pa.types.is_dictionary(column.type):
        return np.append(hash_values(column.dictionary), np.uint64(0))[negative_where_null(column.indices)]
    hashes = np.zeros(len(column), np.uint64)
    if column.null_count < len(column):
        data, offsets = raw_bytes(as_text(column))
        if len(data) < WORD_BYTES:
            data = np.pad(data, (0, WORD_BYTES))
        _hash_texts(hashes, filled(column), as_words(data), offsets)
    return hashes


def add_cell_hashes(totals: Hashes, name: str, column: pa.Array | pa.ChunkedArray) -> None:
    """Add the hash of each value with its column's name and type. Null adds 0. Over all columns, that hashes a row."""
    column = whole(column)
    if column.null_count == len(column):
        return
    if pa.types.is_dictionary(column.type):
        of_distinct = np.zeros(len(column.dictionary), np.uint64)
        add_cell_hashes(of_distinct, name, column.dictionary)
        _add_looked_up(totals, filled(column), raw_numbers(column.indices.cast(pa.int32())), of_distinct)
        return
    if pa.types.is_decimal(column.type):  # whose scale is that of the day's longest fraction
        with contextlib.suppress(pa.ArrowInvalid):
            column = column.cast(pa.decimal128(38, 18))
    salt = np.uint64(hash_word(f"{name} {column.type}"))
    _add_mixed(totals, filled(column), _words_of_each(column), salt)


def _words_of_each(column: pa.Array) -> Hashes:
    """A row of 64-bit numbers for each value: its own bytes where all have one width, and otherwise its hash."""
    if pa.types.is_large_list(column.type):
        column = pc.binary_join(column, pa.scalar("\0", TEXT))
    if column.type == TEXT or pa.types.is_boolean(column.type):
        return hash_values(column).reshape(-1, 1)
    width = column.type.byte_width
    data = column.buffers()[1].slice(column.offset * width, len(column) * width)
    return np.frombuffer(data, f"u{min(width, WORD_BYTES)}").astype(np.uint64).reshape(len(column), -1)


@inner
def _mixed(state: np.uint64, more: np.uint64) -> np.uint64:
    """The SplitMix64 finaliser."""
    state = state * np.uint64(0x9E3779B97F4A7C15) + more
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))


@inner
def _word(words: Hashes, start: int, stop: int) -> np.uint64:
    """The bytes from `start`, up to eight of them and none from `stop` on."""
    nearest = min(start, len(words) - 1)  # no word starts in the last seven bytes
    word = words[nearest] >> np.uint64(8 * (start - nearest))
    unwanted_bits = np.uint64(8 * max(WORD_BYTES - (stop - start), 0))
    return (word << unwanted_bits) >> unwanted_bits


@loop
def _mix_each(hashes: Hashes, more: Hashes, mixed: Hashes) -> None:
    for row in range(len(hashes)):
        mixed[row] = _mixed(hashes[row], more[row])


@loop
def _hash_texts(hashes: Hashes, is_filled: Mask, words: Hashes, offsets: Ints) -> None:
    for row in range(len(hashes)):
        if is_filled[row]:
            start = offsets[row]
            stop = offsets[row + 1]
            state = _mixed(np.uint64(1), np.uint64(stop - start))
            while start < stop:
                state = _mixed(state, _word(words, start, stop))
                start += WORD_BYTES
            hashes[row] = state


@loop
def _add_mixed(totals: Hashes, is_filled: Mask, words: Hashes, salt: np.uint64) -> None:
    for row in range(len(totals)):
        state = _mixed(words[row, 0], salt)
        for word in range(1, words.shape[1]):
            state = _mixed(state, words[row, word])
        totals[row] += state * np.uint64(is_filled[row])


@loop
def _add_looked_up(totals: Hashes, is_filled: Mask, indices: Ints, hashes: Hashes) -> None:
    for row in range(len(totals)):
        totals[row] += hashes[np.int64(indices[row]) * is_filled[row]] * np.uint64(is_filled[row])
