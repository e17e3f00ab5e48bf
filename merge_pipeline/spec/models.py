"""The spec as a whole."""

import datetime as dt
import functools
import os
import zoneinfo
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, Self

import pydantic
from pydantic import PositiveInt

from merge_pipeline.errors import MergeError, Problem, suggest
from merge_pipeline.fields.types.contacts import Contact
from merge_pipeline.fields.types.people import FamilyName, GivenName, PersonName
from merge_pipeline.records import fingerprint
from merge_pipeline.records.recipe import hierarchy_columns
from merge_pipeline.spec.base import Model
from merge_pipeline.spec.checks import DeclaredCheck
from merge_pipeline.spec.document import Document, Location
from merge_pipeline.spec.expressions.syntax import names_in
from merge_pipeline.spec.merge import Merge, SimilarTier
from merge_pipeline.spec.overrides import Override
from merge_pipeline.spec.scalars import (
    Clock,
    Day,
    EngineName,
    Expression,
    Identifier,
    Name,
    Place,
    Some,
    TableName,
    Url,
    WithDefaults,
    Zone,
)
from merge_pipeline.spec.sources import Field, Source
from merge_pipeline.spec.weights import TierModel
from merge_pipeline.wording import listed

MASK = "***"
_SQL_TABLES = ("table", "crosswalk", "history", "events", "corrections", "review")


class Schedule(Model):
    shorthand = "at"
    at: Annotated[Some[Clock], pydantic.Field(min_length=1)] = ("06:00",)
    """A time of day. At any further ones, the day is built again."""
    days_back: Annotated[int, pydantic.Field(ge=0, le=366)] = 0
    """1 builds the day before."""

    @property
    def times(self) -> list[dt.time]:
        return sorted({dt.datetime.strptime(one, "%H:%M").time() for one in self.at})

    @property
    def cron(self) -> str | list[str]:
        lines = [f"{time.minute} {time.hour} * * *" for time in self.times]
        return lines if len(lines) > 1 else lines[0]


