"""What a snapshot's rows take over from the rows that they replace."""

import functools
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns import arrays, lookup
from merge_pipeline.columns.arrays import (
    NONE,
    TEXT,
    Hashes,
    Ints,
    day_numbers,
    filled,
    in_parallel,
    spans,
    whole,
    with_columns,
)
from merge_pipeline.columns.hashing import hash_values, hash_word, mix
from merge_pipeline.columns.taking import take
from merge_pipeline.columns.widen import column_or_nulls, stack
from merge_pipeline.records.tables import (
    BORN,
    BORN_AT,
    CORRECTED,
    FIRST_SEEN,
    KNOWN_AS,
    LAST_SEEN,
    LEAVES,
    ORIGIN,
    SNAPSHOT,
)
from merge_pipeline.sources import keys
from merge_pipeline.sources.carrying.earlier import EarlierRows, RowKeys
from merge_pipeline.sources.carrying.replace import Replacement, oldest_predecessor
from merge_pipeline.sources.strangers import names_of
from merge_pipeline.spec import Source, Spec


def inherit_identity(earlier: EarlierRows, new: pa.Table, replacement: Replacement, predecessor: Ints) -> pa.Table:
    old = earlier.table
    origins = np.append(whole(old[ORIGIN]).to_numpy(), np.uint64(0))[predecessor]
    born = with_columns(new, {BORN: new[SNAPSHOT]})
    leaves = arrays.flags(new, LEAVES)
    # Minted apart, so that a row's origin does not depend on the rows that a filter leaves out.
    for chosen in (~leaves, leaves):
        newborn = np.flatnonzero((predecessor < 0) & chosen)
        origins[newborn] = mint_origins(earlier.spec, earlier.source, born.take(newborn))
    identity = {
        FIRST_SEEN: arrays.dates(np.minimum(replacement.first_seen, day_numbers(new[LAST_SEEN]))),
        BORN: pc.coalesce(take(whole(old[BORN]), predecessor), new[SNAPSHOT]),
        BORN_AT: pc.coalesce(take(whole(old[BORN_AT]), predecessor), new[BORN_AT]),
        ORIGIN: pa.array(origins),
    }
    return with_columns(new, identity)


def inherit_keys(earlier: EarlierRows, new: pa.Table, replacement: Replacement, row_keys: RowKeys) -> pa.Table:
    """A row keeps a sticky key that it leaves empty, and the higher keys that a correction leaves empty."""
    columns = {}
    for name, codes in row_keys.fields.items():
        hands_on = np.full(earlier.count, earlier.spec.field(name).sticky)
        for correction in replacement.corrections:
            hands_on[correction.old] |= name in correction.higher_fields
        old_rows = np.flatnonzero(hands_on & (replacement.goes_on_in != NONE) & (codes.old != NONE))
        if len(old_rows := old_rows[codes.new[replacement.goes_on_in[old_rows]] == NONE]):
            goes_on_in = np.full(earlier.count, NONE, np.int32)
            goes_on_in[old_rows] = replacement.goes_on_in[old_rows]
            oldest = oldest_predecessor(earlier, goes_on_in, new.num_rows)
            rows = np.where(oldest >= 0, oldest, earlier.count + np.arange(new.num_rows))
            columns[name] = stack([earlier.table[name], column_or_nulls(new, name)]).take(rows)
    return with_columns(new, columns)


def inherit_names(earlier: EarlierRows, new: pa.Table, predecessor: Ints) -> pa.Table:
    """Or a mailbox could pass from Cleo to nobody, and from nobody to Omar, with her id."""
    if not earlier.spec.name_fields:
        return new
    is_nameless = ~filled(names_of(earlier.spec, new, np.arange(new.num_rows)))
    known_as = names_of(earlier.spec, earlier.table, np.where(is_nameless, predecessor, NONE))
    return with_columns(new, {KNOWN_AS: known_as}) if known_as.null_count < len(known_as) else new


def note_corrections(earlier: EarlierRows, new: pa.Table, replacement: Replacement, row_keys: RowKeys) -> pa.Table:
    """A row whose higher key was corrected says what it was, for `review`."""
    descriptions: list[pa.Array] = []
    position = np.full(new.num_rows, -1)
    for pairs in replacement.corrections:
        changed = np.zeros(len(pairs.old), bool)
        for name in pairs.higher_fields:
            before = row_keys.fields[name].old[pairs.old]
            after = row_keys.fields[name].new[pairs.new]
            changed |= (before >= 0) & (after >= 0) & (before != after)
        if changed.any():
            position[pairs.new[changed]] = sum(len(some) for some in descriptions) + np.arange(changed.sum())
            replaced = earlier.table.take(pairs.old[changed])
            descriptions.append(keys.describe(list(row_keys.fields), functools.partial(column_or_nulls, replaced)))
    if not descriptions:
        return new
    return with_columns(new, {CORRECTED: take(whole(pa.chunked_array(descriptions, TEXT)), position)})


def mint_origins(spec: Spec, source: Source, rows: pa.Table) -> Hashes:
    """A row's origin: a hash of how it was first seen. Source, date, key, and its place among equals."""
    of_spans = in_parallel(lambda span: _how_first_seen(spec, source, rows[span]), spans(rows.num_rows), rows.num_rows)
    hashes = np.concatenate([np.zeros(0, np.uint64), *of_spans])
    return mix(hashes, lookup.place_among_equals(hashes))


def _how_first_seen(spec: Spec, source: Source, rows: pa.Table) -> Hashes:
    tiers = spec.row_keys(source)
    best = keys.best_tier([_has(rows, fields) for fields in tiers], rows.num_rows)
    hashes = np.zeros(rows.num_rows, np.uint64)
    for tier, fields in enumerate(tiers):
        if (chosen := best == tier).any():
            hashes[chosen] = _key_hashes(spec, source, rows.select(fields).filter(chosen))
    keyless = np.flatnonzero(best == len(tiers))
    hashes[keyless] = keys.content_hashes(rows, keyless)
    if source.source_column:
        hashes = mix(hashes, hash_values(column_or_nulls(rows, source.source_column)))
    return mix(hashes ^ np.uint64(hash_word(source.name)), day_numbers(rows[BORN]))


def _key_hashes(spec: Spec, source: Source, key: pa.Table) -> Hashes:
    hashes = np.zeros(key.num_rows, np.uint64)
    for field in key.column_names:
        values = key[field] if field == source.id else keys.comparable(key[field], spec.field(field))
        hashes = mix(hashes ^ np.uint64(hash_word(field)), hash_values(values))
    return hashes


def _has(rows: pa.Table, fields: Sequence[str]) -> np.ndarray:
    return np.logical_and.reduce([filled(column_or_nulls(rows, field)) for field in fields])
