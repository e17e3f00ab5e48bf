"""The spec as a whole."""

import datetime as dt
import zoneinfo
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import pydantic
from pydantic import PositiveInt

from merge_pipeline.errors import MergeError, Problem, suggest
from merge_pipeline.spec.base import Model
from merge_pipeline.spec.checks import DeclaredCheck
from merge_pipeline.spec.document import Document, Location
from merge_pipeline.spec.inputs import Field, Source
from merge_pipeline.spec.merge import Merge
from merge_pipeline.spec.overrides import Override
from merge_pipeline.spec.scalars import (
    Clock,
    Day,
    EngineName,
    Identifier,
    Name,
    Some,
    TableName,
    Url,
    Zone,
)

MASK = "***"


class Schedule(Model):
    shorthand = "at"
    at: Clock = "06:00"
    days_back: Annotated[int, pydantic.Field(ge=0, le=366)] = 0
    """1 builds the day before."""

    @property
    def time(self) -> dt.time:
        hour, minute = self.at.split(":")
        return dt.time(int(hour), int(minute))


class Publish(Model):
    url: Url
    """A SQLAlchemy URL. ${NAME} is read from the environment."""
    table: TableName
    in_schema: str | None = pydantic.Field(None, alias="schema")


class Retention(Model):
    shorthand = "days"
    days: PositiveInt
    """How many days to keep, counted back from the latest published one."""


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
    checks: dict[str, Some[DeclaredCheck]] = {}
    """For `golden`, or a source by its name."""
    overrides: str | None = None
    """A YAML file of corrections."""
    engine: EngineSettings = EngineSettings()
    publish: Publish | None = None
    """A SQL table that gets each day's golden rows."""
    retain: Retention | None = None
    """Prune older days after each run. By default, every day is kept."""

    _document: Document = pydantic.PrivateAttr(default_factory=lambda: Document("spec"))
    _folder: Path = pydantic.PrivateAttr(default_factory=Path.cwd)
    _file: Path | None = pydantic.PrivateAttr(None)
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
    def file(self) -> Path | None:
        """None for a spec that was given as a dict."""
        return self._file

    @property
    def is_scheduled(self) -> bool:
        return "schedule" in self.model_fields_set

    def problem(self, location: Location, message: str) -> Problem:
        return self._document.problem(location, message)

    def field(self, name: str) -> Field:
        field = self.fields.get(name) or Field()
        if field.case_sensitive is None and any(source.id == name for source in self.sources):
            return field.model_copy(update={"case_sensitive": True})
        return field

    @property
    def private_fields(self) -> list[str]:
        return [name for name, field in self.fields.items() if field.private]

    def shown(self, field: str, value: object) -> str:
        """A value as a message may have it."""
        return MASK if self.field(field).private else str(value)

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

    def row_keys(self, source: Source) -> list[tuple[str, ...]]:
        """What a source's row is known by from one snapshot to the next, strongest first."""
        return ([(source.id,)] if source.id else []) + [tier.fields for tier in self.merge.tiers]

    def checked_fields(self) -> Iterator[tuple[Location, str]]:
        for asset, declared in self.checks.items():
            own = self.golden_columns if asset == "golden" else ()
            for i, check in enumerate(declared):
                yield from ((("checks", asset, i), field) for field in check.fields if field not in own)

    @property
    def golden_columns(self) -> list[str]:
        """Those that the golden table has beside the fields."""
        return ["golden_id", "first_seen", "last_seen", *(f"{source.name}_last_seen" for source in self.sources)]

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
