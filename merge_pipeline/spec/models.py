"""The spec. Attribute docstrings are what editors show."""

import datetime as dt
import re
import zoneinfo
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Literal

import pydantic
from pydantic import NonNegativeInt, PositiveInt

from merge_pipeline.errors import MergeError, Problem, suggest
from merge_pipeline.spec.base import Model
from merge_pipeline.spec.checks import Condition, Gate
from merge_pipeline.spec.document import Document, Location
from merge_pipeline.spec.overrides import Override
from merge_pipeline.spec.rules import ColumnRule, MasterRule, Rule
from merge_pipeline.spec.scalars import (
    DATE_IN_PATH,
    Clock,
    DateFormat,
    Day,
    Encoding,
    EngineName,
    HeaderRow,
    Identifier,
    Name,
    PathPattern,
    Regex,
    Separator,
    Some,
    TableName,
    Text,
    Url,
    Zone,
)
from merge_pipeline.spec.tiers import AnyTier, SimilarTier, Tier

FieldType = Literal["text", "integer", "decimal", "float", "boolean", "date", "timestamp", "vin"]
Option = Literal["member_is_preferred", "member_quick_select", "audit_preferred"]
NOT_EMPTY = pydantic.Field(min_length=1)


class Field(Model):
    shorthand = "type"
    type: FieldType | None = None
    """Without one, a column of a text file is text and a column of a typed source keeps its type."""
    pattern: Regex | None = None
    """A value that does not match in full is rejected."""
    null_values: Some[Text] = ()
    """Values that mean empty, in any case."""
    placeholders: Some[Text] | None = None
    """In a match field, values that are no key. Replaces the built-in list."""
    case_sensitive: bool = False
    normalize: Some[Literal["alphanumeric", "accents", "leading_zeros", "email", "phone"]] = ()
    """For comparing only."""
    phone_region: Annotated[str, pydantic.Field(pattern="^[A-Z]{2}$")] | None = None
    """The country of phone numbers that are written without one, such as US."""
    check_digit: bool = False
    """For a vin, also test the ninth character."""
    sticky: bool = False
    """Keep this key when a later snapshot of the row leaves it empty."""
    date_format: DateFormat | None = None
    """How dates are written, such as %d/%m/%Y."""
    decimal_mark: Literal[".", ","] | None = None

    @property
    def is_numeric(self) -> bool:
        return self.type in ("integer", "decimal", "float")


class Source(Model):
    name: Identifier
    path: PathPattern | None = None
    """Relative to the spec. With {date} each file is that day's snapshot; without, the source is live."""
    query: str | None = None
    """SQL to run at `url`. :date is bound to the day."""
    url: Url | None = None
    """A SQLAlchemy URL. ${NAME} is read from the environment."""
    asset: Annotated[str, pydantic.Field(pattern=r"^[\w.-]+(/[\w.-]+)*$")] | None = None
    """The key of an asset in your own Dagster project, such as raw/orders."""
    columns: dict[Name, Text] = {}
    """Field: the column that holds it."""
    ignore: Some[Text] = ()
    constants: dict[Name, Text] = {}
    """Fields that have one value in every row."""
    maps: dict[Name, dict[str, Text | None]] = {}
    """For a field, values to replace, in any case."""
    filter: dict[Name, Condition] = {}
    """Only the rows that meet every condition are read."""
    optional: Some[Name] = ()
    """Fields that the spec needs, but whose column a snapshot may lack."""
    last_seen: str | None = None
    """The column that says when a row was observed."""
    id: Name | None = None
    """The field that identifies a row from one snapshot to the next."""
    source_column: Name | None = None
    """For a file that holds many sources: the field that names each row's."""
    forget_after: NonNegativeInt | None = None
    """Days after its last_seen for which a row is carried."""
    required: bool = False
    """Fail a day that has no file."""
    static: bool = False
    """A reference list, which holds on every day."""
    format: Literal["csv", "excel", "json", "jsonl", "parquet"] | None = None
    """For files whose extension does not say."""
    encoding: Encoding | None = None
    """Needed for text that is not UTF-8, Windows-1252, or UTF-16 with a byte order mark."""
    separator: Separator | None = None
    sheet: Text | None = None
    """A name, or a number from 1."""
    records: str | None = None
    """In JSON, where the list of rows is, such as data.items."""
    quotes: bool | None = None
    """With false, a double quote is a character like any other."""
    header_row: HeaderRow | None = None
    """The line of the header, from 1. With `none`, the columns are column_1, column_2 and so on."""
    footer_rows: NonNegativeInt = 0
    """Lines to leave out at the end."""
    date_format: DateFormat | None = None
    """How dates are written, such as %d/%m/%Y."""
    decimal_mark: Literal[".", ","] | None = None

    @property
    def is_live(self) -> bool:
        return not (DATE_IN_PATH.search(self.path or "") or re.search(r"(?<![:\w\\]):date\b", self.query or ""))

    @property
    def is_watched(self) -> bool:
        """Whether a change shows without reading the source."""
        return self.path is not None


