"""The publications from which a day takes its ids."""

import datetime as dt
from collections.abc import Iterator

from merge_pipeline.days.fingerprints import spec_version
from merge_pipeline.days.history import History, chain
from merge_pipeline.matching.clusters import Clusters
from merge_pipeline.spec import Spec
from merge_pipeline.store.publication import read_clusters
from merge_pipeline.store.records import Manifest, SourceDay
from merge_pipeline.store.store import Store


def neighbours(spec: Spec, store: Store, day: dt.date, sources: list[SourceDay]) -> list[Manifest]:
    """The same day, the nearest earlier and the nearest later. None, while minting alone gives their ids.

    That is so until a file comes late, the spec changes or a row is forgotten, and it is what makes the order of runs
    irrelevant until then.
    """
    near = [one for one in (store.manifest(day), store.manifest_before(day), store.manifest_after(day)) if one]
    may_drift = any(source.forget_after is not None for source in spec.sources) or any(s.is_undated for s in sources)
    if not near or may_drift:
        return near
    histories, version = [History(spec, source, store) for source in spec.sources], spec_version(spec)

    def is_as_minted(manifest: Manifest) -> bool:
        inputs = (chain(history.up_to(manifest.day))[-1] for history in histories)
        return (
            manifest.clusters.ids_are_minted
            and manifest.clusters.spec == version
            and all(then.inputs == now for then, now in zip(manifest.clusters.sources, inputs, strict=True))
        )

    return [] if all(map(is_as_minted, near)) else near


def published_clusters(store: Store, manifests: list[Manifest]) -> Iterator[Clusters]:
    return (read_clusters(store.folder, manifest.clusters) for manifest in manifests)
