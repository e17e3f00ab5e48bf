"""Telling duplicates from the strangers that look like them, such as housemates and neighbours.

A pair's *pattern* is the set of fields on which it differs. Weights that are learned for each field alone take a
household for one person, since a family name, a street and a phone all agree. What gives it away is how often that
pattern occurs:

    differ on          within a source   across sources   strangers among those
    nothing            0                 90               none
    street             0                 10               none
    given name, born   800               790              all

Two things say how many of a pattern's pairs are strangers:

- **A budget.** Duplicates that differ on a field are rarer than those that differ on none. Within a source, each field
  that differs halves the duplicates that a pattern may claim, or does what its type says. A `unique` source has none.
- **A control.** Strangers look alike across two sources as often as within one. So the strangers within, scaled by the
  number of pairs, are those to expect across. A pattern that is far commoner than that is real, whatever its
  budget.

No pair is more likely than its pattern's share of true pairs. One with an empty field could have either pattern, so its
share is that of all the patterns that it could have.
"""

import itertools
from collections.abc import Sequence

import numpy as np

from merge_pipeline.columns import encoding, groups
from merge_pipeline.columns.arrays import NONE, Floats, Ints, Mask
from merge_pipeline.matching.similar.compared_field import AGREE, DIFFER, UNKNOWN
from merge_pipeline.matching.similar.rows import ComparedRows
from merge_pipeline.spec.weights import Pattern, Relatives

_SLACK = 2
_FAR_COMMONER = 3  # times as common as in the control, and by that many pairs


def count_patterns(
    rows: ComparedRows, left: Ints, right: Ints, agreements: Ints, unique: Ints, weight: float
) -> list[Pattern]:
    """From the pairs that the weights find likely. Each stands for `weight` pairs."""
    differs = (agreements == DIFFER).any(axis=0)
    is_free = ~_have_their_match(rows, left[~differs], right[~differs], unique)
    is_counted = ~differs | (is_free[left] & is_free[right])
    is_across = rows.source[left] != rows.source[right]
    is_in_a_unique_source = ~is_across & (unique[left] != NONE) & (unique[right] != NONE)
    differ, pattern = _distinct_columns(agreements == DIFFER)

    def count(is_chosen: Mask) -> Floats:
        return np.bincount(pattern[is_chosen & is_counted], minlength=differ.shape[1]) * np.float64(weight)

    across = count(is_across)
    within = count(~is_across)
    known_strangers = count(is_in_a_unique_source)
    strangers = known_strangers + _strangers_by_budget(rows, differ, within - known_strangers)
    pairs_within, pairs_across = pair_counts(rows.source[is_free])
    strangers_across = _strangers_by_control(rows, differ, across, strangers * pairs_across / max(pairs_within, 1))
    return [
        Pattern(
            differ_on=tuple(field.name for field in itertools.compress(rows.fields, differ[:, i])),
            within_a_source=(round(within[i], 1), round(strangers[i], 1)),
            across_sources=(round(across[i], 1), round(strangers_across[i], 1)),
        )
        for i in range(differ.shape[1])
    ]


def _distinct_columns(flags: Mask) -> tuple[Mask, Ints]:
    """As `np.unique`, which is slow on many columns."""
    number, first = groups.renumber(encoding.combine(list(flags.astype(np.int32))))
    distinct, place = np.unique(flags[:, first], axis=1, return_inverse=True)
    return distinct, place.ravel()[number]


def _have_their_match(rows: ComparedRows, left: Ints, right: Ints, unique: Ints) -> Mask:
    """For each row, from the pairs that differ on nothing. In two unique lists, such a row can join no other."""
    is_one_to_one = (unique != NONE).all() and groups.size(rows.source) == 2
    is_match = (rows.source[left] != rows.source[right]) & is_one_to_one
    return groups.marked(np.append(left[is_match], right[is_match]), rows.count)


