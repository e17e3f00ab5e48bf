"""A few clusters of a merged day, as a small merged day of their own."""

import numpy as np
import pyarrow as pa

from merge_pipeline.columns import arrays, groups
from merge_pipeline.columns.arrays import Ints
from merge_pipeline.columns.text import as_text, without_exponent
from merge_pipeline.matching.clusters import Clusters
from merge_pipeline.survivorship.merged import Merged

_FEW = 30


def excerpt(merged: Merged, chosen: Ints) -> Merged:
    """`chosen` must be in rising order. Only doubts that lie wholly within these clusters come along."""
    clusters = merged.clusters
    if len(chosen) == clusters.count:
        return merged
    rows, seats = _rows_and_seats(clusters, chosen)
    local = np.searchsorted(chosen, clusters.cluster[rows]).astype(np.int32)
    item, member = (clusters.doubts[name].to_numpy() for name in ("item", "member"))
    position = groups.index_in(member.astype(np.int64), rows.astype(np.int64))
    doubts = arrays.with_columns(clusters.doubts, {"member": position}).filter(~groups.among(item, item[position < 0]))
    small = Clusters(
        clusters.members.take(rows),
        local,
        clusters.tier[rows],
        clusters.outcome[rows],
        clusters.score[rows],
        doubts,
        clusters.ids[chosen],
        [one.within(chosen) for one in clusters.corrections],
    )
    return Merged(small, merged.golden.take(chosen), merged.verdicts.take(seats), merged.recipe)


def _rows_and_seats(clusters: Clusters, chosen: Ints) -> tuple[Ints, Ints]:
    if len(chosen) > _FEW:
        all_seats = np.flatnonzero(groups.among(clusters.roster.cluster, chosen))
        return np.sort(clusters.roster.member[all_seats]), all_seats
    # Counting is quicker than making the roster.
    rows = [np.flatnonzero(clusters.cluster == one) for one in chosen.tolist()]
    seats = [
        np.count_nonzero(clusters.cluster < one) + np.arange(len(some))
        for one, some in zip(chosen.tolist(), rows, strict=True)
    ]
    return np.sort(np.concatenate(rows)), np.concatenate(seats)


def texts(column: pa.Array | pa.ChunkedArray) -> list[str | None]:
    """Values as people expect them: decimals keep their places."""
    column = arrays.plain(column)
    return (
        without_exponent(column.cast(arrays.TEXT)) if pa.types.is_decimal(column.type) else as_text(column)
    ).to_pylist()
