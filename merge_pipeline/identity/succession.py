"""Which cluster of a new merge each old entity goes on in. That cluster is its *successor*, and is offered its id.

    old entity                   new clusters
    crm ann@ + list ann@         crm ann@new     the successor, since its lead has an id and has changed her address
                                 list ann@
    order O1 V1 + stock V1       stock V1        the successor, since a VIN is permanent
                                 order O1 V2

Most entities go on whole. For any other, the first of these rules that names a cluster decides: `with_the_lead`,
`with_the_key`, `with_the_oldest_row`, `with_a_lower_key`. Each gives a cluster or NONE for every entity.
"""

from collections.abc import Collection
from functools import cached_property

import numpy as np
import pyarrow as pa

from merge_pipeline.columns import groups, lookup, pairs
from merge_pipeline.columns.arrays import NONE, Hashes, Ints, Mask
from merge_pipeline.columns.loops import loop
from merge_pipeline.columns.taking import take, take_numbers
from merge_pipeline.fields.names import plainly_differ
from merge_pipeline.identity.keyed import Keyed
from merge_pipeline.identity.tracking import TrackedRows, Tracker
from merge_pipeline.matching.clusters import Clusters
from merge_pipeline.sources.members import AGE_DAY_SHIFT, day_of_age, source_of_age
from merge_pipeline.sources.moved_keys import latest_move
from merge_pipeline.sources.strangers import whole_names
from merge_pipeline.spec import Spec

_BEYOND_ANY = np.iinfo(np.int64).max
_NO_DAY = np.iinfo(np.int32).max
_LOWEST_PART, _HIGHEST_PART, _LEAST_AGE = range(3)  # what is noted of each old cluster

Holders = tuple[Ints, Ints]  # entities, and beside each a cluster that has its key


