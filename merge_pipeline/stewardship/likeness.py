"""What two rows' fields say of whether they are one entity, in bits. Each bit doubles the odds that they are.

    field      one row            the other           bits
    ticker     MPU                MPU                          this key brought them together, so it is no news
    name       Mega Matrix Inc    Mega Matrix Corp.   +8       strangers' names are hardly ever so alike
    exchange   NYSE               NYSE                +1       a third of all rows have this value
    cik        1953021            1036848             -4       the rows of one entity hardly ever differ on it

Both chances come from a sample of the day: how alike strangers are in a field, and how alike the rows of one entity.
So a price that changes from source to source weighs little, and nothing needs to be set.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns import arrays, groups, lookup
from merge_pipeline.columns.arrays import Floats, Ints, Mask
from merge_pipeline.fields.comparing import edit_similarity
from merge_pipeline.matching.clusters import Clusters
from merge_pipeline.records.recipe import Recipe
from merge_pipeline.sources import keys
from merge_pipeline.spec import Spec
from merge_pipeline.stewardship.captions import name_fields

DIFFERENT, PARTLY_ALIKE, ALIKE, CLOSE, EQUAL, NOT_COMPARED = range(6)
_LEVELS_FROM = (0.7, 0.8, 0.9)  # the Jaro-Winkler similarity at which the second, third and fourth level begin
# Made-up pairs at each level, which are added to the sample's. They decide on a day of few rows.
_OF_ONE_ENTITY = np.array([1, 0.5, 0.5, 1, 13])
_OF_STRANGERS = np.array([13, 1, 0.5, 0.25, 1.25])
_MOST_AGAINST = 4  # bits, from one field. People marry and companies are renamed
_MOST_FOR = 12  # bits, from all fields. They go together, as when relatives share a surname and a street
_SAMPLE = 1500  # pairs of each sort
_MOST_FIELDS = 12


@dataclass(frozen=True)
class Compared:
    levels: Ints  # by field and pair
    bits: Floats  # by pair

    @property
    def has_evidence(self) -> Mask:
        return (self.levels != NOT_COMPARED).any(axis=0)


@dataclass(frozen=True)
class _Weights:
    """Of one field."""

    by_level: Floats  # for EQUAL, that of a value which the sample lacks
    sampled: pa.Array  # distinct values
    holders: Ints  # of each, and a last 0 for any other

    def bits(self, levels: Ints, values: pa.Array) -> Floats:
        """To agree on a common value says less."""
        bits = self.by_level[levels]
        equal = np.flatnonzero(levels == EQUAL)
        holders = self.holders[lookup.index_in(values.take(equal), self.sampled)]
        bits[equal] = np.maximum(bits[equal] - np.log2(np.maximum(holders - 1, 1)), 0)
        return bits


class Likeness:
    def __init__(self, spec: Spec, clusters: Clusters, recipe: Recipe) -> None:
        self._spec = spec
        self._clusters = clusters
        self._tiers = recipe.exact_tiers
        of_a_source = {name for one in spec.sources for name in (one.id, one.source_column, *one.constants)}
        others = (field for field in recipe.fields if field not in of_a_source)
        self.names = name_fields(spec, recipe)
        wanted = dict.fromkeys([*self.names, *recipe.compared_fields, *others])
        self.fields = [field for field in wanted if field in clusters.members.fields][:_MOST_FIELDS]

    def compare(self, left: Ints, right: Ints, passed_over: Ints | None = None) -> Compared:
        """For pairs of members. `passed_over` has for each the place of a field that is to be left out, or NONE."""
        levels, values = self._levels(left, right)
        is_key = self._shared_keys(levels, self._clusters.cluster[left] == self._clusters.cluster[right])
        is_whereabouts = np.array([self._spec.field(field).kind.is_whereabouts for field in self.fields], bool)
        shares_a_home = (is_key & (levels == EQUAL))[is_whereabouts].any(axis=0)
        levels[is_key] = NOT_COMPARED
        if passed_over is not None:
            levels[np.arange(len(self.fields))[:, None] == passed_over] = NOT_COMPARED

        bits = np.zeros(levels.shape, np.float32)
        for number, weights in enumerate(self._weights):
            bits[number] = weights.bits(levels[number], values[number])
        against = np.minimum(bits, 0).sum(axis=0)
        # A street, a town and a phone are one piece of evidence, and none if one of them is the key.
        of_home = bits[is_whereabouts].max(axis=0, initial=0) * ~shares_a_home
        in_favour = of_home + np.maximum(bits[~is_whereabouts], 0).sum(axis=0)
        return Compared(levels, _MOST_FOR * np.tanh(in_favour / _MOST_FOR) + against)

    @property
    def worth(self) -> Floats:
        """For each field, the bits between values that differ and values that are close."""
        return np.array([weights.by_level[CLOSE] - weights.by_level[DIFFERENT] for weights in self._weights])

    def _shared_keys(self, levels: Ints, are_joined: Mask) -> Mask:
        """By field and pair, what is no news: the first key that two rows share, or all if a third has joined them."""
        tiers = [np.isin(self.fields, tier) for tier in self._tiers if set(tier) <= set(self.fields)]
        is_key = np.zeros(levels.shape, bool)
        shares_none = np.ones(len(are_joined), bool)
        for is_in_tier in tiers:
            shares_this = (levels[is_in_tier] == EQUAL).all(axis=0) & shares_none
            is_key[is_in_tier] |= shares_this
            shares_none &= ~shares_this
        for is_in_tier in tiers:
            is_key[is_in_tier] |= shares_none & are_joined
        return is_key

    @cached_property
    def _weights(self) -> list[_Weights]:
        cluster = self._clusters.cluster
        # Clusters are numbered in the order of their first members.
        is_first = np.diff(np.maximum.accumulate(cluster), prepend=-1) > 0
        later = _drawn(np.flatnonzero(~is_first))
        anyone = _drawn(np.arange(len(cluster)))
        another = np.roll(anyone, 1)
        first = np.flatnonzero(is_first)[cluster[later]]
        levels, values = self._levels(np.append(later, anyone), np.append(first, another))
        of_strangers = len(later) + np.flatnonzero(cluster[anyone] != cluster[another])
        return [
            _learn(of_field[: len(later)], of_field[of_strangers], texts[len(later) :])
            for of_field, texts in zip(levels, values, strict=True)
        ]

    def _levels(self, left: Ints, right: Ints) -> tuple[Ints, list[pa.Array]]:
        """By field and pair. With them come the values on the left."""
        is_chosen = np.zeros(self._clusters.members.count, bool)
        is_chosen[left] = is_chosen[right] = True
        few = self._clusters.members.only_columns(self.fields).take(np.flatnonzero(is_chosen))
        place = np.cumsum(is_chosen, dtype=np.int32) - 1
        ours, theirs = place[left], place[right]
        levels = np.empty((len(self.fields), len(left)), np.int8)

        def compare_field(number: int) -> pa.Array:
            field = self._spec.field(name := self.fields[number])
            text = arrays.by_distinct(few.column(name), lambda values: keys.comparable(values, field, composed=True))
            text = arrays.plain(text).cast(arrays.TEXT)
            one, other = text.take(ours), text.take(theirs)
            levels[number] = _levels_of(one, other)
            return one

        return levels, list(arrays.in_parallel(compare_field, range(len(self.fields)), len(left)))


def _drawn(members: Ints) -> Ints:
    """The same ones each time, so that a day's queue keeps its order."""
    return members[np.random.default_rng(0).choice(len(members), min(_SAMPLE, len(members)), replace=False)]


