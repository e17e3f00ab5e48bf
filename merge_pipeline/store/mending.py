"""Saving what can be saved of a publication whose files are damaged."""

import pyarrow.parquet as pq

from merge_pipeline.matching.clusters import IdMemory, parse_ids
from merge_pipeline.store.exposure import is_untouched
from merge_pipeline.store.golden_file import golden_file
from merge_pipeline.store.merges import write_ids
from merge_pipeline.store.records import ClustersDay, Exposed, Manifest
from merge_pipeline.store.store import Store


def sound_clusters(store: Store, manifest: Manifest) -> ClustersDay | None:
    """None if they cannot be read. Lost ids are found again in the golden file, whose rows are in the same order."""
    clusters = manifest.clusters
    folder = store.folder
    if not all(map(folder.is_sound, clusters.files() - {clusters.ids_file})):
        return None
    if folder.is_sound(clusters.ids_file):
        return clusters
    exposed = store.noted(manifest.day, "exposed", Exposed)
    if not (exposed and exposed.id == manifest.id and exposed.seal and is_untouched(store, manifest, exposed)):
        return None
    with folder.open(golden_file(manifest.day)) as file:
        written = pq.ParquetFile(file).read(["golden_id"])["golden_id"].to_pylist()
    ids = parse_ids(written)
    return clusters.model_copy(update={"ids_file": write_ids(folder, ids, IdMemory.blank(len(ids)))})
