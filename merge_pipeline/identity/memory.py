"""What a day hands on to the next beside its ids, so that each can be given back, and none to a stranger."""

import dataclasses
import datetime as dt

import numpy as np
import pyarrow as pa

from merge_pipeline.columns import groups, lookup, pairs
from merge_pipeline.columns.arrays import NONE, Hashes, Ints, day_number
from merge_pipeline.columns.hashing import mix
from merge_pipeline.columns.taking import take_flags, take_numbers
from merge_pipeline.identity.keyed import Keyed
from merge_pipeline.identity.succession import Succession
from merge_pipeline.records.clusters import NEVER, IdMemory
from merge_pipeline.records.tables import ABSENT, ORIGIN
from merge_pipeline.sources.members import day_of_age
from merge_pipeline.sources.moved_keys import latest_move, moved_between


def remember(
    new: Keyed, ids: Hashes, day: dt.date, same_day: Succession | None, earlier: Succession | None
) -> IdMemory:
    memory = IdMemory.blank(len(ids))
    for known in filter(None, (same_day, earlier)):
        _hand_on(memory, ids, known)
    _note_own_keys(memory, new)
    absent = [ABSENT.empty_table()]
    if known_before := earlier or same_day:
        absent.append(_still_absent(known_before, ids))
    if earlier:
        _note_splits(memory, ids, day, earlier)
        _note_lost_ids(memory, ids, earlier)
        absent.append(_newly_absent(earlier, ids))
    return dataclasses.replace(memory, absent=pa.concat_tables(absent))


def _hand_on(memory: IdMemory, ids: Hashes, known: Succession) -> None:
    """What was remembered of an id goes with it. Most have nothing, and go on whole."""
    old = known.old
    is_noted = known.is_in_doubt | (old.split_on != NEVER)
    is_noted[: old.live_count] |= (old.memory.own_key != 0) | (old.memory.split_from != 0) | (old.memory.lost_id != 0)
    entity = np.flatnonzero(is_noted)
    cluster = lookup.index_in(old.ids[entity], ids)
    entity = entity[cluster != NONE]
    cluster = cluster[cluster != NONE]
    if not len(entity):
        return
    memory.split_on[cluster] = old.split_on[entity]
    memory.split_from[cluster] = old.split_from(entity)
    memory.own_key[cluster] = old.own_key(entity)
    memory.lost_id[cluster] = old.lost_id(entity)

    # A key that a cluster has lost is still its own, until another cluster takes it up.
    if len(lost := np.flatnonzero(known.is_in_doubt[entity])):
        lost = lost[(known.new.first_key[cluster[lost]] == 0) & (old.key[entity[lost]] != 0)]
        key = old.key[entity[lost]]
        memory.former_key[cluster[lost]] = key * (lookup.index_in(key, known.new.of_members(0)) == NONE)


def _note_own_keys(memory: IdMemory, new: Keyed) -> None:
    """A key stays an entity's own, through one move, if its only holder in some source was taken out."""
    cluster = new.clusters.cluster
    if memory.own_key.any():
        members = np.flatnonzero(take_flags(memory.own_key != 0, cluster))
        members = members[new.best_keys(members) == memory.own_key[cluster[members]]]
        moved_on = latest_move(new.members.moves, memory.own_key[cluster[members]])
        is_unmoved = (new.members.last_seen[members] < moved_on) | (moved_on < day_of_age(new.age[members]))
        memory.own_key[~groups.marked(cluster[members[is_unmoved]], new.clusters.count)] = 0

    strangers = np.flatnonzero(new.is_taken_out & new.has_id) if new.is_taken_out.any() else np.zeros(0, np.int32)
    best_keys = new.best_keys(np.arange(new.members.count)) if len(strangers) else np.zeros(0, np.uint64)
    for tier in range(len(new.spec.merge.tiers) if len(strangers) else 0):
        key = new.as_written(tier)[strangers]
        of_members = np.where(best_keys != 0, lookup.index_in(best_keys, key), NONE)
        stranger, member = pairs.with_equal_codes(lookup.index_in(key, key), of_members)
        last_seen = new.members.last_seen
        is_same = ~moved_between(new.members.moves, key[stranger], last_seen[strangers[stranger]], last_seen[member])
        stranger = stranger[is_same]
        member = member[is_same]
        others = np.flatnonzero(groups.among(cluster, cluster[member]))
        source = new.members.source
        member = member[~pairs.are_among(cluster[member], source[strangers[stranger]], cluster[others], source[others])]
        memory.own_key[cluster[member]] = best_keys[member]


