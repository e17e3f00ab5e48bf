"""Searching the store for an entity once it has been erased. Each finding says where it is left, and what to do."""

import contextlib
import datetime as dt
import itertools
import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from merge_pipeline.columns.arrays import read_all
from merge_pipeline.columns.text import as_text
from merge_pipeline.errors import AmbiguousError, MergeError
from merge_pipeline.fields.spelling import Spelling
from merge_pipeline.matching.clusters import id_text
from merge_pipeline.records.erasures import Erasure
from merge_pipeline.sources.cleaning.column import clean_column
from merge_pipeline.sources.cleaning.erased import erased_in_file, erased_in_rows, replaced_in_file
from merge_pipeline.sources.reading.headers import assign_fields, require_columns
from merge_pipeline.spec import Source, Spec
from merge_pipeline.stewardship.erasing.crossings import is_member, published
from merge_pipeline.stewardship.erasing.in_copies import KeptTable, kept_files
from merge_pipeline.stewardship.erasing.mentions import Mentions
from merge_pipeline.store.row_sets import StoredRows
from merge_pipeline.store.store import Store, history_folder

Values = Mapping[str, Collection[str]]  # by field, the entity's own
_SHORTEST_TELLING = 6
_MOST_VALUES = 200  # in one pattern
_AS_TEXT = (".json", ".html", ".db", ".db-wal", ".out", ".err", ".log")


def left_in_store(spec: Spec, store: Store, erasure: Erasure, values: Values) -> list[str]:
    keys = {field: _telling(values.get(field, ())) for field in _key_fields(erasure)}
    in_rows = [*_in_publications(spec, store, erasure), *_in_copies(spec, store, erasure, values, keys)]
    # A row that is left is shown in its day's report too, which is then no news.
    return in_rows or [*_in_golden_files(store, erasure), *_in_text(spec, store, set().union(*keys.values()))]


def _in_publications(spec: Spec, store: Store, erasure: Erasure) -> Iterator[str]:
    days_of: dict[str, list[dt.date]] = {}
    for day, clusters in published(store):
        of_sources = clusters.members.sources.items()
        is_left = np.concatenate([erased_in_rows(spec, name, rows, [erasure]) for name, rows in of_sources])
        is_left |= is_member(clusters, erasure.golden_ids)
        for holder in set(id_text(clusters.ids[clusters.cluster[is_left]]).to_pylist()):
            days_of.setdefault(holder, []).append(day)
        for source in store.require_manifest(day).clusters.sources:
            departed = read_all(StoredRows(store.folder, source.state.departed)) if source.state else pa.table({})
            if erased_in_rows(spec, source.source, departed, [erasure]).any():
                yield f"among the rows that have left {source.source}, as of {day}. Run that day again"
    for holder, days in days_of.items():
        yield (
            f"in {holder}, which had one of its rows. If that is the same entity, erase it too. If not, take the row "
            f"out with: merge-pipeline run SPEC --date {days[0]} --to {days[-1]}"
        )


def _in_copies(spec: Spec, store: Store, erasure: Erasure, values: Values, keys: Values) -> Iterator[str]:
    for file in kept_files(spec, store):
        name = file.reader.source.name
        remedy = f"Give {name} the settings that read it, under `before`"
        if _has_left(spec, file.reader.source):
            remedy = f"Its source has left the spec, so you can delete {store.folder.shown(file.reader.prefix)}"
        try:
            if any(_may_hold(table, erasure, values, keys) for table in file.tables()):
                yield f"in {file.place}, where the spec does not show which rows are its own. {remedy}"
        except MergeError as error:
            yield f"perhaps in {file.place}, which cannot be read: {error} {remedy}"


