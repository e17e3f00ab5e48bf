"""Noticing when the pairs that the weights favour are relatives, and not duplicates.

    given     family   born         street
    Rebekah   Holm     1954-09-04   12 Mill Lane
    Nicola    Holm     1998-10-28   12 Mill Lane

In a list of households, such pairs are the commonest that agree on anything. Expectation maximisation takes them for
the matches, and concludes that given names and birth dates do not matter. But those fields were named because they tell
entities apart. So where a source's likely pairs hardly ever agree on a field, or often differ on two at once and seldom
on just one of them, those fields *part relatives*. So does a field on which they agree far less than the pairs across
sources do. A pair that differs on such fields is left to a steward.
"""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from merge_pipeline.columns.arrays import Floats, Ints, Mask
from merge_pipeline.fields.comparing import LEVELS
from merge_pipeline.matching.similar.by_text import contradict
from merge_pipeline.matching.similar.rows import EQUAL, NO_VALUE, ComparedField, ComparedRows
from merge_pipeline.spec.weights import Relatives

_LEAST_LEVEL_TO_AGREE = LEVELS.index("alike")
_HARDLY_EVER = 0.15
_OFTEN = 0.3
_FEW_PAIRS = 5  # across sources. More can show that two sources write a field differently
_PAIRS_LOOKED_AT = 20_000
_DIFFER = -1
_UNKNOWN = 0
_AGREE = 1


def find_relatives(rows: ComparedRows, left: Ints, right: Ints, all_pairs: Floats) -> Iterator[Relatives]:
    """From the pairs that are likely matches. `all_pairs` counts those within a source, and those across."""
    stride = len(left) // _PAIRS_LOOKED_AT + 1
    left = left[::stride]
    right = right[::stride]
    is_across = rows.source[left] != rows.source[right]
    are_few = bool(np.count_nonzero(is_across) <= _FEW_PAIRS)
    agreements = {field.name: _agreement(field, left, right) for field in rows.fields}
    for fields in _parting_fields(agreements, is_across & (not are_few)):
        within, across = np.bincount(is_across[_differ([agreements[name] for name in fields])], minlength=2)
        # Relatives meet across sources as often as within one. If far more differ so there, those are matches.
        relatives_across = within * all_pairs[1] / all_pairs[0]
        yield Relatives(differ_on=fields, across_sources=are_few or bool(relatives_across >= across / 2))


def are_relatives(rows: ComparedRows, relatives: Sequence[Relatives], left: Ints, right: Ints) -> Mask:
    found = np.zeros(len(left), bool)
    for one in relatives:
        agreements = [_agreement(field, left, right) for field in rows.fields if field.name in one.differ_on]
        found |= _differ(agreements) & (one.across_sources | (rows.source[left] == rows.source[right]))
    return found


def _agreement(field: ComparedField, left: Ints, right: Ints) -> Ints:
    """Two names with a long family name are alike letter by letter, and so are two years. Their words are compared."""
    levels = field.levels(left, right)
    agreement = np.select([levels == NO_VALUE, levels >= _LEAST_LEVEL_TO_AGREE], [_UNKNOWN, _AGREE], _DIFFER)
    if field.has_several_words or field.is_short:
        alike = np.flatnonzero((agreement == _AGREE) & (levels != EQUAL))
        ours, theirs = (field.strings[field.codes[side[alike]]] for side in (left, right))
        agreement[alike] = np.where(list(map(contradict, ours, theirs)), _DIFFER, _AGREE)
    return agreement


def _differ(agreements: list[Ints]) -> Mask:
    """On one of the fields, while they agree on none."""
    return (np.min(agreements, axis=0) == _DIFFER) & (np.max(agreements, axis=0) != _AGREE)


def _parting_fields(agreements: dict[str, Ints], is_across: Mask) -> Iterator[tuple[str, ...]]:
    others = {}
    for name, agreement in agreements.items():
        least = max(_HARDLY_EVER, _share_agreeing(agreement[is_across]) / 2)
        if _share_agreeing(agreement[~is_across]) < least:
            yield (name,)
        else:
            others[name] = agreement[~is_across]
    for one, other in itertools.combinations(others, 2):
        on_both = np.count_nonzero((others[one] == _DIFFER) & (others[other] == _DIFFER))
        on_one = np.count_nonzero(others[one] * others[other] == _DIFFER * _AGREE)
        if on_both > _OFTEN * len(others[one]) and on_one < on_both / 2:
            yield one, other


def _share_agreeing(agreement: Ints) -> float:
    """NaN, which is neither less nor more than any share, if no pair has the field."""
    return np.count_nonzero(agreement == _AGREE) / (np.count_nonzero(agreement != _UNKNOWN) or np.nan)
