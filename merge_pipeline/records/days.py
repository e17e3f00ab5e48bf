"""What is stored of a day, and of the store as a whole."""

import datetime as dt
from collections.abc import Sequence
from typing import Any

from merge_pipeline.records import Record, fingerprint, stored_as
from merge_pipeline.records.checks import CheckResult, Preview
from merge_pipeline.records.decisions import AppliedOverride, Followed, PresentIds, setting
from merge_pipeline.records.recipe import Recipe
from merge_pipeline.records.sources import SourceDay
from merge_pipeline.records.tables import RowSet, StoredSchema

FORMAT = 2


class StoreFormat(Record):
    format: int = FORMAT
    is_migrating: bool = False


class ClustersDay(Record):
    """What the clusters asset made for one day."""

    spec: str  # fingerprint
    spec_parts: dict[str, str] = {}  # fingerprints, so that `status` can say which part was edited
    matching: str = ""  # fingerprint of the spec without its rules
    overrides: str  # fingerprint
    key_spec: dict[str, Any]  # the part of the spec that says how keys compare, so that a reader needs no other
    erasures: int
    applied_overrides: list[AppliedOverride] = stored_as("corrections")
    followed: dict[str, Followed] = {}  # by the fingerprints of the overrides
    following: str = ""  # fingerprint of all that those depend on, beside the files
    review_counts: dict[str, int] = stored_as("doubt_counts")
    sources: list[SourceDay]
    file: str
    ids_file: str
    absent: RowSet
    retired: RowSet | None = None
    review_file: str = stored_as("doubts_file")
    evidence_file: str | None = None
    models: list[dict[str, Any]] = []  # what each similarity tier learned, as in a tier's `model` file
    count: int
    flows: dict[str, dict[str, int]]
    preview: Preview
    checks: list[CheckResult] = []
    present_ids: PresentIds = {}

    @property
    def version(self) -> str:
        """It changes when the members or their clusters do. Files are named by their content."""
        overrides = [(one.clusters, one.values, one.master) for one in self.applied_overrides]
        references = [one.file for source in self.sources for one in source.references.values()]
        return fingerprint(
            [source.version for source in self.sources], self.file, self.ids_file, overrides, *references
        )

    @property
    def has_no_file(self) -> bool:
        """Whether none of the sources that should send something has."""
        expected = [source for source in self.sources if not source.is_static]
        return bool(expected) and not any(source.arrived for source in expected)

    def as_written(self) -> "ClustersDay":
        return self.model_copy(update={"sources": [source.as_written() for source in self.sources]})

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
        return own.union(self.retired.files() if self.retired else (), *(source.files() for source in self.sources))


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

    @property
    def version(self) -> str:
        """It changes when the golden table does."""
        return fingerprint(self.clusters.version, self.verdicts_file, self.values_file)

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


class Latest(Record):
    """A publication that has become the latest. It is kept until the events that follow from it are written."""

    manifest: Manifest
    erased_ids: list[str] = []  # each gets an event of its own, with nothing but the id


class Pruned(Record):
    """What stays of a pruned day."""

    day: dt.date
    audit_files: list[str]
    ids: RowSet | None = None  # each entity's, beside the id that it minted, for when the day is run again
    inputs: dict[str, str] = {}  # by source, the fingerprint of the files that those ids came from


class Failure(Record):
    attempt: str  # fingerprint of the spec and the inputs
    message: str


class GoldenNote(Record):
    """The publication whose golden file is in place."""

    id: str
    checksum: str = stored_as("seal", default="")  # of that file
    stamp: str = ""  # so that it need not be read to see that it is untouched


class SqlNote(Record):
    """The publication that reached a SQL table."""

    id: str
    target: str  # fingerprint of the table's name and URL, as written


TO_SEND_AGAIN = SqlNote(id="", target="")  # of a day whose values an erasure has changed


class Running(Record):
    since: float  # seconds


class Owner(Record):
    file: str | None  # relative to a store on a disk, so that the two can be moved together
    inputs: str  # fingerprint of the sources' paths and queries, as written
    has_relative_paths: bool
    sources: list[str]
    dropped: list[str] = []  # sources that were taken out of the spec on purpose


class Child(Record):
    """Another spec that refers to this one, or reads it as a source."""

    file: str | None  # as an owner's
