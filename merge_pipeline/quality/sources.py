"""The checks that a source gets without asking."""

import datetime as dt
import functools
import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns import arrays
from merge_pipeline.columns.arrays import TEXT
from merge_pipeline.columns.text import as_text
from merge_pipeline.columns.widen import column_or_nulls
from merge_pipeline.fields.spelling import Spelling
from merge_pipeline.quality.declared import TableSubject
from merge_pipeline.quality.results import SAMPLE_ROWS, Check, Finding, shown_rejects
from merge_pipeline.quality.shape import columns_remain
from merge_pipeline.records.checks import Earlier
from merge_pipeline.records.sources import SnapshotCounts
from merge_pipeline.records.tables import DELETED, FILE, LEAVES, ROW
from merge_pipeline.sources import keys
from merge_pipeline.sources.cleaning.column import clean_column
from merge_pipeline.sources.reading.maps import replacements
from merge_pipeline.sources.reading.paths import path_on
from merge_pipeline.spec import Source, Spec
from merge_pipeline.spec.expressions.syntax import names_in
from merge_pipeline.wording import counted

ENOUGH_VALUES = 10
NOTABLE_LOSS = 0.1
FAR_MORE = 2  # times the largest loss so far
_VALUES_NAMED = 20


@dataclass(frozen=True)
class SourceSubject:
    """A source on one day."""

    source: Source
    day: dt.date
    row_count: int
    arrived: bool
    counts: SnapshotCounts  # of the latest snapshot
    left_out: Sequence[str]  # a sentence on each snapshot that the day goes on without


@dataclass(frozen=True)
class SnapshotSubject:
    spec: Spec
    source: Source
    counts: SnapshotCounts
    rejects: pa.Table
    earlier: Earlier | None  # the accepted snapshot before it
    earlier_row_counts: Sequence[int] = ()  # of all the accepted snapshots before it


def source_checks(source: Source) -> list[Check[SourceSubject]]:
    return [
        Check(source.name, "file_arrived", "There are new rows for the day.", file_arrived, source.required),
        Check(source.name, "no_snapshot_left_out", "No snapshot up to the day was refused.", none_left_out),
    ]


def snapshot_checks(source: Source) -> list[Check[SnapshotSubject]]:
    checks = [
        Check(source.name, "no_rejected_values", "No value is a placeholder or fails its type or pattern.", no_rejects),
        Check(
            source.name,
            "types_fit",
            "In no field do most values fail their type or expression.",
            types_fit,
            blocking=True,
        ),
    ]
    if source.path and source.final_newline:
        checks.append(
            Check(source.name, "not_cut_off", "The file does not stop in the middle of a row.", not_cut_off, True)
        )
    if not source.sends_changes:
        checks.append(Check(source.name, "most_rows_remain", "It has not lost unusually many rows.", rows_remain))
    if not source.partial:
        checks.append(
            Check(
                source.name,
                "columns_remain",
                "No column that had values has gone or emptied.",
                lambda subject: columns_remain(source, subject.counts, subject.earlier),
            )
        )
    return checks


def as_earlier(date: dt.date, counts: SnapshotCounts, previous: Earlier | None) -> Earlier:
    return Earlier(
        day=date,
        rows=counts.rows,
        filled=counts.filled,
        size_if_it_ended_a_line=0 if counts.lacks_final_newline else counts.size,
        filled_before=previous.last_filled if previous and not counts.rows else {},
    )


def file_arrived(subject: SourceSubject) -> Finding:
    where = path_on(subject.source, subject.day)
    counts = subject.counts
    left = {"filtered out": counts.filtered, "deleted": counts.deleted, "left out as erased": counts.erased}
    left_out = "".join(f", after {count:,} were {how}" for how, count in left.items() if count)
    if subject.arrived and (counts.rows or subject.source.sends_changes):
        return Finding(True, f"Read {counted(counts.rows, 'row')} from {where}{left_out}.")
    carried = f"Carrying {counted(subject.row_count, 'row')} from earlier days."
    if subject.arrived:
        return Finding(False, f"{where} has no rows{left_out}. {carried}", 1)
    if subject.source.asset:
        return Finding(False, f"No snapshot of {where} for this day. Only its own project can load it. {carried}", 1)
    if subject.source.is_live:
        return Finding(False, f"{where} gave no snapshot for this day: a live source is read on the day. {carried}", 1)
    return Finding(False, f"No file at {where}. {carried}", 1)


def none_left_out(subject: SourceSubject) -> Finding:
    if not subject.left_out:
        return Finding(True, "Every snapshot up to the day was accepted.")
    return Finding(False, " ".join(subject.left_out), 1)


def no_rejects(subject: SnapshotSubject) -> Finding:
    count = subject.rejects.num_rows
    fields = ", ".join(pc.unique(subject.rejects["field"].fill_null("rows of totals or headers")).to_pylist())
    message = f"Rejected {counted(count, 'value')} in {fields}." if count else "No value was rejected."
    return Finding(not count, message, count, shown_rejects(subject.spec, subject.rejects))