def _may_hold(table: KeptTable, erasure: Erasure, values: Values, keys: Values) -> bool:
    """Rows are known by their keys. Where the spec finds no column for one, every cell is searched for its values."""
    raw = table.raw
    if erased_in_file(table.spec, table.source, raw, [erasure]).any():
        return True
    if replaced_in_file(table.spec, table.source, raw, [erasure]):
        return True
    fields = assign_fields(table.spec, table.source, raw.table.column_names, raw.at_header())
    try:
        require_columns(table.spec, table.source, raw, fields, ())
    except MergeError:
        sought = [value for field in sorted(values, key=lambda field: field not in keys) for value in values[field]]
        return not sought or _has_any(raw.table, sought) or bool(_keys_in_any_column(table, erasure))
    if _has_left(table.spec, table.source) and _keys_in_any_column(table, erasure):
        return True
    has_them = (*fields, *table.source.compute)
    return _has_any(raw.table, [value for field in keys if field not in has_them for value in keys[field]])


def keys_in_removed_sources(spec: Spec, store: Store, erasure: Erasure) -> set[str]:
    """As they are spelt there. The UI's history may still show those rows."""
    found: set[str] = set()
    for file in (file for file in kept_files(spec, store) if _has_left(spec, file.reader.source)):
        with contextlib.suppress(MergeError):
            found.update(*(_keys_in_any_column(table, erasure) for table in file.tables()))
    return found


def _keys_in_any_column(table: KeptTable, erasure: Erasure) -> set[str]:
    """This finds a key in another spelling too, such as an address with a +tag."""
    found: set[str] = set()
    for field, column in itertools.product(_key_fields(erasure), map(as_text, table.raw.table.columns)):
        with contextlib.suppress(MergeError, AmbiguousError):
            as_that_key = pa.table({field: clean_column(column, table.spec.field(field), True, Spelling()).values})
            is_its = erased_in_rows(table.spec, table.source.name, as_that_key, [erasure])
            found.update(column.filter(is_its).drop_null().to_pylist())
    return found


def _has_left(spec: Spec, source: Source) -> bool:
    return all(one.name != source.name for one in spec.sources)


def _has_any(table: pa.Table, values: list[str]) -> bool:
    spelled = "|".join(
        re.sub(r"[^\w\x80-\U0010ffff]", lambda c: f"\\x{ord(c[0]):02x}", one) for one in values[:_MOST_VALUES]
    )
    pattern = rf"(?i)(?:^|[^\pL\pN])(?:{spelled})(?:$|[^\pL\pN])"
    columns = [*table.columns, pa.array(table.column_names)] if values else []
    return any(pc.any(pc.match_substring_regex(as_text(column), pattern)).as_py() for column in columns)


def _in_golden_files(store: Store, erasure: Erasure) -> Iterator[str]:
    for name in (name for name in store.folder.everything("golden") if name.endswith(".parquet")):
        with store.folder.open(name) as file:
            ids = as_text(pq.ParquetFile(file).read(["golden_id"])["golden_id"])
        if pc.any(pc.is_in(ids, pa.array(erasure.golden_ids, ids.type))).as_py():
            yield f"in {store.folder.shown(name)}. Run that day again"


def _in_text(spec: Spec, store: Store, keys: Collection[str]) -> Iterator[str]:
    mentions = Mentions(keys)
    for name in (name for name in store.folder.everything() if keys and name.endswith(_AS_TEXT)):
        if mentions.occur_in(store.folder.read_bytes(name).decode(errors="replace")):
            yield f"in {store.folder.shown(name)}, which quotes it. Delete any override that does, and run its day"
    history: list[Path] = sorted(history_folder(spec.folder, store.location).rglob("*")) if keys else []
    for file in (file for file in history if file.name.endswith(_AS_TEXT) and file.is_file()):
        if mentions.occur_in(file.read_text(errors="replace")):
            yield f"in {file}, which is part of the UI's history. Stop the UI, and delete that file"


def _key_fields(erasure: Erasure) -> list[str]:
    """Those that name an entity alone, and in any source."""
    return [field for tier in erasure.tiers if len(tier.fields) == 1 and tier.hashes for field in tier.fields]


def _telling(values: Collection[str]) -> set[str]:
    """A short value or a bare number turns up by chance."""
    return {value for value in values if len(value) >= _SHORTEST_TELLING and not re.fullmatch(r"[\d.]+", value)}
