"""The review items as people read them."""

from collections.abc import Collection, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns import arrays, encoding, groups
from merge_pipeline.columns.arrays import TEXT, whole
from merge_pipeline.columns.text import join
from merge_pipeline.matching.clusters import Clusters, id_text
from merge_pipeline.members import keys
from merge_pipeline.members.layout import CORRECTED, ROW
from merge_pipeline.spec.models import MASK

_LIST = pa.large_list(TEXT)
REVIEW = pa.schema({"kind": TEXT, "on": TEXT, "golden_ids": _LIST, "rows": _LIST, "keys": _LIST, "score": pa.float64()})


def review_table(
    clusters: Clusters, match_fields: Sequence[str], review_items: pa.Table, private: Collection[str] = ()
) -> pa.Table:
    """With a `private` match field, no key is shown."""
    if not review_items.num_rows:
        return REVIEW.empty_table()
    item, leaders = groups.renumber(whole(review_items["item"]).to_numpy())
    chosen, position = np.unique(whole(review_items["member"]).to_numpy(), return_inverse=True)
    members = clusters.members.take(chosen)
    described = keys.describe(match_fields, members.column).take(position)
    is_correction = pc.equal(arrays.plain(review_items["kind"]), "key_corrected")
    former = arrays.only(join("(was ", members.column(CORRECTED), ")").take(position), is_correction)
    listed = {
        "golden_ids": id_text(clusters.ids[clusters.cluster[chosen]]).take(position),
        "rows": join(members.source_names, ":", members.column(ROW)).take(position),
        "keys": join(described, former, separator=" ", skip_nulls=True),
    }
    if not set(private).isdisjoint(match_fields):
        listed["keys"] = pa.repeat(pa.scalar(MASK, TEXT), len(position))
    named = {name: arrays.plain(review_items[name].take(leaders)) for name in ("kind", "on")}
    lists = {name: encoding.lists(item, values, len(leaders)) for name, values in listed.items()}
    return pa.table(named | lists | {"score": pc.round(review_items["score"].take(leaders).cast(pa.float64()), 3)})
