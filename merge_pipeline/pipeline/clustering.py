"""The two ends of the clusters asset: gathering the day's members, and giving their clusters ids, checks and files.

Both ends need the days before this one, for the stewards' decisions and for the ids. See earlier_days.py.
"""

import contextlib
import dataclasses
import datetime as dt
import functools
import logging
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from merge_pipeline.columns import lookup
from merge_pipeline.columns.arrays import Hashes, Rows, both, read_all, with_columns
from merge_pipeline.columns.taking import take_numbers
from merge_pipeline.errors import DamageError, MergeError
from merge_pipeline.identity.keep import Neighbours, keep_ids
from merge_pipeline.identity.keyed import Keyed
from merge_pipeline.identity.retired import newly_retired, still_retired
from merge_pipeline.identity.succession import Succession, retired_ids
from merge_pipeline.matching.clusters import Clusters, flow_by_source
from merge_pipeline.matching.review.finding import with_found_items
from merge_pipeline.matching.review.items import count_by_kind
from merge_pipeline.pipeline.checking import check_clusters
from merge_pipeline.pipeline.decisions.applying import apply_overrides
from merge_pipeline.pipeline.decisions.following import to_follow, with_decisions
from merge_pipeline.pipeline.decisions.subjects import Survivors
from merge_pipeline.pipeline.dependencies import fingerprints_to_record
from merge_pipeline.pipeline.earlier_days import Nearby, nearby_days
from merge_pipeline.pipeline.engines.engine import Held
from merge_pipeline.pipeline.fingerprints import (
    following_version,
    key_spec,
    key_version,
    match_version,
)
from merge_pipeline.pipeline.parent_days import ParentDays, ids_in_overrides, parent_days, with_references
from merge_pipeline.pipeline.parents import require_parents
from merge_pipeline.pipeline.run import Run
from merge_pipeline.pipeline.source_day import sources_on
from merge_pipeline.pipeline.validating import check_fields
from merge_pipeline.quality.merged import ClustersSubject
from merge_pipeline.quality.results import SAMPLE_ROWS, preview, refuse_blocked
from merge_pipeline.records import paths
from merge_pipeline.records.days import ClustersDay
from merge_pipeline.records.sources import SourceDay
from merge_pipeline.references.resolving import resolve_hierarchies
from merge_pipeline.references.target import Target
from merge_pipeline.sources.cleaning.currencies import refuse_mixed_currencies
from merge_pipeline.sources.cleaning.erased import rows_in_doubt
from merge_pipeline.sources.members import Members
from merge_pipeline.sources.reading.paths import path_on
from merge_pipeline.spec import Spec
from merge_pipeline.store.folder import Folder
from merge_pipeline.store.merges import (
    read_clusters,
    read_members,
    read_retired,
    read_rows,
    spec_of_keys,
    write_clusters,
    write_resolutions,
    write_retired,
)
from merge_pipeline.store.publication import recorded_retirements
from merge_pipeline.store.store import Store
from merge_pipeline.survivorship.tables import membership

log = logging.getLogger(__name__)


def look_up_references(run: Run, sources: Sequence[SourceDay]) -> list[SourceDay]:
    require_parents(run, run.spec.referred_to)
    log.info("looking up references")
    return _with_references(run, run.day, sources)


def gather_members(run: Run, sources: Sequence[SourceDay]) -> Members:
    refuse_blocked([check for source in sources for check in source.checks])
    members = _members(run, sources)
    if not members.count:
        raise MergeError(_why_no_rows(run, sources))
    refuse_unfit_rules(run, members)
    if to_follow(run.spec, run.day):
        members = with_decisions(run, run.day, sources, members, _nearby(run))
    log.info("matching %s rows", f"{members.count:,}")
    return members


def refuse_unfit_rules(run: Run, members: Members) -> None:
    check_fields(run.spec, run.store, members.fields)
    run.engine.call(refuse_mixed_currencies, members)


def assign_ids(run: Run, sources: Sequence[SourceDay], matched: Held[Clusters]) -> ClustersDay:
    """Clusters take the ids that they were published with, and are checked and stored."""
    clusters = _record(run, run.day, sources, _nearby(run), matched)
    run.store.folder.write(paths.clusters_note(run.day), clusters)
    log.info("choosing values for %s golden rows", f"{clusters.count:,}")
    return clusters