def _strangers_by_budget(rows: ComparedRows, differ: Mask, counts: Floats) -> Floats:
    is_whereabouts = rows.is_whereabouts
    too_many = counts - _budget(rows, differ, counts, is_whereabouts)
    # The fields that the commonest strangers share, such as a household's, also change together.
    is_shared = ~differ[:, too_many.argmax()] if (too_many > counts / 2).any() else is_whereabouts
    budget = _budget(rows, differ, counts, is_whereabouts | is_shared)
    # A budget is rough, so a pattern that is only somewhat over it is not condemned for all of that.
    return np.maximum(counts - budget, 0) * np.where(counts > _SLACK * budget, 1, 1 / _SLACK)


def _strangers_by_control(rows: ComparedRows, differ: Mask, counts: Floats, control: Floats) -> Floats:
    """A few pairs more than the control may be chance, and twice as many may be households that the lists split."""
    over_budget = np.maximum(counts - _budget(rows, differ, counts, rows.is_whereabouts), 0)
    unproven = np.where(counts < _FAR_COMMONER * control, over_budget, np.minimum(over_budget, _FAR_COMMONER))
    return np.minimum(control + unproven, counts)


def _budget(rows: ComparedRows, differ: Mask, counts: Floats, change_together: Mask) -> Floats:
    """The most duplicates that each pattern may have. The fields that change together count as one.

    Two changes are seldom made at once. So where several fields differ, each can also be no commoner than it is alone,
    give or take a factor.
    """
    rates = np.array([field.kind.change_rate for field in rows.fields])
    changes = [*differ[~change_together], differ[change_together].any(axis=0)]
    of_together = np.where(differ[change_together].T, rates[change_together], 1).min(axis=1, initial=1)
    change_count = np.sum(changes, axis=0)
    unchanged = counts[change_count == 0].sum() + 1
    budget = np.full(len(counts), unchanged)
    for has_it, rate in zip(changes, [*rates[~change_together], of_together], strict=True):
        alone = _SLACK * (counts[has_it & (change_count == 1)].sum() + 1) / unchanged
        budget *= np.where(has_it, np.where(change_count > 1, np.minimum(rate, alone), rate), 1)
    return budget


def true_shares(rows: ComparedRows, patterns: Sequence[Pattern], is_across: Mask, agreements: Ints) -> Floats:
    """For each pair, the share of those like it that are one entity."""
    differ = np.array([[field.name in one.differ_on for one in patterns] for field in rows.fields], bool)
    counts = np.array([(one.within_a_source, one.across_sources) for one in patterns]).reshape(-1, 2, 2)
    kind = encoding.combine([is_across.astype(np.int32), *(agreements.astype(np.int32) - DIFFER)])
    kind, first = groups.renumber(kind)
    shares = np.ones(len(first))
    for number, pair in enumerate(first.tolist()):
        known = agreements[:, pair] != UNKNOWN
        could_be = (differ[known] == (agreements[known, pair] == DIFFER)[:, None]).all(axis=0)
        total, strangers = counts[could_be, int(is_across[pair])].sum(axis=0)
        shares[number] = 1 - strangers / total if total else 1
    return shares[kind]


def are_frozen_relatives(rows: ComparedRows, relatives: Sequence[Relatives], is_across: Mask, agreements: Ints) -> Mask:
    """By a model that version 0.2 froze: whether each pair differs on one of a set of fields, and agrees on none."""
    found = np.zeros(len(is_across), bool)
    for one in relatives:
        own = agreements[[field.name in one.differ_on for field in rows.fields]]
        found |= (own == DIFFER).any(axis=0) & (own != AGREE).all(axis=0) & (one.across_sources | ~is_across)
    return found


def pair_counts(source: Ints) -> tuple[float, float]:
    """Of all pairs of rows, those within a source and those across."""
    sizes = np.bincount(source).astype(np.float64)
    within = float((sizes * (sizes - 1) / 2).sum())
    return within, len(source) * (len(source) - 1) / 2 - within
