"""Members by the names that their own sources know them by."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns import arrays, encoding, groups
from merge_pipeline.columns.arrays import TEXT
from merge_pipeline.columns.text import as_text, join
from merge_pipeline.columns.widen import column_or_nulls, stack
from merge_pipeline.matching.clusters import id_text
from merge_pipeline.members.members import Members
from merge_pipeline.survivorship.merged import Merged
from merge_pipeline.survivorship.recipe import Recipe


def source_ids(members: Members, recipe: Recipe) -> pa.Array:
    """Each member's `id` as text, or null if its source has none."""
    columns = (column_or_nulls(rows, recipe.source_ids.get(name, "")) for name, rows in members.sources.items())
    return stack([as_text(column) for column in columns])


def crosswalk(merged: Merged) -> pa.Table:
    """Rows that say the same are listed once, since each would double whatever is joined to them."""
    clusters = merged.clusters
    recipe = merged.recipe
    members = merged.clusters.members
    source_id = source_ids(members, recipe)
    id_fields = pa.array([recipe.source_ids.get(name) for name in members.sources], TEXT)
    key = arrays.only(id_fields.take(members.source), source_id.is_valid())
    for fields in recipe.exact_tiers:
        of_tier = join(*map(members.column, fields), separator="|")
        key = pc.coalesce(key, pc.if_else(of_tier.is_valid(), pa.scalar("|".join(fields), TEXT), None))
        source_id = pc.coalesce(source_id, of_tier)
    same = encoding.combine([clusters.cluster, *map(encoding.encode, (members.source_names, key, source_id))])
    named = np.flatnonzero(same >= 0)
    listed = named[groups.renumber(same[named])[1]]
    table = pa.table({"source": members.source_names, "source_id": source_id, "key": key}).take(listed)
    return table.append_column("golden_id", id_text(clusters.ids[clusters.cluster[listed]]))
