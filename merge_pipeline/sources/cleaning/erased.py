"""Taking out of a file's table what must not be kept: ignored columns, and the rows of erased entities.

Nothing but hashes is kept of an erased entity. A row is the entity's if it has one of its source ids, or if it agrees
with the entity on the first tier that both have. Any other row is known by all that matching compares, or by its whole
content. Another id in one of the entity's sources is another row, whatever its key, unless that key is permanent.

A row that only refers to the entity stays, and the cell that named it is replaced.
"""

import dataclasses
import functools
import hashlib
import itertools
import re
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns import arrays, groups
from merge_pipeline.columns.arrays import Hashes, Mask, Rows
from merge_pipeline.columns.taking import take
from merge_pipeline.columns.text import as_text
from merge_pipeline.columns.widen import column_or_nulls
from merge_pipeline.fields.spelling import made_up_example
from merge_pipeline.records import fingerprint
from merge_pipeline.records.erasures import Erasure, HashedKeys
from merge_pipeline.sources import keys
from merge_pipeline.sources.cleaning.cells import as_key_of, fields_behind
from merge_pipeline.sources.cleaning.fields import Examples, clean_fields, find_examples, values_by_name
from merge_pipeline.sources.keys import all_key_hashes
from merge_pipeline.sources.members import Members
from merge_pipeline.sources.reading.headers import assign_fields, ignored_positions
from merge_pipeline.sources.reading.raw import RawTable
from merge_pipeline.spec import Field, Source, Spec

_HINT_DIGITS = 5
_MAY_START_WITH_YEAR = re.compile(r"\d\d\D\d\d\D\d\d\b")


def secure_hash(value: int) -> str:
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


def replaced_cells(spec: Spec, source: Source, rows: Rows, erasures: Sequence[Erasure]) -> dict[str, pa.Array]:
    """By field, what stands in place of each cell that named an erased entity. It is null for any other."""
    replaced: dict[str, pa.Array] = {}
    hashed: dict[str, _Hashed] = {}
    for cells in (one for erasure in erasures for one in erasure.cells if one.source == source.name):
        if not arrays.has_column(rows, cells.field):
            continue
        if (settings := fingerprint(cells.field, cells.named_by.fields)) not in hashed:
            parent = spec.spec_in(spec.field(cells.field).refers_to)  # in whose folder a user's own type may be
            [sought] = cells.named_by.fields
            as_then = parent.model_copy(update={"fields": _settings(cells.named_by)})
            as_key = as_key_of(as_then, sought, arrays.whole(rows.column(cells.field)))
            hashed[settings] = _Hashed.of(parent, cells.named_by, as_key)
        if len(found := hashed[settings].rows_with(cells.named_by.hashes)):
            new = arrays.plain(arrays.labels([cells.replacement], groups.marked(found, rows.num_rows) - np.int32(1)))
            replaced |= {name: pc.coalesce(replaced.get(name, new), new) for name in fields_behind(source, cells.field)}
    return replaced


def replaced_in_file(spec: Spec, source: Source, raw: RawTable, erasures: Sequence[Erasure]) -> dict[int, pa.Array]:
    """The same, by the position of the column."""
    if not (fields := {one.field for erasure in erasures for one in erasure.cells if one.source == source.name}):
        return {}
    cleaned = clean_fields(spec, source, raw, (), only=fields)[1]
    rows = pa.table({name: cleaned[name].values for name in fields & cleaned.keys()})
    positions = assign_fields(spec, source, raw.table.column_names, raw.at_header())
    replaced = replaced_cells(spec, source, rows, erasures)
    return {positions[name]: column for name, column in replaced.items() if name in positions}


def rows_in_doubt(spec: Spec, members: Members, erasures: Sequence[Erasure]) -> dict[tuple[str, ...], Hashes]:
    """By the fields of a tier, the origins of the members that it must not join to others."""
    found: dict[tuple[str, ...], Hashes] = {}
    for doubt in (one for erasure in erasures for one in erasure.in_doubt if one.source in members.sources):
        rows = members.sources[doubt.source]
        chosen = _Hashed.of(spec, doubt.named_by, rows).rows_with(doubt.named_by.hashes)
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

    def of(erased_keys: HashedKeys) -> "_Hashed":
        if (settings := fingerprint(erased_keys.model_dump(include={"fields"}))) not in hashed:
            hashed[settings] = _Hashed.of(spec, erased_keys, table_with(_settings(erased_keys)))
        return hashed[settings]

    erased = np.zeros(count, bool)
    for erasure in erasures if count else ():
        if own_ids := erasure.source_ids.get(source):
            erased[of(own_ids).rows_with(own_ids.hashes)] = True
        held = [tier for tier in erasure.tiers if tier.is_held]
        for number, tier in enumerate(held):
            rows = of(tier).rows_with(tier.hashes)
            is_permanent = any(spec.field(name).is_permanent for name in tier.fields)
            for higher in [*held[:number], *([own_ids] if own_ids and not is_permanent else [])]:
                rows = rows[~of(higher).have_a_key(rows)]
            erased[rows] = True
        for description in erasure.descriptions:
            rows = of(description).rows_with(description.hashes)
            further_keys = [tier for tier in erasure.tiers if not tier.fields.keys() <= description.fields.keys()]
            for key in [*further_keys, *([own_ids] if own_ids else [])]:
                rows = rows[~of(key).have_a_key(rows)]
            erased[rows] = True
    if count and (contents := [one for erasure in erasures for one in erasure.contents]):
        hashes = keys.content_hashes(arrays.read_all(table_with(None)), np.arange(count))
        erased[_Hashed(np.arange(count), hashes).rows_with(contents)] = True
    return erased


