"""Which texts contain a word. Arrow's own search branches on every byte, and takes three times as long."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns.arrays import Ints, Mask, filled, mask
from merge_pipeline.columns.loops import loop
from merge_pipeline.columns.text import raw_bytes

_WINDOW_BYTES = 8


def contains(texts: pa.Array, word: str) -> Mask:
    """The word's last eight bytes are looked for first, as one number. Arrow confirms what they find."""
    end = word.encode()[-_WINDOW_BYTES:]
    has_it = np.empty(len(texts), bool)
    _find_end(*raw_bytes(texts), np.uint64(int.from_bytes(end)), np.uint64(256 ** len(end) - 1), has_it)
    has_it &= filled(texts)
    if end != word.encode() or 0 in end:
        has_it[has_it] = mask(pc.match_substring(texts.filter(has_it), word))
    return has_it


@loop
def _find_end(data: Ints, offsets: Ints, end: np.uint64, bits_of_end: np.uint64, has_it: Mask) -> None:
    for row in range(len(has_it)):
        window = np.uint64(0)
        is_found = False
        for byte in data[offsets[row] : offsets[row + 1]]:
            window = (window << np.uint64(8)) | np.uint64(byte)
            is_found |= (window & bits_of_end) == end
        has_it[row] = is_found
