"""Grouping by integer codes, without sorting. A code of NONE is an empty value."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from merge_pipeline.columns.arrays import NONE, Ints, Mask, as_int32, in_parallel, spans
from merge_pipeline.columns.loops import inner, loop
from merge_pipeline.columns.prefetching import AHEAD, prefetch
from merge_pipeline.columns.taking import take_flags

_DIGIT_BITS = 8
_LAST_DIGIT = (1 << _DIGIT_BITS) - 1


def size(*codes: Ints) -> int:
    return max(int(some.max(initial=NONE)) for some in codes) + 1


def tally(codes: Ints, length: int) -> Ints:
    """How often each code occurs. One more entry, of zero, makes `tally(...)[NONE]` answer for an empty value."""
    return np.bincount(codes[codes != NONE], minlength=length + 1)


def among(codes: Ints, others: Ints) -> Mask:
    """For each code, whether it is one of the others. NONE never is."""
    return take_flags(marked(others, size(codes, others)), codes)


def marked(codes: Ints, length: int) -> Mask:
    """For each code below `length`, whether it occurs."""
    is_seen = np.zeros(length + 1, bool)
    _mark(as_int32(codes), is_seen)
    return is_seen[:length]


def least(group: Ints, values: NDArray[Any], count: int, default: Any) -> NDArray[Any]:
    result = np.full(count, default, values.dtype)
    np.minimum.at(result, group, values)
    return result


def greatest(group: Ints, values: NDArray[Any], count: int, default: Any) -> NDArray[Any]:
    result = np.full(count, default, values.dtype)
    np.maximum.at(result, group, values)
    return result


def first(group: Ints, rows: Ints, count: int) -> Ints:
    """The lowest of `rows` in each group, or NONE."""
    beyond = np.iinfo(rows.dtype).max
    result = least(group, rows, count, beyond)
    result[result == beyond] = NONE
    return result


def argmin(group: Ints, values: Ints, count: int) -> Ints:
    """The position of each group's least value, or NONE. The first wins a tie, and the group NONE is left out."""
    best = np.full(count, NONE, np.int32)
    _find_least(as_int32(group), values.astype(np.int64, copy=False), np.full(count, np.iinfo(np.int64).max), best)
    return best


def varies(group: Ints, codes: Ints, count: int) -> Mask:
    """Whether each group holds two different values. A row of the group NONE is passed over."""
    has_two = np.zeros(count, bool)
    _find_second_values(as_int32(group), as_int32(codes), np.full(count, NONE, np.int32), has_two)
    return has_two


def renumber(codes: Ints) -> tuple[Ints, Ints]:
    """Codes 0, 1, 2... in order of appearance, and the position at which each first appears. No code is NONE."""
    new_codes = np.empty(len(codes), np.int32)
    first_positions = np.empty(len(codes), np.int32)
    count = _number_by_appearance(as_int32(codes), np.full(size(codes), NONE, np.int32), new_codes, first_positions)
    return new_codes, first_positions[:count]


def join_sets(label: Ints, left: Ints, right: Ints) -> Ints:
    """Union-find. Each item's label is the lowest item of its set, before and after each pair is made one set."""
    parent = label.astype(np.int32)
    _join_pairs(parent, as_int32(left), as_int32(right))
    return parent


def sort_by(codes: Ints, positions: Ints | None = None) -> tuple[Ints, Ints]:
    """The positions, by default from 0, in a stable order by code, and the codes in that order. No code is NONE."""
    codes = as_int32(codes)
    positions = np.arange(len(codes), dtype=np.int32) if positions is None else as_int32(positions)
    if (codes[1:] >= codes[:-1]).all():
        return positions, codes
    for shift in range(0, size(codes).bit_length(), _DIGIT_BITS):
        positions, codes = _sort_by_digit(codes, positions, shift)
    return positions, codes


def _sort_by_digit(codes: Ints, positions: Ints, shift: int) -> tuple[Ints, Ints]:
    """One pass of a radix sort: count each digit, and then put each row behind the earlier ones with its digit."""
    parts = spans(len(codes))
    counts = np.zeros((len(parts), 1 << _DIGIT_BITS), np.int64)
    in_parallel(lambda n: _count_digits(codes[parts[n]], shift, counts[n]), range(len(parts)), len(codes))
    starts = np.ascontiguousarray(np.cumsum(counts.T).reshape(-1, len(parts)).T) - counts
    sorted_codes = np.empty_like(codes)
    sorted_positions = np.empty_like(positions)

    def deal(n: int) -> None:
        _deal_by_digit(codes[parts[n]], positions[parts[n]], shift, starts[n], sorted_codes, sorted_positions)

    in_parallel(deal, range(len(parts)), len(codes))
    return sorted_positions, sorted_codes


def spread(counts: Ints) -> tuple[Ints, Ints]:
    """Each position as many times as its count, beside 0, 1, 2... for each."""
    which = np.repeat(np.arange(len(counts)), counts)
    return which, np.arange(len(which)) - (np.cumsum(counts) - counts)[which]


@loop
def _mark(codes: Ints, is_seen: Mask) -> None:
    """`is_seen` has a spare last entry, for NONE."""
    for code in codes:
        is_seen[code] = True


@loop
def _find_least(group: Ints, values: Ints, lowest: Ints, best: Ints) -> None:
    for row in range(len(group)):
        prefetch(lowest, group[min(row + AHEAD, len(group) - 1)])
        if group[row] != NONE and values[row] < lowest[group[row]]:
            lowest[group[row]] = values[row]
            best[group[row]] = row


@loop
def _find_second_values(group: Ints, codes: Ints, first_code: Ints, has_two: Mask) -> None:
    for row in range(len(group)):
        prefetch(first_code, group[min(row + AHEAD, len(group) - 1)])
        if codes[row] == NONE or group[row] == NONE:
            continue
        if first_code[group[row]] == NONE:
            first_code[group[row]] = codes[row]
        elif first_code[group[row]] != codes[row]:
            has_two[group[row]] = True


@loop
def _number_by_appearance(codes: Ints, number_of: Ints, new_codes: Ints, first_positions: Ints) -> int:
    count = 0
    for row in range(len(codes)):
        prefetch(number_of, codes[min(row + AHEAD, len(codes) - 1)])
        if number_of[codes[row]] == NONE:
            number_of[codes[row]] = count
            first_positions[count] = row
            count += 1
        new_codes[row] = number_of[codes[row]]
    return count


@inner
def _root(parent: Ints, item: int) -> int:
    while parent[item] != item:
        parent[item] = parent[parent[item]]  # which halves the path for the next search
        item = parent[item]
    return item


@loop
def _join_pairs(parent: Ints, left: Ints, right: Ints) -> None:
    for pair in range(len(left)):
        one = _root(parent, left[pair])
        other = _root(parent, right[pair])
        parent[max(one, other)] = min(one, other)
    for item in range(len(parent)):  # a parent is lower than its child, so it has its root already
        parent[item] = parent[parent[item]]


@loop
def _count_digits(codes: Ints, shift: int, counts: Ints) -> None:
    for row in range(len(codes)):
        counts[(codes[row] >> shift) & _LAST_DIGIT] += 1


@loop
def _deal_by_digit(
    codes: Ints, positions: Ints, shift: int, starts: Ints, sorted_codes: Ints, sorted_positions: Ints
) -> None:
    for row in range(len(codes)):
        digit = (codes[row] >> shift) & _LAST_DIGIT
        sorted_codes[starts[digit]] = codes[row]
        sorted_positions[starts[digit]] = positions[row]
        starts[digit] += 1
