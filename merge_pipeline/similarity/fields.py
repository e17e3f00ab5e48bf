"""One field of the rows that are compared."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from rapidfuzz import distance, process

from merge_pipeline.columns import arrays, encoding, groups
from merge_pipeline.columns.arrays import NONE, Floats, Ints, Mask
from merge_pipeline.members import keys
from merge_pipeline.similarity.tokens import Vectors, tokens_of
from merge_pipeline.spec import Field
from merge_pipeline.spec.weights import LEVELS

EQUAL = len(LEVELS) - 1
NO_VALUE = len(LEVELS)
# Where each level after the first begins. For text, by similarity; for amounts, by the share of values not between.
_BY_SIMILARITY = np.array([0.3, 0.45, 0.6, 0.7, 0.79, 0.87])
_BY_NEARNESS = np.array([0.6, 0.8, 0.9, 0.96, 0.99, 0.997])
_SHORTEST_CODE = 5  # digits. A whole number or a date of so many may be mistyped, as text is
_WORTH_THREADS = 20_000  # pairs
_SECONDS_IN_A_DAY = 86_400


@dataclass(frozen=True)
class ComparedField:
    name: str
    codes: Ints  # for each row, its distinct value, or NONE
    is_repeat: Mask | None  # for each row, whether two others are just like it
    # For each distinct value:
    texts: pa.Array  # in the form in which keys are compared
    values: pa.Array

    @classmethod
    def of(cls, name: str, column: pa.Array, field: Field, is_repeat: Mask | None = None) -> "ComparedField":
        text = arrays.by_distinct(column, lambda values: keys.comparable(values, field, composed=True))
        codes = encoding.encode(text)
        filled = np.flatnonzero(codes != NONE)
        first = groups.first(codes[filled], filled, groups.size(codes))
        return cls(name, codes, is_repeat, text.take(first), arrays.plain(column.take(first)))

    @cached_property
    def strings(self) -> NDArray[np.object_]:
        return self.texts.to_numpy(zero_copy_only=False)

    @cached_property
    def counts(self) -> Ints:
        """Of each value. One record that is sent a hundred times does not make its values common."""
        return groups.tally(self.codes if self.is_repeat is None else self.codes[~self.is_repeat], len(self.texts))[:-1]

    @property
    def information(self) -> float:
        """In bits, how unlikely it is that two rows agree by chance."""
        shares = self.counts / max(self.counts.sum(), 1)
        return float(-np.log2((shares**2).sum() or 1))

    @property
    def is_time(self) -> bool:
        return pa.types.is_date(self.values.type) or pa.types.is_timestamp(self.values.type)

    @cached_property
    def amounts(self) -> Floats | None:
        """Numbers as they are, and times in days. None for any other type."""
        if self.is_time:
            seconds = self.values.cast(pa.timestamp("s", getattr(self.values.type, "tz", None)), safe=False)
            return seconds.cast(pa.int64()).to_numpy() / _SECONDS_IN_A_DAY
        return self.values.cast(pa.float64(), safe=False).to_numpy() if arrays.is_number(self.values.type) else None

    @cached_property
    def mean_words(self) -> float:
        if self.amounts is not None or not len(self.texts):
            return 1
        return float(np.average(pc.count_substring(self.texts, " ").to_numpy() + 1, weights=self.counts))

    @property
    def has_several_words(self) -> bool:
        return self.mean_words > 1.5

    @cached_property
    def is_short(self) -> bool:
        return (pc.max(pc.utf8_length(self.texts)).as_py() or 0) < _SHORTEST_CODE

    def levels(self, left: Ints, right: Ints) -> Ints:
        """For pairs of rows, an index into LEVELS, or NO_VALUE."""
        ours = self.codes[left]
        theirs = self.codes[right]
        levels = np.where((ours == NONE) | (theirs == NONE), np.int8(NO_VALUE), np.int8(EQUAL))
        if len(differ := np.flatnonzero((levels == EQUAL) & (ours != theirs))):
            levels[differ] = self._level_of_values(ours[differ], theirs[differ])
        return levels

    def _level_of_values(self, ours: Ints, theirs: Ints) -> Ints:
        levels = np.zeros(len(ours), np.int64)
        if self.amounts is not None:
            levels = np.searchsorted(_BY_NEARNESS, 1 - np.abs(self._ranks[ours] - self._ranks[theirs]), "right")
        if self._may_be_mistyped:
            similarity = edit_similarity(self.strings, ours, theirs, distance.OSA.normalized_similarity)
            if self.has_several_words:  # then words may be missing, or in another order
                similarity = np.maximum(similarity, self._vectors.cosine(ours, theirs))
            levels = np.maximum(levels, np.searchsorted(_BY_SIMILARITY, similarity + 1e-6, "right"))
        return levels

    @cached_property
    def _may_be_mistyped(self) -> bool:
        if self.amounts is None or self.is_time:
            return True
        return bool((self.amounts % 1 == 0).all() and np.median(np.abs(self.amounts)) >= 10 ** (_SHORTEST_CODE - 1))

    @cached_property
    def _ranks(self) -> Floats:
        """For each value, the share of rows below its middle."""
        in_order = np.argsort(np.asarray(self.amounts), kind="stable")
        ranks = np.empty(len(in_order))
        ranks[in_order] = (np.cumsum(self.counts[in_order]) - self.counts[in_order] / 2) / self.counts.sum()
        return ranks

    @cached_property
    def _vectors(self) -> Vectors:
        return Vectors(tokens_of(self.texts))


def edit_similarity(strings: NDArray[np.object_], ours: Ints, theirs: Ints, measure: Callable[..., float]) -> Floats:
    workers = -1 if len(ours) > _WORTH_THREADS else 1
    texts = (strings[side].tolist() for side in (ours, theirs))
    return process.cpdist(*texts, scorer=measure, dtype=np.float32, workers=workers)
