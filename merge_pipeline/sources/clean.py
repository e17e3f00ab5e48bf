"""From a file's table to a snapshot's rows: named, typed, dated and numbered."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns import arrays
from merge_pipeline.columns.text import as_text
from merge_pipeline.columns.widen import stack_tables
from merge_pipeline.records import Record
from merge_pipeline.sources.conditions import satisfies
from merge_pipeline.sources.fields import clean_fields
from merge_pipeline.sources.layout import BORN_AT, FILE, LAST_SEEN, ROW, SOURCE
from merge_pipeline.sources.raw import RawTable
from merge_pipeline.sources.rejects import rejected_rows, rejected_values
from merge_pipeline.spec import Source, Spec


class SnapshotCounts(Record):
    rows: int
    skipped: int  # rows left with no value
    filtered: int
    has_last_seen: bool
    filled: dict[str, int]  # values in each field
    written: dict[str, int]  # the same, before any was rejected

    @classmethod
    def total(cls, parts: Sequence["SnapshotCounts"]) -> "SnapshotCounts":
        def add(counts: list[dict[str, int]]) -> dict[str, int]:
            names = dict.fromkeys(name for some in counts for name in some)
            return {name: sum(some.get(name, 0) for some in counts) for name in names}

        return cls(
            rows=sum(part.rows for part in parts),
            skipped=sum(part.skipped for part in parts),
            filtered=sum(part.filtered for part in parts),
            has_last_seen=any(part.has_last_seen for part in parts),
            filled=add([part.filled for part in parts]),
            written=add([part.written for part in parts]),
        )


@dataclass(frozen=True)
class CleanSnapshot:
    rows: pa.Table  # in file order. LAST_SEEN is the row's own date, or null
    rejects: pa.Table
    counts: SnapshotCounts


def clean(spec: Spec, source: Source, files: Iterable[RawTable], earlier_fields: Collection[str] = ()) -> CleanSnapshot:
    parts = [_clean_file(spec, source, raw, earlier_fields) for raw in files]
    rows = stack_tables([part.rows for part in parts])
    return CleanSnapshot(
        arrays.with_columns(rows, {BORN_AT: np.arange(rows.num_rows, dtype=np.int32)}),
        pa.concat_tables(part.rejects for part in parts),
        SnapshotCounts.total([part.counts for part in parts]),
    )


def _clean_file(spec: Spec, source: Source, raw: RawTable, earlier_fields: Collection[str]) -> CleanSnapshot:
    count, not_data = raw.table.num_rows, raw.rows_that_are_not_data()
    written, cleaned = clean_fields(spec, source, raw, earlier_fields)
    values = {name: column.values for name, column in cleaned.items()}

    is_data, is_usable = np.ones(count, bool), np.zeros(count, bool)
    is_data[list(not_data)] = False
    for name in values.keys() - {"last_seen", *source.constants}:
        is_usable |= arrays.filled(values[name])
    is_wanted = is_data.copy()
    for name, condition in source.filter.items():
        is_wanted &= satisfies(spec, name, values.get(name, pa.nulls(count)), condition)
    rows = _rows(source, raw, values)
    rows = rows if (is_usable & is_wanted).all() else rows.filter(is_usable & is_wanted)

    rejects = {}
    for name, column in cleaned.items():
        # A value that fails its type may be just why the filter dropped its row, so that is still listed.
        among = is_data if name in source.filter else is_wanted
        rejects[name] = rejected_values(source.name, raw.name, name, written[name], column.reason, among)
    filled = {name: rows.num_rows - rows[name].null_count for name in values}
    counts = SnapshotCounts(
        rows=rows.num_rows,
        skipped=int(np.count_nonzero(~is_usable)),
        filtered=int(np.count_nonzero(is_usable & ~is_wanted)),
        has_last_seen="last_seen" in values,
        filled={name: total for name, total in filled.items() if name != "last_seen"},
        written={name: total + rejects[name].num_rows for name, total in filled.items()},
    )
    all_rejects = pa.concat_tables([*rejects.values(), rejected_rows(source.name, raw.name, not_data)])
    return CleanSnapshot(rows.rename_columns({"last_seen": LAST_SEEN}), all_rejects.sort_by("row"), counts)


def _rows(source: Source, raw: RawTable, values: dict[str, pa.Array]) -> pa.Table:
    count = raw.table.num_rows
    own = {FILE: arrays.labels([raw.name], np.zeros(count, np.int32)), ROW: np.arange(1, count + 1, dtype=np.int32)}
    if source.source_column in values:
        own[SOURCE] = pc.dictionary_encode(as_text(values[source.source_column]).fill_null(source.name))
    return pa.table({"last_seen": pa.nulls(count, pa.date32())} | values | own)
