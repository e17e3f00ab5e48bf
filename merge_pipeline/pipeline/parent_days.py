"""What a day takes from the same day of its parents, which are the specs that it refers to or reads as a source."""

import dataclasses
import datetime as dt
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from merge_pipeline.columns.hashing import add_cell_hashes
from merge_pipeline.errors import MergeError, TransientError
from merge_pipeline.records import fingerprint, paths
from merge_pipeline.records.days import ClustersDay, Draft, Manifest
from merge_pipeline.records.decisions import PresentIds
from merge_pipeline.records.sources import EMPTIED, SourceDay
from merge_pipeline.references.golden_source import golden_columns
from merge_pipeline.references.resolving import present_ids, resolve
from merge_pipeline.references.target import Target
from merge_pipeline.spec import Source, Spec
from merge_pipeline.store.arrow_files import ArrowRows
from merge_pipeline.store.merges import read_clusters, read_members, read_merged, read_retired, write_resolutions
from merge_pipeline.store.store import Store
from merge_pipeline.survivorship.choosing import choose_values


@dataclass(frozen=True)
class ParentDay:
    spec: Spec
    store: Store
    day: dt.date
    clusters: ClustersDay | None = None  # none, before it had any row
    manifest: Manifest | None = None  # none, if those are a draft's

    @property
    def version(self) -> str:
        """Its spec counts too, since that says how a cell compares with its values."""
        return fingerprint(self.manifest.version, self.manifest.clusters.spec) if self.manifest else ""

    def target(self) -> Target:
        folder, erasures = self.store.folder, self.store.erasures()
        if not self.clusters:
            return Target(self.spec, None, erasures)
        return Target(self.spec, read_clusters(folder, self.clusters), erasures, read_retired(folder, self.clusters))

    def table_for(self, source: Source) -> pa.Table:
        """The columns of its golden table that the source reads."""
        if self.manifest:
            return golden_columns(source, read_merged(self.store.folder, self.manifest))
        if self.clusters:
            clusters = read_clusters(self.store.folder, self.clusters)
            return golden_columns(source, choose_values(self.spec, clusters, self.day))
        return pa.table({})


ParentDays = dict[str, ParentDay]  # by the name of the spec


def parent_days(spec: Spec, store: Store, day: dt.date, is_draft: bool = False) -> ParentDays:
    """A day that is only drafted makes do with the parents' own drafts, or with their last day before it."""
    days = {}
    for parent in spec.parents:
        its_store = store.of_other(spec, parent)
        found = _nearest(parent, its_store, day) if is_draft else _published(parent, its_store, day)
        if found.clusters and found.clusters.erasures < len(its_store.erasures()):
            raise TransientError(f"an erasure is under way in {parent.name}. Finish it, and run the day again.")
        days[parent.name] = found
    return days


def _published(parent: Spec, store: Store, day: dt.date) -> ParentDay:
    manifest = store.manifest(day)
    return ParentDay(parent, store, day, manifest.clusters if manifest else None, manifest)


def _nearest(parent: Spec, store: Store, day: dt.date) -> ParentDay:
    """A draft of a published day was made since, because that day's files had changed."""
    for earlier in sorted((one for one in store.days_with_clusters() if one <= day), reverse=True):
        published = _published(parent, store, earlier)
        draft = store.folder.read_cached(paths.draft(earlier), Draft)
        if draft and all(map(store.folder.is_sound, draft.clusters.files())):
            return dataclasses.replace(published, clusters=draft.clusters, manifest=None)
        if published.manifest:
            return published
    return ParentDay(parent, store, day)


def _by_field(spec: Spec, parents: ParentDays) -> dict[str, ParentDay]:
    fields = (field for field in spec.references if field not in spec.hierarchies)
    return {field: parents[spec.spec_in(spec.fields[field].refers_to).name] for field in fields}


def _targets(by_field: dict[str, ParentDay]) -> dict[str, Target]:
    targets = {name: one.target() for name, one in {one.spec.name: one for one in by_field.values()}.items()}
    return {field: targets[one.spec.name] for field, one in by_field.items()}


def published_parent(spec: Spec, store: Store, day: dt.date, field: str) -> ParentDay:
    """The day in which a reference of a published day is looked up."""
    parent = spec.spec_in(spec.fields[field].refers_to)
    its_store = store.of_other(spec, parent)
    if its_store.pruned(day) and not its_store.manifest(day):
        raise MergeError(f"{field} cannot be looked up, since {parent.name} has pruned {day}. Use a later day.")
    return _published(parent, its_store, day)


def with_references(spec: Spec, store: Store, sources: Sequence[SourceDay], parents: ParentDays) -> list[SourceDay]:
    """The sources, with their references to other specs looked up."""
    by_field = _by_field(spec, parents)
    resolutions = resolve(spec, read_members(store.folder, sources), _targets(by_field))
    return write_resolutions(store.folder, sources, resolutions, {f: one.version for f, one in by_field.items()})


def ids_in_overrides(spec: Spec, day: dt.date, parents: ParentDays) -> PresentIds:
    named = {field for one in spec.overrides_from(day) for field in (*(one.set or ()), *(one.was or ()))}
    return present_ids(spec, day, _targets({f: one for f, one in _by_field(spec, parents).items() if f in named}))


def content_of(table: pa.Table) -> str:
    hashes = np.zeros(table.num_rows, np.uint64)
    for name in table.column_names:
        add_cell_hashes(hashes, name, table[name])
    return fingerprint(table.column_names, hashlib.sha256(hashes.data).hexdigest())


def changes_in_parents(spec: Spec, store: Store, made: ClustersDay, day: dt.date) -> list[str]:
    """What the day would take otherwise from its parents' publications. One that is pruned has nothing to say.

    Another version of a parent need not matter, so then the references are looked up again, and compared.
    """
    parents = parent_days(spec, store, day)
    changes = []
    for then in (then for then in made.sources if then.golden_of):
        changes += golden_source_changes(spec.source(then.source), then, parents[str(then.golden_of)])

    by_field = {field: one for field, one in _by_field(spec, parents).items() if one.manifest}
    versions = {(field, one.version) for source in made.sources for field, one in source.references.items()}
    changes += [
        f"an erasure has emptied {field}, which rows were matched on" for field, one in versions if one == EMPTIED
    ]
    moved_on = {
        field: by_field[field]
        for field, version in versions
        if field in by_field and by_field[field].version != version
    }
    members = read_members(store.folder, made.as_written().sources) if moved_on else None
    files = {(one.source, field): found.file for one in made.sources for field, found in one.references.items()}
    differing = {
        field
        for (source, field), now in (resolve(spec, members, _targets(moved_on)).items() if members else ())
        if not now.equals(ArrowRows(store.folder, files[source, field]).read())
    }
    for field, now in ids_in_overrides(spec, day, parents).items():
        then_ids = made.present_ids.get(field, {})
        if field in by_field and any(then_ids.get(written, present) != present for written, present in now.items()):
            differing.add(field)
    return changes + [f"{field} now resolves differently in {by_field[field].spec.name}" for field in sorted(differing)]


def golden_source_changes(source: Source, then: SourceDay, parent: ParentDay) -> list[str]:
    if not parent.manifest or parent.version == then.inputs or content_of(parent.table_for(source)) == then.content:
        return []
    return [f"the golden table of {parent.spec.name} has changed"]