class Coalesce(Model):
    use_latest: Some[Name] = ()
    """Fields taken from the member that was seen last."""
    evict_stale: Some[Name] = ()
    """Fields taken only from members seen on the day."""


class ColumnSelection(Model):
    shorthand = "rules"
    rules: Annotated[Some[ColumnRule], pydantic.Field(max_length=100)] = ()
    fields: Some[Name] = ()
    """A group: all of them come from one member."""
    keep_empty: bool = False
    """Let a source clear the value."""


class Merge(Model):
    match_on: Annotated[tuple[AnyTier, ...], pydantic.Field(min_length=1, max_length=30)]
    """Tiers of keys, strongest first."""
    fall_through: bool = True
    """Try lower tiers when the best one finds nothing."""
    match_aliases: bool = False
    """Let a row match a key that any member holds, when no cluster's own key matches."""
    link_bridges: bool = False
    """Join clusters that a later row shows to be the same."""
    on_ambiguous: Literal["review", "freshest"] = "review"
    max_rows_per_key: PositiveInt = 100
    coalesce: Coalesce = Coalesce()
    master_selection: Annotated[Some[MasterRule], pydantic.Field(max_length=100)] = ()
    column_selection: dict[Name, ColumnSelection] = {}
    default_rules: Annotated[Some[ColumnRule], pydantic.Field(max_length=100)] = ()
    options: Some[Option] = ()
    definition: str | None = None
    """An Informatica definition file, which gives the master and column selection."""
    definition_name: str | None = None
    """Which of its MERGE-DEFINITIONs, if it has several."""

    @property
    def tiers(self) -> tuple[Tier, ...]:
        """The exact ones. Similarity tiers come after them."""
        return tuple(tier for tier in self.match_on if isinstance(tier, Tier))

    @property
    def similar_tiers(self) -> tuple[SimilarTier, ...]:
        return tuple(tier for tier in self.match_on if isinstance(tier, SimilarTier))

    @property
    def compared_fields(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(field for tier in self.match_on for field in tier.fields))

    @property
    def match_fields(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(field for tier in self.tiers for field in tier.fields))

    def rules(self) -> Iterator[tuple[Location, Rule]]:
        for key, rules in (("master_selection", self.master_selection), ("default_rules", self.default_rules)):
            yield from ((("merge", key, i), rule) for i, rule in enumerate(rules))
        for name, entry in self.column_selection.items():
            yield from ((("merge", "column_selection", name, "rules", i), rule) for i, rule in enumerate(entry.rules))

    def field_uses(self) -> Iterator[tuple[Location, str]]:
        """Every field that matching or a rule names, and where."""
        for t, tier in enumerate(self.match_on):
            yield from ((("merge", "match_on", t, "fields", i), field) for i, field in enumerate(tier.fields))
            for block in tier.block_on if isinstance(tier, SimilarTier) else ():
                yield from ((("merge", "match_on", t, "block_on"), field) for field in block)
        for policy, fields in self.coalesce:
            yield from ((("merge", "coalesce", policy, i), field) for i, field in enumerate(fields))
        for name, entry in self.column_selection.items():
            yield from ((("merge", "column_selection", name), field) for field in entry.fields or [name])
        yield from ((location, rule.column) for location, rule in self.rules() if rule.column)


