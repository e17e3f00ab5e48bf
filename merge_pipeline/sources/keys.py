"""Keys: the form in which match fields are compared. A row may have several, as a person has email addresses."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns import arrays, encoding, groups, pairs
from merge_pipeline.columns.arrays import (
    NONE,
    Hashes,
    Ints,
    Mask,
    Rows,
    by_distinct,
    filled,
    in_parallel,
    negative_where_null,
    whole,
)
from merge_pipeline.columns.hashing import hash_values, hash_word, mix
from merge_pipeline.columns.lists import flattened
from merge_pipeline.columns.taking import take_numbers
from merge_pipeline.columns.text import as_text, join, visible
from merge_pipeline.columns.widen import column_or_nulls, stack
from merge_pipeline.records.tables import fields_in, others_column
from merge_pipeline.spec import Field, Spec
from merge_pipeline.spec.models import MASK

ColumnOf = Callable[[str], pa.Array]


def comparable(column: pa.Array, field: Field, composed: bool = False) -> pa.Array:
    """`composed` keeps an accented letter one character, for measuring edits."""
    return field.kind.key_form(field.normalized(visible(as_text(column))), composed)


def field_codes(spec: Spec, fields: Sequence[str], column_of: ColumnOf, row_count: int) -> dict[str, Ints]:
    """For each field, a code that is equal where the keys are, and -1 where it is empty."""

    def codes(name: str) -> Ints:
        column = column_of(name)
        if not pa.types.is_dictionary(column.type):
            return encoding.encode(comparable(column, spec.field(name)))
        of_distinct = encoding.encode(comparable(column.dictionary, spec.field(name)))
        return take_numbers(of_distinct, negative_where_null(column.indices), NONE)

    return dict(zip(fields, in_parallel(codes, fields, row_count), strict=True))


def tier_codes(spec: Spec, codes: dict[str, Ints]) -> list[Ints]:
    return [encoding.combine([codes[field] for field in tier.fields]) for tier in spec.merge.tiers]


def key_hashes(spec: Spec, fields: Sequence[str], column_of: ColumnOf) -> Hashes:
    """A hash of each row's key, by which it can be known on another day. It is 0 where any of the fields is empty."""
    parts = [
        hash_values(by_distinct(whole(column_of(name)), functools.partial(comparable, field=spec.field(name))))
        for name in fields
    ]
    hashes = np.zeros(len(parts[0]), np.uint64)
    for name, part in zip(fields, parts, strict=True):
        hashes = mix(hashes ^ np.uint64(hash_word(name)), part)
    return hashes * np.logical_and.reduce([part != 0 for part in parts])


def hashes_in(spec: Spec, fields: Sequence[str], rows: Rows) -> Hashes:
    return key_hashes(spec, fields, functools.partial(column_or_nulls, rows))


def content_hashes(rows: pa.Table, chosen: Ints) -> Hashes:
    """Stands in for the key of rows that have none. Neither the order of columns nor an empty one changes it."""
    hashes = np.zeros(len(chosen), np.uint64)
    for field in fields_in(rows.column_names) if len(chosen) else ():
        values = whole(rows[field].take(chosen))
        hashes += mix(hash_values(values), hash_word(field)) * filled(values)
    return hashes


def best_tier(has_tier: Sequence[Mask], count: int) -> Ints:
    """The first tier that each row has, or the number of tiers if it has none."""
    best = np.full(count, len(has_tier), np.int8)
    for tier in reversed(range(len(has_tier))):
        best += has_tier[tier] * (np.int8(tier) - best)  # which is `best[has_tier] = tier` without a branch
    return best


def describe(fields: Sequence[str], column_of: ColumnOf) -> pa.Array:
    """Each row's keys as a person reads them: `vin=V1, von=O7`."""
    return join(*(join(f"{field}=", column_of(field)) for field in fields), separator=", ", skip_nulls=True)


def masked(spec: Spec, field: str, column: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """A column as a message or a sample may have it."""
    return pc.if_else(column.is_valid(), MASK, None) if field in spec.fields and spec.fields[field].private else column


@dataclass(frozen=True)
class KeySets:
    """Keys beside their owners, which are rows, groups or clusters. An owner may have any number of them."""

    owner: Ints
    key: Ints

    def first(self, count: int) -> Ints:
        """Each owner's first key, or NONE."""
        return np.append(self.key, np.int32(NONE))[groups.first(self.owner, np.arange(len(self.owner)), count)]

    def connected(self) -> Ints:
        """For each key, the lowest that it is connected with. An owner connects all of its keys."""
        first = self.first(groups.size(self.owner))
        return groups.join_sets(np.arange(groups.size(self.key)), first[self.owner], self.key)

    def shared(self, count: int) -> Ints:
        """A code for each owner that is equal for those that share a key, even by way of others."""
        return np.append(self.connected(), np.int32(NONE))[self.first(count)]


def has_several(field: str, column_of: ColumnOf) -> bool:
    return not pa.types.is_null(column_of(others_column(field)).type)


def all_values(field: str, column_of: ColumnOf) -> tuple[Ints, pa.Array]:
    """Each value as text, beside its row: every row's first value, and then the others."""
    first = as_text(column_of(field))
    rows, others = flattened(arrays.whole(column_of(others_column(field))))
    return np.append(np.arange(len(first)), rows), stack([first, others])


def key_sets(spec: Spec, column_of: ColumnOf) -> dict[str, KeySets]:
    """Of the match fields that have several values."""
    sets = {}
    for field in (field for field in spec.merge.match_fields if has_several(field, column_of)):
        rows, values = all_values(field, column_of)
        codes = encoding.encode(comparable(values, spec.field(field)))
        sets[field] = KeySets(rows[codes != NONE], codes[codes != NONE])
    return sets


def all_key_hashes(spec: Spec, fields: Sequence[str], column_of: ColumnOf) -> tuple[Ints, Hashes]:
    """As `key_hashes`, with one for each of a row's keys, beside the row."""
    rows = np.arange(len(column_of(fields[0])))
    if not any(has_several(field, column_of) for field in fields):
        return rows, key_hashes(spec, fields, column_of)
    columns: dict[str, pa.Array] = {}
    for field in fields:
        owners, values = all_values(field, column_of)
        again, value = pairs.with_equal_codes(rows, owners)
        rows = rows[again]
        columns = {name: one.take(again) for name, one in columns.items()} | {field: values.take(value)}
    return rows, key_hashes(spec, fields, columns.__getitem__)
