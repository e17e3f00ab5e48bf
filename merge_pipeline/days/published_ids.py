"""The publications from which a day takes its ids."""

import datetime as dt

from merge_pipeline.days.inputs import Inputs
from merge_pipeline.spec import Spec
from merge_pipeline.store.records import Manifest, SourceDay
from merge_pipeline.store.store import Store


def neighbours(inputs: Inputs, store: Store, day: dt.date, sources: list[SourceDay]) -> list[Manifest]:
    """The same day, the nearest earlier and the nearest later. None, while minting alone gives their ids.

    That is so until a file comes late, the spec changes or a row is forgotten, and it is what makes the order of runs
    irrelevant until then.
    """
    near = [one for one in (store.manifest(day), store.manifest_before(day), store.manifest_after(day)) if one]
    now = inputs.up_to(max([day, *(manifest.day for manifest in near)]))
    is_as_minted = all(
        manifest.clusters.ids_are_minted
        and not now.spec_changes(manifest.clusters, manifest.day)
        and not now.changed(manifest)
        for manifest in near
    )
    all_sources = [*sources, *(source for manifest in near for source in manifest.clusters.sources)]
    has_stand_in = any(source.is_undated for source in all_sources)
    return [] if is_as_minted and not has_stand_in and not _may_lose_members(inputs.spec) else near


def _may_lose_members(spec: Spec) -> bool:
    """A cluster's oldest member can leave it by being forgotten, or when a similarity or a link no longer holds."""
    forgets = any(source.forget_after is not None for source in spec.sources)
    return forgets or bool(spec.merge.similar_tiers) or any(override.link for override in spec.all_overrides)
