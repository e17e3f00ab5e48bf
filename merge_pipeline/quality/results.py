"""What a check is, and what it finds."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np
import pyarrow as pa

from merge_pipeline.columns.arrays import Rows, is_text
from merge_pipeline.columns.text import as_text
from merge_pipeline.records import Record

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

    def run(self, subject: Subject) -> CheckResult:
        found = self.test(subject)
        return CheckResult(
            asset=self.asset,
            name=self.name,
            blocking=self.blocking,
            passed=found.passed,
            message=found.message,
            failing=found.failing,
            sample=[] if found.rows is None else sample(found.rows),
        )


class Preview(Record):
    types: dict[str, str]
    rows: Sample


def preview(rows: Rows) -> Preview:
    head = rows.take(np.arange(min(rows.num_rows, SAMPLE_ROWS)))
    types = {field.name: "text" if is_text(field.type) else str(field.type) for field in head.schema}
    return Preview(types=types, rows=sample(head))


def sample(table: pa.Table) -> Sample:
    """The first rows, as short text."""
    head = table.slice(0, SAMPLE_ROWS)
    rows = pa.table({name: as_text(head[name]).fill_null("") for name in head.column_names}).to_pylist()
    return [{name: text if len(text) <= 200 else text[:199] + "…" for name, text in row.items()} for row in rows]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
