"""The spec's `compute`: fields that are worked out from the golden row."""

import datetime as dt
import functools

import numpy as np
import pyarrow as pa

from merge_pipeline.columns import arrays, groups
from merge_pipeline.columns.arrays import Ints, Rows
from merge_pipeline.columns.lists import is_list
from merge_pipeline.columns.widen import Column, column_or_nulls
from merge_pipeline.errors import AmbiguousError, SpecError
from merge_pipeline.fields.spelling import Spelling
from merge_pipeline.sources.cleaning.column import REASONS, Cleaned, clean_column
from merge_pipeline.sources.cleaning.rejects import of_file, rejected_values
from merge_pipeline.spec import Spec
from merge_pipeline.spec.expressions.computing import for_field, on_rows
from merge_pipeline.survivorship.merged import Merged


def reason_column(field: str) -> str:
    """Among the verdicts: why a computed value was rejected, as an index into REASONS, or NONE."""
    return f"_rejected_{field}"


def compute(spec: Spec, day: dt.date, golden: pa.Table) -> tuple[pa.Table, dict[str, Ints]]:
    """The table with its computed fields, and for each of those, why each value was rejected."""
    reasons = {}
    for field, sql in spec.compute.items():
        location = ("compute", field)
        result = on_rows(spec, location, sql, functools.partial(golden_column, golden, day), golden.num_rows)
        try:
            cleaned = _cleaned(spec, field, result.values)
        except AmbiguousError as error:
            raise SpecError([spec.problem(location, error.about(spec.shown(field, error.value)))]) from None
        reasons[field] = np.where(result.has_failed, np.int8(REASONS.index("expression")), cleaned.reason)
        golden = arrays.with_columns(golden, {field: cleaned.values})
    return golden, reasons


def golden_column(golden: Rows, day: dt.date, name: str) -> Column:
    """What an expression on golden rows sees under a name."""
    if name == "day" and not arrays.has_column(golden, name):
        return pa.repeat(pa.scalar(day), golden.num_rows)
    return column_or_nulls(golden, name)


def computed_rejects(merged: Merged) -> pa.Table:
    """The rejected value is not kept, so its expression stands in its place. A row counts in the golden table."""
    clusters = merged.clusters
    rejects = []
    for field, sql in merged.recipe.computed.items():
        first_places = groups.renumber(clusters.by_cluster.cluster)[1]
        reason = merged.verdicts.column(reason_column(field)).to_numpy()[first_places]
        rejects.append(rejected_values(field, arrays.labels([sql], np.zeros(len(reason), np.int32)), reason))
    return of_file("golden", None, rejects)


def _cleaned(spec: Spec, field: str, values: pa.Array) -> Cleaned:
    if is_list(values.type) and not spec.field(field).type:  # it stays a list, as those of `collect` do
        return Cleaned(values.cast(pa.large_list(values.type.value_type)), np.full(len(values), -1, np.int8))
    return clean_column(for_field(values, spec.field(field)), spec.field(field), False, Spelling(spec.timezone, "."))
