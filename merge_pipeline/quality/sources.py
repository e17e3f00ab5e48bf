"""The checks that every source gets."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns.arrays import with_columns
from merge_pipeline.quality.results import SAMPLE_ROWS, Check, Earlier, Finding, counted
from merge_pipeline.sources.clean import SnapshotCounts
from merge_pipeline.sources.feed import path_on
from merge_pipeline.spec import Source, Spec

ENOUGH_VALUES = 10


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


def source_checks(source: Source) -> list[Check[SourceSubject]]:
    return [
        Check(source.name, "file_arrived", "There are new rows for the day.", file_arrived, source.required),
        Check(source.name, "no_snapshot_left_out", "No snapshot up to the day was refused.", none_left_out),
    ]


def snapshot_checks(source: Source) -> list[Check[SnapshotSubject]]:
    return [
        Check(source.name, "no_rejected_values", "No value is a placeholder or fails its type or pattern.", no_rejects),
        Check(source.name, "types_fit", "In no field do most values fail their type.", types_fit, blocking=True),
    ]


def file_arrived(subject: SourceSubject) -> Finding:
    where, counts = path_on(subject.source, subject.day), subject.counts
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
    return Finding(not count, message, count, _shown(subject.spec, subject.rejects))


def types_fit(subject: SnapshotSubject) -> Finding:
    misfits = subject.rejects.filter(pc.equal(subject.rejects["reason"], "type"))
    failed = {entry["values"]: entry["counts"] for entry in pc.value_counts(misfits["field"]).to_pylist()}
    totals = subject.counts.written
    failed = {field: count for field, count in failed.items() if ENOUGH_VALUES <= totals[field] < 2 * count}
    if not failed:
        return Finding(True, "Most values of every field fit their type.")
    misfits = misfits.filter(pc.is_in(misfits["field"], pa.array(list(failed))))
    shown = _shown(subject.spec, misfits)
    counts = "; ".join(f"{count:,} of {totals[field]:,} values of {field}" for field, count in failed.items())
    example = shown.to_pylist()[0]
    message = (
        f"{counts} fail their type, such as '{example['value']}' in {example['file']}, row {example['row']}. "
        "Correct the file, or set the field's type, null_values, date_format or decimal_mark."
    )
    return Finding(False, message, misfits.num_rows, shown)


def _shown(spec: Spec, rejects: pa.Table) -> pa.Table:
    head = rejects.slice(0, SAMPLE_ROWS)
    values = [spec.shown(row["field"] or "", row["value"]) for row in head.to_pylist()]
    return with_columns(head, {"value": pa.array(values, pa.string())})
