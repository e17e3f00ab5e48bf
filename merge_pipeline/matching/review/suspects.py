"""Clusters whose members look like different entities, as when a key was mistyped or used twice.

    ssn      name        born         town
    555-01   Ann Berg    1980-03-02   Oslo
    555-01   Uwe Holm    1951-11-30   Kiel      each of three fields differs as it hardly ever does in a cluster

Each member that a key placed is set beside its cluster's first. For each two sources, the fields are weighed as in
similar/by_fields.py, from a sample of those pairs. A field that the two sources always write differently, or that
often changes, so weighs little.
"""

import dataclasses
import itertools

import numpy as np
import pyarrow as pa

from merge_pipeline.columns import arrays, groups, lookup
from merge_pipeline.columns.arrays import NONE, Floats, Ints, Mask
from merge_pipeline.columns.hashing import hash_values
from merge_pipeline.columns.loops import loop
from merge_pipeline.columns.taking import take
from merge_pipeline.matching.clusters import Clusters
from merge_pipeline.matching.evidence import evidence_table
from merge_pipeline.matching.review.items import ReviewItems, are_of_kind, combine_items
from merge_pipeline.matching.review.shared_keys import clusters_with_strangers
from merge_pipeline.matching.similar.by_fields import M_AT_FIRST, TURNS, chance_of_levels, count_levels, weights_of
from merge_pipeline.matching.similar.compared_field import EQUAL, NO_VALUE, ComparedField
from merge_pipeline.matching.similar.scorer import CHANCE, probability
from merge_pipeline.records.clusters import Outcome
from merge_pipeline.sources.members import Members
from merge_pipeline.spec import Spec
from merge_pipeline.spec.review_kinds import SUSPECT

_BITS_OF_A_KEY = 7  # before any field is looked at, the odds are 128 to 1 that a key has joined one entity
_FEWEST_PAIRS = 30  # of two sources, to learn anything from
_LEAST_BITS = 0.5  # that a field must weigh against two strangers, on average. Less is the sample's noise
_SELDOM = 0.1  # of all pairs
_SAMPLE = 6000  # pairs, over all sources
_MOST_FIELDS = 16
_UNKNOWN = 0  # the level of values that differ, until they are looked at


def with_suspects(spec: Spec, clusters: Clusters) -> Clusters:
    members = clusters.members
    unused = {
        *spec.merge.match_fields,
        *(name for source in spec.sources for name in (source.id, source.source_column)),
    }
    fields = [field for field in members.fields if field not in unused][:_MOST_FIELDS]
    if not (spec.merge.suspect and spec.merge.tiers and fields):
        return clusters
    with_unlike, with_strangers = arrays.both(
        lambda: _with_unlike_members(spec, clusters, fields),
        lambda: clusters_with_strangers(spec, clusters, fields),
        members.count,
    )
    return _with_shared_keys(with_unlike, with_strangers)


def _with_shared_keys(clusters: Clusters, with_strangers: Ints) -> Clusters:
    items = clusters.review_items
    listed = clusters.cluster[items["member"].to_numpy()[are_of_kind(items, [SUSPECT])]]
    if not len(shared := np.setdiff1d(with_strangers, listed)):
        return clusters
    members = np.flatnonzero(groups.among(clusters.cluster, shared))
    review = ReviewItems()
    review.add(SUSPECT, "rows of one source", clusters.cluster[members], members)
    return dataclasses.replace(clusters, review_items=combine_items([items, review.table()]))


