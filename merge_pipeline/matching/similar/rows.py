"""The rows that a similarity tier compares: each source's distinct rows, in an order that their content gives.

    member   source   name         place   row
    0        a        Uwe Holm     2       1
    1        a        Ann Berg     0       0
    2        a        Ann Berg     1       0

All counting, sampling and breaking of ties goes by these, so neither shuffling a file nor repeating its rows changes
what is learned.
"""

import itertools
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns import arrays, encoding, groups, lookup
from merge_pipeline.columns.arrays import NONE, Ints, Mask
from merge_pipeline.columns.hashing import hash_values, mix
from merge_pipeline.columns.taking import take
from merge_pipeline.columns.text import join
from merge_pipeline.columns.widen import stack
from merge_pipeline.fields.comparing import ALIKE, NEARLY_EQUAL, TYPOS, edit_similarity, level_of
from merge_pipeline.fields.tokens import Lists, Vectors, tokens_of
from merge_pipeline.fields.types.coordinates import Latitude, Longitude, Point
from merge_pipeline.matching.similar.compared_field import AGREE, ComparedField
from merge_pipeline.sources.keys import ColumnOf
from merge_pipeline.sources.members import Members
from merge_pipeline.spec import Field, Spec
from merge_pipeline.spec.merge import SimilarTier

ENOUGH_ROWS = 50  # to learn how much a few fields prove
COMMON_SHARE = 0.05  # of the rows, that have a word such as Ltd
_TWINS_PAIRED = 20  # of a row's members, each is paired with so many of the next