def types_fit(subject: SnapshotSubject) -> Finding:
    misfits = subject.rejects.filter(pc.is_in(subject.rejects["reason"], pa.array(["type", "expression"])))
    failed = {entry["values"]: entry["counts"] for entry in pc.value_counts(misfits["field"]).to_pylist()}
    totals = dict.fromkeys(subject.source.row_tests, subject.counts.usable) | subject.counts.written
    failed = {field: count for field, count in failed.items() if ENOUGH_VALUES <= totals[field] < 2 * count}
    if not failed:
        return Finding(True, "Most values of every field fit their type.")
    misfits = misfits.filter(pc.is_in(misfits["field"], pa.array(list(failed))))
    shown = shown_rejects(subject.spec, misfits)
    counts = "; ".join(f"{count:,} of {totals[field]:,} values of {field}" for field, count in failed.items())
    example = shown.to_pylist()[0]
    message = (
        f"{counts} fail their type or expression, such as '{example['value']}' in {example['file']}, "
        f"row {example['row']}. Correct the file, or set the field's type, null_values, date_format or decimal_mark."
    )
    return Finding(False, message, misfits.num_rows, shown)


def not_cut_off(subject: SnapshotSubject) -> Finding:
    """A cut inside the last value leaves a row that looks whole, with 45 for 45000."""
    counts = subject.counts
    earlier = subject.earlier
    if not (earlier and counts.usable and counts.lacks_final_newline and counts.size < earlier.size_if_it_ended_a_line):
        return Finding(True, "Nothing suggests that the file was cut off.")
    message = (
        f"The file seems to be cut off: it is shorter than that of {earlier.day}, and has lost its last line end. Send "
        "it again. If it is whole, end its last line, or set `final_newline: false`."
    )
    return Finding(False, message, 1)


def rows_remain(subject: SnapshotSubject) -> Finding:
    rows = subject.counts.rows
    counts = [count for count in subject.earlier_row_counts if count]  # `file_arrived` warns of an empty file
    if not counts or not rows:
        return Finding(True, "There is nothing to compare.")
    loss = 1 - rows / counts[-1]
    largest_loss = max([0, *(1 - after / before for before, after in itertools.pairwise(counts))])
    is_unusual = loss > 0.5 or (loss > NOTABLE_LOSS + 1e-9 and loss > FAR_MORE * largest_loss)
    message = f"{counted(rows, 'row')}, against {counts[-1]:,} in the snapshot before."
    usual = f" That is {loss:.0%} fewer, and the most that it had lost until then was {largest_loss:.0%}."
    return Finding(not is_unusual, message + usual * is_unusual)


def deletion_checks(source: Source) -> list[Check[TableSubject]]:
    check = Check(source.name, "deletions_apply", "Each deletion says which row leaves.", deletions_apply)
    return [check] if not source.sends_changes and any(period.deleted_when for period in source.periods) else []


def deletions_apply(table: TableSubject) -> Finding:
    spec = table.spec
    source = spec.source(table.asset)
    deletions = np.flatnonzero(arrays.mask(table.column(DELETED)))
    if not len(deletions):
        return Finding(True, "The snapshot has no deletion.")
    deleted = table.rows.take(deletions)
    hashes = [keys.hashes_in(spec, fields, deleted) for fields in spec.row_keys(source)]
    names_no_row = ~functools.reduce(np.logical_or, hashes, np.zeros(len(deletions), bool))
    is_live_too = np.zeros(len(deletions), bool)
    if source.id:
        live_ids = keys.key_hashes(spec, [source.id], table.column)[~arrays.mask(table.column(LEAVES))]
        is_live_too = (hashes[0] != 0) & np.isin(hashes[0], live_ids)

    faults = {"without an id or a key": names_no_row, f"whose {source.id} is also in a row that stays": is_live_too}
    found = [f"{counted(int(rows.sum()), 'deletion')} {what}" for what, rows in faults.items() if rows.any()]
    if not found:
        return Finding(True, "Each deletion says which row leaves.")
    failing = deleted.filter(names_no_row | is_live_too)
    # The result is kept with the snapshot, so it has no value that might be made private later.
    places = pa.table({name[1:]: column_or_nulls(failing[:SAMPLE_ROWS], name) for name in (FILE, ROW)})
    return Finding(False, f"Nothing left for {' and '.join(found)}. Correct the file.", failing.num_rows, places)


def map_checks(source: Source) -> list[Check[TableSubject]]:
    check = Check(source.name, "values_mapped", "Each map's file has every value of its field.", values_mapped)
    return [check] if _checked_files(source) else []


def values_mapped(table: TableSubject) -> Finding:
    """A value that is already what others become lacks nothing."""
    spec = table.spec
    source = table.spec.source(table.asset).on(table.date)
    sentences = []
    lacking = []
    for field, file in _checked_files(source).items():
        results = pa.array(replacements(spec, source, field).values(), TEXT)
        known = as_text(clean_column(results, spec.field(field), False, Spelling(spec.timezone, ".")).values)
        values = as_text(table.column(field)).drop_null()
        counts = pc.value_counts(values.filter(pc.invert(pc.is_in(values, known)))).to_pylist()
        found = [
            (spec.shown(field, one["values"]), one["counts"]) for one in sorted(counts, key=lambda one: -one["counts"])
        ]
        lacking += [{"field": field, "value": value, "rows": count} for value, count in found]
        if found:
            named = ", ".join(value[:80] for value, _ in found[:_VALUES_NAMED]) + ", ..." * (len(found) > _VALUES_NAMED)
            sentences.append(f"{file} lacks {counted(len(found), 'value')} of {field}: {named}.")
    message = " ".join(sentences) or "The maps have every value."
    return Finding(not lacking, message, len(lacking), pa.Table.from_pylist(lacking) if lacking else None)


def _checked_files(source: Source) -> dict[str, str]:
    """What a map gave can no longer be seen in a field that is then computed from itself."""
    reworked = [field for field, sql in source.compute.items() if field in names_in(sql)]
    return {field: file for field, file in source.map_files.items() if field not in reworked}
