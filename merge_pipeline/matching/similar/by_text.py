"""Titles: the cosine of two rows' tokens, with a cut that each row's runner-up shows.

Two shops never write a product's name alike, and its sister models are nearly as close, so no field's level tells a
match. What does is standing out:

    Sony VCT-60AV Tripod     Sony Tripod VCT60AV    0.91    the best, and far ahead
                             Sony Tripod VCT50AV    0.52    the runner-up: what it would get if its match were not there

Rows are paired one to one, and then again without those pairs. The second round shows how false pairs score, and the
cut is where the first round's begin to outnumber them.

That needs two lists that overlap. Within one list, the nearest rows are mostly sister models or namesakes. So there,
and where few rows seem to have a match, the words must agree too.
"""

import itertools
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from merge_pipeline.columns import groups, lookup, pairs
from merge_pipeline.columns.arrays import NONE, Floats, Ints, Mask
from merge_pipeline.columns.loops import loop
from merge_pipeline.fields.words import extra_words
from merge_pipeline.matching.similar.compared_field import DIFFER
from merge_pipeline.matching.similar.rows import COMMON_SHARE, ComparedRows
from merge_pipeline.matching.similar.scorer import CHANCE, DOUBTFUL, held_back, means, probability, with_held_back
from merge_pipeline.spec.weights import TextWeights

RIVALS = "(the next best rows)"
_RIVALS_SHARE = 0.5  # of their cosine, that is taken off a pair's
_BITS_PER_COSINE = 25  # so 0.1 above the cut is a probability of 0.85
_CUTS = np.arange(0.1, 0.96, 0.01)
_USUAL_CUT, _PULL = 0.7, 20  # a cut that is 0.1 from the usual one must win two more pairs
_LEAST_CUT_IF_ALL_FALSE = 0.5  # the fewer rows have a match, the less a weak pair is believed
_LEAST_CUT_IN_ONE_SOURCE = 0.6
LEAST_TRUE_SHARE = 0.15  # of the rows' best pairs. Less may be noise
_FEWEST_PAIRS = 20  # to estimate that share from
_FALSE_PAIRS_WEIGHT = 1.5  # a pair that is as likely false as true is still joined, which is best for F1
ODDS_AT_THE_CUT = _FALSE_PAIRS_WEIGHT - 1  # that a pair there is true


@dataclass(frozen=True)
class Rivals:
    """For each row and each other source, the row's two nearest there."""

    contest: Ints  # the row and the source, as one number
    best: Ints
    best_cosine: Floats
    second_cosine: Floats

    @classmethod
    def among(cls, rows: ComparedRows, left: Ints, right: Ints, cosine: Floats | None = None) -> "Rivals":
        cosine = rows.vectors.cosine(left, right) if cosine is None else cosine
        is_across = np.tile(rows.source[left] != rows.source[right], 2)
        row, partner, cosine = (np.append(*two)[is_across] for two in ((left, right), (right, left), (cosine, cosine)))
        in_order = np.lexsort((-cosine, contest := _contest(rows, row, partner)))
        contests, first = np.unique(contest[in_order], return_index=True)
        is_second = np.append(contest[in_order], NONE)[first + 1] == contests
        cosine = np.append(cosine[in_order], 0)
        return cls(contests, partner[in_order][first], cosine[first], cosine[first + 1] * is_second)

    def within(self, chosen: Ints) -> "Rivals":
        """Of these rows, which are in rising order, numbered by their positions among them."""
        row = lookup.index_in(self.contest >> 32, chosen.astype(np.int64))
        kept = np.flatnonzero(row != NONE)
        contest = (row[kept].astype(np.int64) << 32) + self.contest[kept] % (1 << 32)
        best = lookup.index_in(self.best[kept].astype(np.int64), chosen.astype(np.int64))
        return Rivals(contest, best, self.best_cosine[kept], self.second_cosine[kept])

    def of(self, rows: ComparedRows, left: Ints, right: Ints) -> Floats:
        """The mean cosine of the best other choice that each of the two has. Rows that are the same have none."""

        def other_choice(row: Ints, partner: Ints) -> Floats:
            found = lookup.index_in(_contest(rows, row, partner), self.contest)
            is_best = np.append(self.best, NONE)[found] == partner
            return np.where(is_best, np.append(self.second_cosine, 0)[found], np.append(self.best_cosine, 0)[found])

        return ~rows.are_identical(left, right) * (other_choice(left, right) + other_choice(right, left)) / 2


