"""Weights for each field, learned without labels: the model of Fellegi and Sunter, fitted by expectation maximisation.

A field's weight is log2(m / u), where m is how often one entity's rows agree so well, and u how often any two do.

    surname   equal, and rare    +12 bits
    born      one digit differs   +4
    town      different           -3
    before any field             -11      so 2 bits in all: odds of 4 to 1, or a probability of 0.8

u is counted on pairs of unrelated rows. m is found in turns: score the candidates with the m so far, and count their
levels again, each pair as much as it is likely to match.
"""

from dataclasses import dataclass

import numpy as np

from merge_pipeline.columns import arrays, pairs
from merge_pipeline.columns.arrays import NONE, Floats, Ints, Mask
from merge_pipeline.matching.similar.relatives import are_relatives, find_relatives
from merge_pipeline.matching.similar.rows import EQUAL, NO_VALUE, ComparedField, ComparedRows
from merge_pipeline.matching.similar.scorer import CHANCE, DOUBTFUL, held_back, means, probability, with_held_back
from merge_pipeline.spec.weights import FieldWeights, Relatives

# What is expected before any pair is seen, as so many made-up pairs at each level. A few rows cannot outvote them.
M_AT_FIRST = np.array([0.2, 0.2, 0.2, 0.3, 0.4, 0.5, 0.7, 7.5])
_U_AT_FIRST = np.array([20, 6, 2, 0.5, 0.3, 0.2, 0.1, 0.1])
_UNSEEN_ROWS = 20  # so that a value is not taken for common only because the rows are few
_ALIKE = 3  # the level from which it counts how rare the values are
TURNS = 25
_KINDS_OF_RELATIVES = 3
_UNRELATED_PAIRS = 300_000
_CANDIDATES_LEARNED_FROM = 1_000_000
_PAIRS_AT_ONCE = 500_000


@dataclass(frozen=True)
class FieldScorer:
    rows: ComparedRows
    weights: FieldWeights
    min_fields: int
    cut: float = 0

    def strengths(self, left: Ints, right: Ints) -> Floats:
        strengths = np.empty(len(left))
        for start in range(0, len(left), _PAIRS_AT_ONCE):
            some = slice(start, start + _PAIRS_AT_ONCE)
            strengths[some] = sum(self._bits(left[some], right[some]).values())
        strengths = held_back(strengths, self._are_relatives(left, right, strengths))
        return np.where(self.rows.shared_fields(left, right) >= self.min_fields, strengths, np.nan)

    def linkage(self, strengths: Floats, meeting: Ints, count: int) -> Floats:
        """The mean probability, as a weight. Its complement is averaged too, which keeps sure pairs apart."""
        strengths = np.where(strengths == DOUBTFUL, -np.inf, strengths)  # or a third row could join two relatives
        return np.log2(means(probability(strengths), meeting, count) / means(probability(-strengths), meeting, count))

    def scores(self, strengths: Floats) -> Floats:
        return probability(strengths)

    def parts(self, left: Ints, right: Ints) -> dict[str, Floats]:
        parts = self._bits(left, right)
        return with_held_back(parts, self._are_relatives(left, right, np.sum(list(parts.values()), axis=0)))

    def _bits(self, left: Ints, right: Ints) -> dict[str, Floats]:
        def part(field: ComparedField) -> Floats:
            by_level = np.array(self.weights.bits[field.name])
            levels = field.levels(left, right)
            return bits_of(by_level, levels, _rarity(field, left, right))

        is_within = self.rows.source[left] == self.rows.source[right]
        chance = np.where(is_within, self.weights.within_a_source, self.weights.across_sources)
        of_fields = arrays.in_parallel(part, self.rows.fields, len(left))
        return {field.name: bits for field, bits in zip(self.rows.fields, of_fields, strict=True)} | {CHANCE: chance}

    def _are_relatives(self, left: Ints, right: Ints, strengths: Floats) -> Mask:
        """It is asked only of the pairs that could otherwise be joined."""
        is_asked = strengths > DOUBTFUL
        is_asked[is_asked] = are_relatives(self.rows, self.weights.relatives, left[is_asked], right[is_asked])
        return is_asked


