"""Giving each cluster the id that it was published with, and never one that another entity has had.

Each new cluster arrives with an id that it has minted from its oldest row. `keep_ids` then looks for a published id:

1. in the same day's last publication, or in what was kept of it when it was pruned;
2. in the day before;
3. in the next published day, and then in the last one.

A cluster that none of them knows keeps its minted id. If that one is in use, as after a split, it gets a hash of it.

An id can be *disputed*. Say that a car's stock number went to another on day 2, in a file that came late. Until then
the two looked like one:

    day 1   g1: V1 S7
    day 3   g1: V2 S7      published without day 2

People hold g1 for V2 now, so it stays with V2. V1 is refused it, and gets a new id. The functions from `ties` on
settle such disputes. Each takes ids, and beside each the new cluster that would get it.
"""

import dataclasses
import datetime as dt
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from merge_pipeline.columns import groups, lookup, pairs
from merge_pipeline.columns.arrays import NONE, Hashes, Ints, Mask
from merge_pipeline.columns.hashing import mix
from merge_pipeline.columns.taking import take_flags, take_numbers
from merge_pipeline.identity.keyed import Keyed
from merge_pipeline.identity.memory import remember
from merge_pipeline.identity.succession import Succession
from merge_pipeline.matching.clusters import Clusters, mint_ids
from merge_pipeline.records.tables import ORIGIN


@dataclass(frozen=True)
class Neighbours:
    """Publications, each followed into the new merge. The later days are seldom needed, so they are read on request."""

    same_day: Succession | None
    earlier: Succession | None
    later: Callable[[], Succession | None]
    last: Callable[[], Succession | None]  # the last published day from this one on. It has the ids that people hold
    is_last_outdated: bool
    pruned: pa.Table | None  # see `ids_to_keep`
    is_pruned_outdated: bool


def keep_ids(new: Keyed, near: Neighbours, day: dt.date) -> Clusters:
    """`new` has the ids that its clusters minted."""
    taking = _Taking(new, near)
    if same_day := near.same_day:
        taking.accept(same_day, same_day.is_live, _successors_as_before(same_day, near.earlier))
    elif near.pruned is not None:
        taking.accept_kept(kept_ids(near.pruned, new.clusters.ids))
    if memory := near.earlier or same_day:
        taking.accept(memory, memory.is_live | memory.is_gone, memory.successor)
        taking.accept(memory, ~memory.is_live, memory.successor)
    if not taking.has_id.all() and (later := near.later()):
        # A later day that has met a cluster's minted id followed on from this day, and has nothing to add.
        is_unmet = np.ones(new.clusters.count, bool)
        for offering in dict.fromkeys([later, near.last() or later]):
            is_unmet &= offering.old.find(new.clusters.ids) == NONE
            taking.accept(offering, offering.is_live & is_unmet[offering.successor], offering.successor)
    taking.mint_the_rest()
    remembered = remember(new, taking.ids, day, same_day, near.earlier)
    return dataclasses.replace(new.clusters, ids=taking.ids, remembered=remembered)


def _successors_as_before(same_day: Succession, earlier: Succession | None) -> Ints:
    """Where the day's own publication comes apart, the day before says which part is the entity."""
    successor = same_day.successor.copy()
    parted = np.flatnonzero(same_day.is_live & same_day.is_in_doubt & (successor != NONE))
    if earlier and len(parted):
        ids = same_day.old.ids[parted]
        part = take_numbers(earlier.successor, earlier.old.find(ids), NONE)
        is_one_of_its_parts = (part != NONE) & ties(same_day, ids, part)
        successor[parted[is_one_of_its_parts]] = part[is_one_of_its_parts]
        # What is left of it may be a stranger's row, which a late file shows to have come in by a key that had moved.
        has_lost_its_key = (same_day.old.key[parted] != 0) & (same_day.new.first_key[successor[parted]] == 0)
        left = parted[has_lost_its_key]
        successor[left[has_only_followed(earlier, same_day.old.ids[left], successor[left])]] = NONE
    return successor


