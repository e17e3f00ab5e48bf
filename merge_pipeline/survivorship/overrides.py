"""The overrides that change a golden record: a pinned master, and values that are set."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from merge_pipeline.columns import arrays, lookup
from merge_pipeline.columns.arrays import Ints
from merge_pipeline.columns.widen import stack
from merge_pipeline.errors import MergeError
from merge_pipeline.matching.clusters import AppliedOverride, Clusters
from merge_pipeline.spec import Spec
from merge_pipeline.spec.overrides import STEERING
from merge_pipeline.survivorship.verdicts import REMAINS, WON, Verdicts
from merge_pipeline.values.conditions import read_as


def pin_masters(clusters: Clusters, verdicts: Verdicts) -> None:
    for pin in clusters.overrides:
        if pin.master is not None and pin.clusters:
            start, stop = np.searchsorted(clusters.roster.cluster, np.array([0, 1], np.int32) + pin.clusters[0])
            verdicts[start:stop] = REMAINS
            verdicts[start + pin.master] = WON


def setting(overrides: Sequence[AppliedOverride], field: str) -> dict[int, AppliedOverride]:
    """The clusters whose value is set, each with the override that does it."""
    return {cluster: one for one in overrides if field in one.values for cluster in one.clusters}


def set_values(spec: Spec, overrides: Sequence[AppliedOverride], field: str, column: pa.Array) -> pa.Array:
    if not (by_cluster := setting(overrides, field)):
        return column
    written = [one.values[field] for one in by_cluster.values()]
    values = read_as(spec, field, arrays.value_type(column.type), written)
    for one, text, value in zip(by_cluster.values(), written, values.to_pylist(), strict=True):
        if pa.types.is_nested(column.type) or (text is not None and value is None):
            raise MergeError(
                f"{one.place}: '{spec.shown(field, text)}' does not fit the type of '{field}'. Correct the value."
            )
    rows = np.arange(len(column))
    rows[list(by_cluster)] = len(column) + np.arange(len(values))
    return stack([column, values]).take(rows)


def reasons(overrides: Sequence[AppliedOverride], field: str | None, cluster: Ints) -> pa.Array:
    """For each cluster, why a steward shaped it or set this field of it."""
    notes: dict[int, list[str]] = {}
    for one in overrides:
        if (one.action in (*STEERING, "master") and not one.lapse) or field in one.values:
            for touched in one.clusters:
                notes.setdefault(touched, []).append(one.note)
    return arrays.plain(
        arrays.labels(
            map("; ".join, notes.values()), lookup.index_in(cluster.astype(np.int64), np.array(list(notes), np.int64))
        )
    )
