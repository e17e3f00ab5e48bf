"""The ways in which two values can be alike. A field's type chooses among them.

Katherine   Katharine    spelled alike: 0.89, since one letter in nine differs
Berg, Ann   Ann Berg     the same words
100         900          near: 0.11
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from rapidfuzz import distance, process

from merge_pipeline.columns import arrays, pairs
from merge_pipeline.columns.arrays import Floats, Ints, Mask
from merge_pipeline.columns.tally import Tally
from merge_pipeline.columns.text import rewrite
from merge_pipeline.fields.statistics import Statistics
from merge_pipeline.fields.tokens import Vectors, tokens_of
from merge_pipeline.fields.words import words_in

T = TypeVar("T")
LEVELS = ("different", "remote", "distant", "partly alike", "alike", "close", "nearly equal", "equal")
MEASURES: dict[str, Any] = {
    "levenshtein": distance.Levenshtein.normalized_similarity,
    "damerau_levenshtein": distance.OSA.normalized_similarity,
    "indel": distance.Indel.normalized_similarity,
    "jaro_winkler": distance.JaroWinkler.normalized_similarity,
    "token_sort": distance.Levenshtein.normalized_similarity,
}
ALIKE = LEVELS.index("alike")
CLOSE = LEVELS.index("close")
NEARLY_EQUAL = LEVELS.index("nearly equal")
TYPOS = "damerau_levenshtein"  # the measure of a tier that learns its weights
# Where each level after the first begins. For text, by similarity; for amounts, by the share of values not between.
_BY_SIMILARITY = np.array([0.3, 0.45, 0.6, 0.7, 0.79, 0.87])
_BY_NEARNESS = np.array([0.6, 0.8, 0.9, 0.96, 0.99, 0.997])
_SHORTEST_CODE = 5  # digits. A whole number or a date of so many may be mistyped, as text is
_WORDS_IN_A_NAME = 3  # on average, at most
_WORTH_THREADS = 20_000  # pairs
_SECONDS_IN_A_DAY = 86_400
_DAYS_TO_NOTHING = 365
# Gives a second form in which to look for likeness, such as how each name sounds.
Respelling = Callable[["Values"], pa.Array]


@dataclass(frozen=True)
class Values:
    """A field's distinct values. Each comparison takes pairs of positions among them."""

    values: pa.Array
    texts: pa.Array  # in the form in which keys are compared
    spellings: pa.Array  # in Latin letters, for telling how alike they are
    counts: Ints  # of the rows that have each
    among: Statistics | None = None  # where these are only some of the day's values, that of all
    _derived: dict[Callable[..., Any], Any] = field(default_factory=dict, init=False)

    def take(self, chosen: Ints, among: Statistics | None = None) -> "Values":
        values, texts, spellings = (column.take(chosen) for column in (self.values, self.texts, self.spellings))
        return Values(values, texts, spellings, self.counts[chosen], among)

    def spelled_alike(self, ours: Ints, theirs: Ints, measure: str) -> Floats:
        strings = self.derived(_with_sorted_words if measure == "token_sort" else _as_keys)
        return edit_similarity(strings[ours], strings[theirs], measure)

    def near(self, ours: Ints, theirs: Ints) -> Floats:
        """Numbers by their ratio. Two dates lose it all over a year."""
        amounts = np.asarray(self.amounts)
        scale = _DAYS_TO_NOTHING if self.is_time else np.maximum(np.abs(amounts[ours]), np.abs(amounts[theirs]))
        with np.errstate(invalid="ignore", over="ignore"):  # an infinite amount
            return np.fmax(1 - np.abs(amounts[ours] - amounts[theirs]) / scale, 0)

    def levels_of_words(self, ours: Ints, theirs: Ints) -> Ints:
        similarity = edit_similarity(self.strings[ours], self.strings[theirs], TYPOS)
        if not self.has_several_words:
            return level_of(similarity)
        by_words = self.vectors.likeness(ours, theirs)  # for which words may be missing, or in another order
        # A name with a typo in each word shares few tokens with itself, so it is also tried the other way round.
        asked = np.flatnonzero(
            (by_words > 0) & (self.mean_words < _WORDS_IN_A_NAME) & (similarity < _BY_SIMILARITY[-1])
        )
        for one, other in ((ours[asked], theirs[asked]), (theirs[asked], ours[asked])) if len(asked) else ():
            by_words[asked] = np.maximum(
                by_words[asked], edit_similarity(self._turned[one], self.strings[other], TYPOS)
            )
        return level_of(np.maximum(similarity, by_words))

    def levels_of_amounts(self, ours: Ints, theirs: Ints) -> Ints:
        return np.searchsorted(_BY_NEARNESS, 1 - np.abs(self._ranks[ours] - self._ranks[theirs]), "right")

    @cached_property
    def strings(self) -> NDArray[np.object_]:
        return self.spellings.to_numpy(zero_copy_only=False)

    @cached_property
    def _turned(self) -> NDArray[np.object_]:
        """With the first word last, so that `Berg, Ann` reads `Ann Berg`."""
        turned = pc.replace_substring_regex(self.spellings, r"^([^ ,]+),? (.+)", r"\2 \1")
        return turned.to_numpy(zero_copy_only=False)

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
    def statistics(self) -> Statistics:
        if self.among:
            return self.among
        amounts = self.amounts
        spaces = pc.count_substring(self.spellings, " ").to_numpy() if amounts is None and len(self.texts) else 0
        return Statistics(
            rows=int(self.counts.sum()),
            distinct=len(self.counts),
            equal_pairs=int((self.counts**2).sum()),
            words=int((self.counts * (spaces + 1)).sum()),
            amounts=Tally() if amounts is None else Tally.of(amounts, self.counts),
            may_be_mistyped=amounts is None or self.is_time or _are_codes(amounts),
        )

    def all_statistics(self, respellings: Iterable[Respelling], with_tokens: bool = False) -> Statistics:
        """With all that some of these values need, to be compared without the others."""
        tokens = self.vectors.counts() if with_tokens or self.has_several_words else None
        respelled = {way: self.respelled(way).all_statistics(()) for way in respellings}
        return replace(self.statistics, tokens=tokens, respelled=respelled)

    def added_to(self, others: Statistics, holders: int) -> Statistics:
        """These are the values of one more row, and `holders` is how many others have the same."""
        own = self.statistics
        if not own.rows:
            return others
        return Statistics(
            others.rows + 1,
            others.distinct + (not holders),
            others.equal_pairs + 2 * holders + 1,
            others.words + own.words,
            others.amounts + own.amounts,
            others.may_be_mistyped if others.rows else own.may_be_mistyped,
            others.tokens + self.vectors.counts() if others.tokens and not holders else others.tokens,
            {way: self.respelled(way).added_to(theirs, holders) for way, theirs in others.respelled.items()},
        )

    @property
    def mean_words(self) -> float:
        return self.statistics.words / self.statistics.rows if self.statistics.rows else 1

    @property
    def has_several_words(self) -> bool:
        return self.mean_words > 1.5

    @property
    def may_be_mistyped(self) -> bool:
        return self.statistics.may_be_mistyped

    @cached_property
    def _ranks(self) -> Floats:
        """For each value, the share of rows below its middle."""
        return self.statistics.amounts.ranks(np.asarray(self.amounts)) / self.statistics.rows

    @cached_property
    def vectors(self) -> Vectors:
        return Vectors(*tokens_of(self.spellings), self.statistics.tokens)

    @cached_property
    def words(self) -> list[list[str]]:
        return list(map(words_in, self.strings))

    def derived(self, work: Callable[["Values"], T]) -> T:
        """What a function makes of the values, worked out once."""
        if work not in self._derived:
            self._derived[work] = work(self)
        return self._derived[work]

    def respelled(self, way: Respelling) -> "Values":
        if way not in self._derived:
            among = self.among.respelled[way] if self.among else None
            self._derived[way] = replace(self, spellings=way(self), among=among)
        return self._derived[way]


