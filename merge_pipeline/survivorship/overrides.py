"""The overrides that change a golden record: a pinned master, and values that are set."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from merge_pipeline.columns import arrays, lookup
from merge_pipeline.columns.arrays import Ints
from merge_pipeline.columns.widen import stack
from merge_pipeline.errors import MergeError
from merge_pipeline.matching.clusters import Clusters
from merge_pipeline.records.decisions import AppliedOverride, setting
from merge_pipeline.spec import Spec
from merge_pipeline.spec.conditions import read_as
from merge_pipeline.spec.overrides import STEERING
from merge_pipeline.survivorship.verdicts import REMAINS, WON, Verdicts


def pin_masters(clusters: Clusters, verdicts: Verdicts) -> None:
    for pin in clusters.overrides:
        if pin.master is not None and pin.clusters:
            start, stop = np.searchsorted(clusters.by_cluster.cluster, np.array([0, 1], np.int32) + pin.clusters[0])
            verdicts[start:stop] = REMAINS
            verdicts[start + pin.master] = WON


def set_values(spec: Spec, overrides: Sequence[AppliedOverride], field: str, column: pa.Array) -> pa.Array:
    if not (set_by := setting(overrides, field)):
        return column
    written = [one.values[field] for one in set_by.values()]
    values = read_as(spec, field, arrays.value_type(column.type), written)
    for one, text, value in zip(set_by.values(), written, values.to_pylist(), strict=True):
        if pa.types.is_nested(column.type) or (text is not None and value is None):
            raise MergeError(
                f"{one.place}: '{spec.shown(field, text)}' does not fit the type of '{field}'. Correct the value."
            )
    rows = np.arange(len(column))
    rows[list(set_by)] = len(column) + np.arange(len(values))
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
