"""One published day. Every table, export, explanation and report is read through this."""

import datetime as dt
from collections.abc import Iterator, Mapping
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa

from merge_pipeline.columns.frames import to_frame
from merge_pipeline.errors import MergeError, suggest
from merge_pipeline.identity.succession import retired_ids
from merge_pipeline.matching.clusters import id_text, parse_id
from merge_pipeline.matching.selecting import rows_with
from merge_pipeline.records import paths
from merge_pipeline.records.days import Manifest
from merge_pipeline.references.rows import reference_rejects
from merge_pipeline.store import explain
from merge_pipeline.store.arrow_files import ArrowRows
from merge_pipeline.store.events import read_events
from merge_pipeline.store.history import history
from merge_pipeline.store.merges import read_clusters, read_merged, read_rejects, spec_of_keys
from merge_pipeline.store.store import Store
from merge_pipeline.survivorship.changes import Comparison
from merge_pipeline.survivorship.computed import computed_rejects
from merge_pipeline.survivorship.merged import Merged
from merge_pipeline.survivorship.tables import TABLES

TABLE_NAMES = (*TABLES, "rejects", "changes", "history", "audit", "events")
Where = Mapping[str, object] | None


class Publication:
    def __init__(self, store: Store, manifest: Manifest) -> None:
        self.store = store
        self.manifest = manifest
        self.day = manifest.day
        self.key_spec = spec_of_keys(manifest.clusters)

    @classmethod
    def open(cls, store: Store, day: dt.date | None = None) -> "Publication":
        """The day's, or the latest."""
        return cls(store, store.require_manifest(day))

    @cached_property
    def merged(self) -> Merged:
        return read_merged(self.store.folder, self.manifest)

    def table(self, name: str = "golden", where: Where = None) -> pd.DataFrame:
        """golden, clusters, lineage, review, rejects, changes, crosswalk, corrections, history, audit or events.

        `where` keeps the rows that have these values in these columns. They compare as keys do, and None means empty.
        """
        return to_frame(self.arrow(name, where))

    def arrow(self, name: str = "golden", where: Where = None) -> pa.Table:
        """A table in Arrow form, which is cheaper than pandas. Repetitive text may be dictionary-encoded."""
        if name == "golden" and where:  # only the rows that are asked for are put together
            return self.merged.golden.take(rows_with(self.key_spec, self.merged.golden, where))
        table = self._whole_table(name)
        return table.take(rows_with(self.key_spec, table, where)) if where else table

    def entities(self, query: str | Mapping[str, object], history: bool = False) -> list[explain.Json]:
        """Each entity that has a member with these values: its members, and why each value won.

        The query is `"vin=V1"`, `{"vin": "V1"}`, or a golden id, which may have been merged away since.
        """
        selector = explain.parse_query(query)
        if "golden_id" in selector:
            selector["golden_id"] = self.resolve(selector["golden_id"]) or selector["golden_id"]
        entities = explain.explain(self.key_spec, self.merged, self.day, selector)
        for day in (day for day in self.store.published_days() if history and day <= self.day):
            explain.add_to_history(self.key_spec, entities, Publication.open(self.store, day).merged, day)
        return entities

    def resolve(self, golden_id: str) -> str | None:
        """The id itself, or the one that it was merged into, or None if its entity is gone."""
        last_id, is_present = resolve(self.store, golden_id, self.day)
        return last_id if is_present else None

    def _whole_table(self, name: str) -> pa.Table:
        if name in TABLES:
            return TABLES[name](self.merged)
        if name == "rejects":
            of_sources = read_rejects(self.store.folder, self.manifest.clusters.sources)
            of_references = reference_rejects(self.merged.clusters.members, self.merged.recipe.references)
            return pa.concat_tables([of_sources, of_references, computed_rejects(self.merged)])
        if name == "history":
            days = (day for day in self.store.published_days() if day <= self.day)
            return history((day, Publication.open(self.store, day).merged) for day in days)
        if name == "changes":
            return self._changes()
        if name == "events":
            return read_events(self.store)
        if name == "audit":
            return _audit(self.store, self.day, self.manifest.audit_files)
        raise MergeError(f"there is no table '{name}'. {suggest(name, TABLE_NAMES)}")

    def _changes(self) -> pa.Table:
        before = self.store.manifest_before(self.day)
        since = before.day if before else None
        if pruned := [day for day in self.store.pruned_days() if (since or dt.date.min) < day < self.day]:
            raise MergeError(f"the changes of {self.day} are against {pruned[-1]}, which was pruned. Run it again.")
        old = Publication(self.store, before).merged if before else None
        return Comparison(self.key_spec, old, self.merged).changes(since)


