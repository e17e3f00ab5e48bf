"""Weights for each field, learned without labels: the model of Fellegi and Sunter, fitted by expectation maximisation.

A field's weight is log2(m / u), where m is how often one entity's rows agree so well, and u how often any two do.

    surname   equal, and rare    +12 bits
    born      one digit differs   +4
    town      different           -3
    before any field             -11      so 2 bits in all: odds of 4 to 1, or a probability of 0.8

u is counted on pairs of unrelated rows. m is found in turns: score the candidates with the m so far, and count their
levels again, each pair as much as it is likely to match.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from merge_pipeline.columns import arrays, pairs
from merge_pipeline.columns.arrays import NONE, Floats, Ints, Mask
from merge_pipeline.fields.comparing import LEVELS
from merge_pipeline.matching.similar.compared_field import EQUAL, NO_VALUE, ComparedField
from merge_pipeline.matching.similar.excerpt import rows_of_pairs
from merge_pipeline.matching.similar.patterns import are_frozen_relatives, count_patterns, pair_counts, true_shares
from merge_pipeline.matching.similar.relatives import are_ruled_out
from merge_pipeline.matching.similar.rows import ComparedRows
from merge_pipeline.matching.similar.scorer import (
    CHANCE,
    DOUBTFUL,
    HELD_BACK,
    held_back,
    means,
    probability,
)
from merge_pipeline.spec.weights import FieldWeights

# What is expected before any pair is seen, as so many made-up pairs at each level. A few rows cannot outvote them.
M_AT_FIRST = np.array([0.2, 0.2, 0.2, 0.3, 0.4, 0.5, 0.7, 7.5])
_MOVES_AT_FIRST = np.array([2, 0.5, 0, 0, 0, 0, 0, 0])  # more, for a field such as an address
_U_AT_FIRST = np.array([20, 6, 2, 0.5, 0.3, 0.2, 0.1, 0.1])
_UNSEEN_ROWS = 20  # so that a value is not taken for common only because the rows are few
_PARTLY_ALIKE = LEVELS.index("partly alike")  # the level from which it counts how rare the values are
TURNS = 20
_TURNS_A_COUNT = 5  # after which the patterns are counted again
_WORTH_A_LOOK = -8  # bits. The pattern of a pair with less is not asked for
_UNRELATED_PAIRS = 300_000
PAIRS_AT_ONCE = 200_000


@dataclass(frozen=True)
class FieldScorer:
    rows: ComparedRows
    weights: FieldWeights
    min_fields: int
    cut: float = 0

    def strengths(self, left: Ints, right: Ints) -> Floats:
        def of_some(start: int) -> Floats:
            ours, theirs = (side[start : start + PAIRS_AT_ONCE] for side in (left, right))
            share_enough = self.rows.shared_fields(ours, theirs) >= self.min_fields
            return np.where(share_enough, self._weigh(ours, theirs)[1], np.nan)

        return np.concatenate([np.zeros(0), *arrays.in_parallel(of_some, range(0, len(left), PAIRS_AT_ONCE))])

    def linkage(self, strengths: Floats, meeting: Ints, count: int) -> Floats:
        """The mean probability, as a weight. Its complement is averaged too, which keeps sure pairs apart."""
        # A pair of relatives counts as no match, and twice, or a third row that fits both could join them.
        is_doubtful = strengths == DOUBTFUL
        strengths = np.append(np.where(is_doubtful, -np.inf, strengths), np.full(is_doubtful.sum(), -np.inf))
        meeting = np.append(meeting, meeting[is_doubtful])
        return np.log2(means(probability(strengths), meeting, count) / means(probability(-strengths), meeting, count))

    def scores(self, strengths: Floats) -> Floats:
        return probability(strengths)

    def parts(self, left: Ints, right: Ints) -> dict[str, Floats]:
        parts, strengths = self._weigh(left, right)
        return parts | {HELD_BACK: strengths - sum(parts.values())}

    def _weigh(self, left: Ints, right: Ints) -> tuple[dict[str, Floats], Floats]:
        """The bits of each field, and each pair's strength once its pattern and its types have had their say."""
        rows = self.rows
        weights = self.weights
        levels = rows.levels(left, right)
        by_level = [np.array(weights.bits.get(field.name, (0,) * len(LEVELS))) for field in rows.fields]
        bits = _bits(rows, by_level, levels, _rarities(rows, left, right, levels))
        is_across = rows.source[left] != rows.source[right]
        chance = np.where(is_across, weights.across_sources, weights.within_a_source)
        # Identical rows join if their values are rare enough, however few other duplicates there are.
        is_identical = rows.are_identical(left, right)
        chance = np.where(is_identical, np.maximum(chance, _even_chance(rows)), chance)
        strengths = bits.sum(axis=0) + chance

        asked = np.flatnonzero(strengths > _WORTH_A_LOOK)
        agreements = rows.agreements(left[asked], right[asked], levels[:, asked])
        share = true_shares(rows, weights.patterns, is_across[asked], agreements)
        share[is_identical[asked]] = 1
        is_doubtful = are_ruled_out(rows, left[asked], right[asked], agreements)
        is_doubtful |= are_frozen_relatives(rows, weights.relatives, is_across[asked], agreements) | (share < 0.5)
        most = np.log2(np.maximum(share, 0.01) / np.maximum(1 - share, 1e-90))
        strengths[asked] = held_back(np.minimum(strengths[asked], most), is_doubtful)
        return dict(zip((field.name for field in rows.fields), bits, strict=True)) | {CHANCE: chance}, strengths


