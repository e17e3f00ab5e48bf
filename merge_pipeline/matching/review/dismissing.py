"""The review items that a steward has answered, by a `dismiss`, a `keep_apart` or a `link`.

Each function gives a flag for each item.
"""

import datetime as dt
import functools
import itertools
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns import arrays, encoding, groups, pairs
from merge_pipeline.columns.arrays import Ints, Mask, end_to_end
from merge_pipeline.columns.taking import take
from merge_pipeline.matching.clusters import Clusters
from merge_pipeline.matching.review.items import are_of_kind
from merge_pipeline.records.clusters import Outcome
from merge_pipeline.records.tables import LAST_SEEN
from merge_pipeline.spec import Spec
from merge_pipeline.spec.expressions.computing import as_test, on_pairs
from merge_pipeline.spec.overrides import Override
from merge_pipeline.spec.review_kinds import (
    CONFLICT,
    KEY_CORRECTED,
    KEY_MOVED,
    LAPSED,
    REVIEW_KINDS,
    Asks,
    ReviewKind,
    kinds_that_ask,
)

_MOST_ROWS_COMPARED = 50


def dismissed_by(spec: Spec, clusters: Clusters, override: Override, named: Ints) -> Mask:
    """`named` are the members that its `rows` or its `where` choose."""
    item = clusters.review_items["item"].to_numpy()
    is_named = np.isin(clusters.review_items["member"].to_numpy(), named)
    kind = REVIEW_KINDS[str(override.dismiss)]
    of_kind = is_of_kind(clusters, [kind], override.tier)
    if kind is LAPSED:
        of_kind &= ~_has_lapsed_since(clusters, override.seen or dt.date.max)
    if override.when:
        return of_kind & items_meeting(spec, clusters, override.when)
    if override.where:
        return of_kind & groups.marked(item[is_named], len(of_kind))
    has_no_other_row = ~groups.marked(item[~is_named], len(of_kind))
    if not override.seen:  # an item that has gained a row is a new question
        return of_kind & has_no_other_row
    if kind.asks is Asks.ONE_ENTITY:
        has_every_row = groups.tally(item[is_named], len(of_kind))[:-1] == len(named)
        return has_no_other_row & (of_kind | (has_every_row & is_of_kind(clusters, kinds_that_ask(kind.asks))))
    if kind is KEY_CORRECTED:
        return of_kind & has_no_other_row

    # A row that joins one of the entities does not make it a new question. Another entity does.
    item, cluster = entities_in_question(clusters)
    is_named = np.isin(cluster, clusters.cluster[named])
    has_no_other_entity = ~groups.marked(item[~is_named], len(of_kind))
    if kind.asks is Asks.SAME_ENTITY:
        has_every_entity = groups.tally(item[is_named], len(of_kind))[:-1] == len(np.unique(clusters.cluster[named]))
        of_kind |= has_every_entity & is_of_kind(clusters, kinds_that_ask(kind.asks))
    return of_kind & has_no_other_entity


def is_of_kind(clusters: Clusters, kinds: Sequence[ReviewKind], tier: str | None = None) -> Mask:
    items = clusters.review_items
    item = items["item"].to_numpy()
    fits = are_of_kind(items, kinds)
    fits = fits & arrays.mask(pc.equal(items["on"], tier)) if tier else fits
    return groups.marked(item[fits], groups.size(item))


def entities_in_question(clusters: Clusters) -> tuple[Ints, Ints]:
    """Each item beside each of its clusters. A conflict is not about the rows that are ambiguous between its sides."""
    item = clusters.review_items["item"].to_numpy()
    member = clusters.review_items["member"].to_numpy()
    cluster = clusters.cluster[member]
    counts = ~is_of_kind(clusters, [CONFLICT])[item] | (clusters.outcome[member] != Outcome.AMBIGUOUS.value)
    counts |= ~groups.varies(item[counts], cluster[counts], groups.size(item))[item]
    return pairs.distinct(item[counts], cluster[counts])


def _has_lapsed_since(clusters: Clusters, day: dt.date) -> Mask:
    """Whether the item's entity has had news that the steward cannot have seen."""
    later = [cluster for one in clusters.overrides if one.lapsed_on and one.lapsed_on > day for cluster in one.clusters]
    item = clusters.review_items["item"].to_numpy()
    is_later = np.isin(clusters.cluster[clusters.review_items["member"].to_numpy()], later)
    return groups.marked(item[is_later], groups.size(item))


def items_meeting(spec: Spec, clusters: Clusters, sql: str) -> Mask:
    """It must be true of every two of an item's rows that are in different entities, with either as `a`.

    Where all are in one entity, it must be true of every two. An item with very many rows meets nothing.
    """
    items = clusters.review_items
    item = items["item"].to_numpy()
    member = items["member"].to_numpy()
    count = groups.size(item)
    cluster = clusters.cluster[member]
    sizes = np.bincount(item, minlength=count)
    compared = np.where(sizes[item] <= _MOST_ROWS_COMPARED, item, -1)
    left, right = pairs.with_equal_codes(compared, compared)
    has_several = groups.varies(item, cluster, count)[item[left]]
    is_counted = np.where(has_several, cluster[left] != cluster[right], (left != right) | (sizes[item[left]] == 1))
    left = left[is_counted]
    right = right[is_counted]

    def column(entries: Ints, name: str) -> pa.Array:
        return take(clusters.members.column(LAST_SEEN if name == "last_seen" else name), member[entries])

    own = items.select(["kind", "on", "score"]).rename_columns({"on": "tier"}).append_column("rows", [sizes[item]])
    of_a = functools.partial(column, left)
    of_b = functools.partial(column, right)
    result = on_pairs(spec, ("overrides",), sql, of_a, of_b, len(left), arrays.plain_table(own).take(left))
    is_true = arrays.mask(as_test(spec, ("overrides",), result).values)
    pair, first = groups.renumber(encoding.encode(pairs.unordered(left, right)))
    fails = first[~groups.among(np.arange(len(first)), pair[is_true])]
    every_item = np.arange(count)
    return groups.among(every_item, item[left]) & ~groups.among(every_item, item[left[fails]])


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
    return is_answered & is_of_kind(clusters, kinds_that_ask(Asks.SAME_ENTITY, Asks.WHICH_ENTITY))


def said_to_be_one(clusters: Clusters, links: Sequence[list[Ints]]) -> Mask:
    """For each item, whether it is a moved key whose holders a link has made one. Other kinds go by themselves."""
    item = clusters.review_items["item"].to_numpy()
    member = clusters.review_items["member"].to_numpy()
    count = groups.size(item)
    linked = end_to_end(rows for chosen in links for rows in chosen)
    is_linked = groups.tally(item[groups.among(member, linked)], count)[:count] > 1
    return is_linked & ~groups.varies(item, clusters.cluster[member], count) & is_of_kind(clusters, [KEY_MOVED])
