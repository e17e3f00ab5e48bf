"""From matched members to the clusters asset: ids, checks and files."""

import dataclasses
import datetime as dt
import functools

import numpy as np

from merge_pipeline.columns import lookup
from merge_pipeline.columns.arrays import Hashes, both, read_all, with_columns
from merge_pipeline.columns.taking import take_numbers
from merge_pipeline.days.checking import check_clusters
from merge_pipeline.days.nearby import Nearby
from merge_pipeline.decisions.applying import apply_overrides
from merge_pipeline.decisions.subjects import Survivors
from merge_pipeline.identity.keep import Neighbours, keep_ids
from merge_pipeline.identity.keyed import Keyed
from merge_pipeline.identity.retired import retired_ids
from merge_pipeline.identity.succession import Succession
from merge_pipeline.inputs.fingerprints import (
    following_version,
    key_spec,
    key_version,
    match_version,
    overrides_version,
    spec_version,
)
from merge_pipeline.matching.clusters import Clusters, flow_by_source
from merge_pipeline.matching.review_items import count_by_kind
from merge_pipeline.matching.suspects import with_suspects
from merge_pipeline.quality.merged import ClustersSubject
from merge_pipeline.quality.results import SAMPLE_ROWS, preview
from merge_pipeline.spec import Spec
from merge_pipeline.store.folder import Folder
from merge_pipeline.store.merges import read_clusters, read_rows, write_clusters
from merge_pipeline.store.records import ClustersDay, SourceDay
from merge_pipeline.survivorship.tables import membership


def record_clusters(
    spec: Spec, folder: Folder, day: dt.date, sources: list[SourceDay], erasures: int, nearby: Nearby, minted: Clusters
) -> ClustersDay:
    with_ids, reviewed = both(
        lambda: _with_published_ids(spec, folder, day, sources, nearby, minted), lambda: with_suspects(spec, minted)
    )
    with_ids = dataclasses.replace(with_ids, review_items=reviewed.review_items, evidence=reviewed.evidence)
    before = nearby.earlier.applied_overrides if nearby.earlier else ()
    clusters = apply_overrides(spec, with_ids, day, before, _survivors(spec, folder, nearby.earlier, with_ids))
    subject = ClustersSubject(spec, day, clusters, {one.source: one.row_count for one in sources})
    first_members = np.arange(min(clusters.members.count, SAMPLE_ROWS))
    looked_at, files = both(
        lambda: (check_clusters(subject), preview(spec, membership(clusters, first_members))),
        lambda: write_clusters(folder, clusters, nearby.earlier or nearby.same_day),
    )
    checks, shown = looked_at
    return ClustersDay(
        spec=spec_version(spec),
        matching=match_version(spec),
        overrides=overrides_version(spec, day),
        key_spec=key_spec(spec),
        erasures=erasures,
        applied_overrides=list(clusters.overrides),
        followed=clusters.members.followed,
        following=following_version(spec, day),
        review_counts=count_by_kind(clusters.review_items),
        sources=sources,
        models=list(clusters.models),
        count=clusters.count,
        flows=flow_by_source(clusters, [tier.label for tier in spec.merge.match_on]),
        preview=shown,
        checks=checks,
        **files,
    )


def _with_published_ids(
    spec: Spec, folder: Folder, day: dt.date, sources: list[SourceDay], nearby: Nearby, minted: Clusters
) -> Clusters:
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
    return keep_ids(new, near, day)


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
    if key_version(record.spec_of_keys()) == key_version(spec):
        return clusters
    absent = read_all(clusters.memory.absent)
    absent = with_columns(absent, dict.fromkeys(["first_key", "tying_key"], np.zeros(absent.num_rows, np.uint64)))
    no_keys = np.zeros(clusters.count, np.uint64)
    memory = dataclasses.replace(clusters.memory, former_key=no_keys, own_key=no_keys, absent=absent)
    return dataclasses.replace(clusters, remembered=memory)