def learn_field_weights(rows: ComparedRows, left: Ints, right: Ints, stride: int, unique: Ints) -> FieldWeights:
    """From one in `stride` of the candidate pairs. `unique` has a code for each row of a unique source, or NONE."""
    u = list(map(chance_of_levels, ComparedRows.levels(*rows_of_pairs(rows, *_unrelated_pairs(rows.count)))))
    for field, of_field in zip(rows.fields, u, strict=True):
        of_field[EQUAL] = _chance_of_equal(field)

    levels, agreements, is_ruled_out = _compare(*rows_of_pairs(rows, left, right))
    rarities = _rarities(rows, left, right, levels)
    is_across = rows.source[left] != rows.source[right]
    may_match = ~is_ruled_out & (is_across | (unique[left] == NONE) | (unique[right] == NONE))
    all_pairs = np.array(pair_counts(rows.source)) + 2

    at_first = [M_AT_FIRST + _MOVES_AT_FIRST * (field.kind.change_rate >= 1) for field in rows.fields]
    by_level = [weights_of(m, of_field) for m, of_field in zip(at_first, u, strict=True)]
    chance = np.full(2, _even_chance(rows))
    for turn in range(TURNS + 1):
        evidence = _bits(rows, by_level, levels, rarities).sum(axis=0)
        if turn % _TURNS_A_COUNT == 0:
            # Pairs within a source and across must pass the same mark, or the one would be no control for the other.
            counted = np.flatnonzero((evidence + max(*chance, _even_chance(rows)) > 0) & ~is_ruled_out)
            patterns = count_patterns(rows, left[counted], right[counted], agreements[:, counted], unique, stride)
            share = true_shares(rows, patterns, is_across, agreements)
        if turn == TURNS:
            break
        bits = np.where(may_match & (share >= 0.5), evidence + chance[is_across.astype(np.int8)], -np.inf)
        likely = np.minimum(_with_one_partner(bits, rows, left, right, unique), share)
        by_level = [
            weights_of(count_levels(own, likely) + m, of_field)
            for own, m, of_field in zip(levels, at_first, u, strict=True)
        ]
        matches = np.minimum(np.bincount(is_across, likely, 2) * stride + 0.5, all_pairs / 2)
        chance = np.log2(matches / (all_pairs - matches))
        chance = np.where(all_pairs > 2, chance, chance[::-1])  # for a later day, which may have such pairs

    return FieldWeights(
        bits={field.name: tuple(bits.round(2)) for field, bits in zip(rows.fields, by_level, strict=True)},
        within_a_source=round(chance[0], 2),
        across_sources=round(chance[1], 2),
        patterns=tuple(patterns),
    )


def _compare(rows: ComparedRows, left: Ints, right: Ints) -> tuple[Ints, Ints, Mask]:
    """The pairs' levels and agreements, and whether their types rule them out."""
    levels = rows.levels(left, right)
    agreements = rows.agreements(left, right, levels)
    return levels, agreements, are_ruled_out(rows, left, right, agreements)


def _even_chance(rows: ComparedRows) -> float:
    """The weight of a pair before any field, if every other row had a match."""
    return -np.log2(2 * rows.day_count + 1)


def _bits(rows: ComparedRows, by_level: Sequence[Floats], levels: Ints, rarities: Sequence[Floats]) -> Floats:
    """A line for each field. Of the whereabouts, only the best agreement and the worst disagreement count."""
    bits = np.array(list(map(bits_of, by_level, levels, rarities)))
    is_whereabouts = rows.is_whereabouts
    if 1 < is_whereabouts.sum() < len(rows.fields):
        own = bits[is_whereabouts]
        line = np.arange(len(own))[:, None]
        bits[is_whereabouts] = own * (
            ((line == own.argmax(axis=0)) & (own > 0)) | ((line == own.argmin(axis=0)) & (own < 0))
        )
    return bits


