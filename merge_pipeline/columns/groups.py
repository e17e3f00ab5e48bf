"""Grouping by integer codes, without sorting. A code of -1 is an empty value."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from merge_pipeline.columns.arrays import TEXT, Hashes, Ints, Mask, filled, in_parallel, mask, whole
from merge_pipeline.columns.hashing import hash_values, mix

_SORT_FROM = 100_000
_PIECES = 32


def encode(column: pa.Array | NDArray[Any]) -> Ints:
    """A code for each value: equal values, equal codes. They are below the number of values, but may have gaps."""
    array = pa.array(column) if isinstance(column, np.ndarray) else whole(column)
    if pa.types.is_null(array.type):
        return np.full(len(array), -1, np.int32)
    if len(array) < _SORT_FROM or not (array.type == TEXT or pa.types.is_integer(array.type)):
        return pc.dictionary_encode(array).indices.fill_null(-1).to_numpy()
    # A hash table of millions misses the cache at every step. Sorting hashes is several times faster.
    rows = np.flatnonzero(filled(array)).astype(np.int32)
    values = array.drop_null()
    leader = first_with_same_hash(_hashes(values))
    followers = np.flatnonzero(leader != np.arange(len(leader), dtype=np.int32))

    def unlike_their_leader(some: Ints) -> Ints:
        return some[mask(pc.not_equal(values.take(some), values.take(leader[some])))]

    collided = np.concatenate(in_parallel(unlike_their_leader, np.array_split(followers, _PIECES)))
    if len(collided):
        code = pc.dictionary_encode(values.take(collided)).indices.to_numpy()
        leader[collided] = first(code, collided, size(code))[code]
    codes = np.full(len(array), -1, np.int32)
    codes[rows] = (np.cumsum(leader == np.arange(len(leader), dtype=np.int32), dtype=np.int32) - 1)[leader]
    return codes


def _hashes(values: pa.Array) -> Hashes:
    if values.type != TEXT:
        return mix(values.to_numpy().astype(np.uint64), 0)
    ends = np.linspace(0, len(values), _PIECES + 1, dtype=int)
    return np.concatenate(in_parallel(lambda i: hash_values(values[ends[i] : ends[i + 1]]), range(_PIECES)))


def first_with_same_hash(hashes: Hashes) -> Ints:
    """For each hash, the first position whose hash has the same upper bits. `hashes` is used up."""
    low = np.uint64((1 << max(len(hashes) - 1, 1).bit_length()) - 1)
    hashes = hashes if hashes.flags.writeable else hashes.copy()
    hashes &= ~low
    hashes |= np.arange(len(hashes), dtype=np.uint32)
    hashes.sort()
    position = (hashes & low).astype(np.int32)
    hashes &= ~low
    starts = np.flatnonzero(np.append(True, hashes[1:] != hashes[:-1])[: len(hashes)])
    leader = np.empty(len(hashes), np.int32)
    leader[position] = np.repeat(position[starts], np.diff(starts, append=len(hashes)))
    return leader


def join_sets(label: Ints, left: Ints, right: Ints) -> Ints:
    """Union-find on all pairs at once. Each set is labelled by its lowest member."""
    label = label.copy()
    while (apart := label[left] != label[right]).any():
        left, right = left[apart], right[apart]
        np.minimum.at(label, np.maximum(label[left], label[right]), np.minimum(label[left], label[right]))
        while not np.array_equal(shorter := label[label], label):
            label = shorter
    return label


def combine(codes: Sequence[Ints] | Ints) -> Ints:
    """One code for each tuple of codes, and -1 where any is -1."""
    combined = codes[0]
    for more in codes[1:]:
        pairs = combined.astype(np.int64) * size(more) + more
        combined = encode(pa.array(pairs, mask=(combined < 0) | (more < 0)))
    return combined


def size(*codes: Ints) -> int:
    return max(int(some.max(initial=-1)) for some in codes) + 1


def tally(codes: Ints, length: int) -> Ints:
    """How often each code occurs. One more entry, of zero, makes `tally(...)[-1]` answer for an empty value."""
    return np.bincount(codes[codes >= 0], minlength=length + 1)


def among(codes: Ints, others: Ints) -> Mask:
    seen = np.zeros(size(codes, others) + 1, bool)
    seen[others] = True
    seen[-1] = False
    return seen[codes]


def least(group: Ints, values: NDArray[Any], count: int, default: Any) -> NDArray[Any]:
    result = np.full(count, default, values.dtype)
    np.minimum.at(result, group, values)
    return result


def greatest(group: Ints, values: NDArray[Any], count: int, default: Any) -> NDArray[Any]:
    result = np.full(count, default, values.dtype)
    np.maximum.at(result, group, values)
    return result


def first(group: Ints, rows: Ints, count: int) -> Ints:
    """The lowest of `rows` in each group, or -1."""
    beyond = np.iinfo(rows.dtype).max
    result = least(group, rows, count, beyond)
    result[result == beyond] = -1
    return result


def argmin(group: Ints, values: Ints, count: int) -> Ints:
    """The position of each group's least value, or -1. The first wins a tie."""
    lowest = least(group, values, count, np.iinfo(values.dtype).max)
    positions = np.flatnonzero(values == lowest[group])
    return first(group[positions], positions, count)


