"""Setting aside the rows that simply go on, as most do. Only the rest need replace.py.

    carried    snapshot
    V1  S1     V1  S1     steady: the keys are the same, and no other row has either
    V2  S2     V2  S9     not steady: a key has changed
    V3  S3     V3  S3     not steady: the next row has one of its keys
               V4  S3

Hashes suggest each row's partner, and then their keys are compared. Two keys that share a hash only send their rows
the longer way.
"""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa

from merge_pipeline.columns import arrays, encoding
from merge_pipeline.columns.arrays import (
    NONE,
    Hashes,
    Ints,
    Mask,
    Rows,
    by_distinct,
    day_numbers,
    filled,
    in_parallel,
    plain,
    raw_numbers,
    whole,
    with_columns,
)
from merge_pipeline.columns.hashing import hash_values, mix
from merge_pipeline.columns.loops import loop
from merge_pipeline.columns.taking import are_equal, take, take_flags, take_numbers
from merge_pipeline.columns.text import as_text, visible
from merge_pipeline.columns.widen import column_or_nulls, stack
from merge_pipeline.records.tables import (
    BORN,
    BORN_AT,
    CORRECTED,
    FIRST_SEEN,
    KEY_HISTORY,
    KNOWN_AS,
    LAST_SEEN,
    LEAVES,
    ORIGIN,
    others_column,
)
from merge_pipeline.sources import keys
from merge_pipeline.sources.strangers import names_of
from merge_pipeline.spec import Source, Spec

_Use = Literal["tier", "id", "source"]  # of a field. Each has its own form for comparing
_IN_DOUBT = -2  # the partner of a row that cannot be steady
_IDENTITY = (FIRST_SEEN, BORN, BORN_AT, ORIGIN)


@dataclass(frozen=True)
class _KeyField:
    """In the form in which it is compared."""

    carried: pa.Array
    new: pa.Array
    hashes: Hashes  # of the carried rows, then the departed rows, then the new ones. An empty value has 0


def steady_partners(spec: Spec, source: Source, carried: Rows, departed: pa.Table, new: pa.Table) -> Ints:
    """For each new row, the carried row that it steadily goes on from, or NONE."""
    partner = np.full(new.num_rows, NONE, np.int32)
    tables = (carried, departed, new)
    fields_by_key = _fields_of_each_key(spec, source)
    parts = list(dict.fromkeys(part for key in fields_by_key for part in key))
    if source.sends_changes:  # whose versions must be compared first
        return partner
    if not carried.num_rows or not all(_has_one_value_and_type(name, tables) for name, _ in parts):
        return partner

    fields = dict(
        zip(parts, in_parallel(lambda part: _key_field(spec, tables, *part), parts, len(partner)), strict=True)
    )
    for first in in_parallel(lambda key: _first_holders([fields[part] for part in key]), fields_by_key, len(partner)):
        _suggest_partners(first, partner, carried.num_rows)

    partner[(partner == _IN_DOUBT) | arrays.flags(new, LEAVES)] = NONE
    for is_same in in_parallel(lambda field: _equals_partners_value(field, partner), fields.values(), len(partner)):
        partner[~is_same] = NONE
    if spec.name_fields:
        paired = np.flatnonzero(partner != NONE)
        names = names_of(spec, carried, partner[paired]), names_of(spec, new, paired)
        partner[paired[hash_values(names[0]) != hash_values(names[1])]] = NONE
    return partner


def _fields_of_each_key(spec: Spec, source: Source) -> list[list[tuple[str, _Use]]]:
    """Where a column names each row's source, each of those sources has keys of its own."""
    fields_by_key: list[list[tuple[str, _Use]]] = [
        [(name, "tier") for name in tier.fields] for tier in spec.merge.tiers
    ]
    if source.id:
        fields_by_key.append([(source.id, "id")])
    if source.source_column:
        fields_by_key = [[*key, (source.source_column, "source")] for key in fields_by_key]
    return fields_by_key


def _has_one_value_and_type(name: str, tables: Sequence[Rows]) -> bool:
    """Whether a field has one value in a row, and one type throughout."""
    types = {arrays.value_type(rows.schema.field(name).type) for rows in tables if arrays.has_column(rows, name)}
    return len(types - {pa.null()}) <= 1 and not any(arrays.has_column(rows, others_column(name)) for rows in tables)


