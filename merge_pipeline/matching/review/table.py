"""The review items as people read them."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns import arrays, encoding, groups
from merge_pipeline.columns.arrays import TEXT, whole
from merge_pipeline.columns.text import join
from merge_pipeline.matching.clusters import Clusters, id_text
from merge_pipeline.matching.evidence import in_words, weighed_pairs
from merge_pipeline.matching.review.items import are_of_kind
from merge_pipeline.records.tables import CORRECTED, ROW
from merge_pipeline.sources import keys
from merge_pipeline.spec.models import MASK
from merge_pipeline.spec.review_kinds import KEY_CORRECTED

_LIST = pa.large_list(TEXT)
REVIEW = pa.schema(
    {
        "kind": TEXT,
        "on": TEXT,
        "golden_ids": _LIST,
        "rows": _LIST,
        "keys": _LIST,
        "score": pa.float64(),
        "evidence": TEXT,
    }
)


def review_table(
    clusters: Clusters, compared_fields: Sequence[str], review_items: pa.Table, private: Collection[str] = ()
) -> pa.Table:
    """With a `private` match field, no key is shown."""
    if not review_items.num_rows:
        return REVIEW.empty_table()
    item, leaders = groups.renumber(whole(review_items["item"]).to_numpy())
    chosen, position = np.unique(whole(review_items["member"]).to_numpy(), return_inverse=True)
    members = clusters.members.take(chosen)
    described = keys.describe(compared_fields, members.column).take(position)
    is_correction = are_of_kind(review_items, [KEY_CORRECTED])
    former = arrays.only(join("(was ", members.column(CORRECTED), ")").take(position), is_correction)
    listed = {
        "golden_ids": id_text(clusters.ids[clusters.cluster[chosen]]).take(position),
        "rows": join(members.source_names, ":", members.column(ROW)).take(position),
        "keys": join(described, former, separator=" ", skip_nulls=True),
    }
    if not set(private).isdisjoint(compared_fields):
        listed["keys"] = pa.repeat(pa.scalar(MASK, TEXT), len(position))
    named = {name: arrays.plain(review_items[name].take(leaders)) for name in ("kind", "on")}
    lists = {name: encoding.lists(item, values, len(leaders)) for name, values in listed.items()}
    score = pc.round(review_items["score"].take(leaders).cast(pa.float64()), 3)
    evidence = [pair and in_words(pair["bits"]) for pair in evidence_of_items(clusters, review_items)]
    return pa.table(named | lists | {"score": score, "evidence": pa.array(evidence, TEXT)})


def evidence_of_items(clusters: Clusters, review_items: pa.Table) -> list[dict[str, Any] | None]:
    """For each item with a learned score, the pair that it is the score of. Its members are numbered as the day's."""
    item, leaders = groups.renumber(whole(review_items["item"]).to_numpy())
    found: list[dict[str, Any] | None] = [None] * len(leaders)
    scored = np.flatnonzero(arrays.filled(review_items["score"]))
    if not (len(scored) and clusters.evidence.num_rows):
        return found
    member = whole(review_items["member"]).to_numpy()[scored]
    items_of = defaultdict(set)
    for one, its_item in zip(member.tolist(), item[scored].tolist(), strict=True):
        items_of[one].add(its_item)
    evidence = arrays.read_all(clusters.evidence)
    is_listed = np.logical_and(*(groups.among(evidence[side].to_numpy(), member) for side in ("member", "other")))
    # A suspect's cluster may also hold pairs that a similarity tier joined. The least likely pair is its own.
    for pair in sorted(weighed_pairs(evidence.filter(is_listed)), key=lambda pair: -pair["probability"]):
        for its_item in set.intersection(*(items_of[one] for one in pair["members"])):
            found[its_item] = pair
    return found
