"""The decisions that a publication does not have yet, and the review items that they will settle."""

from functools import cached_property

import numpy as np

from merge_pipeline.columns import groups
from merge_pipeline.columns.arrays import Ints, Mask, end_to_end
from merge_pipeline.matching.clusters import Clusters
from merge_pipeline.matching.review.dismissing import dismissed_by, entities_in_question, is_of_kind
from merge_pipeline.matching.selecting import named_by
from merge_pipeline.pipeline.fingerprints import overrides_version
from merge_pipeline.records.days import Manifest
from merge_pipeline.records.decisions import AppliedOverride
from merge_pipeline.spec import Spec
from merge_pipeline.spec.overrides import Override
from merge_pipeline.spec.review_kinds import LAPSED, Asks, kinds_that_ask
from merge_pipeline.stewardship.overrides_file import decision_id
from merge_pipeline.stewardship.queue import Queue


class Pending:
    def __init__(self, spec: Spec, manifest: Manifest, queue: Queue) -> None:
        self.spec = spec
        self._manifest = manifest
        self._queue = queue
        self._with_later = pending_overrides(spec, manifest)
        self.overrides = [one for one in self._with_later if one.first_day <= manifest.day]

    @cached_property
    def undone(self) -> list[AppliedOverride]:
        """One for each decision that the publication has, and the overrides file no longer does."""
        record = self._manifest.clusters
        if record.overrides == overrides_version(self.spec, self._manifest.day):
            return []
        in_force = {one.fingerprint for one in self.spec.overrides_on(self._manifest.day)}
        gone = (one for one in record.applied_overrides if one.fingerprint and one.fingerprint not in in_force)
        return list({one.note: one for one in gone}.values())

    @property
    def count(self) -> int:
        """Of the decisions and the undos that a rebuild of the day would take in."""
        return len(set(map(decision_id, self.overrides))) + len(self.undone)

    @cached_property
    def settled(self) -> dict[int, Override]:
        return settled_items(self.spec, self._queue, self._with_later)

    def about(self, cluster: int) -> list[Override]:
        return [one for one, clusters in zip(self.overrides, self._clusters, strict=True) if cluster in clusters]

    @cached_property
    def _clusters(self) -> list[Ints]:
        clusters = self._queue.clusters
        return [clusters.cluster[end_to_end(chosen)] for chosen in named_by(self.spec, clusters, self.overrides)]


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
    overrides = [override for override in overrides if not override.master and len(queue)]
    for override, chosen in zip(overrides, named_by(spec, queue.clusters, overrides), strict=True):
        named = end_to_end(chosen)
        is_settled = _settles(spec, queue.clusters, override, named)[queue.stored_number]
        settled |= dict.fromkeys(np.flatnonzero(is_settled).tolist(), override)
    return settled


def _settles(spec: Spec, clusters: Clusters, override: Override, named: Ints) -> Mask:
    if override.dismiss:
        return dismissed_by(spec, clusters, override, named)
    item = clusters.review_items["item"].to_numpy()
    count = groups.size(item)
    has_named_row = groups.marked(item[np.isin(clusters.review_items["member"].to_numpy(), named)], count)
    if override.set:
        return has_named_row & np.logical_or.reduce([is_of_kind(clusters, [LAPSED], name) for name in override.set])
    if override.separate or override.take_out:
        return has_named_row & is_of_kind(clusters, kinds_that_ask(Asks.ONE_ENTITY))
    # A link or a keep_apart settles an item if it names all its entities.
    item, cluster = entities_in_question(clusters)
    has_others = groups.marked(item[~np.isin(cluster, clusters.cluster[named])], count)
    return groups.varies(item, cluster, count) & ~has_others
