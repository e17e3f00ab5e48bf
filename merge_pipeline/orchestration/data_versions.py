"""Dagster's data versions. Each is a fingerprint of an asset's rows, so it changes when they do, and only then."""

from merge_pipeline.records import fingerprint
from merge_pipeline.store.records import ClustersDay, Exposed, Manifest, SourceDay
from merge_pipeline.store.store import Store


def of_source(source: SourceDay) -> str:
    return fingerprint(source.rows and source.rows.content, source.state and source.state.moves.content)


def of_clusters(clusters: ClustersDay) -> str:
    """Files are named by their content."""
    overrides = [(one.clusters, one.values, one.master) for one in clusters.applied_overrides]
    return fingerprint([of_source(source) for source in clusters.sources], clusters.file, clusters.ids_file, overrides)


def of_golden(store: Store, manifest: Manifest) -> str:
    exposed = store.noted(manifest.day, "exposed", Exposed)
    if exposed and exposed.id == manifest.id and exposed.seal:
        return fingerprint(exposed.seal)
    return fingerprint(of_clusters(manifest.clusters), manifest.verdicts_file, manifest.values_file)
