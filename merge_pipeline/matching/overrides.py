"""The members that a person's query or an override names, once they are in clusters and have their ids."""

from collections.abc import Mapping, Sequence

import numpy as np

from merge_pipeline.columns.arrays import Ints
from merge_pipeline.matching.clusters import Clusters
from merge_pipeline.members.named import named_rows
from merge_pipeline.members.selection import select
from merge_pipeline.spec import Spec
from merge_pipeline.spec.overrides import Override


def find_members(spec: Spec, clusters: Clusters, selectors: Sequence[Mapping[str, str | None]]) -> list[Ints]:
    return _with_their_ids(clusters, selectors, select(spec, clusters.members, selectors))


def named_by(spec: Spec, clusters: Clusters, overrides: Sequence[Override]) -> list[list[Ints]]:
    """For each override, the members that each of its selectors chooses."""
    found = zip(overrides, named_rows(spec, clusters.members, overrides), strict=True)
    return [_with_their_ids(clusters, one.selectors, chosen[: len(one.selectors)]) for one, chosen in found]


def _with_their_ids(clusters: Clusters, selectors: Sequence[Mapping[str, str | None]], found: list[Ints]) -> list[Ints]:
    def of_id(rows: Ints, golden_id: str | None) -> Ints:
        return rows[np.isin(clusters.cluster[rows], clusters.with_id(golden_id or ""))]

    pairs = zip(selectors, found, strict=True)
    return [of_id(rows, selector["golden_id"]) if "golden_id" in selector else rows for selector, rows in pairs]