def _note_splits(memory: IdMemory, ids: Hashes, day: dt.date, earlier: Succession) -> None:
    """A new id for rows that were there before is as young as a split's, whatever became of their old one."""
    old = earlier.old
    members = np.flatnonzero(take_flags(earlier.is_in_doubt, old.merge.clusters.cluster))
    went_to = earlier.tracker.same_row[members]
    parent = earlier.parents()
    cluster = np.union1d(earlier.new.clusters.cluster[went_to[went_to != NONE]], np.flatnonzero(parent != NONE))
    parent = parent[cluster]
    before = old.find(ids[cluster])
    memory.split_on[cluster[before == NONE]] = day_number(day)

    has_split = (parent != NONE) & ((before == NONE) | (before >= old.live_count))
    memory.split_from[cluster[has_split]] = old.ids[parent[has_split]]


def _note_lost_ids(memory: IdMemory, ids: Hashes, earlier: Succession) -> None:
    """An entity goes on, but its id is another cluster's, or was refused it."""
    old = earlier.old
    successor = earlier.successor[: old.live_count]
    entity = np.flatnonzero((successor != NONE) & (take_numbers(ids, successor) != old.ids[: old.live_count]))
    is_anothers = lookup.index_in(old.ids[entity], ids) != NONE
    entity = entity[is_anothers | (old.find(ids[successor[entity]]) == NONE)]
    memory.lost_id[successor[entity]] = old.ids[entity]


def _still_absent(known: Succession, ids: Hashes) -> pa.Table:
    """What it remembers, without the rows that are back, of the ids that are in use."""
    is_back = known.tracker.absent_row != NONE
    return known.old.absent.filter(~is_back | (lookup.index_in(known.old.of_absent("id"), ids) == NONE))


def _newly_absent(earlier: Succession, ids: Hashes) -> pa.Table:
    """Its members that have left, and those whose id is now retired."""
    old = earlier.old.merge
    successor = earlier.successor[: old.clusters.count]
    is_retired = take_numbers(ids, successor) != old.clusters.ids
    is_retired[is_retired] = lookup.index_in(old.clusters.ids[is_retired], ids) == NONE
    rows: Ints = np.flatnonzero(take_flags(is_retired, old.clusters.cluster) | (earlier.tracker.same_row == NONE))
    if not len(rows):
        return ABSENT.empty_table()
    cluster = old.clusters.cluster[rows]
    is_merged = (is_retired & (successor != NONE))[cluster]
    # An id that had only a lower key has been the survivor's entity, and must not go to that key's next holder.
    takes_survivors_key = is_merged & (old.first_key[cluster] == 0) & ~groups.among(cluster, cluster[old.has_id[rows]])
    # A row that has come to describe another entity must not be taken for this one's, come back.
    origins = old.members.origin[rows]
    is_anothers = (earlier.tracker.same_row[rows] == NONE) & (
        lookup.index_in(origins, earlier.new.members.origin) != NONE
    )
    columns = {
        ORIGIN: np.where(is_anothers, mix(origins, 1), origins),
        "id": old.clusters.ids[cluster],
        "first_key": np.where(takes_survivors_key, earlier.new.first_key[successor[cluster]], old.first_key[cluster]),
        "held_first_key": old.of_members(0)[rows] != 0,
        "tying_key": old.best_keys(rows),
        "last_seen": old.members.last_seen[rows],
        "age": old.age[rows],
        "split_on": old.clusters.memory.split_on[cluster],
        "is_merged": is_merged,
    }
    return pa.table(columns, schema=ABSENT)
