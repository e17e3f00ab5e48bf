"""Scores for clusters and for golden values."""

from dataclasses import dataclass

import numpy as np

from merge_pipeline.columns import arrays, encoding
from merge_pipeline.columns.arrays import Ints
from merge_pipeline.errors import MergeError
from merge_pipeline.stewardship.trust.truth import Verified, is_equal
from merge_pipeline.survivorship.merged import Merged


@dataclass(frozen=True)
class PairScores:
    rows: int
    precision: float
    recall: float
    f1: float


def score_clusters(cluster: Ints, entity: Ints) -> PairScores:
    """Over pairs of the rows whose entity is known."""
    cluster = cluster[entity >= 0]
    entity = entity[entity >= 0]
    if not len(entity):
        raise MergeError("the truth file names no row of this day. Check its columns, and --date.")
    ours, true, right = map(_pairs, (cluster, entity, encoding.combine([cluster, entity])))
    if not true:
        raise MergeError(f"no two of the {len(entity):,} rows found are the same entity, so there is no pair to score.")
    return PairScores(
        len(entity),
        right / ours if ours else 1,
        right / true,
        2 * right / (ours + true),
    )


def _pairs(codes: Ints) -> int:
    sizes = np.bincount(codes)
    return int((sizes * (sizes - 1) // 2).sum())


def score_values(merged: Merged, verified: Verified) -> dict[str, tuple[int, int]]:
    """For each field, how many golden values are right, and how many are known."""
    golden = merged.golden.take(verified.clusters)
    return {
        field: (int(is_equal(arrays.whole(golden[field]), arrays.whole(true)).sum()), len(true) - true.null_count)
        for field, true in zip(verified.values.column_names, verified.values.columns, strict=True)
    }
