"""The tables that users get from one merged day."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns import arrays, encoding, groups
from merge_pipeline.columns.arrays import TEXT, Ints
from merge_pipeline.columns.text import join
from merge_pipeline.matching.clusters import Clusters, id_text
from merge_pipeline.matching.review.table import review_table
from merge_pipeline.records.clusters import Outcome
from merge_pipeline.records.tables import FILE, FIRST_SEEN, LAST_SEEN, ROW
from merge_pipeline.survivorship.lineage import lineage_table
from merge_pipeline.survivorship.merged import Merged, source_ids
from merge_pipeline.survivorship.overrides import reasons


def crosswalk(merged: Merged) -> pa.Table:
    """Rows that say the same are listed once, since each would double whatever is joined to them."""
    clusters = merged.clusters
    recipe = merged.recipe
    members = merged.clusters.members
    source_id = source_ids(members, recipe)
    id_fields = pa.array([recipe.source_ids.get(name) for name in members.sources], TEXT)
    key = arrays.only(id_fields.take(members.source), source_id.is_valid())
    for fields in recipe.exact_tiers:
        of_tier = join(*map(members.as_written, fields), separator="|")
        key = pc.coalesce(key, pc.if_else(of_tier.is_valid(), pa.scalar("|".join(fields), TEXT), None))
        source_id = pc.coalesce(source_id, of_tier)
    same = encoding.combine([clusters.cluster, *map(encoding.encode, (members.source_names, key, source_id))])
    named = np.flatnonzero(same >= 0)
    listed = named[groups.renumber(same[named])[1]]
    table = pa.table({"source": members.source_names, "source_id": source_id, "key": key}).take(listed)
    return table.append_column("golden_id", id_text(clusters.ids[clusters.cluster[listed]]))


def golden(merged: Merged) -> pa.Table:
    return arrays.read_all(merged.golden)


def clusters(merged: Merged) -> pa.Table:
    everyone = np.arange(merged.clusters.members.count)
    return arrays.with_columns(
        membership(merged.clusters, everyone).add_column(
            2, "source_id", source_ids(merged.clusters.members, merged.recipe)
        ),
        {"is_master": merged.is_master, "reason": reasons(merged.clusters.overrides, None, merged.clusters.cluster)},
    )


def membership(clusters: Clusters, chosen: Ints) -> pa.Table:
    members = clusters.members if len(chosen) == clusters.members.count else clusters.members.take(chosen)
    tier = clusters.tier[chosen].astype(np.int32)
    score = clusters.score[chosen]
    return pa.table(
        {
            "golden_id": id_text(clusters.ids[clusters.cluster[chosen]]),
            "source": members.source_names,
            "file": members.column(FILE),
            "row": members.column(ROW),
            "first_seen": members.column(FIRST_SEEN),
            "last_seen": members.column(LAST_SEEN),
            "tier": pa.array(tier + 1, mask=tier < 0),
            "outcome": arrays.labels([outcome.label for outcome in Outcome], clusters.outcome[chosen]),
            "score": arrays.only(pa.array(score.astype(np.float64).round(3)), score > 0),
        }
    )


def review_items(merged: Merged) -> pa.Table:
    return review_table(merged.clusters, merged.recipe.compared_fields, merged.clusters.review_items)


TABLES = {
    "golden": golden,
    "clusters": clusters,
    "lineage": lineage_table,
    "review": review_items,
    "crosswalk": crosswalk,
}