def _key_field(spec: Spec, tables: Sequence[Rows], name: str, use: _Use) -> _KeyField:
    def compared(rows: Rows) -> pa.Array:
        column = whole(column_or_nulls(rows, name))
        if use == "tier":
            return by_distinct(column, lambda values: keys.comparable(values, spec.field(name)))
        return visible(as_text(column)) if use == "id" else as_text(column).fill_null("")

    carried, departed, new = map(compared, tables)
    hashes = np.concatenate([hash_values(text) for text in (carried, departed, new)])
    return _KeyField(carried, new, hashes)


def _first_holders(fields: list[_KeyField]) -> Ints:
    """For each row of all three tables, the first with its key, or NONE if it lacks the key."""
    has_key = np.logical_and.reduce([field.hashes != 0 for field in fields])
    return encoding.first_with_same_number(functools.reduce(mix, (field.hashes for field in fields)), has_key)


def _equals_partners_value(field: _KeyField, partner: Ints) -> Mask:
    """For each new row, whether it has its partner's value, or both have none."""
    has_value = filled(field.new)
    is_same = has_value == take_flags(filled(field.carried), partner)
    rows = np.flatnonzero(has_value & is_same)
    is_same[rows] = are_equal(field.new, rows, field.carried, partner.take(rows))
    return is_same


@loop
def _suggest_partners(first: Ints, partner: Ints, carried_count: int) -> None:
    """Pair a new row with a carried one if they alone hold this key. If another key says otherwise, it is in doubt."""
    first_new = len(first) - len(partner)
    has_new_holder = np.zeros(len(first), np.bool_)
    is_crowded = np.zeros(len(first), np.bool_)
    for row in range(len(first)):
        holder = first[row]
        if holder != NONE and holder != row:
            is_crowded[holder] |= row < first_new or has_new_holder[holder]
            has_new_holder[holder] = True

    for new in range(len(partner)):
        holder = first[first_new + new]
        if holder != NONE:
            fits = (
                holder < carried_count and not is_crowded[holder] and (partner[new] == NONE or partner[new] == holder)
            )
            partner[new] = holder if fits else _IN_DOUBT


def rejoin(spec: Spec, carried: Rows, new: pa.Table, partner: Ints, unsteady: pa.Table) -> pa.Table:
    """Putting a snapshot together again from its steady rows and the others, which have inherited what they will.

    `unsteady` are the rows of `new` that have no partner.
    """
    unsteady_rows = np.flatnonzero(partner == NONE)

    def identity(name: str) -> pa.Array:
        numbers = take_numbers(raw_numbers(whole(carried.column(name))), partner)
        if name == FIRST_SEEN:
            days = numbers.view(np.int32)
            np.minimum(days, day_numbers(new[LAST_SEEN]), out=days)
        if len(unsteady_rows):
            numbers[unsteady_rows] = raw_numbers(whole(unsteady[name]))
        return pa.array(numbers).view(unsteady[name].type)

    columns = dict(zip(_IDENTITY, arrays.in_parallel(identity, _IDENTITY, new.num_rows), strict=True))
    if any(arrays.has_column(rows, KEY_HISTORY) for rows in (carried, unsteady)):
        place = partner.copy()
        place[unsteady_rows] = carried.num_rows + np.arange(len(unsteady_rows))
        history = take(stack([column_or_nulls(rows, KEY_HISTORY) for rows in (carried, unsteady)]), place)
        columns |= {KEY_HISTORY: history} if history.null_count < len(history) else {}
    return with_columns(new, columns | _changed_keys(spec, new, unsteady_rows, unsteady))


def _changed_keys(spec: Spec, new: pa.Table, unsteady_rows: Ints, unsteady: pa.Table) -> dict[str, pa.Array]:
    """Only a row that is not steady can inherit a key, so most columns stay as they were sent."""
    columns = {}
    for name in (name for name in (*spec.merge.match_fields, CORRECTED, KNOWN_AS) if arrays.has_column(unsteady, name)):
        as_sent = column_or_nulls(new, name)
        if not plain(take(as_sent, unsteady_rows)).equals(plain(unsteady[name])):
            rows = np.arange(new.num_rows)
            rows[unsteady_rows] = new.num_rows + np.arange(len(unsteady_rows))
            columns[name] = take(stack([as_sent, unsteady[name]]), rows)
    return columns
