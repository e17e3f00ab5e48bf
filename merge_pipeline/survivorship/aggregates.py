"""Values made of all the candidates that remain."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns import arrays, encoding, groups
from merge_pipeline.columns.arrays import Ints
from merge_pipeline.columns.taking import take
from merge_pipeline.columns.widen import decimal_type
from merge_pipeline.errors import MergeError
from merge_pipeline.survivorship.candidates import Candidates
from merge_pipeline.values.conditions import require_declared
from merge_pipeline.values.lists import items_of, others_column, with_others

MEAN_PLACES = 9


def aggregate(name: str, candidates: Candidates) -> pa.Array:
    count = candidates.clusters.count
    values = candidates.values
    if name == "count":
        return pa.array(np.bincount(candidates.cluster, minlength=count))
    if name == "collect":
        which, values = _with_other_values(candidates)
        collected = encoding.lists(candidates.cluster[which], values, count)
        return arrays.only(collected, pc.greater(pc.list_value_length(collected), 0))
    field = candidates.fields[0]
    require_declared(candidates.spec, field, values, "added by a rule")
    if not arrays.is_number(values.type):
        if not len(values):
            return pa.nulls(count)
        raise MergeError(f"'{name}' needs numbers, but '{field}' is not one. Declare it integer, decimal or float.")
    totals = pa.table({"cluster": candidates.cluster, "value": values.cast(_roomy(name, values.type))})
    totals = totals.group_by("cluster", use_threads=False).aggregate([("value", name)])
    position = groups.first(totals["cluster"].to_numpy(), np.arange(totals.num_rows), count)
    result = take(arrays.whole(totals[f"value_{name}"]), position)
    try:
        return result.cast(pa.int64()) if name == "sum" and pa.types.is_integer(values.type) else result
    except pa.ArrowInvalid:
        raise MergeError(f"a sum of '{field}' is too large for an integer. Declare it decimal.") from None


def _with_other_values(candidates: Candidates) -> tuple[Ints, pa.Array]:
    """Every value of every candidate, beside the candidate's position."""
    others = candidates.clusters.members.column(others_column(candidates.fields[0]))
    if others.null_count == len(others):
        return items_of(candidates.values)
    return with_others(candidates.values, others.take(candidates.rows))


def _roomy(name: str, kind: pa.DataType) -> pa.DataType:
    """A type in which the arithmetic neither wraps around nor rounds early."""
    if pa.types.is_integer(kind) and name == "sum":
        return pa.decimal128(38, 0)
    if pa.types.is_decimal(kind) and kind.bit_width == 128:
        return decimal_type(1, max(kind.scale, MEAN_PLACES) if name == "mean" else kind.scale)
    return kind
