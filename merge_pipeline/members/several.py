"""Fields with several values in a row, such as a person's email addresses."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from merge_pipeline.columns import arrays, encoding, groups, pairs
from merge_pipeline.columns.arrays import NONE, Hashes, Ints
from merge_pipeline.columns.text import as_text
from merge_pipeline.columns.widen import stack
from merge_pipeline.members.keys import ColumnOf, comparable, key_hashes
from merge_pipeline.spec import Spec
from merge_pipeline.values.lists import flattened, others_column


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