def varies(group: Ints, codes: Ints, count: int) -> Mask:
    """Whether each group holds two different values."""
    held = codes >= 0
    group, codes = group[held], codes[held]
    some = np.empty(count, codes.dtype)
    some[group] = codes
    result = np.zeros(count, bool)
    result[group[codes != some[group]]] = True
    return result


def renumber(codes: Ints) -> tuple[Ints, Ints]:
    """Codes 0, 1, 2... in order of first appearance, and the position at which each first appears."""
    positions = np.arange(len(codes), dtype=np.int32)
    leader = first(codes, positions, size(codes))[codes]
    leads = leader == positions
    return (np.cumsum(leads, dtype=np.int32) - 1)[leader], np.flatnonzero(leads)


def place_among_equals(values: NDArray[Any]) -> Ints:
    """0 for a value's first appearance, 1 for its second, and so on."""
    place = np.zeros(len(values), np.int32)
    ordered = np.sort(values)
    repeated = ordered[1:][ordered[1:] == ordered[:-1]]
    if len(repeated):
        rows = np.flatnonzero(pc.is_in(pa.array(values), pa.array(repeated)).to_numpy(zero_copy_only=False))
        rows = rows[np.argsort(values[rows], kind="stable")]
        place[rows] = np.arange(len(rows)) - np.searchsorted(values[rows], values[rows])
    return place


def lists(group: Ints, values: pa.Array, count: int) -> pa.Array:
    """Each group's distinct values as a list, in order of first appearance."""
    pairs = combine([group, encode(values)])
    rows = np.flatnonzero(pairs >= 0)
    rows = rows[renumber(pairs[rows])[1]]
    rows = rows[np.argsort(group[rows], kind="stable")]
    offsets = np.concatenate([[0], np.cumsum(np.bincount(group[rows], minlength=count))])
    return pa.LargeListArray.from_arrays(offsets, values.take(rows))


def index_in(values: NDArray[Any] | pa.Array, others: NDArray[Any] | pa.Array) -> Ints:
    """Where each value first stands in `others`, or -1."""
    values, others = pa.array(values), pa.array(others)
    if len(values) * 4 < len(others):  # a hash table of the few stays in the processor's cache
        held = np.flatnonzero(mask(pc.is_in(others, values, skip_nulls=True)))
        return np.append(held, -1).astype(np.int32)[_index_in(values, others.take(held))]
    return _index_in(values, others)


def locate(hashes: Hashes, others: Hashes) -> Ints:
    """Where each hash stands in `others`, or -1. From one day to the next, most stand just where they stood."""
    shared = min(len(hashes), len(others))
    places = np.full(len(hashes), -1, np.int32)
    places[:shared] = np.where(hashes[:shared] == others[:shared], np.arange(shared, dtype=np.int32), -1)
    rest = np.flatnonzero(places < 0)
    if len(rest) > max(_SORT_FROM, len(others) // 4):  # then sorting is quicker than a hash table
        first = first_with_same_hash(np.append(others, hashes[rest]))[len(others) :]
        rest, first = rest[first < len(others)], first[first < len(others)]
        is_equal = others[first] == hashes[rest]
        places[rest[is_equal]] = first[is_equal]
        rest = rest[~is_equal]
    places[rest] = index_in(hashes[rest], others) if len(rest) else -1
    return places


def _index_in(values: pa.Array, others: pa.Array) -> Ints:
    return whole(pc.index_in(values, others, skip_nulls=True)).fill_null(-1).to_numpy()


def sort_by(codes: Ints) -> tuple[Ints, Ints]:
    """The positions in a stable order by code, and the codes in that order. NumPy sorts far faster than it argsorts."""
    packed = codes.astype(np.int64) << 32
    packed |= np.arange(len(codes), dtype=np.int32)
    packed.sort()
    return packed.astype(np.int32), (packed >> 32).astype(np.int32)


def spread(counts: Ints) -> tuple[Ints, Ints]:
    """Each position as many times as its count, beside 0, 1, 2... for each."""
    which = np.repeat(np.arange(len(counts)), counts)
    return which, np.arange(len(which)) - (np.cumsum(counts) - counts)[which]
