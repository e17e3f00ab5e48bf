"""The review items that a `dismiss` is about. Each function gives a flag for each item."""

import datetime as dt
import functools
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns import arrays, encoding, groups, pairs
from merge_pipeline.columns.arrays import Ints, Mask
from merge_pipeline.columns.taking import take
from merge_pipeline.matching.clusters import Clusters, Outcome
from merge_pipeline.members.layout import LAST_SEEN
from merge_pipeline.spec import Spec
from merge_pipeline.spec.overrides import Override
from merge_pipeline.values.computing import as_test, on_pairs

_MOST_ROWS_COMPARED = 50
# The kinds that ask the same question: are these entities one, and are this entity's rows one?
OF_SEVERAL_ENTITIES = ("conflict", "bridge", "vetoed", "close_rival", "near_miss", "key_moved")
OF_ONE_ENTITY = ("suspect", "key_disagreement")


def dismissed_by(spec: Spec, clusters: Clusters, override: Override, named: Ints) -> Mask:
    """`named` are the members that its `rows` or its `where` choose."""
    item = clusters.review_items["item"].to_numpy()
    is_named = np.isin(clusters.review_items["member"].to_numpy(), named)
    of_kind = is_of_kind(clusters, [str(override.dismiss)], override.tier)
    if override.dismiss == "lapsed":
        of_kind &= ~_has_lapsed_since(clusters, override.seen or dt.date.max)
    if override.when:
        return of_kind & items_meeting(spec, clusters, override.when)
    if override.where:
        return of_kind & groups.marked(item[is_named], len(of_kind))
    has_no_other_row = ~groups.marked(item[~is_named], len(of_kind))
    if not override.seen:  # an item that has gained a row is a new question
        return of_kind & has_no_other_row
    if override.dismiss in OF_ONE_ENTITY:
        has_every_row = groups.tally(item[is_named], len(of_kind))[:-1] == len(named)
        return has_no_other_row & (of_kind | (has_every_row & is_of_kind(clusters, OF_ONE_ENTITY)))
    if override.dismiss == "key_corrected":
        return of_kind & has_no_other_row

    # A row that joins one of the entities does not make it a new question. Another entity does.
    item, cluster = entities_in_question(clusters)
    is_named = np.isin(cluster, clusters.cluster[named])
    has_no_other_entity = ~groups.marked(item[~is_named], len(of_kind))
    if override.dismiss in OF_SEVERAL_ENTITIES:
        has_every_entity = groups.tally(item[is_named], len(of_kind))[:-1] == len(np.unique(clusters.cluster[named]))
        of_kind |= has_every_entity & is_of_kind(clusters, OF_SEVERAL_ENTITIES)
    return of_kind & has_no_other_entity


def is_of_kind(clusters: Clusters, kinds: Sequence[str], tier: str | None = None) -> Mask:
    items = clusters.review_items
    item = items["item"].to_numpy()
    fits = arrays.mask(pc.is_in(items["kind"], pa.array(kinds, arrays.TEXT)))
    fits = fits & arrays.mask(pc.equal(items["on"], tier)) if tier else fits
    return groups.marked(item[fits], groups.size(item))


def entities_in_question(clusters: Clusters) -> tuple[Ints, Ints]:
    """Each item beside each of its clusters. A conflict is not about the rows that are ambiguous between its sides."""
    item = clusters.review_items["item"].to_numpy()
    member = clusters.review_items["member"].to_numpy()
    cluster = clusters.cluster[member]
    counts = ~is_of_kind(clusters, ["conflict"])[item] | (clusters.outcome[member] != Outcome.AMBIGUOUS.value)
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
