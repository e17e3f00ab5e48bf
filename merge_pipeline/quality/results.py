"""What a check is, and what it finds."""

import datetime as dt
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np
import pyarrow as pa

from merge_pipeline.columns.arrays import Rows, is_text, with_columns
from merge_pipeline.columns.text import as_text
from merge_pipeline.members.keys import masked
from merge_pipeline.records import Record
from merge_pipeline.spec import Spec

Subject = TypeVar("Subject")
SAMPLE_ROWS = 10
Sample = list[dict[str, str]]


class CheckResult(Record):
    asset: str
    name: str
    blocking: bool
    passed: bool
    message: str
    failing: int
    sample: Sample

    @property
    def blocks(self) -> bool:
        return self.blocking and not self.passed


class Earlier(Record):
    """What a table is compared with: the day before's golden table, or a source's previous accepted snapshot."""

    day: dt.date
    rows: int
    filled: dict[str, int]
    size_if_it_ended_a_line: int = 0  # of a snapshot's text files, in bytes
    filled_before: dict[str, int] = {}  # for a snapshot without rows: of the last one that had any

    @property
    def last_filled(self) -> dict[str, int]:
        return self.filled if self.rows else self.filled_before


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


class Preview(Record):
    types: dict[str, str]
    rows: Sample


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


def describe_blocking(results: Iterable[CheckResult]) -> str | None:
    blocked = [f"{result.asset}: {result.name}: {result.message}" for result in results if result.blocks]
    return "a blocking check failed, so nothing was published.\n" + "\n".join(blocked) if blocked else None