class Schedule(Model):
    shorthand = "at"
    at: Clock = "06:00"
    days_back: Annotated[int, pydantic.Field(ge=0, le=366)] = 0
    """1 builds the day before."""


class Publish(Model):
    url: Url
    """A SQLAlchemy URL. ${NAME} is read from the environment."""
    table: TableName
    in_schema: str | None = pydantic.Field(None, alias="schema")


class EngineSettings(Model):
    shorthand = "run_on"
    run_on: EngineName = "embedded"
    """`embedded`, `dask` for a cluster on this machine, or a Dask scheduler's address."""
    workers: PositiveInt | None = None
    worker_memory: Annotated[str, pydantic.Field(pattern=r"(?i)^[\d.]+ ?[MGT]i?B$")] | None = None
    shard_rows: PositiveInt = 1_500_000

    @property
    def is_sharded(self) -> bool:
        return self.run_on != "embedded"


class Spec(Model):
    name: Identifier = "merge"
    start_date: Day = dt.date.min
    end_date: Day | None = None
    timezone: Zone = "UTC"
    schedule: Schedule = Schedule()
    fields: dict[Name, Field] = {}
    sources: Annotated[tuple[Source, ...], pydantic.Field(max_length=1000)] = ()
    """In priority order."""
    merge: Merge
    checks: dict[str, Some[Gate]] = {}
    """For `golden`, or a source by its name."""
    overrides: str | None = None
    """A YAML file of corrections."""
    engine: EngineSettings = EngineSettings()
    publish: Publish | None = None
    """A SQL table that gets each day's golden rows."""

    _document: Document = pydantic.PrivateAttr(default_factory=lambda: Document("spec"))
    _folder: Path = pydantic.PrivateAttr(default_factory=Path.cwd)

    _overrides: tuple[Override, ...] = pydantic.PrivateAttr(())

    @property
    def all_overrides(self) -> tuple[Override, ...]:
        return self._overrides

    def overrides_on(self, day: dt.date) -> list[Override]:
        return [override for override in self._overrides if override.first_day <= day <= override.last_day]

    @property
    def folder(self) -> Path:
        """What relative paths start from."""
        return self._folder

    @property
    def is_scheduled(self) -> bool:
        return "schedule" in self.model_fields_set

    def problem(self, location: Location, message: str) -> Problem:
        return self._document.problem(location, message)

    def field(self, name: str) -> Field:
        return self.fields.get(name) or Field()

    @property
    def names_all_sources(self) -> bool:
        """Not so where a column names them."""
        return bool(self.sources) and not any(source.source_column for source in self.sources)

    def source(self, name: str) -> Source:
        sources = {source.name: source for source in self.sources}
        if name not in sources:
            raise MergeError(f"there is no source '{name}'. {suggest(name, sources)}")
        return sources[name]

    def field_uses(self) -> Iterator[tuple[Location, str]]:
        yield from ((("fields", name), name) for name in self.fields if name != "last_seen")
        yield from self.merge.field_uses()

    def checked_fields(self) -> Iterator[tuple[Location, str]]:
        for asset, gates in self.checks.items():
            yield from ((("checks", asset, i), field) for i, gate in enumerate(gates) for field in gate.fields)

    def builds(self, day: dt.date, on: dt.date) -> bool:
        """Whether `on` is the day itself, or the schedule's day for it."""
        return (on - day).days in (0, self.schedule.days_back)

    def today(self) -> dt.date:
        return dt.datetime.now(zoneinfo.ZoneInfo(self.timezone)).date()

    def last_day(self) -> dt.date:
        return min(self.today(), self.end_date or dt.date.max)

    def days(self) -> list[dt.date]:
        return [self.start_date + dt.timedelta(n) for n in range((self.last_day() - self.start_date).days + 1)]

    def require_day(self, day: dt.date) -> None:
        if not self.start_date <= day <= self.last_day():
            limit = "end_date" if self.last_day() == self.end_date else "today"
            raise MergeError(f"{day} is not between start_date ({self.start_date}) and {limit} ({self.last_day()}).")

    def due_day(self) -> dt.date:
        """The day that the schedule builds today, or the last day if that has passed."""
        return max(self.start_date, min(self.today() - dt.timedelta(self.schedule.days_back), self.last_day()))
