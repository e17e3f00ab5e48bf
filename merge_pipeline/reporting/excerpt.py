"""A few clusters of a merged day, as a small merged day of their own."""

import numpy as np
import pyarrow as pa

from merge_pipeline.columns import arrays, groups
from merge_pipeline.columns.arrays import Ints
from merge_pipeline.columns.text import as_text, without_exponent
from merge_pipeline.survivorship.merged import Merged

_FEW = 30


def excerpt(merged: Merged, chosen: Ints) -> Merged:
    """`chosen` must be in rising order."""
    clusters = merged.clusters
    if len(chosen) == clusters.count:
        return merged
    small = clusters.only(chosen)
    if len(chosen) > _FEW:
        seats = np.flatnonzero(groups.among(clusters.roster.cluster, chosen))
    else:  # counting is quicker than making the roster
        starts = np.array([np.count_nonzero(clusters.cluster < one) for one in chosen.tolist()])
        which, offset = groups.spread(np.bincount(small.cluster))
        seats = starts[which] + offset
    return Merged(small, merged.golden.take(chosen), merged.verdicts.take(seats), merged.recipe)


def texts(column: pa.Array | pa.ChunkedArray) -> list[str | None]:
    """Values as people expect them: decimals keep their places."""
    column = arrays.plain(column)
    return (
        without_exponent(column.cast(arrays.TEXT)) if pa.types.is_decimal(column.type) else as_text(column)
    ).to_pylist()