@dataclass(frozen=True)
class TextScorer:
    rows: ComparedRows
    rivals: Rivals
    weights: TextWeights
    min_fields: int
    cut: float = 0

    def strengths(self, left: Ints, right: Ints) -> Floats:
        """With several sources, close rows of one are sister models, unless they are the same to the letter."""
        rows = self.rows
        standing = rows.vectors.cosine(left, right) - _RIVALS_SHARE * self.rivals.of(rows, left, right)
        strengths = _BITS_PER_COSINE * (standing - self.weights.cut)
        are_sisters = (rows.source[left] == rows.source[right]) & (left != right)
        strengths[are_sisters & rows.has_several_sources] = -np.inf
        strengths = held_back(strengths, self._contradict(left, right, strengths))
        have_titles = (rows.title.codes[left] != NONE) & (rows.title.codes[right] != NONE)
        return np.where(have_titles & (rows.shared_fields(left, right) >= self.min_fields), strengths, np.nan)

    def _contradict(self, left: Ints, right: Ints, strengths: Floats) -> Mask:
        """It is asked only of the pairs that would otherwise be joined."""
        rows = self.rows
        is_asked = strengths > DOUBTFUL
        left = left[is_asked]
        right = right[is_asked]
        differ = rows.are_ruled_out(left, right)
        if self.weights.words_must_agree:
            differ |= np.array(list(map(self._tell_apart, rows.words(left), rows.words(right))), bool)
            differ |= (rows.agreements(left, right, rows.levels(left, right)) == DIFFER).any(axis=0)
        is_asked[is_asked] = differ
        return is_asked

    def _tell_apart(self, ours: list[str], theirs: list[str]) -> bool:
        """Whether each has a word that the other lacks, or one has a rare word more."""
        more = extra_words(ours, theirs), extra_words(theirs, ours)
        return all(more) or not self._common_words.issuperset(itertools.chain(*more))

    @cached_property
    def _common_words(self) -> set[str]:
        return {word for word, count in self.rows.word_counts.items() if count >= COMMON_SHARE * self.rows.day_count}

    def linkage(self, strengths: Floats, meeting: Ints, count: int) -> Floats:
        return means(np.where(strengths == DOUBTFUL, -np.inf, strengths), meeting, count)

    def scores(self, strengths: Floats) -> Floats:
        return probability(strengths)

    def parts(self, left: Ints, right: Ints) -> dict[str, Floats]:
        """A shared token counts for the first field in which the left row has it."""
        rows = self.rows
        vectors = self.rows.vectors
        so_far = [
            vectors.shared_weight(rows.tokens(n + 1), left, vectors.tokens, right) for n in range(len(rows.fields))
        ]
        cosines = np.diff(so_far, axis=0, prepend=0) / vectors.length[left] / vectors.length[right]
        parts = {field.name: cosine for field, cosine in zip(rows.fields, cosines, strict=True)}
        parts |= {
            RIVALS: -_RIVALS_SHARE * self.rivals.of(rows, left, right),
            CHANCE: np.full(len(left), -self.weights.cut),
        }
        parts = {name: _BITS_PER_COSINE * part for name, part in parts.items()}
        return with_held_back(parts, self._contradict(left, right, np.sum(list(parts.values()), axis=0)))


def learn_cut(rows: ComparedRows, left: Ints, right: Ints) -> tuple[TextWeights, float]:
    """From candidate pairs. Also gives the share of the rows' best pairs that seem to be true."""
    cosine = rows.vectors.cosine(left, right)
    rounds = []
    for _ in range(3):
        is_made, standing = _round(rows, left, right, cosine)
        left = left[~is_made]
        right = right[~is_made]
        cosine = cosine[~is_made]
        rounds.append(standing)
    first = rounds[0]
    false_share, false_ones = _false_pairs(*rounds)
    above, false_above = (len(some) - np.searchsorted(np.sort(some), _CUTS) for some in (first, false_ones))
    usual = _USUAL_CUT - (_RIVALS_SHARE * np.median(false_ones) if rows.has_several_sources and len(false_ones) else 0)
    gain = above - _FALSE_PAIRS_WEIGHT * false_share * false_above - _PULL * np.abs(_CUTS - usual)
    cut = max(_CUTS[gain.argmax()], _LEAST_CUT_IF_ALL_FALSE * false_share)
    true_share = 1 - false_share * len(false_ones) / max(len(first), 1)
    if not rows.has_several_sources:
        return TextWeights(cut=round(max(cut, _LEAST_CUT_IN_ONE_SOURCE), 2), words_must_agree=True), true_share
    is_unproven = true_share < LEAST_TRUE_SHARE or len(first) < _FEWEST_PAIRS
    return TextWeights(cut=round(cut, 2), words_must_agree=bool(is_unproven)), true_share


def _false_pairs(first: Floats, second: Floats, third: Floats) -> tuple[float, Floats]:
    """How many of the first round's pairs are false, as a share of the second's, and how those stand out.

    Hardly any true pair is as low as the middle of the false ones, so the pairs below that are half of them. Where
    neither row has a match, their first round is a step above their second, as the second is above the third. Without
    that step, two unrelated lists would seem to have matches.
    """
    if not len(second):
        return 1, second
    step = 2 * max(np.median(second) - np.median(third), 0) if len(third) else 0
    share = 0.0
    false_ones = second
    for _ in range(10):
        false_ones = second + step * share**2
        share = min(1, (np.count_nonzero(first <= np.median(false_ones)) + 1) / (len(second) / 2 + 1))
    return share, false_ones


def _round(rows: ComparedRows, left: Ints, right: Ints, cosine: Floats) -> tuple[Mask, Floats]:
    """The pairs that are made one to one, best first, and how far those stand out."""
    standing = cosine - _RIVALS_SHARE * Rivals.among(rows, left, right, cosine).of(rows, left, right)
    places = pairs.numbered(np.append(left, right), np.append(rows.source[right], rows.source[left]))[0]
    is_made = np.zeros(len(left), bool)
    _pair_off(
        np.argsort(-standing, kind="stable"),
        places[: len(left)],
        places[len(left) :],
        np.zeros(groups.size(places), bool),
        is_made,
    )
    return is_made, standing[is_made]


def _contest(rows: ComparedRows, row: Ints, partner: Ints) -> Ints:
    return (row.astype(np.int64) << 32) + rows.source[partner]


@loop
def _pair_off(in_turn: Ints, left: Ints, right: Ints, is_taken: Mask, is_made: Mask) -> None:
    for pair in in_turn:
        if not is_taken[left[pair]] and not is_taken[right[pair]]:
            is_taken[left[pair]] = is_taken[right[pair]] = is_made[pair] = True