def count_levels(levels: Ints, weights: Floats | None = None) -> Floats:
    return np.bincount(levels, weights, NO_VALUE + 1)[:NO_VALUE].astype(np.float64)


def chance_of_levels(levels_of_unrelated: Ints) -> Floats:
    counts = count_levels(levels_of_unrelated) + _U_AT_FIRST
    return counts / counts.sum()


def weights_of(m_counts: Floats, u: Floats) -> Floats:
    """Neighbouring levels are pooled until more alike never weighs less. Equality is left to its values' rarity."""
    m = m_counts / m_counts.sum()
    m[EQUAL] = m[EQUAL - 3 :].sum()  # Where two sources never write a value alike, to be equal is no worse.
    pools: list[tuple[float, float, int]] = []  # m, u, and how many levels
    for level, (of_m, of_u) in enumerate(zip(m.tolist(), u.tolist(), strict=True)):
        size = 1
        while pools and level != EQUAL and of_m / of_u < pools[-1][0] / pools[-1][1]:
            lower_m, lower_u, lower_size = pools.pop()
            of_m = of_m + lower_m
            of_u = of_u + lower_u
            size = size + lower_size
        pools.append((of_m, of_u, size))
    return np.log2([of_m / of_u for of_m, of_u, size in pools for _ in range(size)])


def bits_of(by_level: Floats, levels: Ints, rarity: Floats) -> Floats:
    """Equal values gain all their rarity, and alike ones half. Those never weigh more than if they were equal."""
    share = np.array([0] * _PARTLY_ALIKE + [0.5] * (EQUAL - _PARTLY_ALIKE) + [1, 0])
    bits = np.append(by_level, 0)[levels] + share[levels] * rarity
    return np.where(levels == NO_VALUE, 0, np.minimum(bits, by_level[EQUAL] + rarity))


def _chance_of_equal(field: ComparedField) -> float:
    counted = field.values.statistics
    return max(counted.equal_pairs, 1) / max(counted.rows, 1) / (counted.rows + _UNSEEN_ROWS)


def _rarities(rows: ComparedRows, left: Ints, right: Ints, levels: Ints) -> list[Floats]:
    """For each field. It is 0 where the values are too unlike for it to count."""
    rarities = list(np.zeros(levels.shape))
    for field, own, rarity in zip(rows.fields, levels, rarities, strict=True):
        alike = np.flatnonzero((own >= _PARTLY_ALIKE) & (own != NO_VALUE))
        rarity[alike] = _rarity(rows, field, left[alike], right[alike])
    return rarities


def _rarity(rows: ComparedRows, field: ComparedField, left: Ints, right: Ints) -> Floats:
    """In bits, how much rarer the commoner of two values is than the field's typical one.

    It is counted among the other rows of the pair's sources, since further sources may only have the same entity again.
    """
    others = rows.others_with_the_value[field.name]
    sizes = rows.values_in_each_source[field.name]
    is_within = rows.source[left] == rows.source[right]
    is_equal = field.codes[left] == field.codes[right]
    both = np.where(is_equal, others[left] + others[right] - 2 * is_within, 2 * np.maximum(others[left], others[right]))
    count = sizes[rows.source[left]] + sizes[rows.source[right]] + _UNSEEN_ROWS
    frequency = np.maximum(both, 0) / count + np.minimum(1 / count * (1 + is_within), field.kind.commonness)
    return np.log2(_chance_of_equal(field) / frequency)


def _unrelated_pairs(count: int) -> tuple[Ints, Ints]:
    """The rows are in the order of a hash, so those at a fixed distance are as good as random ones."""
    distances = np.unique(np.linspace(count / 2, 1, -(-_UNRELATED_PAIRS // max(count, 1))).astype(np.int64))
    left = np.tile(np.arange(min(count, _UNRELATED_PAIRS)), len(distances))
    return left, (left + np.repeat(distances, min(count, _UNRELATED_PAIRS))) % max(count, 1)


def _with_one_partner(bits: Floats, rows: ComparedRows, left: Ints, right: Ints, unique: Ints) -> Floats:
    """The probability of each pair. A row's candidates in a unique source share one chance between them."""
    if (unique == NONE).all():
        return probability(bits)
    odds = np.exp2(np.clip(bits, -60, 40))
    row = np.append(left, right)
    partner = np.append(right, left)
    contest = pairs.numbered(row, rows.source[partner])[0]
    rivals = (np.bincount(contest, np.tile(odds, 2))[contest] - np.tile(odds, 2)) * (unique[partner] != NONE)
    return odds / (1 + odds + rivals.reshape(2, -1).sum(axis=0))
