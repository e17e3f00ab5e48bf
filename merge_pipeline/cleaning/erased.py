"""Knowing an erased entity's rows again, from nothing but hashes.

A row is the entity's if it has one of its source ids, or if it agrees with the entity on the first tier that both
have. A row that neither names is known by its whole content.
"""

import functools
import hashlib
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pyarrow as pa

from merge_pipeline.cleaning.fields import clean_fields, values_by_name
from merge_pipeline.columns import arrays, groups
from merge_pipeline.columns.arrays import Hashes, Mask
from merge_pipeline.columns.widen import column_or_nulls
from merge_pipeline.members import keys
from merge_pipeline.members.several import all_key_hashes
from merge_pipeline.reading.raw import RawTable
from merge_pipeline.records import Record, fingerprint
from merge_pipeline.spec import Field, Source, Spec

_HINT_DIGITS = 5


class SealedKeys(Record):
    """An entity's keys at one tier, with the settings by which they were cleaned and compared."""

    fields: dict[str, Field]
    is_held: bool  # true even where every key is left out of `seals`, because another entity has it too
    seals: list[str]


class Erasure(Record):
    golden_ids: list[str]
    source_ids: dict[str, SealedKeys]  # by source
    tiers: list[SealedKeys]
    contents: list[str]
    is_finished: bool = False


class Erasures(Record):
    erasures: list[Erasure] = []


def seal(value: int) -> str:
    """Our quick hashes can be undone for a short value, and SHA-256 cannot. A few digits stay, to skip most rows by."""
    return f"{value % 16**_HINT_DIGITS:0{_HINT_DIGITS}x}" + hashlib.sha256(value.to_bytes(8)).hexdigest()[:32]


def erased_in_file(spec: Spec, source: Source, raw: RawTable, erasures: Sequence[Erasure]) -> Mask:
    def cleaned(fields: Mapping[str, Field] | None) -> pa.Table:
        as_then = spec.model_copy(update={"fields": spec.fields | dict(fields or {})})
        _, columns = clean_fields(as_then, source, raw, (), only=fields)
        values = {name: column for name, column in values_by_name(columns).items() if name != "last_seen"}
        return pa.table(values | {"_": pa.nulls(raw.table.num_rows)})

    return _erased(spec, source.name, raw.table.num_rows, cleaned, erasures)


def erased_in_rows(spec: Spec, source: str, rows: pa.Table, erasures: Sequence[Erasure]) -> Mask:
    return _erased(spec, source, rows.num_rows, lambda fields: rows, erasures)


def _erased(
    spec: Spec,
    source: str,
    count: int,
    table_with: Callable[[Mapping[str, Field] | None], pa.Table],
    erasures: Sequence[Erasure],
) -> Mask:
    hashed: dict[str, _Hashed] = {}

    def of(sealed: SealedKeys) -> "_Hashed":
        if (settings := fingerprint(sealed.model_dump(include={"fields"}))) not in hashed:
            as_then = spec.model_copy(update={"fields": sealed.fields})
            column_of = functools.partial(column_or_nulls, table_with(sealed.fields))
            hashed[settings] = _Hashed(*all_key_hashes(as_then, list(sealed.fields), column_of))
        return hashed[settings]

    erased = np.zeros(count, bool)
    for erasure in erasures if count else ():
        if source in erasure.source_ids:
            erased[of(erasure.source_ids[source]).rows_with(erasure.source_ids[source].seals)] = True
        held = [tier for tier in erasure.tiers if tier.is_held]
        for number, tier in enumerate(held):
            rows = of(tier).rows_with(tier.seals)
            for higher in held[:number]:
                rows = rows[~of(higher).have_a_key(rows)]
            erased[rows] = True
    if count and (contents := [one for erasure in erasures for one in erasure.contents]):
        erased[
            _Hashed(np.arange(count), keys.content_hashes(table_with(None), np.arange(count))).rows_with(contents)
        ] = True
    return erased


class _Hashed:
    """Hashes beside their rows. A row may have several."""

    def __init__(self, owners: arrays.Ints, hashes: Hashes) -> None:
        self._owners = owners
        self._hashes = hashes
        self._rows, self._hints = groups.sort_by((hashes % np.uint64(16**_HINT_DIGITS)).astype(np.int32))

    def rows_with(self, seals: Sequence[str]) -> arrays.Ints:
        found = []
        for one in seals:
            start, stop = np.searchsorted(self._hints, np.array([0, 1], np.int32) + int(one[:_HINT_DIGITS], 16))
            found += [row for row in self._rows[start:stop] if seal(int(self._hashes[row])) == one]
        return self._owners[np.array(found, np.int64)]

    def have_a_key(self, rows: arrays.Ints) -> Mask:
        return groups.among(rows, self._owners[self._hashes != 0]) if len(rows) else np.zeros(0, bool)
