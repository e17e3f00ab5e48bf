"""What a check is, and what it finds."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np
import pyarrow as pa

from merge_pipeline.columns.arrays import Rows, is_text, with_columns
from merge_pipeline.columns.text import as_text
from merge_pipeline.errors import MergeError
from merge_pipeline.records.checks import CheckResult, Preview, Sample
from merge_pipeline.sources.keys import masked
from merge_pipeline.spec import Spec

Subject = TypeVar("Subject")
SAMPLE_ROWS = 10


@dataclass(frozen=True)
class Finding:
    passed: bool
    message: str
    failing: int = 0
    rows: pa.Table | None = None


@dataclass(frozen=True)
class Check(Generic[Subject]):
    asset: str
    name: str
    description: str
    test: Callable[[Subject], Finding]
    blocking: bool = False
    reads_the_day: bool = False  # whether the same rows may pass on one day and fail on the next

    def run(self, spec: Spec, subject: Subject) -> CheckResult:
        found = self.test(subject)
        return CheckResult(
            asset=self.asset,
            name=self.name,
            blocking=self.blocking,
            passed=found.passed,
            message=found.message,
            failing=found.failing,
            sample=[] if found.rows is None else sample(spec, found.rows),
        )


def preview(spec: Spec, rows: Rows) -> Preview:
    head = rows.take(np.arange(min(rows.num_rows, SAMPLE_ROWS)))
    types = {field.name: "text" if is_text(field.type) else str(field.type) for field in head.schema}
    return Preview(types=types, rows=sample(spec, head))


def sample(spec: Spec, table: pa.Table) -> Sample:
    """The first rows, as short text."""
    head = table.slice(0, SAMPLE_ROWS)
    head = with_columns(head, {name: masked(spec, name, head[name]) for name in head.column_names})
    rows = pa.table({name: as_text(head[name]).fill_null("") for name in head.column_names}).to_pylist()
    return [{name: text if len(text) <= 200 else text[:199] + "…" for name, text in row.items()} for row in rows]


def shown_rejects(spec: Spec, rejects: pa.Table) -> pa.Table:
    head = rejects.slice(0, SAMPLE_ROWS)
    values = [spec.shown(row["field"] or "", row["value"]) for row in head.to_pylist()]
    return with_columns(head, {"value": pa.array(values, pa.string())})


def describe_blocking(results: Iterable[CheckResult]) -> str | None:
    blocked = [f"{result.asset}: {result.name}: {result.message}" for result in results if result.blocks]
    return "a blocking check failed, so nothing was published.\n" + "\n".join(blocked) if blocked else None


class RefusedError(MergeError):
    """A blocking check failed, or the day's own snapshot was refused."""

    def __init__(self, message: str, checks: list[CheckResult]) -> None:
        super().__init__(message)
        self.checks = checks


def refuse_blocked(results: list[CheckResult]) -> None:
    if message := describe_blocking(results):
        raise RefusedError(message, results)
