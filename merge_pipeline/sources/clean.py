"""From a file's table to a snapshot's rows: named, typed, dated and numbered."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns import arrays
from merge_pipeline.columns.arrays import TEXT, Ints, Mask
from merge_pipeline.columns.text import as_text
from merge_pipeline.columns.widen import stack_tables
from merge_pipeline.errors import MergeError
from merge_pipeline.records import Record
from merge_pipeline.sources import headers
from merge_pipeline.sources.conditions import satisfies
from merge_pipeline.sources.convert import AmbiguousError, Spelling
from merge_pipeline.sources.layout import BORN_AT, FILE, LAST_SEEN, ROW, SOURCE
from merge_pipeline.sources.raw import RawTable
from merge_pipeline.sources.values import REASONS, Cleaned, clean_column, first_mangled_key
from merge_pipeline.spec import Field, Source, Spec

REJECTS = pa.schema({"source": TEXT, "file": TEXT, "row": pa.int32(), "field": TEXT, "value": TEXT, "reason": TEXT})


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
    count = raw.table.num_rows
    columns, cleaned = _clean_columns(spec, source, raw, earlier_fields)
    values = {name: column.values for name, column in cleaned.items()}
    usable, wanted = np.zeros(count, bool), np.ones(count, bool)
    for name in values.keys() - {"last_seen", *source.constants}:
        usable |= arrays.filled(values[name])
    for name, condition in source.filter.items():
        wanted &= satisfies(spec, name, values.get(name, pa.nulls(count)), condition)
    not_data = raw.rows_that_are_not_data()
    is_data = np.ones(count, bool)
    is_data[list(not_data)] = False
    wanted &= is_data
    # A value that fails its type may be just why the filter dropped its row, so that is still listed.
    reasons = {name: (c.reason, is_data if name in source.filter else wanted) for name, c in cleaned.items()}
    rejects = [_rejects(source, raw, name, columns[name], *reason) for name, reason in reasons.items()]
    rejected = {name: some.num_rows for name, some in zip(reasons, rejects, strict=True)}
    listed = [(source.name, raw.name, row + 1, None, text, why) for row, (text, why) in not_data.items()]
    rejects.append(pa.Table.from_pylist([dict(zip(REJECTS.names, row, strict=True)) for row in listed], REJECTS))

    file = arrays.labels([raw.name], np.zeros(count, np.int32))
    rows = pa.table(
        {"last_seen": pa.nulls(count, pa.date32())}
        | values
        | {FILE: file, ROW: np.arange(1, count + 1, dtype=np.int32)}
    )
    if source.source_column in values:
        rows = rows.append_column(
            SOURCE, pc.dictionary_encode(as_text(values[source.source_column]).fill_null(source.name))
        )
    rows = rows if (usable & wanted).all() else rows.filter(usable & wanted)
    filled = {name: rows.num_rows - rows[name].null_count for name in values}
    counts = SnapshotCounts(
        rows=rows.num_rows,
        skipped=int(np.count_nonzero(~usable)),
        filtered=int(np.count_nonzero(usable & ~wanted)),
        has_last_seen="last_seen" in values,
        filled={name: total for name, total in filled.items() if name != "last_seen"},
        written={name: total + rejected[name] for name, total in filled.items()},
    )
    all_rejects = pa.concat_tables([REJECTS.empty_table(), *rejects]).sort_by("row")
    return CleanSnapshot(rows.rename_columns({"last_seen": LAST_SEEN}), all_rejects, counts)


def _clean_columns(
    spec: Spec, source: Source, raw: RawTable, earlier_fields: Collection[str]
) -> tuple[dict[str, pa.ChunkedArray], dict[str, Cleaned]]:
    """Each field as it was read, and as it is once cleaned."""
    names = raw.table.column_names
    positions = headers.assign_fields(spec, source, names, raw.at_header())
    if names:
        headers.require_columns(spec, source, names, positions, earlier_fields, raw.at_header())
    columns = {
        name: raw.numbers(i) if raw.numbers and spec.field(name).is_numeric else raw.table.column(i)
        for name, i in positions.items()
        if names[i].strip() or _has_text(raw.table.column(i))
    }
    constant = np.zeros(raw.table.num_rows, np.int32)
    columns |= {name: arrays.labels([value], constant) for name, value in source.constants.items()}
    fields = {name: spec.field(name) for name in columns}
    if "last_seen" in fields:
        fields["last_seen"] = fields["last_seen"].model_copy(update={"type": "date"})
    spelling = _spelling(spec, source, raw, columns, fields)

    def clean_one(name: str) -> Cleaned:
        column, is_key = columns[name], name in (*spec.merge.match_fields, source.id)
        header = names[positions[name]] or name if name in positions else name
        if is_key and fields[name].type != "float" and (row := first_mangled_key(column)) is not None:
            raise MergeError(
                f"{raw.at_row(row)}: column '{header}': the key {column[row]} has lost digits, as when a spreadsheet "
                "takes a long code for a number. Export the file again with that column as text."
            )
        try:
            return clean_column(column, fields[name], is_key, spelling, source.maps.get(name))
        except AmbiguousError as error:
            row = max(pc.index(pc.utf8_trim_whitespace(as_text(column)), error.value).as_py(), 0)
            raise MergeError(f"{raw.at_row(row)}: column '{header}': {error}") from None

    return columns, dict(zip(columns, arrays.in_parallel(clean_one, columns), strict=True))


def _has_text(column: pa.ChunkedArray) -> bool:
    """A spreadsheet often saves empty, nameless columns beside the table."""
    return bool(pc.any(pc.not_equal(pc.utf8_trim_whitespace(as_text(column)), "")).as_py())


def _spelling(
    spec: Spec, source: Source, raw: RawTable, columns: dict[str, pa.ChunkedArray], fields: dict[str, Field]
) -> Spelling:
    def columns_of_type(types: Collection[str]) -> Sequence[pa.Array]:
        chosen = [column for name, column in columns.items() if fields[name].type in types]
        return [pc.utf8_trim_whitespace(as_text(pc.unique(c))) for c in chosen if arrays.is_text(c.type)]

    return Spelling(spec.timezone, source.decimal_mark, source.date_format, raw.plain_is_point, columns_of_type)


def _rejects(source: Source, raw: RawTable, field: str, column: pa.ChunkedArray, reason: Ints, among: Mask) -> pa.Table:
    rows = np.flatnonzero((reason >= 0) & among)
    if not len(rows):
        return REJECTS.empty_table()
    source_name, file, field_name = (
        pa.repeat(pa.scalar(text, TEXT), len(rows)) for text in (source.name, raw.name, field)
    )
    why = arrays.plain(arrays.labels(REASONS, reason[rows]))
    return pa.table([source_name, file, rows + 1, field_name, as_text(column.take(rows)), why], schema=REJECTS)
