"""What a source remembers of its earlier rows: those that it carries, and then those that have departed.

Of a departed row, only its keys, its name and how it was first seen are remembered. That is enough to know it when it
comes back, and to notice when one of its keys turns up on a stranger.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns import arrays, encoding
from merge_pipeline.columns.arrays import Hashes, Ints, day_numbers, is_text, plain, whole, with_columns
from merge_pipeline.columns.hashing import hash_values, hash_word, mix
from merge_pipeline.columns.text import as_text, fold_case, visible
from merge_pipeline.columns.widen import column_or_nulls, stack, stack_tables
from merge_pipeline.records.tables import (
    BORN,
    BORN_AT,
    DELETED,
    FIRST_SEEN,
    KEY_HISTORY,
    KNOWN_AS,
    LAST_SEEN,
    NEWEST,
    ORIGIN,
    SENT,
    fields_in,
    others_column,
)
from merge_pipeline.sources import keys
from merge_pipeline.sources.keys import key_sets
from merge_pipeline.spec import Source, Spec

LIKENESS = "_likeness"
FORMER = "_former"  # true for the keys that a row had before it went on under others. Those cannot come back
FEWEST_VALUES = 2


class EarlierRows:
    def __init__(self, spec: Spec, source: Source, carried: pa.Table, departed: pa.Table) -> None:
        self.spec = spec
        self.source = source
        self.carried = carried
        self.departed = departed
        self.table = stack_tables([remembered_columns(spec, source, rows) for rows in (carried, departed)])
        self.count = self.table.num_rows
        self.is_carried = np.arange(self.count) < carried.num_rows
        self.is_former = np.append(np.zeros(carried.num_rows, bool), arrays.flags(departed, FORMER))
        born = day_numbers(self.table[BORN])
        born_at = whole(self.table[BORN_AT]).to_numpy()
        self.age = (born.astype(np.int64) << 32) + born_at  # lower is older

    def likeness(self, chosen: Ints) -> Hashes:
        is_carried = self.is_carried[chosen]
        hashes = np.zeros(len(chosen), np.uint64)
        hashes[is_carried] = likeness(self.spec, self.source, self.carried, chosen[is_carried])
        if not is_carried.all():
            hashes[~is_carried] = self.departed[LIKENESS].take(chosen[~is_carried] - self.carried.num_rows).to_numpy()
        return hashes

    def as_departed(self, chosen: Ints, *, former: bool = False) -> pa.Table:
        is_former = self.is_former[chosen] | former
        rows = with_columns(self.table.take(chosen), {LIKENESS: self.likeness(chosen), FORMER: is_former})
        return arrays.without_columns(rows, *version_columns(self.source, rows)) if former else rows


def remembered_columns(spec: Spec, source: Source, rows: pa.Table) -> pa.Table:
    fields = [*spec.merge.match_fields, source.id, source.source_column, *spec.name_fields]
    own = {FIRST_SEEN: pa.date32(), LAST_SEEN: pa.date32(), BORN: pa.date32(), BORN_AT: pa.int32(), ORIGIN: pa.uint64()}
    fields += [
        name
        for name in (*map(others_column, spec.merge.match_fields), KEY_HISTORY, KNOWN_AS)
        if arrays.has_column(rows, name)
    ]
    columns = {name: column_or_nulls(rows, name) for name in [*fields, *version_columns(source, rows)] if name}
    return pa.table(columns | {name: column_or_nulls(rows, name).cast(kind) for name, kind in own.items()})


def version_columns(source: Source, rows: pa.Table) -> list[str]:
    """What a feed of changes needs of a row's last version, to apply the next."""
    own = [name for name in rows.column_names if name in (DELETED, NEWEST) or name.startswith(SENT)]
    return [*filter(None, [source.modified_at]), *own]


@dataclass(frozen=True)
class Codes:
    """-1 stands for a row that lacks the key."""

    old: Ints
    new: Ints


@dataclass(frozen=True)
class RowKeys:
    """The keys of a source's earlier rows and of a new snapshot's, as integers that are equal where the keys are."""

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
    first = keys.field_codes(spec, spec.merge.match_fields, both, count)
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


def likeness(spec: Spec, source: Source, rows: pa.Table, chosen: Ints) -> Hashes:
    """Whether two rows of a source describe the same thing, judged without their keys.

    vin  model  dealer
    V12  Mesa   Oak Motors Inc.
    V21  Mesa   OAK MOTORS INC     alike the first, so V12 may have been a typo
    V30  Brio   Oak Motors Inc.    alike neither

    A hash that is equal for rows that are alike. It is 0 for a row with too few values to be alike any other.
    """
    # What every row of a source has in common says nothing about one of them, and nor does what no two rows share.
    unused = {*spec.merge.match_fields, *source.constants, source.source_column, source.id, source.modified_at}
    hashes = np.zeros(len(chosen), np.uint64)
    counts = np.zeros(len(chosen), np.int32)
    for field in fields_in(rows.column_names) if len(chosen) else ():
        if field not in unused:
            values = bare_hashes(rows[field].take(chosen))
            hashes += mix(values, hash_word(field)) * (values != 0)
            counts += values != 0
    return hashes * (counts >= FEWEST_VALUES)


def bare_hashes(column: pa.Array | pa.ChunkedArray) -> Hashes:
    """Of each value apart from case, spacing and punctuation, and 0 where nothing else is left."""
    values = plain(column)
    if is_text(values.type):
        letters = pc.replace_substring_regex(pc.utf8_normalize(values, "NFD"), r"[\pP\pZ\pC]+", "")
        values = pc.if_else(pc.equal(letters, ""), None, fold_case(letters))
    return hash_values(values)