class Publish(Model):
    url: Url
    """A SQLAlchemy URL. Here and in the names below, ${NAME} is read from the environment."""
    table: TableName | None = None
    """For each day's golden rows."""
    crosswalk: TableName | None = None
    """For each day's source ids, beside their golden ids."""
    history: TableName | None = None
    """For every version of every entity."""
    events: TableName | None = None
    """For each change to the latest golden table."""
    corrections: TableName | None = None
    """For each day's source values that differ from the golden ones."""
    review: TableName | None = None
    """For each day's review items."""
    in_schema: WithDefaults | None = pydantic.Field(None, alias="schema")

    @pydantic.model_validator(mode="after")
    def _has_distinct_tables(self) -> Self:
        if not self.tables or len({name.lower() for name in self.tables.values()}) < len(self.tables):
            raise ValueError(f"give one or more of {listed(_SQL_TABLES)}, each with a name of its own.")
        return self

    @property
    def tables(self) -> dict[str, str]:
        """Those that are given, by their key."""
        return self.model_dump(include=set(_SQL_TABLES), exclude_none=True)

    @property
    def label(self) -> str:
        return ", ".join(self.tables.values())

    @property
    def version(self) -> str:
        return fingerprint(self.url, self.in_schema, self.tables)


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
    compute: dict[Name, Expression] = {}
    """Field: an SQL expression on the golden row. They run in order, after rules and overrides."""
    checks: dict[str, Some[DeclaredCheck]] = {}
    """For `golden`, or a source by its name."""
    overrides: Place | None = None
    """A YAML file of stewards' decisions. By default <name>_overrides.yaml beside the spec, once that exists."""
    engine: EngineSettings = EngineSettings()
    publish: Publish | None = None
    """SQL tables that each day is written to."""
    notify: Some[Url] = ()
    """Where to send a message when a day fails, and when it is mended. An Apprise URL, best given as ${NAME}."""
    retain: Retention | None = None
    """Prune older days after each run. By default, every day is kept."""

    _document: Document = pydantic.PrivateAttr(default_factory=lambda: Document("spec"))
    _folder: Path = pydantic.PrivateAttr(default_factory=Path.cwd)
    _file: Path | None = pydantic.PrivateAttr(None)
    _overrides: tuple[Override, ...] = pydantic.PrivateAttr(())
    _frozen_models: dict[int, TierModel] = pydantic.PrivateAttr({})
    _map_files: dict[str, bytes] = pydantic.PrivateAttr({})
    _parents: dict[str, "Spec"] = pydantic.PrivateAttr({})  # by their files, as written

    def model_post_init(self, context: Any) -> None:
        self.hand_on_privacy()

    def hand_on_privacy(self) -> None:
        """What is computed from a private field is private too, unless the spec says otherwise."""
        of_sources = (one for source in self.source_periods for one in source.compute.items())
        for name, sql in [*of_sources, *self.compute.items()]:
            if set(names_in(sql)) & set(self.private_fields):
                self.make_private(name)

    def make_private(self, name: str) -> None:
        field = self.fields.get(name) or Field()
        if "private" not in field.model_fields_set:
            self.fields[name] = field.model_copy(update={"private": True})

    @property
    def frozen_models(self) -> dict[int, TierModel]:
        """By the number of the tier."""
        return self._frozen_models

    def model_file(self, tier: SimilarTier) -> Path | None:
        """The one that the tier names, or else the default beside the spec's file. It need not exist."""
        if tier.model:
            return self._folder / tier.model
        return self._folder / f"{self.name}_model.yaml" if self._file and not tier.threshold else None

    @property
    def model_files(self) -> list[Path]:
        return list(dict.fromkeys(filter(None, map(self.model_file, self.merge.similar_tiers))))

    def with_frozen_model(self, tier: int, model: TierModel) -> "Spec":
        spec = self.model_copy()
        spec._frozen_models = dict(sorted((self._frozen_models | {tier: model}).items()))
        return spec

    def without_overrides(self) -> "Spec":
        spec = self.model_copy()
        spec._overrides = ()
        return spec

    def map_file(self, name: str) -> bytes:
        """As it was when the spec was loaded, so that a run and its fingerprints see one version."""
        return self._map_files[name]

    @property
    def overrides_file(self) -> str | None:
        """Every spec in a file has one, so that a first decision changes neither the spec nor Dagster's graph."""
        return self.overrides or (f"{self.name}_overrides.yaml" if self._file else None)

    @property
    def all_overrides(self) -> tuple[Override, ...]:
        return self._overrides

    def overrides_on(self, day: dt.date) -> list[Override]:
        return [override for override in self._overrides if override.first_day <= day <= override.last_day]

    def overrides_from(self, day: dt.date) -> list[Override]:
        """Those that hold on the day, and those that start later but are followed already. They can lapse early."""
        return [one for one in self._overrides if min(one.first_day, one.followed_from) <= day <= one.last_day]

    def followed_on(self, day: dt.date) -> list[Override]:
        """The overrides that hand something on from this day to the next. They need not have started yet."""
        return [override for override in self._overrides if override.followed_from <= day <= override.last_day]

    @property
    def folder(self) -> Path:
        """What relative paths start from."""
        return self._folder

    @property
    def file(self) -> Path | None:
        """None for a spec that was given as a dict."""
        return self._file

    @property
    def written(self) -> dict[str, Any]:
        """As plain data, with what a definition file gave."""
        return self._document.data

    @property
    def is_scheduled(self) -> bool:
        return "schedule" in self.model_fields_set

    def problem(self, location: Location, message: str) -> Problem:
        return self._document.problem(location, message)

    def field(self, name: str) -> Field:
        field = self.fields.get(name) or _undeclared()
        if field.has_own_type:
            field._folder = self._folder
        if field.case_sensitive is None and any(source.id == name for source in self.sources):
            return field.model_copy(update={"case_sensitive": True})
        return field

    @property
    def references(self) -> list[str]:
        return [name for name, field in self.fields.items() if field.refers_to]

    @property
    def hierarchies(self) -> list[str]:
        """The references to this spec itself."""
        return [name for name in self.references if self.is_own_file(str(self.fields[name].refers_to))]

    @property
    def hierarchy_columns(self) -> list[str]:
        return [column for field in self.hierarchies for column in hierarchy_columns(field)]

    def is_own_file(self, written: str) -> bool:
        """A spec that was given as a dict goes by its name."""
        if self._file:
            return os.path.realpath(self._folder / written) == os.path.realpath(self._file)
        return written in (self.name, f"{self.name}.yaml", f"{self.name}.yml")

    def parent_files(self) -> Iterator[tuple[Location, str]]:
        """The other specs that this one names, as written."""
        for name in (name for name in self.references if name not in self.hierarchies):
            yield ("fields", name, "refers_to"), str(self.fields[name].refers_to)
        yield from ((("sources", i, "golden"), one.golden) for i, one in enumerate(self.sources) if one.golden)

    def spec_in(self, written: str | None) -> "Spec":
        """The one that a `refers_to` or a `golden` names."""
        return self._parents.get(written or "", self)

    def with_parents(self, parents: Mapping[str, "Spec"]) -> "Spec":
        spec = self.model_copy()
        spec._parents = dict(parents)
        return spec

    @property
    def parents(self) -> list["Spec"]:
        """The other specs that this one refers to, or reads as a source."""
        return list({parent.name: parent for parent in self._parents.values()}.values())

    @property
    def referred_to(self) -> list["Spec"]:
        """The parents that a field refers to."""
        named = {self.spec_in(self.fields[name].refers_to).name for name in self.references}
        return [parent for parent in self.parents if parent.name in named]

    @property
    def ancestors(self) -> list["Spec"]:
        """Its parents and theirs, each after those that it needs."""
        return list({one.name: one for parent in self.parents for one in (*parent.ancestors, parent)}.values())

    @property
    def fields_matched_on(self) -> set[str]:
        """As keys, by similarity, in blocks or in vetoes."""
        return {name for location, name in self.merge.field_uses() if location[1] == "match_on"}

    def is_permanent(self, tier: int) -> bool:
        """Whether a key of this exact tier names one entity for life."""
        return any(self.field(name).is_permanent for one in self.merge.tiers[tier : tier + 1] for name in one.fields)

    def first_field_of(self, kind: type) -> str | None:
        return next((name for name in self.fields if isinstance(self.field(name).kind, kind)), None)

    @property
    def contact_tiers(self) -> list[int]:
        """The tiers of just an email or a phone. At those, a row with an `id` keeps its former values as keys."""
        tiers = enumerate(self.merge.tiers)
        return [n for n, tier in tiers if len(tier.fields) == 1 and self._has_a_contact(n) and not self.is_permanent(n)]

    @property
    def name_fields(self) -> list[str]:
        """Those that tell strangers apart, where they share an email or a phone."""
        whole, given, family = (self.first_field_of(kind) for kind in (PersonName, GivenName, FamilyName))
        has_contacts = any(map(self._has_a_contact, range(len(self.merge.tiers))))
        return [name for name in (whole, given, given and family) if name and has_contacts]

    def vetoes_strangers(self, tier: int) -> bool:
        """Whether this tier keeps apart rows whose names are plainly different."""
        return self._has_a_contact(tier) and bool(self.name_fields)

    def _has_a_contact(self, tier: int) -> bool:
        fields = (name for one in self.merge.tiers[tier : tier + 1] for name in one.fields)
        return any(isinstance(self.field(name).kind, Contact) for name in fields)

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

    @property
    def source_periods(self) -> list[Source]:
        """Every source, once for each of the settings that it has had."""
        return [period for source in self.sources for period in source.periods]

    def location_of(self, source: Source, *key: str) -> Location:
        """Of one of a source's settings, which may stand under `before`."""
        number = [one.name for one in self.sources].index(source.name)
        own = getattr(source, key[0])
        for day, earlier in sorted(source.before.items()):
            theirs = getattr(earlier, key[0])
            if theirs == own if len(key) == 1 else theirs.get(key[1]) == own[key[1]]:
                return "sources", number, "before", str(day), *key
        return "sources", number, *key

    def field_uses(self) -> Iterator[tuple[Location, str]]:
        yield from ((("fields", name), name) for name in self.fields if name not in ("last_seen", *self.compute))
        yield from self.merge.field_uses()

    def row_keys(self, source: Source) -> list[tuple[str, ...]]:
        """What a source's row is known by from one snapshot to the next, strongest first."""
        return ([(source.id,)] if source.id else []) + [tier.fields for tier in self.merge.tiers]

    def checked_fields(self) -> Iterator[tuple[Location, str]]:
        for asset, declared in self.checks.items():
            for i, check in enumerate(declared):
                own = [*self.golden_columns, *self.hierarchy_columns, *self.compute] if asset == "golden" else []
                own += ["last_seen", *["day"] * (asset == "golden")] if check.holds else []
                yield from ((("checks", asset, i), field) for field in check.fields if field not in own)

    def computed_from(self) -> Iterator[tuple[Location, str]]:
        """The members' fields that the golden row's expressions read."""
        own = [*self.golden_columns, *self.hierarchy_columns, "day"]
        for name, sql in self.compute.items():
            yield from ((("compute", name), field) for field in names_in(sql) if field not in own)
            own.append(name)

    def fields_with_several_values(self) -> set[str]:
        """As far as the spec says. A list in a typed source has several too."""
        of_columns = {
            field for one in self.source_periods for field, columns in one.columns.items() if len(columns) > 1
        }
        return of_columns | {name for name, field in self.fields.items() if field.split}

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

    def last_tick(self) -> dt.datetime:
        """When the schedule was last due to start a new day."""
        now = dt.datetime.now(zoneinfo.ZoneInfo(self.timezone))
        tick = dt.datetime.combine(now, self.schedule.times[0], now.tzinfo)
        return tick if tick <= now else tick - dt.timedelta(1)

    def is_due(self, day: dt.date) -> bool:
        return (self.last_tick().date() - day).days >= self.schedule.days_back


@functools.cache
def _undeclared() -> Field:
    return Field()