class Succession:
    def __init__(self, old: Keyed, new: Keyed, with_same_files: Collection[str] = ()) -> None:
        self.tracker = Tracker(old, new, with_same_files)
        self.old = self.tracker.old
        self.new = new
        self.is_permanent = new.spec.is_permanent(0)
        self.is_live = np.arange(self.old.count) < self.old.live_count

        # For each old entity. Its seniority is the age of the oldest row that it ever had. Of several entities with
        # one successor, the most senior has the first claim.
        self.successor, self.seniority = self._of_whole_entities()
        self.is_in_doubt = self.successor == NONE
        if self.is_in_doubt.any():
            tracked = self.tracker.counting(self._not_following)
            # The retired ids go first, since a live one does not follow a part that has its own id again.
            self._decide(~self.is_live, tracked.where(~self.is_live[tracked.entity]))
            self._decide(self.is_live & self.is_in_doubt, tracked.where(self.is_live[tracked.entity]))
        # An id that was made for a split is no older than the split, whatever its rows are.
        np.maximum(self.seniority, np.left_shift(self.old.split_on, AGE_DAY_SHIFT, dtype=np.int64), out=self.seniority)

    @cached_property
    def is_gone(self) -> Mask:
        """Its last row has left. Any other retired id is only given to a cluster that would have none."""
        is_elsewhere = groups.marked(self.old.entity_of_absent[self.tracker.is_elsewhere], self.old.count)
        return ~(self.is_live | self.old.is_merged | is_elsewhere)

    def parents(self) -> Ints:
        """For each new cluster, the entity that some of its rows have left, or NONE."""
        if not (self.is_in_doubt & self.is_live).any():
            return np.full(self.new.clusters.count, NONE, np.int32)
        tracked = self._not_following
        tracked = tracked.where(self.is_live[tracked.entity] & (tracked.part != self.successor[tracked.entity]))
        return groups.first(tracked.part, tracked.entity, self.new.clusters.count)

    def counting(self, entities: Ints) -> TrackedRows:
        return self.tracker.counting(self.tracker.not_following(groups.marked(entities, self.old.count)))

    def is_known_by_id(self, tracked: TrackedRows) -> Mask:
        return self.new.has_id[tracked.now] & (not self.is_permanent)

    def vouches(self, tracked: TrackedRows) -> Mask:
        """A row with only a lower key says nothing of a cluster that has another first-tier key."""
        return (tracked.key != 0) | self.is_known_by_id(tracked) | ~self._has_another_key(tracked)

    @cached_property
    def _not_following(self) -> TrackedRows:
        return self.tracker.not_following(self.is_in_doubt)

    def _of_whole_entities(self) -> tuple[Ints, Ints]:
        """The successor of each entity whose rows all go on in one cluster and count, and every entity's least age."""
        tracker = self.tracker
        old = self.old
        part = take_numbers(self.new.clusters.cluster, tracker.same_row, NONE)
        part[tracker.may_have_followed()] = NONE
        part[self._leaving_a_permanent_key()] = NONE
        summary = np.empty((old.count, 3), np.int64)
        _summarize(old.merge.clusters.cluster, part, old.merge.age, summary)
        successor = summary[:, _HIGHEST_PART].astype(np.int32)
        successor[summary[:, _LOWEST_PART] != successor] = NONE
        successor[np.flatnonzero(old.memory.former_key)] = NONE

        is_back = (tracker.absent_row != NONE) & ~tracker.is_elsewhere
        entity = old.entity_of_absent[is_back]
        successor[entity[self.new.clusters.cluster[tracker.absent_row[is_back]] != successor[entity]]] = NONE
        least_age = summary[:, _LEAST_AGE].copy()
        np.minimum.at(least_age, old.entity_of_absent, old.of_absent("age"))
        return successor, least_age

    def _leaving_a_permanent_key(self) -> Ints:
        """The old members with an id whose key has changed. Another row may have come to hold it."""
        if not (self.is_permanent and self.new.id_fields):
            return np.zeros(0, np.int32)
        now = self.tracker.same_row
        key = self.old.merge.of_members(0)
        return np.flatnonzero((key != 0) & (key != self.new.of_members(0)[now]) & self.new.has_id[now])

    def _decide(self, is_chosen: Mask, tracked: TrackedRows) -> None:
        if not is_chosen.any():
            return
        holders = self._new_holders(np.flatnonzero(is_chosen & (self.is_live | self.is_gone)), self.old.key, tier=0)
        with_own_ids = self._parts_with_their_own_ids(tracked)
        tracked = tracked.where(~pairs.are_among(tracked.entity, tracked.part, *with_own_ids))
        is_open = ~pairs.are_among(*holders, *with_own_ids)
        for successor in (
            self._with_the_lead(tracked),
            self._with_the_key(tracked, (holders[0][is_open], holders[1][is_open])),
            self._with_the_oldest_row(tracked),
            self._with_a_lower_key(is_chosen & self.is_live & ~groups.marked(tracked.entity, self.old.count)),
        ):
            np.copyto(self.successor, successor, where=self.successor == NONE)

    def _parts_with_their_own_ids(self, tracked: TrackedRows) -> tuple[Ints, Ints]:
        """When a merge comes apart, the id stays with the rows that it had before. Gives entities and their parts."""
        old = self.old
        merged = np.flatnonzero(old.is_merged & (self.successor != NONE))
        # The last day on which a part's own id was seen, and the earliest such day among an entity's parts.
        own_id_seen = groups.least(self.successor[merged], old.key_seen[merged], self.new.clusters.count, _NO_DAY)
        before = groups.least(tracked.entity, own_id_seen[tracked.part], old.count, _NO_DAY)[tracked.entity]
        has_own_id = (own_id_seen[tracked.part] != _NO_DAY) & self.is_live[tracked.entity]

        is_own = ~np.isin(tracked.now, self.tracker.absent_row[old.is_merged[old.entity_of_absent]])
        is_own &= (day_of_age(tracked.age) <= before) & self.vouches(tracked)
        is_own &= ~(self._has_another_key(tracked) & self.is_permanent)
        has_own_id &= groups.among(tracked.entity, tracked.entity[is_own])
        has_own_id &= ~pairs.are_among(tracked.entity, tracked.part, tracked.entity[is_own], tracked.part[is_own])
        return tracked.entity[has_own_id], tracked.part[has_own_id]

    def _with_the_lead(self, tracked: TrackedRows) -> Ints:
        """A source's id outranks a key, unless the lead was probably filed under the wrong one."""
        count = self.old.count
        leads = tracked.where(self.tracker.leads(tracked))
        has_changed_its_key = (leads.key != 0) & (leads.key != self.new.of_members(0)[leads.now])
        leads = leads.where(has_changed_its_key & self.is_known_by_id(leads))
        part = np.full(count, NONE, np.int32)
        part[leads.entity] = leads.part

        is_elsewhere = (part[tracked.entity] != NONE) & (part[tracked.entity] != tracked.part)
        left_behind = tracked.where(is_elsewhere & self.new.is_sent[tracked.now])
        is_older = self._filed_on(left_behind) < self._known_since(leads)[left_behind.entity]
        part[left_behind.entity[is_older]] = NONE
        leaving = leads.where(groups.among(leads.entity, left_behind.entity))
        part[leaving.entity[self._enters_another_entity(leaving)]] = NONE
        return part

    def _filed_on(self, tracked: TrackedRows) -> Ints:
        """A row that was there before its key moved has been this entity's only since."""
        return np.maximum(day_of_age(tracked.age), latest_move(self.tracker.moves, tracked.best_key, tracked.last_seen))

    def _known_since(self, leads: TrackedRows) -> Ints:
        """For each entity, the day on which its lead's source first had a row for it, even one that is gone."""
        old = self.old
        source = np.full(old.count, NONE)
        source[leads.entity] = source_of_age(leads.age)
        rows, entity = old.rows_of(source != NONE)
        members = rows[rows < old.member_count]
        age = np.append(old.merge.age[members], old.of_absent("age")[rows[len(members) :] - old.member_count])
        is_of_source = source_of_age(age) == source[entity]
        return groups.least(entity[is_of_source], day_of_age(age[is_of_source]), old.count, _BEYOND_ANY)

    def _enters_another_entity(self, leads: TrackedRows) -> Mask:
        """Whether each lead's cluster has the lead of another entity, which was not split from its own."""
        if not len(leads.entity):
            return np.zeros(0, bool)
        members = self.tracker.earlier_self[groups.among(self.new.clusters.cluster, leads.part)]
        others = self.counting(self.old.merge.clusters.cluster[members[members != NONE]])
        others = others.where(self.tracker.leads(others))
        lead, other = pairs.with_equal_codes(leads.part, others.part)
        is_another = others.entity[other] != leads.entity[lead]
        is_another &= self.old.split_from(others.entity[other]) != self.old.ids[leads.entity[lead]]
        return groups.marked(lead[is_another], len(leads.entity))

    def _new_holders(self, entities: Ints, key: Hashes, tier: int) -> Holders:
        """The rows that have just come by each entity's key. One that had another is known as another entity."""
        entities = entities[key[entities] != 0]
        held = self.new.of_members(tier)
        sought = lookup.index_in(held, key[entities])
        members = np.flatnonzero(sought != NONE)
        had = take_numbers(self.old.merge.of_members(tier), self.tracker.earlier_self[members])
        members = members[(had == 0) | ((had != held[members]) & self.is_permanent)]

        seeker, holder = pairs.with_equal_codes(lookup.index_in(key[entities], key[entities]), sought[members])
        entities = entities[seeker]
        members = members[holder]
        last_seen = self.new.members.last_seen[members]
        stays = ~self.tracker.has_moved(key[entities], self.old.key_seen[entities], last_seen)
        stays &= ~self.are_strangers(entities, members, tier)
        return entities[stays], self.new.clusters.cluster[members[stays]]

    def are_strangers(self, entities: Ints, members: Ints, tier: int) -> Mask:
        """Whether names part old entities from new members that have their key. A retired one's is not remembered."""
        if not (len(entities) and self.new.spec.vetoes_strangers(tier)):
            return np.zeros(len(entities), bool)
        spec = self.new.spec
        holder = np.append(self.old.merge.key_holder(tier), NONE)[np.minimum(entities, self.old.live_count)]
        ours = take(whole_names(spec, self.old.merge.members.column), holder)
        return plainly_differ(ours, take(whole_names(spec, self.new.members.column), members))

    def _with_the_key(self, tracked: TrackedRows, holders: Holders) -> Ints:
        """The part that has the first-tier key. Failing that any cluster with it, unless a row is known by its id."""
        key = self.old.key[tracked.entity]
        has_key = (key != 0) & (self.new.of_members(0)[tracked.now] == key)
        has_key |= pairs.are_among(tracked.entity, tracked.part, *holders)
        part = self._part_of_oldest(tracked.where(has_key))

        outside = groups.first(*holders, self.old.count)
        outside[tracked.entity[self.is_known_by_id(tracked)]] = NONE
        return np.where(part != NONE, part, outside)

    def _with_the_oldest_row(self, tracked: TrackedRows) -> Ints:
        return self._part_of_oldest(tracked.where(self.vouches(tracked)))

    def _with_a_lower_key(self, is_chosen: Mask) -> Ints:
        """For an entity that never had a first-tier key, and of which no row counts any more."""
        old = self.old
        part = np.full(old.count, NONE, np.int32)
        is_lost = is_chosen & (old.key == 0)
        for tier in range(1, len(self.new.spec.merge.tiers) if is_lost.any() else 0):
            key = np.zeros(old.count, np.uint64)
            key[: old.live_count] = take_numbers(old.merge.of_members(tier), old.merge.key_holder(tier))
            entity, cluster = self._new_holders(np.flatnonzero(is_lost), key, tier)
            is_only = ~groups.varies(entity, cluster, old.count)[entity]
            part[entity[is_only]] = cluster[is_only]
            is_lost &= key == 0
        return part

    def _has_another_key(self, tracked: TrackedRows) -> Mask:
        ours = self.old.key[tracked.entity]
        theirs = self.new.first_key[tracked.part]
        return (ours != 0) & (theirs != 0) & (ours != theirs) & bool(self.new.spec.merge.decisive_tiers(1))

    def _part_of_oldest(self, tracked: TrackedRows) -> Ints:
        return take_numbers(tracked.part, groups.argmin(tracked.entity, tracked.age, self.old.count), NONE)


@loop
def _summarize(cluster: Ints, part: Ints, age: Ints, summary: Ints) -> None:
    """The three figures lie side by side, so that each member costs one jump in memory."""
    for noted in summary:
        noted[_LOWEST_PART] = noted[_LEAST_AGE] = _BEYOND_ANY
        noted[_HIGHEST_PART] = NONE
    for member in range(len(cluster)):
        noted = summary[cluster[member]]
        noted[_LOWEST_PART] = min(noted[_LOWEST_PART], part[member])
        noted[_HIGHEST_PART] = max(noted[_HIGHEST_PART], part[member])
        noted[_LEAST_AGE] = min(noted[_LEAST_AGE], age[member])


def retired_ids(spec: Spec, old: Clusters, new: Clusters) -> pa.Table:
    """The survivor is null where the entity is gone."""
    gone = np.flatnonzero(lookup.locate(old.ids, new.ids) < 0)
    successor = Succession(Keyed(spec, old), Keyed(spec, new)).successor[gone] if len(gone) else gone
    survivors = pa.array(np.append(new.ids, np.uint64(0))[successor], mask=successor < 0)
    return pa.table({"id": old.ids[gone], "survivor": survivors})
