"""Which member of one merge is which member of another."""

from collections.abc import Collection

import numpy as np

from merge_pipeline.columns import groups, lookup
from merge_pipeline.columns.arrays import Hashes, Ints
from merge_pipeline.columns.hashing import hash_values, hash_word, mix
from merge_pipeline.members.layout import FILE, ROW, SNAPSHOT
from merge_pipeline.members.members import Members


def same_rows(old: Members, new: Members, with_same_files: Collection[str] = ()) -> Ints:
    """For each old member, the new one that it goes on in, or -1.

    A row is known by its origin. A late file or an edited spec changes origins, but not where a row stands in its
    snapshot, so that counts first. `with_same_files` names the sources whose snapshots are the same in both merges.
    """
    by_origin = lookup.locate(old.origin, new.origin)
    if _snapshots(old).isdisjoint(_snapshots(new)):
        return by_origin
    old_file = snapshot_hashes(old)
    new_file = snapshot_hashes(new)
    old_place = mix(old_file, old.numbers(ROW))
    new_place = mix(new_file, new.numbers(ROW))
    same = np.where(np.append(new_place, np.uint64(0))[by_origin] == old_place, by_origin, -1)

    def unpaired() -> tuple[Ints, Ints]:
        """Those of a snapshot that the other side has unpaired rows of too."""
        ours = np.flatnonzero(same < 0)
        theirs = np.flatnonzero(~groups.marked(same, new.count))
        shared = np.intersect1d(_distinct(old_file[ours]), _distinct(new_file[theirs]))
        return ours[np.isin(old_file[ours], shared)], theirs[np.isin(new_file[theirs], shared)]

    def pair(ours: Ints, theirs: Ints, columns: Collection[str]) -> None:
        if len(ours) and columns:
            hashes = (_with_values(old, ours, old_place, columns), _with_values(new, theirs, new_place, columns))
            same[ours] = np.append(theirs, -1)[lookup.index_in(*hashes)]

    # A corrected file may have another row in the same place, so the values must agree, and enough of them.
    comparable = [field for field in old.fields if old.stored_types(field) == new.stored_types(field)]
    pair(*unpaired(), comparable if len(comparable) * 2 > len(old.fields) else [])
    is_open = (same < 0) & ~groups.among(by_origin, same)
    same[is_open] = by_origin[is_open]
    ours, theirs = unpaired()
    pair(ours[np.isin(np.array(list(old.sources))[old.source[ours]], list(with_same_files))], theirs, [FILE])
    return same


def snapshot_hashes(members: Members) -> Hashes:
    """Equal for the rows of one snapshot of one source."""
    names = np.array([hash_word(name) for name in members.sources], np.uint64)
    return mix(names[members.source], members.numbers(SNAPSHOT))


def _snapshots(members: Members) -> set[tuple[str, int]]:
    """Those that have a member, by source and date."""
    dates = members.numbers(SNAPSHOT)
    return {(name, date) for name, span in members.spans.items() for date in _distinct(dates[span]).tolist()}


def _distinct(numbers: np.ndarray) -> np.ndarray:
    """A snapshot's rows mostly stand together, so only the start of each run needs sorting."""
    return np.unique(numbers[np.append(True, numbers[1:] != numbers[:-1])[: len(numbers)]])


def _with_values(members: Members, rows: Ints, places: Hashes, columns: Collection[str]) -> Hashes:
    hashes = places[rows]
    for name in columns:
        hashes = mix(hashes, hash_values(members.column(name).take(rows)))
    return hashes
