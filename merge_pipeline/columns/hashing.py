"""64-bit hashes of whole columns. Golden ids are made of them, so their values must never change.

Arrow has no such kernel, and the dataframe libraries do not promise the same hash in their next version.
"""

import contextlib
import functools
import hashlib

import numpy as np
import pyarrow as pa

from merge_pipeline.columns.arrays import TEXT, Hashes, Ints, filled, whole
from merge_pipeline.columns.text import as_text, raw_bytes

_BLOCK = 1 << 15  # rows hashed together, so that their intermediates stay in the processor's cache
_LOW_BYTES = np.array([(1 << 8 * n) - 1 for n in range(9)], np.uint64)


def mix(hashes: Hashes, more: Hashes | Ints | int) -> Hashes:
    """Fold `more` into each hash, with the SplitMix64 finaliser."""
    mixed = hashes * np.uint64(0x9E3779B97F4A7C15)
    mixed += np.asarray(more).astype(np.uint64, copy=False)
    for start in range(0, len(mixed), _BLOCK):
        block = mixed[start : start + _BLOCK]
        for shift, multiplier in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
            block ^= block >> np.uint64(shift)
            block *= np.uint64(multiplier)
        block ^= block >> np.uint64(31)
    return mixed


def hash_word(word: str) -> int:
    return int.from_bytes(hashlib.sha256(word.encode()).digest()[:8])


def hash_values(column: pa.Array) -> Hashes:
    """The hash of each value's text. Null gives 0."""
    column = whole(column)
    if pa.types.is_dictionary(column.type):
        return np.append(hash_values(column.dictionary), np.uint64(0))[column.indices.fill_null(-1).to_numpy()]
    hashes = np.zeros(len(column), np.uint64)
    if column.null_count < len(column):
        data, offsets = raw_bytes(as_text(column))
        for start in range(0, len(column), _BLOCK):
            hashes[start : start + _BLOCK] = _hash_block(data, offsets[start : start + _BLOCK + 1])
    if column.null_count:
        hashes *= filled(column)
    return hashes


def hash_cells(name: str, column: pa.Array | pa.ChunkedArray) -> Hashes:
    """The hash of each value with its column's name and type. Null gives 0, so a sum over columns hashes a row."""
    column = whole(column)
    if pa.types.is_dictionary(column.type):
        return np.append(hash_cells(name, column.dictionary), np.uint64(0))[column.indices.fill_null(-1).to_numpy()]
    if column.null_count == len(column):
        return np.zeros(len(column), np.uint64)
    if pa.types.is_decimal(column.type):  # whose scale is that of the day's longest fraction
        with contextlib.suppress(pa.ArrowInvalid):
            column = column.cast(pa.decimal128(38, 18))
    salt = hash_word(f"{name} {column.type}")
    if column.type == TEXT or pa.types.is_boolean(column.type):
        hashes = mix(hash_values(column), salt)
    else:
        width = column.type.byte_width
        words = np.frombuffer(
            column.buffers()[1], f"u{min(width, 8)}", len(column) * max(width // 8, 1), column.offset * width
        )
        first, *others = words.reshape(len(column), -1).T
        hashes = functools.reduce(mix, others, mix(first.astype(np.uint64, copy=False), salt))
    return hashes * filled(column) if column.null_count else hashes


def _hash_block(data: Ints, offsets: Ints) -> Hashes:
    padded = np.concatenate([data[offsets[0] : offsets[-1]], np.zeros(8, np.uint8)])
    word_at = np.ndarray(len(padded) - 7, "<u8", padded.data, strides=(1,))
    position, left = offsets[:-1] - offsets[0], np.diff(offsets)
    if (width := int(left[0])) and (left == width).all():  # as with most codes: then no word needs looking up
        hashes = np.repeat(mix(np.ones(1, np.uint64), width), len(left))
        for at in range(0, width, 8):
            hashes = mix(hashes, word_at[at::width][: len(left)] & _LOW_BYTES[min(width - at, 8)])
        return hashes
    hashes = mix(np.ones(len(left), np.uint64), left)
    rows = np.flatnonzero(left)
    position, left, running = position[rows], left[rows], hashes[rows]
    while len(rows):
        running = mix(running, word_at[position] & _LOW_BYTES[np.minimum(left, 8)])
        position, left = position + 8, left - 8
        if not (going := left > 0).all():
            hashes[rows] = running
            rows, position, left, running = rows[going], position[going], left[going], running[going]
    return hashes
