"""The tables that users get from one merged day."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns import arrays, encoding, groups
from merge_pipeline.columns.arrays import TEXT, Ints
from merge_pipeline.columns.text import as_text, join
from merge_pipeline.matching.clusters import Clusters, id_text
from merge_pipeline.matching.review.table import review_table
from merge_pipeline.records.clusters import Outcome
from merge_pipeline.records.tables import FILE, FIRST_SEEN, LAST_SEEN, MISSING, ROW
from merge_pipeline.survivorship.changes import differ
from merge_pipeline.survivorship.lineage import lineage_table
from merge_pipeline.survivorship.merged import Merged, source_ids
from merge_pipeline.survivorship.overrides import reasons

CORRECTIONS = pa.schema(
    dict.fromkeys(["source", "source_id", "key", "file"], TEXT)
    | {"row": pa.int64()}
    | dict.fromkeys(["golden_id", "field", "value", "golden_value"], TEXT)
)


def crosswalk(merged: Merged) -> pa.Table:
    """Rows that say the same are listed once, since each would double whatever is joined to them."""
    clusters = merged.clusters
    members = merged.clusters.members
    source_id, key = _names_in_sources(merged)
    same = encoding.combine([clusters.cluster, *map(encoding.encode, (members.source_names, key, source_id))])
    named = np.flatnonzero(same >= 0)
    listed = named[groups.renumber(same[named])[1]]
    table = pa.table({"source": members.source_names, "source_id": source_id, "key": key}).take(listed)
    return table.append_column("golden_id", id_text(clusters.ids[clusters.cluster[listed]]))


def corrections(merged: Merged) -> pa.Table:
    """A row that its source no longer sends has nothing to correct, and nor has a source's own `id`.

    A golden value that is made, such as a sum, is not one that a source should have.
    """
    clusters, recipe, members = merged.clusters, merged.recipe, merged.clusters.members
    is_sent = ~arrays.mask(members.column(MISSING))
    source_id, key = _names_in_sources(merged)
    names = {"source": members.source_names, "source_id": source_id, "key": key}
    rows = pa.table(names | {"file": members.column(FILE), "row": members.column(ROW)})

    def of_field(field: str) -> pa.Table:
        is_own = np.array([field in recipe.own_fields(name) for name in members.sources])[members.source]
        values = arrays.plain(members.column(field))
        golden_values = arrays.plain(merged.golden.column(field)).take(clusters.cluster)
        wrong = np.flatnonzero(is_sent & ~is_own & arrays.filled(values) & differ(values, golden_values))
        found = {
            "golden_id": id_text(clusters.ids[clusters.cluster[wrong]]),
            "field": pa.repeat(pa.scalar(field, TEXT), len(wrong)),
            "value": as_text(members.as_written(field).take(wrong)),
            "golden_value": as_text(golden_values.take(wrong)),
        }
        return arrays.with_columns(arrays.plain_table(rows.take(wrong)), found).cast(CORRECTIONS)

    tables = (of_field(field) for field in recipe.fields if not recipe.is_derived(field))
    in_order = [(name, "ascending") for name in ("source", "file", "row")]
    return pa.concat_tables([CORRECTIONS.empty_table(), *tables]).sort_by(in_order)


def _names_in_sources(merged: Merged) -> tuple[pa.Array, pa.Array]:
    """For each member, its `id` or else its best key, and which field that is."""
    recipe = merged.recipe
    members = merged.clusters.members
    source_id = source_ids(members, recipe)
    id_fields = pa.array([recipe.source_ids.get(name) for name in members.sources], TEXT)
    key = arrays.only(id_fields.take(members.source), source_id.is_valid())
    for fields in recipe.exact_tiers:
        of_tier = join(*map(members.as_written, fields), separator="|")
        key = pc.coalesce(key, pc.if_else(of_tier.is_valid(), pa.scalar("|".join(fields), TEXT), None))
        source_id = pc.coalesce(source_id, of_tier)
    return source_id, key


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
    "corrections": corrections,
}