def _members(run: Run, sources: Sequence[SourceDay]) -> Members:
    members = read_members(run.store.folder, sources)
    if members.count and (erasures := [one for one in run.store.erasures() if one.in_doubt]):
        as_written = read_members(run.store.folder, [source.as_written() for source in sources])
        members.in_doubt = run.engine.call(rows_in_doubt, run.spec, as_written, erasures)
    return members


def _with_references(run: Run, day: dt.date, sources: Sequence[SourceDay]) -> list[SourceDay]:
    if not run.spec.referred_to:
        return list(sources)
    return run.engine.call(with_references, run.spec, run.store, sources, _parent_days(run, day))


def _parent_days(run: Run, day: dt.date) -> ParentDays:
    return parent_days(run.spec, run.store, day, is_draft=day != run.day)


def _nearby(run: Run) -> Nearby:
    return nearby_days(run.inputs, run.day, functools.partial(_draft, run), run.is_trial)


def _draft(run: Run, day: dt.date, nearby: Nearby) -> ClustersDay | None:
    """An earlier day, matched only so that its ids and decisions can be handed on."""
    log.info("following ids through %s", day)
    sources = _with_references(run, day, sources_on(run, day))
    if not (members := _members(run, sources)).count:
        return None
    return _record(run, day, sources, nearby, run.engine.match(with_decisions(run, day, sources, members, nearby), day))


def _record(
    run: Run, day: dt.date, sources: Sequence[SourceDay], nearby: Nearby, matched: Held[Clusters]
) -> ClustersDay:
    depends_on = fingerprints_to_record(run.inputs, day)
    parents = _parent_days(run, day)
    return matched.use(
        functools.partial(record_clusters, run.spec, run.store, day, sources, parents, depends_on, nearby)
    )


def _why_no_rows(run: Run, sources: Sequence[SourceDay]) -> str:
    tried = ", ".join(path_on(source, run.day) for source in run.spec.sources)
    warnings = [
        check.message
        for source in sources
        for check in source.checks
        if not check.passed and (source.arrived or check.name != "file_arrived")
    ]
    return " ".join([f"no source has any row for {run.day}. Tried, from {run.spec.folder}: {tried}.", *warnings])


def record_clusters(
    spec: Spec,
    store: Store,
    day: dt.date,
    sources: Sequence[SourceDay],
    parents: ParentDays,
    depends_on: dict[str, str],
    nearby: Nearby,
    minted: Clusters,
) -> ClustersDay:
    folder = store.folder
    identified, reviewed = both(
        lambda: _with_published_ids(spec, store, day, sources, nearby, minted),
        lambda: with_found_items(spec, minted, day),
        minted.members.count,
    )
    with_ids, retired = identified
    with_ids = dataclasses.replace(with_ids, review_items=reviewed.review_items, evidence=reviewed.evidence)

    present_ids = ids_in_overrides(spec, day, parents)
    if spec.hierarchies:
        with_ids, resolutions, own_ids = resolve_hierarchies(Target(spec, with_ids, store.erasures(), retired), day)
        sources = write_resolutions(folder, sources, resolutions, {})
        present_ids |= own_ids
    before = nearby.earlier.applied_overrides if nearby.earlier else ()
    survivors = _survivors(spec, folder, nearby.earlier, with_ids)
    clusters = apply_overrides(spec, with_ids, day, before, survivors, present_ids)
    subject = ClustersSubject(spec, day, clusters, {one.source: one.row_count for one in sources})
    first_members = np.arange(min(clusters.members.count, SAMPLE_ROWS))
    looked_at, parts = both(
        lambda: (check_clusters(subject), preview(spec, membership(clusters, first_members))),
        lambda: write_clusters(folder, clusters, nearby.earlier or nearby.same_day),
        clusters.members.count,
    )
    checks, shown = looked_at
    parts |= depends_on
    return ClustersDay(
        matching=match_version(spec),
        key_spec=key_spec(spec),
        erasures=min(source.state.erasures for source in sources if source.state),
        applied_overrides=list(clusters.overrides),
        followed=clusters.members.followed,
        following=following_version(spec, day),
        review_counts=count_by_kind(clusters.review_items),
        sources=list(sources),
        models=[model.model_dump(mode="json") for model in clusters.models],
        count=clusters.count,
        flows=flow_by_source(clusters, [tier.label for tier in spec.merge.match_on]),
        preview=shown,
        checks=checks,
        present_ids=present_ids,
        retired=write_retired(folder, retired, nearby.earlier or nearby.same_day),
        **parts,
    )


