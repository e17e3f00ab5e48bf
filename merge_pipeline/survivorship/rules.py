"""The rules. Each scores all candidates at once: the highest in each cluster stay, and a null never wins."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from merge_pipeline.columns import arrays, encoding, groups
from merge_pipeline.columns.arrays import Ints, by_distinct, filled
from merge_pipeline.columns.lists import items_of, with_others
from merge_pipeline.columns.taking import take
from merge_pipeline.columns.text import as_text
from merge_pipeline.columns.widen import decimal_type
from merge_pipeline.errors import MergeError
from merge_pipeline.records.tables import SEEN_AT, others_column
from merge_pipeline.spec.conditions import place_in, require_declared
from merge_pipeline.spec.functions import find_function
from merge_pipeline.spec.rules import Equals, Ranking, Vote
from merge_pipeline.survivorship.candidates import Candidates

_FIELDS_AT_ONCE = 4
Scores: TypeAlias = NDArray[Any] | pa.Array
MEAN_PLACES = 9


def priority(candidates: Candidates) -> Scores:
    return -candidates.places


def latest(candidates: Candidates) -> Scores:
    return _by_last_seen(candidates, sign=1)


def earliest(candidates: Candidates) -> Scores:
    return _by_last_seen(candidates, sign=-1)


def source_order(candidates: Candidates, order: Sequence[str]) -> Scores:
    return _by_source(candidates, {name: -place for place, name in reversed(list(enumerate(order)))}, -len(order))


def weighted_vote(candidates: Candidates, vote: Vote) -> Scores:
    weights = _by_source(candidates, vote.weights, vote.default_weight).astype(np.float64)
    if vote.half_life:
        # Counted from the cluster's newest value, which ranks alike and keeps old ones from all rounding to nothing.
        seen = candidates.clusters.by_cluster.last_seen[candidates.places]
        newest = groups.greatest(candidates.cluster, seen, candidates.clusters.count, np.iinfo(np.int32).min)
        weights *= 0.5 ** ((newest[candidates.cluster] - seen) / vote.half_life)
    pairs = encoding.combine([candidates.cluster, _value_codes(candidates)])
    votes = np.bincount(pairs + 1, weights)[pairs + 1]
    return pa.array(votes.astype(np.float32), mask=pairs < 0)  # coarse enough that 0.1 + 0.2 ties with 0.3


def prefer_master(candidates: Candidates) -> Scores:
    return from_master(candidates) & _has_value(candidates)


def from_master(candidates: Candidates) -> NDArray[np.bool_]:
    assert candidates.is_master is not None
    return candidates.is_master[candidates.places]


def most_filled(candidates: Candidates) -> Scores:
    return _total(candidates, filled)


def most_data(candidates: Candidates) -> Scores:
    return _total(candidates, _length)


def least_data(candidates: Candidates) -> Scores:
    lengths = _total(candidates, _length)
    return pa.array(-lengths, mask=lengths == 0)


def modal_exact(candidates: Candidates) -> Scores:
    return _frequency(candidates, _value_codes(candidates))


def most_modal_fields(candidates: Candidates) -> Scores:
    total = np.zeros(len(candidates), np.int32)
    for field in candidates.fields:
        frequency = _frequency(candidates, encoding.encode(candidates.compact_column(field)))
        commonest = groups.greatest(candidates.cluster, frequency, candidates.clusters.count, 2)
        total += frequency == commonest[candidates.cluster]
    return total


def column_max(candidates: Candidates, field: str | None = None) -> Scores:
    field = field or candidates.fields[0]
    require_declared(candidates.spec, field, candidates.member_column(field), "ordered by a rule")
    return candidates.compact_column(field)


def column_min(candidates: Candidates, field: str | None = None) -> Scores:
    column = column_max(candidates, field)
    return pa.array(~ordinal(column), mask=~filled(column))


def column_equals(candidates: Candidates, test: Equals) -> NDArray[np.bool_]:
    return filled(_place_in(candidates, test.column, [test.value]))


def rank(candidates: Candidates, ranking: Ranking) -> Scores:
    """A value that is not listed comes after those that are, and before an empty one."""
    place = _place_in(candidates, ranking.column, ranking.values).fill_null(len(ranking.values))
    return arrays.only(pc.negate(place), filled(candidates.compact_column(ranking.column)))


def call_python_rule(candidates: Candidates, name: str) -> pa.Array:
    function = find_function(name, candidates.spec.folder)
    try:
        result = function(candidates)
    except Exception as error:
        said = "Its message may quote a private value." if candidates.spec.private_fields else error
        raise MergeError(f"the rule {name} failed: {type(error).__name__}: {said}") from error
    try:
        scores = arrays.plain(result if isinstance(result, pa.Array | pa.ChunkedArray) else pa.array(result))
    except (pa.ArrowException, TypeError):
        scores = None
    if scores is None or len(scores) != len(candidates) or pa.types.is_nested(scores.type):
        raise MergeError(
            f"the rule {name} must return an array with one score for each of its {len(candidates):,} candidates, "
            f"but it gave {type(result).__name__ if scores is None else f'{len(scores):,} of {scores.type}'}."
        )
    return arrays.only(scores, pc.invert(pc.is_nan(scores))) if pa.types.is_floating(scores.type) else scores


COLUMN_RULES: dict[str, Callable[..., Scores]] = {
    "priority": priority,
    "latest": latest,
    "earliest": earliest,
    "source_order": source_order,
    "rank": rank,
    "python": call_python_rule,
    "from_master": from_master,
    "prefer_master": prefer_master,
    "most_data": most_data,
    "least_data": least_data,
    "modal_exact": modal_exact,
    "weighted_vote": weighted_vote,
    "max": column_max,
    "min": column_min,
    "other_column_max": column_max,
    "other_column_min": column_min,
    "other_column_equals": column_equals,
}
MASTER_RULES: dict[str, Callable[..., Scores]] = COLUMN_RULES | {
    "most_filled": most_filled,
    "modal_exact": most_modal_fields,
    "column_max": column_max,
    "column_min": column_min,
    "column_equals": column_equals,
}


def ordinal(scores: Scores) -> Ints:
    """Integers in the same order as the scores, with nulls below all others."""
    if isinstance(scores, np.ndarray):
        return scores.view(np.int8) if scores.dtype == bool else scores
    if pa.types.is_null(scores.type):
        return np.zeros(len(scores), np.int8)
    if pa.types.is_date32(scores.type) or pa.types.is_boolean(scores.type) or scores.type == pa.int32():
        return scores.cast(pa.int32()).cast(pa.int64()).fill_null(-(2**40)).to_numpy()
    if scores.type == pa.int64() and (pc.min(scores).as_py() or 0) > -(2**63):
        return scores.fill_null(-(2**63)).to_numpy()
    ranks = by_distinct(pc.dictionary_encode(scores), lambda distinct: pc.rank(distinct, tiebreaker="dense"))
    return ranks.cast(pa.int64()).fill_null(0).to_numpy()


def _by_last_seen(candidates: Candidates, sign: int) -> Scores:
    """The best date stays. On it, a time of day loses to a better one, and a plain date loses to neither."""
    clusters = candidates.clusters
    cluster = candidates.cluster
    date = sign * clusters.by_cluster.last_seen.take(candidates.places)
    if not clusters.members.stored_types(SEEN_AT):
        return date
    stays = date == groups.greatest(cluster, date, clusters.count, np.iinfo(np.int32).min)[cluster]
    moments = clusters.members.column(SEEN_AT).take(candidates.rows)
    timed = np.flatnonzero(stays & filled(moments))
    moment = sign * moments.take(timed).cast(pa.int64()).to_numpy()
    stays[timed] = moment == groups.greatest(cluster[timed], moment, clusters.count, -(2**63))[cluster[timed]]
    return stays


def _by_source(candidates: Candidates, values: Mapping[str, float], default: float) -> NDArray[Any]:
    names = candidates.clusters.by_cluster.source_names
    return np.array([values.get(name, default) for name in names.dictionary.to_pylist()])[
        names.indices.to_numpy()[candidates.places]
    ]


def _value_codes(candidates: Candidates) -> Ints:
    """Equal where all the fields are, and -1 where all are empty."""
    codes = [encoding.encode(candidates.compact_column(field)) for field in candidates.fields]
    return np.where(np.max(codes, axis=0) >= 0, encoding.combine([code + 1 for code in codes]), -1)


def _has_value(candidates: Candidates) -> NDArray[np.bool_]:
    return _total(candidates, filled) > 0


def _total(candidates: Candidates, measure: Callable[[pa.Array], NDArray[Any]]) -> Ints:
    """A measure of each member's value, summed over the fields."""
    total = np.zeros(candidates.clusters.members.count, np.int32)
    for start in range(0, len(candidates.fields), _FIELDS_AT_ONCE):
        fields = candidates.fields[start : start + _FIELDS_AT_ONCE]
        for measured in arrays.in_parallel(lambda field: measure(candidates.member_column(field)), fields):
            total += measured
    return total[candidates.rows]


def _length(column: pa.Array) -> Ints:
    return by_distinct(column, lambda values: pc.utf8_length(as_text(values))).fill_null(0).to_numpy()


def _frequency(candidates: Candidates, codes: Ints) -> Ints:
    """How many candidates of the same cluster have the same value. An empty value scores 0."""
    pairs = encoding.combine([candidates.cluster, codes])
    return groups.tally(pairs, groups.size(pairs))[pairs]


def _place_in(candidates: Candidates, field: str, written: Sequence[str]) -> pa.Array:
    return place_in(candidates.spec, field, candidates.compact_column(field), written)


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