@dataclass(frozen=True)
class ComparedRows:
    fields: list[ComparedField]
    # For each row:
    source: Ints
    content: arrays.Hashes
    # For each place:
    member: Ints
    row: Ints

    @classmethod
    def of(cls, spec: Spec, tier: SimilarTier, members: Members) -> "ComparedRows":
        def hashes(fields: list[str]) -> arrays.Hashes:
            mixed = np.zeros(members.count, np.uint64)
            for of_field in arrays.in_parallel(lambda name: hash_values(members.column(name)), fields, members.count):
                mixed = mix(mixed, of_field)
            return mixed

        source = hash_values(members.source_names)
        content = mix(hashes(list(tier.fields)), source)
        member = np.lexsort((hashes(sorted(set(members.fields) - set(tier.fields))), content)).astype(np.int32)
        row, first_places = groups.renumber(encoding.encode(content[member]))
        chosen = member[first_places]
        fields = _compared_fields(spec, tier, lambda name: take(members.column(name), chosen), len(chosen))
        return cls(fields, encoding.encode(source[chosen]), content[chosen], member, row)

    @property
    def count(self) -> int:
        return len(self.source)

    @cached_property
    def source_sizes(self) -> Ints:
        return np.bincount(self.source)

    @property
    def day_count(self) -> int:
        """It is more than `count` only in an excerpt."""
        return int(self.source_sizes.sum())

    @property
    def has_several_sources(self) -> bool:
        return len(self.source_sizes) > 1

    def place_order(self, cluster: Ints) -> Ints:
        """The places, so that a row's first ones are in different clusters if they can. `cluster` has each member's."""
        is_in_the_same = lookup.place_among_equals(mix(self.content[self.row], cluster[self.member])) > 0
        return np.lexsort((is_in_the_same, self.row)) if is_in_the_same.any() else np.arange(len(self.row))

    def place_hashes(self) -> arrays.Hashes:
        """For breaking ties. No other row has a say in them."""
        return mix(self.content[self.row], np.arange(len(self.row)) - self.first_place[self.row])

    @cached_property
    def first_place(self) -> Ints:
        """Of each row. Its other members follow."""
        return np.flatnonzero(np.diff(self.row, prepend=NONE)).astype(np.int32)

    def twins(self) -> tuple[Ints, Ints]:
        """Pairs of places that have one row. Two of them may still be kept apart, as by a key."""
        left = np.flatnonzero(self.row[1:] == self.row[:-1])
        which, offset = groups.spread(np.minimum(self._last_place[self.row[left]] - left, _TWINS_PAIRED))
        return left[which].astype(np.int32), (left[which] + offset + 1).astype(np.int32)

    def places(self, left: Ints, right: Ints) -> tuple[Ints, Ints]:
        """From pairs of rows to pairs of places, with the twins. Two places of a row are enough to show a tie."""
        has_twin = self._last_place > self.first_place
        found = [self.twins()]
        for ours, theirs in itertools.product((0, 1), repeat=2):
            exists = (has_twin[left] | (not ours)) & (has_twin[right] | (not theirs))
            found.append((self.first_place[left[exists]] + ours, self.first_place[right[exists]] + theirs))
        left, right = (np.concatenate(side).astype(np.int32) for side in zip(*found, strict=True))
        return left, right

    @cached_property
    def _last_place(self) -> Ints:
        return np.append(self.first_place[1:], len(self.row)) - 1

    @property
    def is_whereabouts(self) -> Mask:
        """For each field."""
        return np.array([field.kind.is_whereabouts for field in self.fields])

    def lines_of(self, *kinds: type) -> list[int]:
        """The positions of the fields of these types."""
        return [line for line, field in enumerate(self.fields) if isinstance(field.kind, kinds)]

    @cached_property
    def others_with_the_value(self) -> dict[str, Ints]:
        """By field. For each row, how many more of its source have its value."""

        def others(field: ComparedField) -> Ints:
            in_source = encoding.combine([self.source, field.codes])
            return np.maximum(groups.tally(in_source, groups.size(in_source)) - 1, 0).astype(np.int32)[in_source]

        return {field.name: others(field) for field in self.fields}

    @cached_property
    def values_in_each_source(self) -> dict[str, Ints]:
        """By field, how many rows have one."""
        source_count = groups.size(self.source)
        return {one.name: np.bincount(self.source[one.codes != NONE], minlength=source_count) for one in self.fields}

    def are_identical(self, left: Ints, right: Ints) -> Mask:
        return np.logical_and.reduce([field.codes[left] == field.codes[right] for field in self.fields])

    def levels(self, left: Ints, right: Ints) -> Ints:
        """A line for each field. Two values that have changed places, as names do, are both nearly equal."""
        levels = np.array(arrays.in_parallel(lambda field: field.levels(left, right), self.fields, len(left)))
        may_match = np.count_nonzero(levels < ALIKE, axis=0) <= len(self.fields) // 2 + 1
        for one, other in self.fields_that_share_values:
            differ = np.flatnonzero(may_match & (levels[one] < ALIKE) & (levels[other] < ALIKE))
            swapped = self._swapped(one, other, left, right, differ)
            levels[one, swapped] = levels[other, swapped] = NEARLY_EQUAL
        return levels

    def agreements(self, left: Ints, right: Ints, levels: Ints) -> Ints:
        """A line for each field."""
        agreements = np.array([one.agreement(left, right, own) for one, own in zip(self.fields, levels, strict=True)])
        for one, other in self.fields_that_share_values:
            alike = np.flatnonzero((levels[one] == NEARLY_EQUAL) & (levels[other] == NEARLY_EQUAL))
            swapped = self._swapped(one, other, left, right, alike)
            agreements[one, swapped] = agreements[other, swapped] = AGREE
        return agreements

    def _swapped(self, one: int, other: int, left: Ints, right: Ints, asked: Ints) -> Ints:
        """Those of the asked pairs in which each of two fields has the other's value."""
        for ours, theirs in itertools.permutations((self.fields[one], self.fields[other])):
            similarity = edit_similarity(ours.strings_of(left[asked]), theirs.strings_of(right[asked]), TYPOS)
            asked = asked[level_of(similarity) >= ALIKE]
        return asked

    @cached_property
    def fields_that_share_values(self) -> list[tuple[int, int]]:
        texts = {line: one.values.spellings for line, one in enumerate(self.fields) if one.values.amounts is None}

        def share(one: int, other: int) -> bool:
            fewer, more = sorted((texts[one], texts[other]), key=len)
            return bool(pc.is_in(more, fewer).true_count)

        return [two for two in itertools.combinations(texts, 2) if share(*two)]

    def are_ruled_out(self, left: Ints, right: Ints) -> Mask:
        return np.logical_or.reduce([field.rules_out(left, right) for field in self.fields])

    @cached_property
    def title(self) -> ComparedField:
        """The field that says the most."""
        return max(self.fields, key=lambda field: field.values.mean_words * field.information)

    def words(self, rows: Ints) -> list[list[str]]:
        """Each row's, from all its fields."""
        columns = [
            [field.values.words[code] if code != NONE else [] for code in field.codes[rows].tolist()]
            for field in self.fields
        ]
        return [list(itertools.chain(*values)) for values in zip(*columns, strict=True)]

    @cached_property
    def word_counts(self) -> Counter[str]:
        """How many rows have each word. Those that one more row could not make common are left out."""
        counts = Counter(word for words in self.words(np.arange(self.count)) for word in set(words))
        return Counter({word: count for word, count in counts.items() if count + 1 >= COMMON_SHARE * self.count})

    def shared_fields(self, left: Ints, right: Ints) -> Ints:
        counts = np.zeros(len(left), np.int16)
        for field in self.fields:
            counts += (field.codes[left] != NONE) & (field.codes[right] != NONE)
        return counts

    @cached_property
    def vectors(self) -> Vectors:
        """A token is the same in whichever field it stands, so swapped names still meet."""
        return Vectors(self.tokens(len(self.fields)), self.value_tokens[1])

    def tokens(self, field_count: int) -> Lists:
        """Each row's, of its first so many fields."""
        offsets = np.cumsum([0, *(len(field.values.texts) for field in self.fields)])
        codes = np.stack([field.codes for field in self.fields[:field_count]], axis=1)
        starts = np.append(0, np.cumsum((codes != NONE).sum(axis=1)))
        values = Lists(starts, (codes + offsets[:field_count].astype(np.int32))[codes != NONE])
        return values.unions(self.value_tokens[0])

    @cached_property
    def value_tokens(self) -> tuple[Lists, pa.Array]:
        """Of all the fields' values, end to end."""
        return tokens_of(stack([field.values.spellings for field in self.fields]))


def _compared_fields(spec: Spec, tier: SimilarTier, column_of: ColumnOf, count: int) -> list[ComparedField]:
    """A latitude and a longitude are one point, which has the latitude's name."""
    by_type = {spec.field(name).type: name for name in reversed(tier.fields)}
    point = [by_type[kind] for kind in (Latitude.name, Longitude.name) if kind in by_type]
    point = point if len(point) == 2 else []

    def compared(name: str) -> ComparedField:
        if name in point:
            return ComparedField.of(name, join(*map(column_of, point), separator=" "), Field(), Point(Field()))
        return ComparedField.of(name, column_of(name), spec.field(name))

    return arrays.in_parallel(compared, [name for name in tier.fields if name not in point[1:]], count)
