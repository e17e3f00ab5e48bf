"""One field of the rows that a similarity tier compares: how alike two rows are on it, and whether they agree."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from merge_pipeline.columns import arrays, encoding, groups
from merge_pipeline.columns.arrays import NONE, Ints, Mask
from merge_pipeline.columns.hashing import hash_values
from merge_pipeline.columns.taking import take_numbers
from merge_pipeline.columns.text import as_text, is_ascii
from merge_pipeline.fields.base import FieldType
from merge_pipeline.fields.comparing import ALIKE, LEVELS, Values
from merge_pipeline.sources import keys
from merge_pipeline.spec import Field

EQUAL = len(LEVELS) - 1
NO_VALUE = len(LEVELS)
DIFFER, UNKNOWN, AGREE = -1, 0, 1
_FEWEST_SIGNS = 3  # in a garbled text, of which they are also a tenth


@dataclass(frozen=True)
class ComparedField:
    name: str
    kind: FieldType
    codes: Ints  # for each row, its distinct value, or NONE
    values: Values

    @classmethod
    def of(cls, name: str, column: pa.Array, field: Field, kind: FieldType | None = None) -> "ComparedField":
        kind = kind or field.kind
        # A key's form may take long to work out, so that is done once for each way in which a value is written.
        way, written = _distinct(column if arrays.is_text(column.type) else as_text(column))
        of_ways = keys.comparable(arrays.plain(column.take(written)), field, composed=True)
        code_of_way, first = _distinct(of_ways)
        codes = take_numbers(code_of_way, way, NONE)
        values = arrays.plain(column.take(written[first]))
        texts = of_ways.take(first)
        spellings = _without_garbled(kind.compared(as_text(values), texts), texts)
        return cls(name, kind, codes, Values(values, texts, spellings, groups.tally(codes, len(first))[:-1]))

    @property
    def information(self) -> float:
        """In bits, how unlikely it is that two rows agree by chance."""
        counted = self.values.statistics
        return float(np.log2(counted.rows**2 / counted.equal_pairs)) if counted.rows else 0

    @property
    def is_telling(self) -> bool:
        """A country or a sex is not, since a quarter of all pairs of rows agree on it, or more."""
        counted = self.values.statistics
        return counted.equal_pairs - counted.rows < counted.rows * (counted.rows - 1) / 4

    def strings_of(self, rows: Ints) -> NDArray[np.object_]:
        """Of rows that have a value."""
        return self.values.strings[self.codes[rows]]

    def levels(self, left: Ints, right: Ints) -> Ints:
        """For pairs of rows, an index into LEVELS, or NO_VALUE."""
        ours = self.codes[left]
        theirs = self.codes[right]
        levels = np.where((ours == NONE) | (theirs == NONE), np.int8(NO_VALUE), np.int8(EQUAL))
        if len(differ := np.flatnonzero((levels == EQUAL) & (ours != theirs))):
            levels[differ] = self.kind.levels(self.values, ours[differ], theirs[differ])
        return levels

    def agreement(self, left: Ints, right: Ints, levels: Ints) -> Ints:
        """For pairs of rows with these levels: DIFFER, UNKNOWN or AGREE."""
        agreement = np.select([levels == NO_VALUE, levels >= ALIKE], [UNKNOWN, AGREE], DIFFER).astype(np.int8)
        if len(alike := np.flatnonzero((agreement == AGREE) & (levels != EQUAL))):
            agree = self.kind.agree(self.values, self.codes[left[alike]], self.codes[right[alike]])
            agreement[alike[~agree]] = DIFFER
        return agreement

    def rules_out(self, left: Ints, right: Ints) -> Mask:
        ours = self.codes[left]
        theirs = self.codes[right]
        differ = (ours != theirs) & (ours != NONE) & (theirs != NONE)
        differ[differ] = self.kind.rule_out(self.values, ours[differ], theirs[differ])
        return differ


def _distinct(text: pa.Array) -> tuple[Ints, Ints]:
    """A code for each text, in order of appearance, and where each code first appears."""
    codes = encoding.encode(text.indices if pa.types.is_dictionary(text.type) else text)
    return codes, np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=NONE))


def _without_garbled(spellings: pa.Array, texts: pa.Array) -> pa.Array:
    """Text that was saved in one encoding and read in another is full of signs such as £, so any two look alike.

    A hash takes its place, which is like no other.
    """
    if is_ascii(texts):
        return spellings
    signs = pc.count_substring_regex(texts, r"[^\P{S}\x00-\x7f]").to_numpy()
    is_garbled = (signs >= _FEWEST_SIGNS) & (signs > pc.utf8_length(texts).to_numpy() / 10)
    return pc.if_else(is_garbled, as_text(pa.array(hash_values(texts))), spellings)
