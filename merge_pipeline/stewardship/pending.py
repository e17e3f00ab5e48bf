"""The decisions that a publication does not have yet, and the review items that they will settle."""

import numpy as np

from merge_pipeline.columns import groups
from merge_pipeline.columns.arrays import Ints, Mask, end_to_end
from merge_pipeline.inputs.fingerprints import overrides_version
from merge_pipeline.matching.clusters import Outcome
from merge_pipeline.matching.dismissing import dismissed_by
from merge_pipeline.matching.overrides import named_by
from merge_pipeline.spec import Spec
from merge_pipeline.spec.overrides import Override
from merge_pipeline.stewardship.items import KINDS_WORST_FIRST, Queue
from merge_pipeline.store.records import Manifest

_OF_ONE_ENTITY = [KINDS_WORST_FIRST.index(kind) for kind in ("suspect", "key_disagreement")]
_CONFLICT = KINDS_WORST_FIRST.index("conflict")


def pending_overrides(spec: Spec, manifest: Manifest) -> list[Override]:
    """With those that start on a later day."""
    day = manifest.day
    record = manifest.clusters
    later = [override for override in spec.all_overrides if override.first_day > day]
    if record.overrides == overrides_version(spec, day):
        return later
    applied = {one.fingerprint for one in record.applied_overrides}
    return [override for override in spec.overrides_on(day) if override.fingerprint not in applied] + later


def settled_items(spec: Spec, queue: Queue, overrides: list[Override]) -> dict[int, Override]:
    """By the item's number."""
    settled: dict[int, Override] = {}
    overrides = [override for override in overrides if override.action not in ("set", "master") and len(queue)]
    for override, chosen in zip(overrides, named_by(spec, queue.clusters, overrides), strict=True):
        named = end_to_end(chosen)
        settled |= dict.fromkeys(np.flatnonzero(_settles(spec, queue, override, named)).tolist(), override)
    return settled


def _settles(spec: Spec, queue: Queue, override: Override, named: Ints) -> Mask:
    item = queue.number_of_entry
    member = queue.member_of_entry
    every_item = np.arange(len(queue))
    if override.dismiss:
        return dismissed_by(spec, queue.clusters, override, named)[queue.stored_number]
    is_of_one_entity = np.isin(queue.kind, _OF_ONE_ENTITY)
    if override.separate or override.take_out:
        return is_of_one_entity & groups.among(every_item, item[np.isin(member, named)])
    # A link or a keep_apart settles an item if it names all its entities. A conflict is not about its ambiguous rows.
    is_counted = (queue.kind[item] != _CONFLICT) | (queue.clusters.outcome[member] != Outcome.AMBIGUOUS)
    is_counted |= ~groups.varies(item[is_counted], queue.clusters.cluster[member[is_counted]], len(queue))[item]
    item = item[is_counted]
    cluster = queue.clusters.cluster[member[is_counted]]
    has_others = groups.among(every_item, item[~np.isin(cluster, queue.clusters.cluster[named])])
    return groups.varies(item, cluster, len(queue)) & ~has_others
