"""Knowing an erased entity's rows again, from nothing but hashes.

A row is the entity's if it has one of its source ids, or if it agrees with the entity on the first tier that both
have. A row that neither names is known by its whole content. Another id in one of the entity's sources is another row,
whatever its key, unless that key is permanent.
"""

import functools
import hashlib
import itertools
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pyarrow as pa

from merge_pipeline.cleaning.fields import clean_fields, values_by_name
from merge_pipeline.columns import arrays, groups
from merge_pipeline.columns.arrays import Hashes, Mask, Rows
from merge_pipeline.columns.widen import column_or_nulls
from merge_pipeline.members import keys
from merge_pipeline.members.members import Members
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


class RowsInDoubt(Record):
    """Rows that were ambiguous between the entity and another. With the entity gone, they would join the other."""

    source: str
    named_by: SealedKeys  # their id, or else their best key
    tier: list[str]  # the fields on which they were ambiguous


class Erasure(Record):
    golden_ids: list[str]
    source_ids: dict[str, SealedKeys]  # by source
    tiers: list[SealedKeys]
    contents: list[str]
    in_doubt: list[RowsInDoubt] = []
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


def erased_in_rows(spec: Spec, source: str, rows: Rows, erasures: Sequence[Erasure]) -> Mask:
    return _erased(spec, source, rows.num_rows, lambda fields: rows, erasures)


def rows_in_doubt(spec: Spec, members: Members, erasures: Sequence[Erasure]) -> dict[tuple[str, ...], Hashes]:
    """By the fields of a tier, the origins of the members that it must not join to others."""
    found: dict[tuple[str, ...], Hashes] = {}
    for doubt in (one for erasure in erasures for one in erasure.in_doubt if one.source in members.sources):
        rows = members.sources[doubt.source]
        chosen = _Hashed.of(spec, doubt.named_by, rows).rows_with(doubt.named_by.seals)
        if not len(chosen):
            continue
        # A row that has gained a better key is no longer in doubt.
        row_keys = spec.row_keys(spec.source(doubt.source))
        for fields in itertools.takewhile(tuple(doubt.named_by.fields).__ne__, row_keys):
            chosen = chosen[keys.hashes_in(spec, fields, rows.take(chosen)) == 0]
        origins = members.origin[members.spans[doubt.source]][chosen]
        found[tuple(doubt.tier)] = np.append(found.get(tuple(doubt.tier), origins[:0]), origins)
    return found


def _erased(
    spec: Spec,
    source: str,
    count: int,
    table_with: Callable[[Mapping[str, Field] | None], Rows],
    erasures: Sequence[Erasure],
) -> Mask:
    hashed: dict[str, _Hashed] = {}

    def of(sealed: SealedKeys) -> "_Hashed":
        if (settings := fingerprint(sealed.model_dump(include={"fields"}))) not in hashed:
            hashed[settings] = _Hashed.of(spec, sealed, table_with(sealed.fields))
        return hashed[settings]

    erased = np.zeros(count, bool)
    for erasure in erasures if count else ():
        if own_ids := erasure.source_ids.get(source):
            erased[of(own_ids).rows_with(own_ids.seals)] = True
        held = [tier for tier in erasure.tiers if tier.is_held]
        for number, tier in enumerate(held):
            rows = of(tier).rows_with(tier.seals)
            is_permanent = any(spec.field(name).is_permanent for name in tier.fields)
            for higher in [*held[:number], *([own_ids] if own_ids and not is_permanent else [])]:
                rows = rows[~of(higher).have_a_key(rows)]
            erased[rows] = True
    if count and (contents := [one for erasure in erasures for one in erasure.contents]):
        hashes = keys.content_hashes(arrays.read_all(table_with(None)), np.arange(count))
        erased[_Hashed(np.arange(count), hashes).rows_with(contents)] = True
    return erased


class _Hashed:
    """Hashes beside their rows. A row may have several."""

    def __init__(self, owners: arrays.Ints, hashes: Hashes) -> None:
        self._owners = owners
        self._hashes = hashes
        self._rows, self._hints = groups.sort_by((hashes % np.uint64(16**_HINT_DIGITS)).astype(np.int32))

    @classmethod
    def of(cls, spec: Spec, sealed: SealedKeys, rows: Rows) -> "_Hashed":
        as_then = spec.model_copy(update={"fields": sealed.fields})
        return cls(*all_key_hashes(as_then, list(sealed.fields), functools.partial(column_or_nulls, rows)))

    def rows_with(self, seals: Sequence[str]) -> arrays.Ints:
        found = []
        for one in seals:
            start, stop = np.searchsorted(self._hints, np.array([0, 1], np.int32) + int(one[:_HINT_DIGITS], 16))
            found += [row for row in self._rows[start:stop] if seal(int(self._hashes[row])) == one]
        return self._owners[np.array(found, np.int64)]

    def have_a_key(self, rows: arrays.Ints) -> Mask:
        return groups.among(rows, self._owners[self._hashes != 0]) if len(rows) else np.zeros(0, bool)
