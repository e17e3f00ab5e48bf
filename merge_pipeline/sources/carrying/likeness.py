"""Whether two rows of a source describe the same thing, judged without their keys.

vin  model  dealer
V12  Mesa   Oak Motors Inc.
V21  Mesa   OAK MOTORS INC     alike the first, so V12 may have been a typo
V30  Brio   Oak Motors Inc.    alike neither
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns.arrays import Hashes, Ints, is_text, plain
from merge_pipeline.columns.hashing import hash_values, hash_word, mix
from merge_pipeline.columns.text import fold_case
from merge_pipeline.records.tables import fields_in
from merge_pipeline.spec import Source, Spec

FEWEST_VALUES = 2


def likeness(spec: Spec, source: Source, rows: pa.Table, chosen: Ints) -> Hashes:
    """A hash that is equal for rows that are alike. It is 0 for a row with too few values to be alike any other."""
    # What every row of a source has in common says nothing about one of them, and nor does what no two rows share.
    unused = {*spec.merge.match_fields, *source.constants, source.source_column, source.id, source.modified_at}
    hashes = np.zeros(len(chosen), np.uint64)
    counts = np.zeros(len(chosen), np.int32)
    for field in fields_in(rows.column_names) if len(chosen) else ():
        if field not in unused:
            values = bare_hashes(rows[field].take(chosen))
            hashes += mix(values, hash_word(field)) * (values != 0)
            counts += values != 0
    return hashes * (counts >= FEWEST_VALUES)


def bare_hashes(column: pa.Array | pa.ChunkedArray) -> Hashes:
    """Of each value apart from case, spacing and punctuation, and 0 where nothing else is left."""
    values = plain(column)
    if is_text(values.type):
        letters = pc.replace_substring_regex(pc.utf8_normalize(values, "NFD"), r"[\pP\pZ\pC]+", "")
        values = pc.if_else(pc.equal(letters, ""), None, fold_case(letters))
    return hash_values(values)