def learn_field_weights(rows: ComparedRows, left: Ints, right: Ints, unique: Ints) -> FieldWeights:
    """From candidate pairs. `unique` has a code for each row of a unique source, and otherwise NONE."""
    unrelated = _unrelated_pairs(rows.count)
    u = [chance_of_levels(field.levels(*unrelated)) for field in rows.fields]
    for field, of_field in zip(rows.fields, u, strict=True):
        of_field[EQUAL] = _chance_of_equal(field)
    stride = -(-len(left) // _CANDIDATES_LEARNED_FROM) or 1
    left = left[::stride]
    right = right[::stride]
    levels = arrays.in_parallel(lambda field: field.levels(left, right), rows.fields, len(left))
    rarities = [_rarity(field, left, right) for field in rows.fields]
    is_across = (rows.source[left] != rows.source[right]).astype(np.int8)
    within = (np.bincount(rows.source) * (np.bincount(rows.source) - 1) / 2).sum()
    all_pairs = np.array([within, rows.count * (rows.count - 1) / 2 - within]) + 2

    def fit(is_set_aside: Mask) -> tuple[list[Floats], Floats, Floats]:
        by_level = [weights_of(M_AT_FIRST, of_field) for of_field in u]
        chance = np.full(2, -np.log2(2 * rows.count + 1))  # as if every other row had a match
        for _ in range(TURNS):
            bits = chance[is_across] + sum(map(bits_of, by_level, levels, rarities))
            likely = _with_one_partner(np.where(is_set_aside, -np.inf, bits), rows, left, right, unique)
            m = (count_levels(own, likely) + M_AT_FIRST for own in levels)
            by_level = list(map(weights_of, m, u))
            matches = np.minimum(np.bincount(is_across, likely, 2) * stride + 0.5, all_pairs / 2)
            chance = np.log2(matches / (all_pairs - matches))
        return by_level, chance, likely

    # Once one kind of relative is set aside, the weights may settle on another.
    relatives: list[Relatives] = []
    for _ in range(_KINDS_OF_RELATIVES):
        by_level, chance, likely = fit(are_relatives(rows, relatives, left, right))
        if not (more := list(find_relatives(rows, left[likely >= 0.5], right[likely >= 0.5], all_pairs))):
            break
        relatives += more
    chance = np.where(all_pairs > 2, chance, chance[::-1])  # for a later day, which may have such pairs
    return FieldWeights(
        bits={field.name: tuple(bits.round(2)) for field, bits in zip(rows.fields, by_level, strict=True)},
        within_a_source=round(chance[0], 2),
        across_sources=round(chance[1], 2),
        relatives=tuple(relatives),
    )


def count_levels(levels: Ints, weights: Floats | None = None) -> Floats:
    return np.bincount(levels, weights, NO_VALUE + 1)[:NO_VALUE].astype(np.float64)


def chance_of_levels(levels_of_unrelated: Ints) -> Floats:
    counts = count_levels(levels_of_unrelated) + _U_AT_FIRST
    return counts / counts.sum()


def weights_of(m_counts: Floats, u: Floats) -> Floats:
    """Neighbouring levels are pooled until more alike never weighs less. Equality is left to its values' rarity."""
    m = m_counts / m_counts.sum()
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
    share = np.array([0] * _ALIKE + [0.5] * (EQUAL - _ALIKE) + [1, 0])
    bits = np.append(by_level, 0)[levels] + share[levels] * rarity
    return np.where(levels == NO_VALUE, 0, np.minimum(bits, by_level[EQUAL] + rarity))


def _chance_of_equal(field: ComparedField) -> float:
    return max(float((field.counts**2).sum()), 1) / max(field.counts.sum(), 1) / (field.counts.sum() + _UNSEEN_ROWS)


def _rarity(field: ComparedField, left: Ints, right: Ints) -> Floats:
    """In bits, how much rarer the commoner of two values is than the field's typical one."""
    counts = np.append(field.counts, 1)
    frequency = np.maximum(counts[field.codes[left]], counts[field.codes[right]]) / (field.counts.sum() + _UNSEEN_ROWS)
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