def _with_unlike_members(spec: Spec, clusters: Clusters, fields: list[str]) -> Clusters:
    members = clusters.members
    first, other, source_pair = _pairs_by_keys(clusters)
    if len(first) < _FEWEST_PAIRS:
        return clusters
    sampled = _sample(source_pair, members.origin, other)

    compared = _compared(spec, members, fields, first[sampled], other[sampled])
    if not compared:
        return clusters
    model, bits = _learn(source_pair, sampled, compared, len(members.source_names.dictionary))
    is_telling = np.any(bits, axis=(1, 2)).tolist()
    fields = [field.name for field in itertools.compress(compared, is_telling)]
    bits = bits[is_telling]

    # Values that differ are first taken for wholly different. Only pairs that then fall short get a closer look.
    at_worst = np.full(len(first), _BITS_OF_A_KEY, np.float32)
    equalities = arrays.in_parallel(lambda name: _equalities(members.column(name), first, other), fields, len(first))
    for levels, of_field in zip(equalities, bits, strict=True):
        _add_bits(at_worst, source_pair, model, levels, of_field)
    doubtful = np.flatnonzero(at_worst < 0)
    of_doubtful = dict(zip(fields, bits[:, model[source_pair[doubtful]]], strict=True))
    return _list_suspects(spec, clusters, first[doubtful], other[doubtful], of_doubtful)


def _compared(spec: Spec, members: Members, fields: list[str], first: Ints, other: Ints) -> list[ComparedField]:
    """The values of the pairs' first members, and then those of the others, in each field that some pair has twice."""
    chosen, position = np.unique(np.append(first, other), return_inverse=True)
    few = members.only_columns(fields).take(chosen)
    columns = {name: take(few.column(name), position) for name in fields}
    return [
        ComparedField.of(name, column, spec.field(name))
        for name, column in columns.items()
        if arrays.filled(column).reshape(2, -1).all(axis=0).any()
    ]


def _pairs_by_keys(clusters: Clusters) -> tuple[Ints, Ints, Ints]:
    """Each pair's first member, its other one, and a code for their two sources.

    A similarity tier has weighed its own pairs, and a steward has seen those of a link.
    """
    cluster = clusters.cluster
    sources = clusters.members.source_names
    is_by_key = clusters.score == 0
    if len(linked := cluster[Outcome.are_linked(clusters.outcome)]):
        is_by_key &= ~groups.among(cluster, linked)
    first, other, source_pair = np.empty((3, len(cluster) - clusters.count), np.int32)
    leaders = np.full((clusters.count, 2), NONE, np.int32)
    source = sources.indices.to_numpy().astype(np.int32)
    count = _list_pairs(cluster, is_by_key, source, len(sources.dictionary), leaders, first, other, source_pair)
    return first[:count], other[:count], source_pair[:count]


