"""From a file's table to a snapshot's rows: named, typed, dated and numbered."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns import arrays
from merge_pipeline.columns.arrays import Mask
from merge_pipeline.columns.text import as_text
from merge_pipeline.columns.widen import stack_tables
from merge_pipeline.errors import MergeError
from merge_pipeline.records.sources import SnapshotCounts
from merge_pipeline.records.tables import BORN_AT, DELETED, FILE, LAST_SEEN, LEAVES, ROW, SENT, SOURCE, currency_column
from merge_pipeline.sources.cleaning.currencies import currencies_in
from merge_pipeline.sources.cleaning.fields import CleanField, clean_fields, on_source_rows, values_by_name
from merge_pipeline.sources.cleaning.rejects import failed_rows, no_rejects, of_file, only_among, rejected_rows
from merge_pipeline.sources.reading.raw import RawTable
from merge_pipeline.spec import Source, Spec
from merge_pipeline.spec.conditions import as_flags, require_declared, satisfies_all
from merge_pipeline.spec.expressions.computing import as_test
from merge_pipeline.spec.scalars import snake_case
from merge_pipeline.spec.sources import fields_tested


@dataclass(frozen=True)
class CleanSnapshot:
    rows: pa.Table  # in file order, with those that leave. LAST_SEEN is the row's own date, or null
    rejects: pa.Table
    counts: SnapshotCounts


def clean(spec: Spec, source: Source, files: Iterable[RawTable], earlier_fields: Collection[str] = ()) -> CleanSnapshot:
    return join_files([_clean_file(spec, source, raw, earlier_fields) for raw in files])


def join_files(parts: Sequence[CleanSnapshot]) -> CleanSnapshot:
    rows = stack_tables([part.rows for part in parts])
    return CleanSnapshot(
        arrays.with_columns(rows, {BORN_AT: np.arange(rows.num_rows, dtype=np.int32)}),
        pa.concat_tables(part.rejects for part in parts),
        SnapshotCounts.total([part.counts for part in parts]),
    )


def _clean_file(spec: Spec, source: Source, raw: RawTable, earlier_fields: Collection[str]) -> CleanSnapshot:
    count = raw.table.num_rows
    read, fields = clean_fields(spec, source, raw, earlier_fields)
    values = values_by_name(fields)
    is_data = np.ones(count, bool)
    is_data[list(raw.not_data)] = False
    is_usable = np.zeros(count, bool)
    for name in read.keys() - {"last_seen", *source.constants}:
        is_usable |= arrays.filled(read[name].values) & is_data
    # A partial row is filtered once it is whole, in carrying/partial.py.
    tests = source.row_tests.keys() - {"filter"} if source.partial else source.row_tests
    passed, failures = row_tests(spec, source, raw, tests, values, is_usable)
    _refuse_unclear_flags(spec, source, raw, values, is_usable)
    is_deleted = passed.get("deleted_when", False) & is_usable
    is_wanted = passed.get("filter", True) & is_data & ~is_deleted
    if source.sends_changes:
        _require_versions(spec, source, raw, values, is_usable)
    stays = is_usable & is_wanted
    rows = _rows(source, raw, values | _currencies(spec, fields), is_usable & ~stays, is_deleted)
    if source.partial:
        rows = arrays.with_columns(rows, _as_sent(spec, source, read))
    # A value that fails its type may be just why its row left, so that is still listed.
    deciding = {source.modified_at, *(name for test in source.row_tests.values() for name in fields_tested(test))}
    rejects = {name: one.rejects for name, one in fields.items()}
    for name in rejects.keys() & source.computed_when_whole:
        rejects[name] = read[name].rejects if name in read else no_rejects()
    rejects = {name: only_among(some, is_data if name in deciding else is_wanted) for name, some in rejects.items()}
    filled = {name: int(np.count_nonzero(arrays.filled(values[name]) & stays)) for name in fields}
    counts = SnapshotCounts(
        rows=int(np.count_nonzero(stays)),
        skipped=int(np.count_nonzero(~is_usable)),
        filtered=int(np.count_nonzero(is_usable & ~is_wanted & ~is_deleted)),
        deleted=int(np.count_nonzero(is_deleted)),
        erased=raw.erased,
        size=raw.size,
        lacks_final_newline=raw.lacks_final_newline,
        has_last_seen="last_seen" in values,
        headers=[snake_case(header) for header in raw.table.column_names],
        filled={name: total for name, total in filled.items() if name != "last_seen"},
        written={name: total + rejects[name].num_rows for name, total in filled.items()},
    )
    all_rejects = of_file(source.name, raw.name, [*rejects.values(), *failures, rejected_rows(raw.not_data)])
    return CleanSnapshot(rows if is_usable.all() else rows.filter(is_usable), all_rejects, counts)


def row_tests(
    spec: Spec, source: Source, raw: RawTable, keys: Collection[str], values: Mapping[str, pa.Array], is_usable: Mask
) -> tuple[dict[str, Mask], list[pa.Table]]:
    """The rows that meet `filter` or `deleted_when`, and the rejects of those on which an expression failed."""
    passed = {}
    failures = []
    for key in (key for key in source.row_tests if key in keys and raw.table.num_columns):
        if isinstance(test := source.row_tests[key], str):
            result = on_source_rows(spec, source, raw, (key,), test, values)
            passed[key] = arrays.mask(as_test(spec, spec.location_of(source, key), result).values)
            failures.append(failed_rows(key, test, result.has_failed & is_usable))
        else:
            passed[key] = satisfies_all(spec, test, values, len(is_usable))
    return passed, failures


def _as_sent(spec: Spec, source: Source, read: Mapping[str, CleanField]) -> dict[str, pa.Array]:
    cells = {name: field for name, field in read.items() if name != "last_seen"}
    return {SENT + name: column for name, column in (values_by_name(cells) | _currencies(spec, cells)).items()}


def _refuse_unclear_flags(
    spec: Spec, source: Source, raw: RawTable, values: Mapping[str, pa.Array], is_usable: Mask
) -> None:
    for name, condition in source.deleted_when.items() if isinstance(source.deleted_when, dict) else ():
        if name in values and condition.is_flag and not spec.field(name).type:
            is_unclear = is_usable & arrays.filled(values[name]) & ~arrays.filled(as_flags(values[name]))
            for row in np.flatnonzero(is_unclear)[:1].tolist():
                raise MergeError(
                    f"{raw.at_row(row)}: {name} is '{spec.shown(name, values[name][row])}', which is neither true nor "
                    f"false. List the values that mean deleted, as in `deleted_when: {{{name}: [X]}}`."
                )


def _currencies(spec: Spec, fields: Mapping[str, CleanField]) -> dict[str, pa.Array]:
    signs = {name: currencies_in(field.written) for name, field in fields.items() if spec.field(name).kind.is_numeric}
    return {
        currency_column(name): arrays.only(sign, fields[name].values.is_valid())
        for name, sign in signs.items()
        if sign is not None
    }


def _require_versions(
    spec: Spec, source: Source, raw: RawTable, values: Mapping[str, pa.Array], is_usable: Mask
) -> None:
    """A change that cannot be told from the other versions of its row would be applied wrongly, and for good."""
    ids = values.get(str(source.id), pa.nulls(len(is_usable)))
    for row in np.flatnonzero(is_usable & ~arrays.filled(ids))[:1].tolist():
        raise MergeError(f"{raw.at_row(row)}: has no usable {source.id}, so it is not known which row it changes.")
    if source.modified_at and source.modified_at in values:
        require_declared(spec, source.modified_at, values[source.modified_at], "the source's modified_at")


def _rows(source: Source, raw: RawTable, values: dict[str, pa.Array], leaves: Mask, is_deleted: Mask) -> pa.Table:
    count = raw.table.num_rows
    own = {FILE: arrays.labels([raw.name], np.zeros(count, np.int32)), ROW: np.arange(1, count + 1, dtype=np.int32)}
    if source.source_column in values:
        own[SOURCE] = pc.dictionary_encode(as_text(values[source.source_column]).fill_null(source.name))
    if leaves.any():
        own[LEAVES] = leaves
    if is_deleted.any():
        own[DELETED] = is_deleted
    return pa.table({"last_seen": pa.nulls(count, pa.date32())} | values | own).rename_columns({"last_seen": LAST_SEEN})
