"""Recording, as `was`, the values that the rules will give once a decision has taken effect.

A steward sets a customer's city, and then links her to a duplicate with another city. The rules now give that one. No
source has said anything new, so the link records it, and the city that was set stands.
"""

import dataclasses
from collections.abc import Sequence

import numpy as np

from merge_pipeline.columns import groups
from merge_pipeline.columns.arrays import Ints, end_to_end
from merge_pipeline.columns.text import texts
from merge_pipeline.matching.clusters import Clusters
from merge_pipeline.matching.linking import as_pairs
from merge_pipeline.matching.selecting import named_by, named_rows
from merge_pipeline.pipeline.decisions.news import by_the_rules
from merge_pipeline.spec import Spec
from merge_pipeline.spec.overrides import Override
from merge_pipeline.stewardship.choices import Entry
from merge_pipeline.stewardship.pending import pending_overrides
from merge_pipeline.store.publication import Publication


def with_replaced_values(spec: Spec, publication: Publication, entries: Sequence[Entry]) -> list[Entry]:
    published = publication.merged.clusters
    new = [Override.model_validate(entry | {"reason": "new"}) for entry in entries]
    pending = [one for one in pending_overrides(spec, publication.manifest) if one.first_day <= publication.day]
    foreseen = _steered(spec, published, [*pending, *new])
    sets = [one for one in spec.all_overrides if one.set and one.was and one.last_day >= publication.day]
    rows_of_sets = [rows for [rows] in named_by(spec, published, sets)]
    applied = {one.fingerprint: one.clusters for one in published.overrides}

    def was(override: Override, chosen: list[Ints]) -> Entry:
        rows = end_to_end(chosen)
        fields = set(override.set or ())
        for one, its_rows in zip(sets, rows_of_sets, strict=True) if override.link or override.out_of else ():
            entities = [*published.cluster[its_rows].tolist(), *applied.get(one.fingerprint, ())]
            if (
                np.isin(published.cluster[rows], entities).any()
                or foreseen.cluster[rows[-1]] in foreseen.cluster[its_rows]
            ):
                fields |= set(one.set or ())
        if not fields:
            return {}
        # Of a `take_out`, the last row is one that stays.
        given = by_the_rules(spec, foreseen, publication.day, foreseen.cluster[rows[-1:]], fields)
        return {"was": {field: texts(given[field])[0] for field in given.column_names}} if given.num_columns else {}

    named = named_rows(spec, published.members, new)
    named = [
        own if one.set else every for one, own, every in zip(new, named_by(spec, published, new), named, strict=True)
    ]
    return [entry | was(one, chosen) for entry, one, chosen in zip(entries, new, named, strict=True)]


def _steered(spec: Spec, clusters: Clusters, overrides: Sequence[Override]) -> Clusters:
    """Only as far as the rules can tell: which rows are together."""
    steering = [one for one in overrides if one.link or one.take_out]
    named = [end_to_end(chosen) for chosen in named_by(spec, clusters, steering)]
    cluster = clusters.cluster.copy()
    for number, (override, rows) in enumerate(zip(steering, named, strict=True), clusters.count):
        if override.take_out:
            cluster[rows] = number
    count = clusters.count + len(steering)
    left, right = as_pairs([rows for override, rows in zip(steering, named, strict=True) if override.link])
    cluster = groups.join_sets(np.arange(count), cluster[left], cluster[right])[cluster]
    # A pinned master is a place among its cluster's members, which holds only while those stay.
    changed = set(clusters.cluster[end_to_end(named)].tolist())
    pins = [one for one in clusters.overrides if one.master is not None and changed.isdisjoint(one.clusters)]
    return dataclasses.replace(clusters, cluster=cluster, ids=np.zeros(count, np.uint64), overrides=pins)
