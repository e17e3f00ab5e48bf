"""Candidates without blocks: each row's nearest by the cosine of their tokens.

A row looks up its tokens in an index, rarest first, and adds up what it shares with each row that it meets. It stops
at a budget, so the commonest tokens are left out, and the work grows in step with the rows.
"""

import numpy as np

from merge_pipeline.columns import arrays, pairs
from merge_pipeline.columns.arrays import NONE, Floats, Ints
from merge_pipeline.columns.loops import inner, loop
from merge_pipeline.fields.tokens import Lists, Vectors
from merge_pipeline.matching.similar.rows import ComparedRows

_ROWS_AT_ONCE = 100_000


def nearest_pairs(rows: ComparedRows, apart: Ints) -> tuple[Ints, Ints]:
    """Each pair once, the lower first. Rows with the same code in `apart` are never a pair, unless that is NONE."""
    vectors = rows.vectors
    count = rows.count
    budget = _per_row(count, least=1200, most=20_000, in_all=500_000_000)  # of rows to meet
    wanted = _per_row(count, least=5, most=20, in_all=4_000_000)
    index = _index(vectors, budget)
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
    return pairs.distinct(np.minimum(left, right).astype(np.int32), np.maximum(left, right).astype(np.int32))


def _per_row(count: int, least: int, most: int, in_all: int) -> int:
    return int(np.clip(in_all // max(count, 1), least, most))


def _index(vectors: Vectors, budget: int) -> Lists:
    """For each token that any row could afford, and that two have, the rows that have it."""
    sizes = vectors.holders * ((vectors.holders > 1) & (vectors.holders <= budget))
    starts = np.append(0, np.cumsum(sizes))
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
