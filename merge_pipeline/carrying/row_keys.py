"""The keys of a source's earlier rows and of a new snapshot's, as integers that are equal where the keys are."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from merge_pipeline.columns import encoding
from merge_pipeline.columns.arrays import Ints
from merge_pipeline.columns.text import as_text, visible
from merge_pipeline.columns.widen import column_or_nulls, stack
from merge_pipeline.members import keys
from merge_pipeline.members.several import key_sets
from merge_pipeline.spec import Source, Spec


@dataclass(frozen=True)
class Codes:
    """-1 stands for a row that lacks the key."""

    old: Ints
    new: Ints


@dataclass(frozen=True)
class RowKeys:
    ids: Codes
    fields: dict[str, Codes]
    tiers: list[Codes]  # of several values, rows that share any have the same code
    by_first_value: list[Codes]  # for each tier. Only a row's first value can move to another entity


def encode_keys(spec: Spec, source: Source, old: pa.Table, new: pa.Table) -> RowKeys:
    def both(name: str) -> pa.Array:
        return stack([column_or_nulls(old, name), column_or_nulls(new, name)])

    def split(codes: Ints) -> Codes:
        return Codes(codes[: old.num_rows], codes[old.num_rows :])

    def tiers_of(fields: dict[str, Ints]) -> list[Codes]:
        return [split(within_named_source(source, both, codes)) for codes in keys.tier_codes(spec, fields)]

    count = old.num_rows + new.num_rows
    first = keys.field_codes(spec, spec.merge.match_fields, both)
    several = {name: sets.shared(count) for name, sets in key_sets(spec, both).items()}
    ids = id_codes(source, both) if source.id else np.full(count, -1, np.int32)
    fields = {name: split(codes) for name, codes in (first | several).items()}
    by_first_value = tiers_of(first)
    return RowKeys(split(ids), fields, tiers_of(first | several) if several else by_first_value, by_first_value)


def id_codes(source: Source, column_of: keys.ColumnOf) -> Ints:
    return within_named_source(source, column_of, encoding.encode(visible(as_text(column_of(str(source.id))))))


def within_named_source(source: Source, column_of: keys.ColumnOf, codes: Ints) -> Ints:
    """Where a column names each row's source, each of those sources has keys of its own."""
    if not source.source_column:
        return codes
    return encoding.combine([encoding.encode(column_of(source.source_column)) + 1, codes])