def _sample(source_pair: Ints, origin: arrays.Hashes, other: Ints) -> Ints:
    """As many of each two sources, chosen by a hash, so that the order of the files has no say."""
    sizes = np.bincount(source_pair)
    wanted = max(_SAMPLE // np.count_nonzero(sizes), 5 * _FEWEST_PAIRS)
    highest_hash = np.minimum(wanted / np.maximum(sizes, 1), 1 - 1e-9) * 2.0**64
    is_sampled = np.empty(len(other), bool)
    _draw(other, source_pair, origin, highest_hash.astype(np.uint64), is_sampled)
    sampled = np.flatnonzero(is_sampled)
    return sampled[np.argsort(origin[other[sampled]], kind="stable")]


def _equalities(column: pa.Array, first: Ints, other: Ints) -> Ints:
    is_filled = arrays.filled(column)
    is_compact = pa.types.is_dictionary(column.type) or (
        pa.types.is_primitive(column.type) and column.type.bit_width > 1
    )
    numbers = arrays.raw_numbers(getattr(column, "indices", column)) if is_compact else hash_values(column)
    levels = np.empty(len(first), np.int8)
    _compare(first, other, numbers, is_filled, levels)
    return levels


def _learn(source_pair: Ints, sampled: Ints, fields: list[ComparedField], source_count: int) -> tuple[Ints, Floats]:
    """The model of each two sources, and the bits by field, model and level.

    Where two sources seldom meet, or one seldom repeats a key, most of those pairs may be wrong. They are judged by the
    model of the two sources that meet most, which is the first.
    """
    sizes = np.bincount(source_pair)
    models: list[Floats] = []
    model_of_sources = np.zeros(len(sizes), np.int32)
    for code in np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)].tolist():
        is_one_source = code // source_count == code % source_count
        if models and (sizes[code] < _FEWEST_PAIRS or (is_one_source and sizes[code] < _SELDOM * len(source_pair))):
            continue
        ours = np.flatnonzero(source_pair[sampled] == code)
        theirs = ours + len(sampled)
        levels = [field.levels(ours, theirs) for field in fields]
        strangers = np.concatenate([np.roll(theirs, len(theirs) * quarter // 4) for quarter in (1, 2, 3)])
        u = [chance_of_levels(field.levels(np.tile(ours, 3), strangers)) for field in fields]
        likely = np.ones(len(ours))
        for _ in range(TURNS // 5):
            m = (count_levels(own, likely) + M_AT_FIRST for own in levels)
            by_level = np.array([np.append(weights_of(*of_field), 0) for of_field in zip(m, u, strict=True)])
            likely = probability(_BITS_OF_A_KEY + np.take_along_axis(by_level, np.array(levels), 1).sum(axis=0))
        against_strangers = -(by_level[:, :NO_VALUE] * u).sum(axis=1)
        by_level[against_strangers < _LEAST_BITS] = 0
        model_of_sources[code] = len(models)
        models.append(by_level)
    return model_of_sources, np.stack(models, axis=1).astype(np.float32)


def _list_suspects(spec: Spec, clusters: Clusters, first: Ints, other: Ints, bits: dict[str, Floats]) -> Clusters:
    """`bits` are by field, pair and level. An item has all of a cluster's members, and the score of its worst pair."""
    if not len(first):
        return clusters
    pair = np.arange(len(first))
    parts = {}
    for field in _compared(spec, clusters.members, list(bits), first, other):
        parts[field.name] = bits[field.name][pair, field.levels(pair, pair + len(first))]
    parts[CHANCE] = np.full(len(first), _BITS_OF_A_KEY)
    weight = np.sum(list(parts.values()), axis=0)
    worst = np.argsort(weight, kind="stable")
    worst = worst[(lookup.place_among_equals(first[worst]) == 0) & (weight[worst] < 0)]
    item = lookup.index_in(clusters.cluster, clusters.cluster[first[worst]])
    listed = np.flatnonzero(item != NONE)
    review = ReviewItems()
    review.add(
        SUSPECT, "the other fields", item[listed], listed, probability(weight[worst])[item[listed]].astype(np.float32)
    )
    evidence = evidence_table(first[worst], other[worst], {name: part[worst] for name, part in parts.items()})
    return dataclasses.replace(
        clusters,
        review_items=combine_items([clusters.review_items, review.table()]),
        evidence=pa.concat_tables([arrays.read_all(clusters.evidence), evidence]),
    )


@loop
def _list_pairs(
    cluster: Ints,
    is_by_key: Mask,
    source: Ints,
    source_count: int,
    leaders: Ints,
    first: Ints,
    other: Ints,
    source_pair: Ints,
) -> int:
    """`leaders` gets each cluster's first member beside its source."""
    count = 0
    for member in range(len(cluster)):
        leader = leaders[cluster[member]]
        if leader[0] == NONE:
            leader[0] = member
            leader[1] = source[member]
        elif is_by_key[member]:
            first[count] = leader[0]
            other[count] = member
            source_pair[count] = leader[1] * source_count + source[member]
            count += 1
    return count


@loop
def _draw(other: Ints, source_pair: Ints, origin: arrays.Hashes, highest_hash: arrays.Hashes, is_sampled: Mask) -> None:
    for pair in range(len(other)):
        is_sampled[pair] = origin[other[pair]] < highest_hash[source_pair[pair]]


@loop
def _compare(first: Ints, other: Ints, numbers: Ints, is_filled: Mask, levels: Ints) -> None:
    for pair in range(len(first)):
        ours = first[pair]
        theirs = other[pair]
        level = EQUAL if numbers[ours] == numbers[theirs] else _UNKNOWN
        levels[pair] = level if is_filled[ours] & is_filled[theirs] else NO_VALUE


@loop
def _add_bits(totals: np.ndarray, source_pair: Ints, model: Ints, levels: Ints, bits: Floats) -> None:
    for pair in range(len(totals)):
        totals[pair] += bits[model[source_pair[pair]], levels[pair]]
