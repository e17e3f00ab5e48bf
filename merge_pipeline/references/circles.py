"""Listing for review the entities that are each other's ancestors."""

import dataclasses
import datetime as dt

import numpy as np

from merge_pipeline.columns import groups
from merge_pipeline.matching.clusters import Clusters
from merge_pipeline.matching.review.items import ReviewItems, combine_items
from merge_pipeline.spec import Spec
from merge_pipeline.spec.review_kinds import CYCLE
from merge_pipeline.survivorship.golden import hierarchies


def with_circles(spec: Spec, clusters: Clusters, day: dt.date) -> Clusters:
    """An item has the members of one circle's entities. The clusters must have the values that overrides set."""
    if not spec.hierarchies:
        return clusters
    review = ReviewItems()
    for field, hierarchy in hierarchies(spec, clusters, day).items():
        entities = hierarchy.in_circles()
        circle = groups.join_sets(np.arange(clusters.count), entities, hierarchy.parent[entities])
        members = np.flatnonzero(groups.among(clusters.cluster, entities))
        review.add(CYCLE, field, circle[clusters.cluster[members]], members)
    if not (items := review.table()).num_rows:
        return clusters
    return dataclasses.replace(clusters, review_items=combine_items([clusters.review_items, items]))
