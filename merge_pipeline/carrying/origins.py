"""A row's origin: a hash of how it was first seen. Source, date, key, and its place among equals."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from merge_pipeline.columns import lookup
from merge_pipeline.columns.arrays import Hashes, day_numbers, filled, in_parallel, spans
from merge_pipeline.columns.hashing import hash_values, hash_word, mix
from merge_pipeline.columns.widen import column_or_nulls
from merge_pipeline.members import keys
from merge_pipeline.members.layout import BORN
from merge_pipeline.spec import Source, Spec


def mint_origins(spec: Spec, source: Source, rows: pa.Table) -> Hashes:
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