def _has_gone_to_another(last: Succession, ids: Hashes, clusters: Ints) -> Mask:
    is_anothers = knows_as_another(last, ids, clusters)
    is_anothers[is_anothers] = has_lost(last, ids[is_anothers], clusters[is_anothers])
    return is_anothers


class _Taking:
    def __init__(self, new: Keyed, near: Neighbours) -> None:
        self.new = new
        self.near = near
        self.count = new.clusters.count
        self.ids = np.zeros(self.count, np.uint64)
        self.has_id = np.zeros(self.count, bool)

    def accept(self, offering: Succession, is_offered: Mask, successor: Ints) -> None:
        """Each cluster that has no id yet takes the most senior of those that it is offered."""
        is_offered = is_offered & (successor != NONE) & ~take_flags(self.has_id, successor)
        if not is_offered.any():
            return
        entity = np.flatnonzero(is_offered)
        ids = offering.old.ids[entity]
        clusters = successor[entity]
        is_free = lookup.index_in(ids, self.ids[self.has_id]) == NONE
        is_free &= ~self._is_disputed(ids, clusters, offering)
        best = groups.argmin(np.where(is_free, clusters, NONE), offering.seniority[entity], self.count)
        np.copyto(self.ids, take_numbers(ids, best), where=best != NONE)
        self.has_id |= best != NONE

    def accept_kept(self, ids: Hashes) -> None:
        clusters = np.flatnonzero(ids)
        if last := self.near.last():
            # With other files, a cluster that mints the same id as before need not be the same entity.
            is_anothers = knows_as_another if self.near.is_pruned_outdated else _has_gone_to_another
            clusters = clusters[~is_anothers(last, ids[clusters], clusters)]
        self.ids[clusters] = ids[clusters]
        self.has_id[clusters] = True

    def mint_the_rest(self) -> None:
        np.copyto(self.ids, self.new.clusters.ids, where=~self.has_id)
        is_first_run = not (self.has_id.any() or self.near.same_day or self.near.earlier or self.near.later())
        rest = np.flatnonzero(~self.has_id & (not is_first_run))
        while len(rest) and len(rest := rest[self._is_spoken_for(self.ids[rest], rest)]):
            self.ids[rest] = mix(self.ids[rest], self.new.first_key[rest])

    def _is_spoken_for(self, ids: Hashes, clusters: Ints) -> Mask:
        """For minted ids. The last day may know one, but only as this cluster's."""
        is_spoken_for = lookup.index_in(ids, self.ids[self.has_id]) != NONE
        for known in filter(None, (self.near.same_day, self.near.earlier)):
            is_spoken_for |= known.old.find(ids) != NONE
        if last := self.near.last():
            is_spoken_for |= (last.old.find(ids) != NONE) & ~ties(last, ids, clusters)
        return is_spoken_for

    def _is_disputed(self, ids: Hashes, clusters: Ints, offering: Succession) -> Mask:
        """A late file can show that one id has stood for two entities. It stays with the one that has it now."""
        earlier = self.near.earlier
        last = self.near.last()
        is_disputed = np.zeros(len(ids), bool)
        if earlier and offering is not earlier:
            is_disputed = knows_as_another(earlier, ids, clusters)
            if last and len(disputed := np.flatnonzero(is_disputed)):
                has_it_now = has_the_same_key(last, ids[disputed], clusters[disputed])
                if self.near.is_last_outdated:  # so it has yet to learn that the key has moved
                    has_it_now &= (
                        earlier.old.key[earlier.old.find(ids[disputed])] != self.new.first_key[clusters[disputed]]
                    )
                is_disputed[disputed[has_it_now]] = False
        if last and last is not offering:
            is_disputed |= self._is_anothers_now(last, ids, clusters, offering)
        return is_disputed

    def _is_anothers_now(self, last: Succession, ids: Hashes, clusters: Ints, offering: Succession) -> Mask:
        is_anothers = _has_gone_to_another(last, ids, clusters)
        if self.near.is_last_outdated:  # so it may have taken a stranger's row for this cluster's
            is_in_doubt = knows_as_another(last, ids, clusters, only_by_id=True)
            # If the cluster has had the id before, under its key or with one of its ids, that key only changed later.
            for known in filter(None, (self.near.same_day, offering)):
                asked = (ids[is_in_doubt], clusters[is_in_doubt])
                is_in_doubt[is_in_doubt] = ~(has_the_same_key(known, *asked) | ties(known, *asked, only_by_id=True))
            is_anothers |= is_in_doubt
        return is_anothers