def published_table(
    store: Store, name: str, day: dt.date | None, where: Where = None, after: int = 0
) -> tuple[dt.date, pa.Table]:
    """A publication's table, with its day. The audit outlasts its publication. `after` is an event's sequence."""
    if name == "events":
        latest, events = Publication.open(store), read_events(store, after)
        return latest.day, events.take(rows_with(latest.key_spec, events, where)) if where else events
    if name == "audit" and day and not store.manifest(day) and (pruned := store.pruned(day)):
        audit = _audit(store, day, pruned.audit_files)
        return day, audit.take(rows_with(Publication.open(store).key_spec, audit, where)) if where else audit
    publication = Publication.open(store, day)
    return publication.day, publication.arrow(name, where)


def _audit(store: Store, day: dt.date, files: list[str]) -> pa.Table:
    if not files:
        raise MergeError(f"no audit was kept for {day}. Add audit_preferred to merge.options.")
    return pa.concat_tables(ArrowRows(store.folder, name).read() for name in files)


def resolve(store: Store, golden_id: str, day: dt.date) -> tuple[str, bool]:
    """The last id that this entity had up to the day, and whether it is still there on that day."""
    current = parse_id(golden_id)
    if current is None:
        raise MergeError(f"'{golden_id}' is not a golden id. One looks like g3f9c0a17be42d586.")
    days = [other for other in store.published_days() if other <= day]
    visited = set()
    while current not in visited:
        visited.add(current)
        last = next((i for i in reversed(range(len(days))) if _has_id(store, days[i], current)), None)
        if last == len(days) - 1:
            return _as_text(current), True
        tables = recorded_retirements(store, day) if last is None else [_retired_between(store, *days[last : last + 2])]
        entries = (table.filter(table["id"].to_numpy() == np.uint64(current)).to_pylist() for table in tables)
        entry = next(filter(None, entries), None)
        if not entry and len(visited) == 1:
            raise MergeError(f"{golden_id} was not published on any day up to {day}.")
        current = entry[0]["survivor"] if entry and entry[0]["survivor"] is not None else current
    return _as_text(current), False


def recorded_retirements(store: Store, day: dt.date) -> Iterator[pa.Table]:
    """Of publications that were replaced or pruned, newest first."""
    names = (f"{paths.RETIRED}/{name}" for name in reversed(store.folder.names(paths.RETIRED)))
    return (ArrowRows(store.folder, name).read() for name in names if paths.day_of(name) <= str(day))


def _retired_between(store: Store, day: dt.date, next_day: dt.date) -> pa.Table:
    old, new = (store.require_manifest(one).clusters for one in (day, next_day))
    return retired_ids(spec_of_keys(new), read_clusters(store.folder, old), read_clusters(store.folder, new))


def _has_id(store: Store, day: dt.date, golden_id: int) -> bool:
    ids = ArrowRows(store.folder, store.require_manifest(day).clusters.ids_file).column("id").to_numpy()
    return np.uint64(golden_id) in ids


def _as_text(golden_id: int) -> str:
    return str(id_text(np.array([golden_id], np.uint64))[0])
