"""What people type where they have no key, such as N/A or 000-00-0000. Taken for a key, it would join strangers."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns.arrays import Mask, filled, is_text, mask
from merge_pipeline.columns.text import has_any_of, is_ascii, visible

_WORDS = r"#?N/A|NULL|NONE|UNKNOWN|TBD|PENDING|\\N"
_GAP = r"[-./ ()+]*"
_FEWEST_NINES = 9  # fewer can be a real number, as a run of any other digit can
# With one point, zeros are a number such as 0.00. With any other mark, or with several, they are a form left blank.
_ZEROS = rf"00+|{_GAP}0[0.]*[-/ ()][-./ ()0]*0|0+(?:\.0+){{2,}}"
_RUNS = rf"(?:{_GAP}9){{{_FEWEST_NINES},}}|(?:{_GAP}X){{3,}}"
PLACEHOLDER = rf"(?i)^(?:{_WORDS}|{_ZEROS}|{_RUNS}|[^\pL\pN]+)$"
_IN_ASCII = PLACEHOLDER.replace(r"\pL\pN", "A-Z0-9")  # which is far quicker to compile


def is_placeholder(values: pa.Array) -> Mask:
    if pa.types.is_integer(values.type) and values.type.bit_width >= 32:
        nines = [10**digits - 1 for digits in range(_FEWEST_NINES, 19)]
        return mask(pc.is_in(values.cast(pa.int64(), safe=False), pa.array(nines)))
    if not is_text(values.type):
        return np.zeros(len(values), bool)
    # None has a digit from 1 to 8, as most keys do, which spares those the pattern.
    suspects = filled(values) & ~has_any_of(values, b"12345678")
    if suspects.any():
        texts = visible(values.filter(suspects))
        pattern = _IN_ASCII if is_ascii(texts) else PLACEHOLDER
        suspects[suspects] = mask(pc.match_substring_regex(texts, f"^$|{pattern}"))
    return suspects