def _with_published_ids(
    spec: Spec, store: Store, day: dt.date, sources: Sequence[SourceDay], nearby: Nearby, minted: Clusters
) -> tuple[Clusters, pa.Table]:
    """And the ids that are out of use."""
    folder = store.folder
    new = Keyed(spec, minted)
    opened: list[tuple[ClustersDay, Succession]] = []

    def published(record: ClustersDay | None) -> Succession | None:
        known = next((one for other, one in opened if other == record), None)
        if known or not record or not all(map(folder.is_sound, record.files())):
            return known
        with_same_files = record.with_the_files_of(sources)
        opened.append((record, Succession(Keyed(spec, _comparable(spec, folder, record)), new, with_same_files)))
        return opened[-1][1]

    kept = nearby.pruned.ids if nearby.pruned else None
    inputs = {source.source: source.inputs for source in sources}
    near = Neighbours(
        same_day=published(nearby.same_day),
        earlier=published(nearby.earlier),
        later=lambda: published(nearby.later),
        last=lambda: published(nearby.last),
        is_last_outdated=nearby.is_last_outdated,
        pruned=read_rows(folder, kept) if kept and all(map(folder.is_sound, kept.files())) else None,
        is_pruned_outdated=bool(nearby.pruned and nearby.pruned.inputs != inputs),
    )
    clusters = keep_ids(new, near, day)
    return clusters, _retired(store, day, nearby, near, clusters.ids)


def _retired(store: Store, day: dt.date, nearby: Nearby, near: Neighbours, ids: Hashes) -> pa.Table:
    """The day before is asked first, as in `resolve_id`. An id may also have been only in the day's own publication."""
    tables: list[Rows] = []
    for record, known in ((nearby.earlier, near.earlier), (nearby.same_day, near.same_day)):
        if record and known:
            tables += [newly_retired(known, ids), read_retired(store.folder, record)]
    is_handed_on = near.earlier and nearby.earlier and nearby.earlier.retired and not nearby.pruned
    if not is_handed_on:
        # These records cannot be made again, so a damaged one must not stop the day.
        with contextlib.suppress(DamageError):
            for table in recorded_retirements(store, day):
                tables.append(with_columns(table, {"survivor": table["survivor"].fill_null(0)}))
    return still_retired(tables, ids)


def _survivors(spec: Spec, folder: Folder, earlier: ClustersDay | None, clusters: Clusters) -> Survivors | None:
    if not earlier:
        return None
    before = functools.cache(lambda: read_clusters(folder, earlier))
    retired = functools.cache(lambda: retired_ids(spec, before(), clusters))

    def survivors(ids: Hashes) -> Hashes:
        if not np.isin(ids, before().ids).any():
            return np.zeros(len(ids), np.uint64)
        places = lookup.index_in(ids, retired()["id"].to_numpy())
        return take_numbers(retired()["survivor"].fill_null(0).to_numpy(), places)

    return survivors


def _comparable(spec: Spec, folder: Folder, record: ClustersDay) -> Clusters:
    """The hashes of first-tier keys that a day remembers say nothing once that tier has been edited."""
    clusters = read_clusters(folder, record)
    if key_version(spec_of_keys(record)) == key_version(spec):
        return clusters
    absent = read_all(clusters.memory.absent)
    absent = with_columns(absent, dict.fromkeys(["first_key", "tying_key"], np.zeros(absent.num_rows, np.uint64)))
    no_keys = np.zeros(clusters.count, np.uint64)
    memory = dataclasses.replace(clusters.memory, former_key=no_keys, own_key=no_keys, absent=absent)
    return dataclasses.replace(clusters, remembered=memory)