def ids_to_keep(clusters: Clusters) -> pa.Table:
    """All that is kept of a pruned day's clusters: which id each had, beside the id that it mints.

    In an order that is the same from day to day, so that the days can share their rows.
    """
    minted = mint_ids(clusters.members, clusters.cluster, clusters.members.age())
    in_order = np.argsort(minted)
    return pa.table({ORIGIN: minted[in_order], "id": clusters.ids[in_order]})


def kept_ids(kept: pa.Table, minted: Hashes) -> Hashes:
    """For each cluster, or 0."""
    return take_numbers(kept["id"].to_numpy(), lookup.index_in(minted, kept[ORIGIN].to_numpy()))


def ties(known: Succession, ids: Hashes, clusters: Ints, only_by_id: bool = False) -> Mask:
    """Whether the id's entity goes on in the cluster, or has a row there that vouches for it."""
    entity = known.old.find(ids)
    is_tied = (take_numbers(known.successor, entity, NONE) == clusters) & (not only_by_id)
    if len(unsure := np.flatnonzero(~is_tied & (entity != NONE))):
        tracked = known.counting(entity[unsure])
        tracked = tracked.where(known.is_known_by_id(tracked) if only_by_id else known.vouches(tracked))
        is_tied[unsure] = pairs.are_among(entity[unsure], clusters[unsure], tracked.entity, tracked.part)
    return is_tied


def has_only_followed(known: Succession, ids: Hashes, clusters: Ints) -> Mask:
    """Whether the id's entity has rows in the cluster, and they have all just stayed with a key that moved."""
    entity = known.old.find(ids)
    is_asked = groups.marked(entity[entity != NONE], known.old.count)
    every, own = known.tracker.tracked(is_asked), known.tracker.not_following(is_asked)
    has_rows = pairs.are_among(entity, clusters, every.entity, every.part)
    return has_rows & ~pairs.are_among(entity, clusters, own.entity, own.part)


def has_the_same_key(known: Succession, ids: Hashes, clusters: Ints) -> Mask:
    if not len(ids):
        return np.zeros(0, bool)
    entity = known.old.find(ids)
    key = take_numbers(known.old.key, entity)
    has_moved = known.tracker.has_moved(key, known.old.key_seen[entity], known.new.key_seen[clusters])
    is_same = (key != 0) & (key == known.new.first_key[clusters]) & ~has_moved
    if known.new.spec.vetoes_strangers(0):
        is_same &= ~known.are_strangers(entity, known.new.key_holder(0)[clusters], tier=0)
    return is_same


def knows_as_another(known: Succession, ids: Hashes, clusters: Ints, only_by_id: bool = False) -> Mask:
    """Whether it has the id under another first-tier key, and no row shows that the key was only changed."""
    entity = known.old.find(ids)
    is_another = (entity != NONE) & ((known.successor[entity] != clusters) | only_by_id)
    if is_another.any():
        is_another &= (known.old.key[entity] != 0) & (known.new.first_key[clusters] != 0)
        is_another[is_another] = ~has_the_same_key(known, ids[is_another], clusters[is_another])
        is_another[is_another] = ~ties(known, ids[is_another], clusters[is_another], only_by_id)
    return is_another


def has_lost(known: Succession, ids: Hashes, clusters: Ints) -> Mask:
    """Whether the cluster lives on there, under an id that it got in place of this one."""
    asked, entity = pairs.with_equal_codes(clusters, known.successor[: known.old.live_count])
    return groups.marked(asked[known.old.lost_id(entity) == ids[asked]], len(ids))
