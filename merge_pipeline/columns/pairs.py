"""Lists of pairs, as two arrays of the same length."""

import numpy as np

from merge_pipeline.columns import encoding, groups
from merge_pipeline.columns.arrays import Hashes, Ints, Mask
from merge_pipeline.errors import MergeError

MOST_PAIRS = 100_000_000


def with_equal_codes(ours: Ints, theirs: Ints) -> tuple[Ints, Ints]:
    """Every pair of positions whose codes are equal and not NONE, in the order of `ours`.

    ours [7, 3] and theirs [3, 7, 7] give (0, 1), (0, 2) and (1, 0).
    """
    wanted = np.flatnonzero(groups.among(theirs, ours))
    in_order, codes = groups.sort_by(theirs[wanted], wanted)
    sizes = groups.tally(codes, groups.size(ours))
    if sizes[ours].sum() > MOST_PAIRS:
        raise MergeError(
            f"over {MOST_PAIRS:,} pairs of rows share a key, which is too many to compare one by one. Some value is "
            "probably a placeholder: list it in its field's `placeholders` or `null_values`."
        )
    left, offset = groups.spread(sizes[ours])
    return left, in_order[(np.cumsum(sizes) - sizes)[ours[left]] + offset]


def within_groups(group: Ints) -> tuple[Ints, Ints]:
    """Every two positions with the same code, the lower first."""
    left, right = with_equal_codes(group, group)
    return left[left < right], right[left < right]


def numbered(left: Ints, right: Ints) -> tuple[Ints, Ints]:
    """A number for each pair that is equal for equal pairs, and the position at which each first appears."""
    return groups.renumber(encoding.combine([left, right]))


def distinct(left: Ints, right: Ints) -> tuple[Ints, Ints]:
    _, first = numbered(left, right)
    return left[first], right[first]


def are_among(left: Ints, right: Ints, other_left: Ints, other_right: Ints) -> Mask:
    """For each pair, whether it is one of the others."""
    return np.isin((left.astype(np.int64) << 32) + right, (other_left.astype(np.int64) << 32) + other_right)


def first_between(one: Ints, other: Ints) -> Ints:
    """The position of the first pair between each two different codes, whichever way round it is."""
    apart = np.flatnonzero(one != other)
    return apart[numbered(np.minimum(one, other)[apart], np.maximum(one, other)[apart])[1]]


def unordered(left: Ints, right: Ints) -> Hashes:
    """One number for each pair, whichever of the two comes first."""
    return (np.minimum(left, right).astype(np.uint64) << np.uint64(32)) + np.maximum(left, right).astype(np.uint64)