def _levels_of(ours: pa.Array, theirs: pa.Array) -> Ints:
    levels = np.where(arrays.filled(ours) & arrays.filled(theirs), EQUAL, NOT_COMPARED)
    if len(differ := np.flatnonzero(arrays.mask(pc.not_equal(ours, theirs)))):
        one, other = (side.take(differ).to_numpy(zero_copy_only=False) for side in (ours, theirs))
        levels[differ] = np.searchsorted(_LEVELS_FROM, edit_similarity(one, other, "jaro_winkler"), "right")
    return levels


def _learn(of_one_entity: Ints, of_strangers: Ints, values: pa.Array) -> _Weights:
    def chances(levels: Ints, made_up: Floats) -> Floats:
        counts = groups.tally(levels, NOT_COMPARED)[:NOT_COMPARED] + made_up
        return counts / counts.sum()

    if_one = chances(of_one_entity, _OF_ONE_ENTITY)
    if_two = chances(of_strangers, _OF_STRANGERS)
    values = values.drop_null()
    if_two[EQUAL] = 1 / (len(values) + _OF_STRANGERS.sum())
    bits = np.maximum.accumulate(np.maximum(np.log2(if_one / if_two), -_MOST_AGAINST))
    counted = pc.value_counts(values)
    return _Weights(np.append(bits, 0), counted.field("values"), np.append(counted.field("counts").to_numpy(), 0))