def _settings(erased_keys: HashedKeys) -> dict[str, Field]:
    return {name: Field.model_validate(settings) for name, settings in erased_keys.fields.items()}


class _Hashed:
    """Hashes beside their rows. A row may have several."""

    def __init__(self, owners: arrays.Ints, hashes: Hashes) -> None:
        self._owners = owners
        self._hashes = hashes
        self._rows, self._hints = groups.sort_by((hashes % np.uint64(16**_HINT_DIGITS)).astype(np.int32))

    @classmethod
    def of(cls, spec: Spec, erased_keys: HashedKeys, rows: Rows) -> "_Hashed":
        as_then = spec.model_copy(update={"fields": _settings(erased_keys)})
        return cls(*all_key_hashes(as_then, list(erased_keys.fields), functools.partial(column_or_nulls, rows)))

    def rows_with(self, secure_hashes: Sequence[str]) -> arrays.Ints:
        found = []
        for one in secure_hashes:
            start, stop = np.searchsorted(self._hints, np.array([0, 1], np.int32) + int(one[:_HINT_DIGITS], 16))
            found += [row for row in self._rows[start:stop] if secure_hash(int(self._hashes[row])) == one]
        return self._owners[np.array(found, np.int64)]

    def have_a_key(self, rows: arrays.Ints) -> Mask:
        return groups.among(rows, self._owners[self._hashes != 0]) if len(rows) else np.zeros(0, bool)


def blanked(spec: Spec, source: Source, raw: RawTable, erasures: Sequence[Erasure]) -> RawTable:
    """Columns and rows are emptied, so the others keep their numbers. With none to empty, this is `raw` itself."""
    columns = ignored_positions(source, raw.table.column_names)
    rows = erased_in_file(spec, source, raw, erasures)
    if replaced := replaced_in_file(spec, source, raw, erasures):
        raw = _with_replaced(raw, replaced)
        rows |= erased_in_file(spec, source, raw, erasures)  # One that was erased later is known by the replacement.
    if not columns and not rows.any():
        return raw
    examples = {**raw.examples, **_in_place_of(spec, source, raw, rows)}
    erased = raw.erased + int(np.count_nonzero(rows))
    rows[list(raw.not_data)] = True  # a total has their values in it too

    def blank(position: int, column: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
        return pa.nulls(len(column)) if position in columns else emptied(column, rows)

    numbers = raw.numbers
    return dataclasses.replace(
        raw,
        table=pa.table([blank(i, column) for i, column in enumerate(raw.table.columns)], raw.table.column_names),
        numbers=(lambda i: blank(i, numbers(i))) if numbers else None,
        left_out=sorted({*raw.left_out, *columns}),
        erased=erased,
        examples=examples,
        errors=[(i, row, text) for i, row, text in raw.errors if i not in columns and not rows[row]],
    )


def _with_replaced(raw: RawTable, replaced: Mapping[int, pa.Array]) -> RawTable:
    def column(position: int, written: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
        return pc.coalesce(replaced[position], as_text(written)) if position in replaced else written

    numbers = raw.numbers
    table = pa.table([column(i, written) for i, written in enumerate(raw.table.columns)], raw.table.column_names)
    return dataclasses.replace(raw, table=table, numbers=(lambda i: column(i, numbers(i))) if numbers else None)


def _in_place_of(spec: Spec, source: Source, raw: RawTable, rows: Mask) -> Examples:
    """An erased 25/03/1980 may be all that shows how 03/04/1990 is to be read. So a made-up value takes its place."""
    if raw.is_typed or not rows.any():
        return {}
    found = find_examples(spec, source, dataclasses.replace(raw, table=raw.table.filter(rows)))
    return {
        (i, way): made_up_example(way) for (i, way), value in found.items() if not _MAY_START_WITH_YEAR.match(value)
    }


def emptied(column: pa.Array | pa.ChunkedArray, rows: Mask) -> pa.Array | pa.ChunkedArray:
    """`take` copies only what it takes. A null that is merely masked would still have its bytes."""
    if not rows.any():
        return column
    return arrays.without_unused_values(take(arrays.whole(column), np.where(rows, -1, np.arange(len(rows)))))
