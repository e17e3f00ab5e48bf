"""The JSON files of a store. A change that an older store would not survive needs a new FORMAT and a migration."""

import datetime as dt

from merge_pipeline.matching.clusters import Correction
from merge_pipeline.quality.results import CheckResult, Preview
from merge_pipeline.records import Record
from merge_pipeline.sources.clean import SnapshotCounts
from merge_pipeline.survivorship.merged import Recipe

FORMAT = 1


class StoreFormat(Record):
    format: int = FORMAT


class State(Record):
    """A source's rows after one snapshot."""

    file: str
    rejects_file: str
    cache_files: list[str]  # what the next snapshot starts from
    rows: int
    snapshot: dt.date
    counts: SnapshotCounts  # of that snapshot alone


class SourceDay(Record):
    """What a source's asset made for one day."""

    source: str
    settings: str  # fingerprint of the parts of the spec that shape the source
    inputs: str  # fingerprint of its snapshots up to the day
    read_at: int  # nanoseconds
    state: State | None
    arrived: bool  # whether there was anything new to read for the day
    is_undated: bool  # whether a live source's present content stood in for a snapshot
    checks: list[CheckResult] = []

    @property
    def version(self) -> tuple[str, str]:
        return self.settings, self.inputs

    def files(self) -> set[str]:
        return {self.state.file, self.state.rejects_file, *self.state.cache_files} if self.state else set()


class ClustersDay(Record):
    """What the clusters asset made for one day."""

    spec: str
    overrides: str
    corrections: list[Correction]
    doubt_counts: dict[str, int]
    sources: list[SourceDay]
    file: str
    ids_file: str
    doubts_file: str
    count: int
    flows: dict[str, dict[str, int]]
    preview: Preview
    ids_are_minted: bool  # none differs from what a fresh store would give
    checks: list[CheckResult] = []

    @property
    def doubt_count(self) -> int:
        return sum(self.doubt_counts.values())

    @property
    def member_count(self) -> int:
        return sum(source.state.rows for source in self.sources if source.state)

    def files(self) -> set[str]:
        return {self.file, self.ids_file, self.doubts_file}.union(*(source.files() for source in self.sources))


class Manifest(Record):
    """One publication of a day."""

    format: int = FORMAT
    id: str
    day: dt.date
    published_at: dt.datetime
    clusters: ClustersDay
    recipe: Recipe
    golden_file: str | None
    golden_rows: int
    filled: dict[str, int]
    wins: dict[str, dict[str, int]]  # for each field, by source
    preview: Preview
    decimal_scales: dict[str, int]
    verdicts_file: str
    audit_files: list[str]
    checks: list[CheckResult]

    def failed_checks(self) -> list[CheckResult]:
        return [check for check in self.all_checks() if not check.passed]

    def all_checks(self) -> list[CheckResult]:
        return [
            *(check for source in self.clusters.sources for check in source.checks),
            *self.clusters.checks,
            *self.checks,
        ]

    def files(self) -> set[str]:
        return {*self.clusters.files(), self.verdicts_file, *self.audit_files, *filter(None, [self.golden_file])}


class Failure(Record):
    attempt: str  # fingerprint of the spec and the inputs
    message: str


class Exposed(Record):
    """The publication whose golden file lies in the public folder."""

    id: str
