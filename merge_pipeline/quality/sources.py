"""The checks that every source gets."""

import datetime as dt
from collections.abc import Mapping
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns.arrays import Rows
from merge_pipeline.quality.results import Check, Finding, counted
from merge_pipeline.sources.feed import path_on
from merge_pipeline.spec import Source

ENOUGH_VALUES = 10


@dataclass(frozen=True)
class SourceSubject:
    source: Source
    day: dt.date
    rows: Rows
    arrived: bool
    # Of the latest snapshot:
    snapshot_rows: int
    filtered: int
    rejects: pa.Table
    value_counts: Mapping[str, int]


def source_checks(source: Source) -> list[Check[SourceSubject]]:
    return [
        Check(source.name, "file_arrived", "There are new rows for the day.", file_arrived, source.required),
        Check(source.name, "no_rejected_values", "No value is a placeholder or fails its type or pattern.", no_rejects),
        Check(source.name, "types_fit", "In no field do most values fail their type.", types_fit, blocking=True),
    ]


def file_arrived(subject: SourceSubject) -> Finding:
    where = path_on(subject.source, subject.day)
    left_out = f", after {subject.filtered:,} were filtered out" if subject.filtered else ""
    if subject.arrived and subject.snapshot_rows:
        return Finding(True, f"Read {counted(subject.snapshot_rows, 'row')} from {where}{left_out}.")
    carried = f"Carrying {counted(subject.rows.num_rows, 'row')} from earlier days."
    if subject.arrived:
        return Finding(False, f"{where} has no rows{left_out}. {carried}", 1)
    if subject.source.asset:
        return Finding(False, f"No snapshot of {where} for this day. Only its own project can load it. {carried}", 1)
    if subject.source.is_live:
        return Finding(False, f"{where} gave no snapshot for this day: a live source is read on the day. {carried}", 1)
    return Finding(False, f"No file at {where}. {carried}", 1)


def no_rejects(subject: SourceSubject) -> Finding:
    count, fields = (
        subject.rejects.num_rows,
        ", ".join(pc.unique(subject.rejects["field"].fill_null("rows of totals or headers")).to_pylist()),
    )
    message = f"Rejected {counted(count, 'value')} in {fields}." if count else "No value was rejected."
    return Finding(not count, message, count, subject.rejects)


def types_fit(subject: SourceSubject) -> Finding:
    misfits = subject.rejects.filter(pc.equal(subject.rejects["reason"], "type"))
    failed = {entry["values"]: entry["counts"] for entry in pc.value_counts(misfits["field"]).to_pylist()}
    totals = subject.value_counts
    failed = {field: count for field, count in failed.items() if ENOUGH_VALUES <= totals[field] < 2 * count}
    if not failed:
        return Finding(True, "Most values of every field fit their type.")
    misfits = misfits.filter(pc.is_in(misfits["field"], pa.array(list(failed))))
    counts = "; ".join(f"{count:,} of {totals[field]:,} values of {field}" for field, count in failed.items())
    [example] = misfits.slice(0, 1).to_pylist()
    message = (
        f"{counts} fail their type, such as '{example['value']}' in {example['file']}, row {example['row']}. "
        "Correct the file, or set the field's type, null_values, date_format or decimal_mark."
    )
    return Finding(False, message, misfits.num_rows, misfits)
