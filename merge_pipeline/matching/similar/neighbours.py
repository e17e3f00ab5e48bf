"""Candidates without blocks: each row's nearest by the cosine of their tokens.

A row looks up its tokens in an index, rarest first, and adds up what it shares with each row that it meets. It stops
at a budget, so the commonest tokens are left out, and the work grows in step with the rows.

Among a million people, that budget covers little more than a postcode and a birth date, and a duplicate may have a typo
in both. But it nearly always has two fields right, and few strangers share two. So on a large day, records that agree
exactly on two fields are candidates too.
"""

import itertools

import numpy as np

from merge_pipeline.columns import arrays, encoding, groups, pairs
from merge_pipeline.columns.arrays import NONE, Floats, Ints, Mask
from merge_pipeline.columns.loops import inner, loop
from merge_pipeline.fields.tokens import Lists, Vectors
from merge_pipeline.matching.similar.blocking import pairs_in_blocks
from merge_pipeline.matching.similar.compared_field import ComparedField
from merge_pipeline.matching.similar.rows import ComparedRows

_MOST_ROWS_MET = 20_000
_ROWS_AT_ONCE = 100_000
_LARGE_DAY = 100_000  # rows
_FEWEST_FIELDS_PAIRED = 3
_MOST_FIELDS_PAIRED = 5
_LEAST_COSINE = 0.3  # on a large day, of rows that do not agree on two fields
_MOST_HOLDERS = 20  # of two fields' values. More rows than that are not one entity


def rows_met(count: int) -> int:
    """The budget of each row, on a day of so many."""
    return _per_row(count, least=1200, most=_MOST_ROWS_MET, in_all=500_000_000)


def nearest_pairs(rows: ComparedRows, apart: Ints) -> tuple[Ints, Ints]:
    """Each pair once, the lower first. Rows with the same code in `apart` are never a pair, unless that is NONE."""
    wanted = _per_row(rows.count, least=5, most=20, in_all=4_000_000)
    return pairs.distinct(*_nearest(rows.vectors, apart, rows_met(rows.count), wanted))


def nearest_records(rows: ComparedRows) -> tuple[Ints, Ints]:
    """The same for rows that are scored by fields."""
    anywhere = np.full(rows.count, NONE)
    fields = sorted((field for field in rows.fields if field.is_telling), key=lambda field: -field.information)
    if rows.count < _LARGE_DAY or len(fields) < _FEWEST_FIELDS_PAIRED:
        return nearest_pairs(rows, anywhere)
    budget = _per_row(rows.count, least=200, most=_MOST_ROWS_MET, in_all=300_000_000)
    wanted = _per_row(rows.count, least=2, most=20, in_all=3_000_000)

    def by_tokens() -> tuple[Ints, Ints]:
        left, right = pairs.distinct(*_nearest(rows.vectors, anywhere, budget, wanted))
        cosines = arrays.in_parallel(lambda some: rows.vectors.cosine(left[some], right[some]), arrays.spans(len(left)))
        is_near = np.concatenate([np.zeros(0), *cosines]) >= _LEAST_COSINE
        return left[is_near], right[is_near]

    agreeing, near = arrays.both(lambda: _agreeing_on_two(fields[:_MOST_FIELDS_PAIRED], anywhere), by_tokens)
    return pairs.distinct(*np.hstack([near, np.sort(agreeing, axis=0)]))


def _agreeing_on_two(fields: list[ComparedField], apart: Ints) -> tuple[Ints, Ints]:
    def block(one: ComparedField, other: ComparedField) -> Ints:
        codes = encoding.combine([one.codes, other.codes])
        return np.where(groups.tally(codes, groups.size(codes))[codes] > _MOST_HOLDERS, NONE, codes)

    return pairs_in_blocks([block(*two) for two in itertools.combinations(fields, 2)], apart)


def _nearest(vectors: Vectors, apart: Ints, budget: int, wanted: int) -> tuple[Ints, Ints]:
    """`budget` is how many rows each may meet, and `wanted` how many of those it keeps."""
    count = len(apart)
    index = holders_of_tokens(vectors, (vectors.holders > 1) & (vectors.holders <= budget))
    tokens = vectors.tokens
    shortness = 1 / vectors.length
    apart = apart.astype(np.int32)
    nearest = np.full((count, wanted), NONE, np.int32)

    def search(start: int) -> None:
        weights = (vectors.squared_weight, shortness)
        stop = min(start + _ROWS_AT_ONCE, count)
        _search(
            tokens.items,
            tokens.starts,
            index.items,
            index.starts,
            *weights,
            apart,
            budget,
            start,
            stop,
            nearest,
        )

    arrays.in_parallel(search, range(0, count, _ROWS_AT_ONCE), count)
    left, place = np.nonzero(nearest != NONE)
    right = nearest[left, place]
    return np.minimum(left, right).astype(np.int32), np.maximum(left, right).astype(np.int32)


def _per_row(count: int, least: int, most: int, in_all: int) -> int:
    return int(np.clip(in_all // max(count, 1), least, most))


def holders_of_tokens(vectors: Vectors, is_wanted: Mask) -> Lists:
    """For each token, the rows that have it, or none if it is not wanted."""
    starts = np.append(0, np.cumsum(vectors.holders * is_wanted))
    holders = np.empty(starts[-1], np.int32)
    _list_holders(vectors.tokens.items, vectors.tokens.starts, starts, starts[:-1].copy(), holders)
    return Lists(starts, holders)


@loop
def _list_holders(tokens: Ints, token_starts: Ints, starts: Ints, top: Ints, holders: Ints) -> None:
    for row in range(len(token_starts) - 1):
        for token in tokens[token_starts[row] : token_starts[row + 1]]:
            if top[token] < starts[token + 1]:
                holders[top[token]] = row
                top[token] += 1


@loop
def _search(
    tokens: Ints,
    token_starts: Ints,
    holders: Ints,
    holder_starts: Ints,
    weight: Floats,
    shortness: Floats,
    apart: Ints,
    budget: int,
    start: int,
    stop: int,
    nearest: Ints,
) -> None:
    shared = np.zeros(len(apart), np.float32)
    met = np.empty(budget, np.int32)
    scores = np.empty(nearest.shape[1])
    for row in range(start, stop):
        own = tokens[token_starts[row] : token_starts[row + 1]]
        own = own[holder_starts[own + 1] > holder_starts[own]]
        sizes = holder_starts[own + 1] - holder_starts[own]
        spent = met_count = 0
        for place in np.argsort(sizes, kind="mergesort"):
            spent += sizes[place]
            if spent > budget:
                break
            for other in holders[holder_starts[own[place]] : holder_starts[own[place] + 1]]:
                met[met_count] = other
                met_count += shared[other] == 0
                shared[other] += weight[own[place]]
        scores[:] = 0
        for other in met[:met_count]:
            score = shared[other] * shortness[other]
            shared[other] = 0
            if score > scores[-1] and other != row and (apart[row] == NONE or apart[other] != apart[row]):
                _insert(other, score, nearest[row], scores)


@inner
def _insert(other: int, score: float, nearest: Ints, scores: Floats) -> None:
    """Into a list that is sorted by score."""
    place = len(nearest) - 1
    while place > 0 and scores[place - 1] < score:
        nearest[place] = nearest[place - 1]
        scores[place] = scores[place - 1]
        place -= 1
    nearest[place] = other
    scores[place] = score
