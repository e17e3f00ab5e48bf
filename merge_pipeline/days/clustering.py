"""From matched members to the clusters asset: ids, checks and files."""

import datetime as dt

import numpy as np

from merge_pipeline.days.checks import check_clusters
from merge_pipeline.days.fingerprints import overrides_version, spec_version
from merge_pipeline.matching.clusters import Clusters, flow_by_source
from merge_pipeline.matching.corrections import correct
from merge_pipeline.matching.ids import keep_published
from merge_pipeline.matching.review import count_by_kind
from merge_pipeline.quality.merged import ClustersSubject
from merge_pipeline.quality.results import SAMPLE_ROWS, preview
from merge_pipeline.spec import Spec
from merge_pipeline.store.publication import read_clusters, write_clusters
from merge_pipeline.store.records import ClustersDay, Manifest, SourceDay
from merge_pipeline.store.store import Store
from merge_pipeline.survivorship.tables import membership


def record_clusters(
    spec: Spec, store: Store, day: dt.date, sources: list[SourceDay], near: list[Manifest], minted: Clusters
) -> ClustersDay:
    published = (read_clusters(store.folder, manifest.clusters) for manifest in near)
    clusters = correct(spec, keep_published(spec, minted, published, day) if near else minted, day)
    return ClustersDay(
        spec=spec_version(spec),
        overrides=overrides_version(spec, day),
        corrections=list(clusters.corrections),
        doubt_counts=count_by_kind(clusters.doubts),
        sources=sources,
        count=clusters.count,
        flows=flow_by_source(clusters, [tier.label for tier in spec.merge.match_on]),
        preview=preview(membership(clusters, np.arange(min(clusters.members.count, SAMPLE_ROWS)))),
        ids_are_minted=bool((clusters.ids == minted.ids).all()),
        checks=check_clusters(ClustersSubject(spec, clusters, {s.source: s.state.rows for s in sources if s.state})),
        **write_clusters(store.folder, day, clusters),
    )