def _are_codes(numbers: Floats) -> bool:
    return bool(len(numbers) and (numbers % 1 == 0).all() and np.median(np.abs(numbers)) >= 10 ** (_SHORTEST_CODE - 1))


def _as_keys(values: Values) -> NDArray[np.object_]:
    return values.texts.to_numpy(zero_copy_only=False)


def _with_sorted_words(values: Values) -> NDArray[np.object_]:
    texts = rewrite(values.texts, lambda text: " ".join(sorted(text.replace(",", " ").split())))
    return texts.to_numpy(zero_copy_only=False)


def edit_similarity(ours: NDArray[np.object_], theirs: NDArray[np.object_], measure: str) -> Floats:
    workers = -1 if len(ours) > _WORTH_THREADS else 1
    return process.cpdist(ours.tolist(), theirs.tolist(), scorer=MEASURES[measure], dtype=np.float32, workers=workers)


def each_pair(judge: Callable[[Any, Any], object], items: Any, ours: Ints, theirs: Ints) -> Mask:
    """A Python test of pairs of items, which is called once for each distinct pair."""
    number, first = pairs.numbered(ours, theirs)
    found = (
        judge(items[one], items[other]) for one, other in zip(ours[first].tolist(), theirs[first].tolist(), strict=True)
    )
    return np.fromiter(found, bool, len(first))[number]


def level_of(similarity: Floats) -> Ints:
    return np.searchsorted(_BY_SIMILARITY, similarity + 1e-6, "right")
