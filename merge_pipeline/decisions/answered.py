"""The review items whose question a `keep_apart` or a `link` has answered, whatever their kind."""

import itertools
from collections.abc import Sequence

import numpy as np

from merge_pipeline.columns import groups, pairs
from merge_pipeline.columns.arrays import Ints, Mask, end_to_end
from merge_pipeline.matching.clusters import Clusters
from merge_pipeline.matching.dismissing import OF_SEVERAL_ENTITIES, entities_in_question, is_of_kind


def said_to_differ(clusters: Clusters, kept_apart: Sequence[list[Ints]]) -> Mask:
    """For each item, whether every two of its entities are kept apart. Each `keep_apart` is given as its sides."""
    sides = [[np.unique(clusters.cluster[rows]) for rows in chosen] for chosen in kept_apart]
    two_sides = (two for some in sides for two in itertools.combinations(some, 2))
    apart = end_to_end(pairs.unordered(*np.meshgrid(*two)).ravel().astype(np.int64) for two in two_sides)
    count = groups.size(clusters.review_items["item"].to_numpy())
    item, cluster = entities_in_question(clusters)
    is_decided = groups.among(cluster, end_to_end(side for some in sides for side in some))
    is_candidate = ~groups.marked(item[~is_decided], count)[item]
    item = item[is_candidate]
    cluster = cluster[is_candidate]

    left, right = pairs.within_groups(item)
    is_open = ~np.isin(pairs.unordered(cluster[left], cluster[right]).astype(np.int64), apart)
    is_answered = groups.marked(item[left], count) & ~groups.marked(item[left[is_open]], count)
    return is_answered & is_of_kind(clusters, (*OF_SEVERAL_ENTITIES, "ambiguous"))


def said_to_be_one(clusters: Clusters, links: Sequence[list[Ints]]) -> Mask:
    """For each item, whether it is a moved key whose holders a link has made one. Other kinds go by themselves."""
    item = clusters.review_items["item"].to_numpy()
    member = clusters.review_items["member"].to_numpy()
    count = groups.size(item)
    linked = end_to_end(rows for chosen in links for rows in chosen)
    is_linked = groups.tally(item[groups.among(member, linked)], count)[:count] > 1
    return is_linked & ~groups.varies(item, clusters.cluster[member], count) & is_of_kind(clusters, ["key_moved"])
