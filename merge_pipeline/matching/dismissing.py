"""The review items that a `dismiss` is about. Each function gives a flag for each item."""

import functools

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns import arrays, encoding, groups, pairs
from merge_pipeline.columns.arrays import Ints, Mask
from merge_pipeline.columns.taking import take
from merge_pipeline.matching.clusters import Clusters
from merge_pipeline.members.layout import LAST_SEEN
from merge_pipeline.spec import Spec
from merge_pipeline.spec.overrides import Override
from merge_pipeline.values.computing import as_test, on_pairs

_MOST_ROWS_COMPARED = 50


def dismissed_by(spec: Spec, clusters: Clusters, override: Override, named: Ints) -> Mask:
    """`named` are the members that its `rows` or its `where` choose."""
    items = clusters.review_items
    item = items["item"].to_numpy()
    member = items["member"].to_numpy()
    is_of_kind = pc.equal(items["kind"], override.dismiss)
    is_of_kind = arrays.mask(pc.and_(is_of_kind, pc.equal(items["on"], override.tier)) if override.tier else is_of_kind)
    every_item = np.arange(groups.size(item))
    of_kind = groups.among(every_item, item[is_of_kind])
    is_named = np.isin(member, named)
    if override.when:
        return of_kind & items_meeting(spec, clusters, override.when)
    if override.rows:  # an item that has gained a row is a new question
        return of_kind & ~groups.among(every_item, item[~is_named])
    return of_kind & groups.among(every_item, item[is_named])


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
