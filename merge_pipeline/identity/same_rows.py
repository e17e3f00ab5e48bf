"""Which member of one merge is which member of another."""

import functools
from collections.abc import Collection

import numpy as np

from merge_pipeline.columns import groups, lookup
from merge_pipeline.columns.arrays import NONE, Hashes, Ints, Mask
from merge_pipeline.columns.hashing import hash_values, hash_word, mix
from merge_pipeline.identity.keyed import Keyed
from merge_pipeline.records.tables import FILE, ROW, SNAPSHOT, SOURCE
from merge_pipeline.sources.carrying.earlier import FEWEST_VALUES, bare_hashes
from merge_pipeline.sources.members import Members


def same_rows(old: Keyed, new: Keyed, with_same_files: Collection[str] = ()) -> Ints:
    """For each old member, the new one that it goes on in, or NONE.

    `with_same_files` names the sources whose snapshots are the same in both merges.
    """
    same = by_origin_and_place(old.members, new.members, with_same_files)
    _by_source_id(old, new, same)
    _by_corrected_file(old, new, same)
    _past_a_new_holder(old, new, same)
    _without_another_subject(old, new, same)
    return same


def by_origin_and_place(old: Members, new: Members, with_same_files: Collection[str] = ()) -> Ints:
    """A late file or an edited spec changes origins, but not where a row stands in its snapshot. So that goes first."""
    by_origin = lookup.locate(old.origin, new.origin)
    if _snapshots(old).isdisjoint(_snapshots(new)):
        return by_origin
    old_file = _snapshot_hashes(old)
    new_file = _snapshot_hashes(new)
    old_place = mix(old_file, old.numbers(ROW))
    new_place = mix(new_file, new.numbers(ROW))
    same = np.where(np.append(new_place, np.uint64(0))[by_origin] == old_place, by_origin, -1)

    def unpaired() -> tuple[Ints, Ints]:
        """Those of a snapshot that the other side has unpaired rows of too."""
        ours, theirs = _unpaired(same, new)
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


def _by_source_id(old: Keyed, new: Keyed, same: Ints) -> None:
    """An older file that comes late gives a row another origin. Its id stays, even where its keys have changed."""
    for name, field in new.id_fields.items() if (same == NONE).any() else ():
        if name in old.members.sources:
            ours, theirs = _unpaired(same, new.members)
            ours, our_ids = _ids_in(old, name, field, ours)
            theirs, their_ids = _ids_in(new, name, field, theirs)
            _pair_lone_equals(same, ours, our_ids, theirs, their_ids)


def _ids_in(merge: Keyed, source: str, field: str, members: Ints) -> tuple[Ints, Hashes]:
    span = merge.members.spans[source]
    members = members[(members >= span.start) & (members < span.stop)]
    few = merge.members.only_columns([field, SOURCE]).take(members)
    ids = hash_values(few.column(field))
    return members, mix(ids, hash_values(few.column(SOURCE))) * (ids != 0)


def _by_corrected_file(old: Keyed, new: Keyed, same: Ints) -> None:
    """A file that is sent again may correct a higher key. The row then shares a lower one, and every other value."""
    if not (same == NONE).any() or _snapshots(old.members).isdisjoint(_snapshots(new.members)):
        return
    for tier in range(1, len(new.spec.merge.tiers)):
        ours, theirs = _unpaired(same, new.members)
        ours = ours[~old.has_id[ours]]
        if len(ours) and len(theirs):
            fields = sorted(set(old.members.fields) - set(new.spec.merge.match_fields))
            our_hashes = _with_lower_key(old, ours, tier, fields)
            _pair_lone_equals(same, ours, our_hashes, theirs, _with_lower_key(new, theirs, tier, fields))


def _with_lower_key(merge: Keyed, members: Ints, tier: int, fields: list[str]) -> Hashes:
    key = merge.as_written(tier)[members]
    hashes = mix(_snapshot_hashes(merge.members)[members], key)
    few = merge.members.take(members)
    for field in fields:
        hashes = mix(hashes, bare_hashes(few.column(field)))
    return hashes * (key != 0)


def _past_a_new_holder(old: Keyed, new: Keyed, same: Ints) -> None:
    """A row without an id was taken out, since it had another's key. That key is now on its real owner's row.

    The row then goes on in one that has all its other values, if there is one.
    """
    ours = np.flatnonzero(old.is_taken_out & (same != NONE))
    ours = ours[~new.is_taken_out[same[ours]] & ~new.has_id[same[ours]]] if len(ours) else ours
    if not len(ours):
        return
    ours = ours[_have_mostly_changed(old, new, ours, same[ours], old.members.fields)]
    _, theirs = _unpaired(same, new.members)
    same[ours] = NONE

    fields = sorted(set(old.members.fields) - set(new.spec.merge.match_fields))
    hashes = []
    for merge, members in ((old, ours), (new, theirs)):
        values = _values(merge, members, fields)
        source = hash_values(merge.members.source_names.take(members))
        hashes.append(functools.reduce(mix, values, source) * ((values != 0).sum(axis=0) >= FEWEST_VALUES))
    _pair_lone_equals(same, ours, hashes[0], theirs, hashes[1])


def _without_another_subject(old: Keyed, new: Keyed, same: Ints) -> None:
    """An order with another VIN has had a typo mended. If most of its other values differ too, it is another car's."""
    if not (new.spec.is_permanent(0) and new.id_fields):
        return
    key = new.as_written(0)[same]
    ours = np.flatnonzero((same != NONE) & (old.as_written(0) != key) & (old.as_written(0) != 0) & (key != 0))
    if len(ours):
        fields = [field for field in old.members.fields if field not in new.spec.merge.tiers[0].fields]
        same[ours[_have_mostly_changed(old, new, ours, same[ours], fields)]] = NONE


def _have_mostly_changed(old: Keyed, new: Keyed, ours: Ints, theirs: Ints, fields: list[str]) -> Mask:
    then = _values(old, ours, fields)
    now = _values(new, theirs, fields)
    return 2 * (then != now).sum(axis=0) > ((then != 0) | (now != 0)).sum(axis=0)


def _values(merge: Keyed, members: Ints, fields: list[str]) -> Hashes:
    """A line of hashes for each field."""
    chosen, position = np.unique(members, return_inverse=True)
    few = merge.members.take(chosen)
    values = [bare_hashes(few.column(field))[position] for field in fields]
    return np.array(values, np.uint64).reshape(len(fields), len(members))


def _unpaired(same: Ints, new: Members) -> tuple[Ints, Ints]:
    return np.flatnonzero(same == NONE), np.flatnonzero(~groups.marked(same, new.count))


def _pair_lone_equals(same: Ints, ours: Ints, our_hashes: Hashes, theirs: Ints, their_hashes: Hashes) -> None:
    is_lone = lookup.only_holder(our_hashes, our_hashes) != NONE
    same[ours[is_lone]] = np.append(theirs, NONE)[lookup.only_holder(our_hashes[is_lone], their_hashes)]


def _snapshot_hashes(members: Members) -> Hashes:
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
