"""The rows that a similarity tier compares, in an order that their content gives and their files do not.

All sampling, summing and breaking of ties goes by this order, so shuffling a file changes nothing.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from merge_pipeline.columns import arrays, encoding, groups, lookup
from merge_pipeline.columns.arrays import NONE, Ints, Mask
from merge_pipeline.columns.hashing import hash_values, mix
from merge_pipeline.columns.taking import take
from merge_pipeline.columns.widen import stack
from merge_pipeline.fields.base import FieldType
from merge_pipeline.fields.comparing import LEVELS, Values
from merge_pipeline.fields.tokens import Lists, Vectors, tokens_of
from merge_pipeline.sources import keys
from merge_pipeline.sources.members import Members
from merge_pipeline.spec import Field, Spec
from merge_pipeline.spec.merge import SimilarTier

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


@dataclass(frozen=True)
class ComparedRows:
    fields: list[ComparedField]
    # For each row:
    member: Ints
    source: Ints
    profile: Ints  # equal for rows of one source that have the same values in these fields

    @classmethod
    def of(cls, spec: Spec, tier: SimilarTier, members: Members) -> "ComparedRows":
        def hashes(fields: list[str]) -> arrays.Hashes:
            mixed = np.zeros(members.count, np.uint64)
            for of_field in arrays.in_parallel(lambda name: hash_values(members.column(name)), fields, members.count):
                mixed = mix(mixed, of_field)
            return mixed

        def field(name: str) -> ComparedField:
            return ComparedField.of(name, take(members.column(name), member), spec.field(name), is_repeat)

        source = hash_values(members.source_names)
        profile = mix(hashes(list(tier.fields)), source)
        order = np.lexsort((hashes(sorted(set(members.fields) - set(tier.fields))), profile))
        member = order.astype(np.int32)
        is_repeat = lookup.place_among_equals(profile[order]) >= 2
        fields = arrays.in_parallel(field, tier.fields, len(member))
        return cls(fields, member, encoding.encode(source[order]), encoding.encode(profile[order]))

    @property
    def count(self) -> int:
        return len(self.member)

    @property
    def has_several_sources(self) -> bool:
        return groups.size(self.source) > 1

    @cached_property
    def title(self) -> ComparedField:
        """The field that says the most."""
        return max(self.fields, key=lambda field: field.mean_words * field.information)

    def texts(self, rows: Ints) -> list[str]:
        """Each row's values, end to end."""
        columns = [take(field.texts, field.codes[rows]).to_pylist() for field in self.fields]
        return [" ".join(filter(None, values)) for values in zip(*columns, strict=True)]

    def shared_fields(self, left: Ints, right: Ints) -> Ints:
        counts = np.zeros(len(left), np.int16)
        for field in self.fields:
            counts += (field.codes[left] != NONE) & (field.codes[right] != NONE)
        return counts

    @cached_property
    def vectors(self) -> Vectors:
        """A token is the same in whichever field it stands, so swapped names still meet."""
        return Vectors(self.tokens(len(self.fields)))

    def tokens(self, field_count: int) -> Lists:
        """Each row's, of its first so many fields."""
        offsets = np.cumsum([0, *(len(field.texts) for field in self.fields)])
        codes = np.stack([field.codes for field in self.fields[:field_count]], axis=1)
        starts = np.append(0, np.cumsum((codes != NONE).sum(axis=1)))
        return Lists(starts, (codes + offsets[:field_count].astype(np.int32))[codes != NONE]).unions(self._value_tokens)

    @cached_property
    def _value_tokens(self) -> Lists:
        return tokens_of(stack([field.texts for field in self.fields]))
