"""One field of the rows that are compared."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from merge_pipeline.columns import arrays, encoding, groups
from merge_pipeline.columns.arrays import NONE, Ints, Mask
from merge_pipeline.fields.base import FieldType
from merge_pipeline.fields.comparing import LEVELS, Values
from merge_pipeline.sources import keys
from merge_pipeline.spec import Field

EQUAL = len(LEVELS) - 1
NO_VALUE = len(LEVELS)


@dataclass(frozen=True)
class ComparedField(Values):
    name: str
    kind: FieldType
    codes: Ints  # for each row, its distinct value, or NONE

    @classmethod
    def of(cls, name: str, column: pa.Array, field: Field, is_repeat: Mask | None = None) -> "ComparedField":
        """`is_repeat` marks the rows that two others are just like. Sending a record often does not make it common."""
        text = arrays.by_distinct(column, lambda values: keys.comparable(values, field, composed=True))
        codes = encoding.encode(text)
        filled = np.flatnonzero(codes != NONE)
        first = groups.first(codes[filled], filled, groups.size(codes))
        counts = groups.tally(codes if is_repeat is None else codes[~is_repeat], len(first))[:-1]
        return cls(arrays.plain(column.take(first)), text.take(first), counts, name, field.kind, codes)

    @property
    def information(self) -> float:
        """In bits, how unlikely it is that two rows agree by chance."""
        shares = self.counts / max(self.counts.sum(), 1)
        return float(-np.log2((shares**2).sum() or 1))

    def levels(self, left: Ints, right: Ints) -> Ints:
        """For pairs of rows, an index into LEVELS, or NO_VALUE."""
        ours = self.codes[left]
        theirs = self.codes[right]
        levels = np.where((ours == NONE) | (theirs == NONE), np.int8(NO_VALUE), np.int8(EQUAL))
        if len(differ := np.flatnonzero((levels == EQUAL) & (ours != theirs))):
            levels[differ] = self.kind.levels(self, ours[differ], theirs[differ])
        return levels
