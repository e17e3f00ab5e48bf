"""The JSON files of a store. A change that an older store would not survive needs a new FORMAT and a migration."""

import datetime as dt
from collections.abc import Sequence
from typing import Any

from pydantic import ConfigDict, Field

from merge_pipeline.cleaning.clean import SnapshotCounts
from merge_pipeline.matching.clusters import AppliedOverride
from merge_pipeline.members.followed import Followed
from merge_pipeline.quality.results import CheckResult, Earlier, Preview
from merge_pipeline.records import Record, fingerprint
from merge_pipeline.spec import Spec
from merge_pipeline.spec.weights import TierModel
from merge_pipeline.store.arrow_files import StoredSchema
from merge_pipeline.store.row_sets import RowSet
from merge_pipeline.survivorship.overrides import setting
from merge_pipeline.survivorship.recipe import Recipe

FORMAT = 2


def _stored_as(name: str) -> Any:
    return Field(alias=name)


class StoreFormat(Record):
    format: int = FORMAT
    is_migrating: bool = False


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
    def heritage(self) -> str:
        """A fingerprint of all that the next snapshot takes from it."""
        return fingerprint(self.content, self.departed.content, self.counts.model_dump(), self.last_with_rows)

    def files(self) -> set[str]:
        return {self.rejects_file, *self.rows.files(), *self.departed.files(), *self.moves.files()}


class Refusal(Record):
    """Why a snapshot was not accepted."""

    date: dt.date
    message: str
    checks: list[CheckResult] = []  # none, if it could not be read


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
    is_undated: bool  # whether a live source's present content stood in for a snapshot
    checks: list[CheckResult] = []

    @property
    def rows(self) -> RowSet | None:
        return self.day_rows or (self.state.rows if self.state else None)

    @property
    def row_count(self) -> int:
        return self.rows.count if self.rows else 0

    def files(self) -> set[str]:
        return {*(self.state.files() if self.state else ()), *(self.day_rows.files() if self.day_rows else ())}


class ClustersDay(Record):
    """What the clusters asset made for one day."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    spec: str  # fingerprint
    matching: str = ""  # fingerprint of the spec without its rules
    overrides: str  # fingerprint
    key_spec: dict[str, Any]  # the part of the spec that says how keys compare, so that a reader needs no other
    erasures: int
    applied_overrides: list[AppliedOverride] = _stored_as("corrections")
    followed: dict[str, Followed] = {}  # by the fingerprints of the overrides
    following: str = ""  # fingerprint of all that those depend on, beside the files
    review_counts: dict[str, int] = _stored_as("doubt_counts")
    sources: list[SourceDay]
    file: str
    ids_file: str
    absent: RowSet
    review_file: str = _stored_as("doubts_file")
    evidence_file: str | None = None
    models: list[TierModel] = []
    count: int
    flows: dict[str, dict[str, int]]
    preview: Preview
    checks: list[CheckResult] = []

    def spec_of_keys(self) -> Spec:
        return Spec.model_validate(self.key_spec)

    def with_the_files_of(self, sources: Sequence[SourceDay]) -> list[str]:
        """The sources that had the same snapshots as these have."""
        inputs = {source.source: source.inputs for source in sources}
        return [then.source for then in self.sources if inputs.get(then.source) == then.inputs]

    @property
    def review_count(self) -> int:
        return sum(self.review_counts.values())

    @property
    def member_count(self) -> int:
        return sum(source.row_count for source in self.sources)

    def files(self) -> set[str]:
        own = {self.file, self.ids_file, self.review_file, *filter(None, [self.evidence_file]), *self.absent.files()}
        return own.union(*(source.files() for source in self.sources))


class Draft(Record):
    """A day that was matched only so that a later one could take its ids."""

    clusters: ClustersDay
    publication: str | None  # the id of the day's publication at the time
    code: str  # fingerprint of the stages' versions


class Manifest(Record):
    """One publication of a day."""

    format: int = FORMAT
    id: str
    day: dt.date
    published_at: dt.datetime
    clusters: ClustersDay
    recipe: Recipe
    golden_columns: StoredSchema
    filled: dict[str, int]
    wins: dict[str, dict[str, int]]  # for each field, by source
    preview: Preview
    verdicts_file: str
    values_file: str | None  # the golden values that are no member's: aggregates, computed ones, and those of overrides
    audit_files: list[str]
    checks: list[CheckResult]

    @property
    def golden_rows(self) -> int:
        return self.clusters.count

    def won_by(self, field: str) -> dict[str, int]:
        """How many of the field's golden values each source gave, and how many the overrides set."""
        overrides = setting(self.clusters.applied_overrides, field).values()
        overridden = sum(override.values[field] is not None for override in overrides)
        if field in self.recipe.computed:
            return {"(computed)": self.filled[field]}
        return self.wins[field] | ({"(overrides)": overridden} if overridden else {})

    def failed_checks(self) -> list[CheckResult]:
        return [check for check in self.all_checks() if not check.passed]

    def all_checks(self) -> list[CheckResult]:
        return [
            *(check for source in self.clusters.sources for check in source.checks),
            *self.clusters.checks,
            *self.checks,
        ]

    def files(self) -> set[str]:
        return {*self.clusters.files(), self.verdicts_file, *self.audit_files, *filter(None, [self.values_file])}


class Pruned(Record):
    """What stays of a pruned day."""

    day: dt.date
    audit_files: list[str]
    ids: RowSet | None = None  # each entity's, beside the id that it minted, for when the day is run again
    inputs: dict[str, str] = {}  # by source, the fingerprint of the files that those ids came from


class Failure(Record):
    attempt: str  # fingerprint of the spec and the inputs
    message: str


class Exposed(Record):
    """The publication whose golden file lies in the public folder."""

    id: str
    seal: str = ""  # of that file
    stamp: str = ""  # so that it need not be read to see that it is untouched


class Sent(Record):
    """The publication that reached a SQL table."""

    id: str
    target: str  # fingerprint of the table's name and URL, as written


class Running(Record):
    since: float  # seconds
