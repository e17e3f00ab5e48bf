"""What a check found, and the samples that are shown of a table."""

import datetime as dt

from merge_pipeline.records import Record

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


class Preview(Record):
    types: dict[str, str]
    rows: Sample
