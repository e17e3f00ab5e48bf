"""What is stored of one source: its snapshots, the state after each, and its rows on a day."""

import datetime as dt
from collections.abc import Sequence

from merge_pipeline.records import Record, fingerprint
from merge_pipeline.records.checks import CheckResult, Earlier
from merge_pipeline.records.tables import RowSet


class Copy(Record):
    """Its names are relative to the source's folder, which can therefore be renamed."""

    sha256: str  # of the original
    whole: str | None = None
    tables: list[str] = []

    @property
    def files(self) -> list[str]:
        """There is none for a file that could not be read."""
        return [self.whole] if self.whole else self.tables


class Contents(Record):
    files: dict[str, Copy]  # by name


class Checksums(Record):
    by_file: dict[str, str] = {}  # by a fingerprint of its name and stamp


class SnapshotCounts(Record):
    rows: int  # that stay
    skipped: int  # rows left with no value
    filtered: int
    deleted: int = 0
    erased: int = 0
    size: int = 0  # of its text files, in bytes
    lacks_final_newline: bool = False
    has_last_seen: bool
    headers: list[str] = []  # in snake_case
    filled: dict[str, int]  # values in each field
    written: dict[str, int]  # the same, before any was rejected

    @property
    def usable(self) -> int:
        """The rows that stay, and those that leave."""
        return self.rows + self.filtered + self.deleted

    @classmethod
    def total(cls, parts: Sequence["SnapshotCounts"]) -> "SnapshotCounts":
        def add(counts: list[dict[str, int]]) -> dict[str, int]:
            names = dict.fromkeys(name for some in counts for name in some)
            return {name: sum(some.get(name, 0) for some in counts) for name in names}

        return cls(
            rows=sum(part.rows for part in parts),
            skipped=sum(part.skipped for part in parts),
            filtered=sum(part.filtered for part in parts),
            deleted=sum(part.deleted for part in parts),
            erased=sum(part.erased for part in parts),
            size=sum(part.size for part in parts),
            lacks_final_newline=any(part.lacks_final_newline for part in parts),
            has_last_seen=any(part.has_last_seen for part in parts),
            headers=list(dict.fromkeys(header for part in parts for header in part.headers)),
            filled=add([part.filled for part in parts]),
            written=add([part.written for part in parts]),
        )


NO_ROWS = SnapshotCounts(rows=0, skipped=0, filtered=0, has_last_seen=False, filled={}, written={})


class State(Record):
    """A source after one snapshot."""

    rows: RowSet
    departed: RowSet
    moves: RowSet
    snapshot: dt.date
    erasures: int  # how many had been made, and so are left out
    # Of that snapshot alone:
    rejects_file: str
    counts: SnapshotCounts
    checks: list[CheckResult] = []  # the blocking ones, which it passed, and those that need the rows that left
    previous: Earlier | None = None  # the accepted snapshot before it
    last_with_rows: dt.date | None = None  # if it had no row: the date of the last one that had

    @property
    def content(self) -> str:
        """A fingerprint of all that a day takes from it."""
        return fingerprint(self.snapshot, self.rows.content, self.moves.content, self.rejects_file.rpartition("/")[2])

    @property
    def fingerprint(self) -> str:
        """Of all that the next snapshot takes from it."""
        return fingerprint(self.content, self.departed.content, self.counts.model_dump(), self.last_with_rows)

    def files(self) -> set[str]:
        return {self.rejects_file, *self.rows.files(), *self.departed.files(), *self.moves.files()}


class Refusal(Record):
    """Why a snapshot was not accepted."""

    date: dt.date
    message: str
    checks: list[CheckResult] = []  # none, if it could not be read


EMPTIED = "erased"  # the version of a reference that rows were matched on, once an erasure has emptied it in some


class Resolved(Record):
    """One reference of a source's rows, as it was looked up on one day."""

    file: str  # for each row, the golden id or 0, and a `Resolution`
    version: str = ""  # of the other spec's clusters that it was looked up in


class SourceDay(Record):
    """What a source's asset made for one day."""

    source: str
    settings: str  # fingerprint of the parts of the spec that shape the source's state
    spec: str = ""  # fingerprint of those, and of its query and its checks
    inputs: str  # fingerprint of its snapshots up to the day
    content: str  # fingerprint of what they come to
    read_at: int  # nanoseconds
    state: State | None
    day_rows: RowSet | None = None  # where the day's differ from the state's, as when some have been forgotten
    arrived: bool  # whether there was anything new to read for the day
    is_static: bool = False  # whether the source is not expected to send anything new
    is_undated: bool  # whether a live source's present content stood in for a snapshot
    checks: list[CheckResult] = []
    golden_of: str | None = None  # the spec whose golden table it is
    references: dict[str, Resolved] = {}  # by field. The clusters asset adds them

    @property
    def version(self) -> str:
        """It changes when the rows do, and only then."""
        return fingerprint(self.rows and self.rows.content, self.state and self.state.moves.content)

    def as_written(self) -> "SourceDay":
        """Its rows then have the cells of their references, in place of golden ids."""
        return self.model_copy(update={"references": {}})

    @property
    def rows(self) -> RowSet | None:
        return self.day_rows or (self.state.rows if self.state else None)

    @property
    def row_count(self) -> int:
        return self.rows.count if self.rows else 0

    def files(self) -> set[str]:
        of_rows = {*(self.state.files() if self.state else ()), *(self.day_rows.files() if self.day_rows else ())}
        return of_rows | {one.file for one in self.references.values()}
