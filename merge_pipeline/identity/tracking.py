"""What has become of an old merge's rows, and which of them have a say in where their entity goes on.

then                now                   counts?
crm   sales@        crm   cy@             yes
list  sales@        list  sales@          no: it only followed the address, which has moved to a colleague
shop  sales@        shop  (taken out)     no: a steward says that it never was this entity
"""

import dataclasses
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from merge_pipeline.columns import groups, lookup
from merge_pipeline.columns.arrays import NONE, Hashes, Ints, Mask
from merge_pipeline.columns.taking import take_flags, take_numbers
from merge_pipeline.identity.keyed import Entities, Keyed
from merge_pipeline.identity.same_rows import same_rows
from merge_pipeline.records.tables import ORIGIN
from merge_pipeline.sources.moved_keys import moved_between


@dataclass(frozen=True)
class TrackedRows:
    """Each is a row of an old entity, beside the new member that it goes on in."""

    entity: Ints
    now: Ints
    part: Ints  # the new member's cluster
    # Of the old row:
    age: Ints
    last_seen: Ints
    key: Hashes  # at the first tier
    best_key: Hashes
    is_newly_taken_out: Mask

    def where(self, keep: Mask | Ints) -> "TrackedRows":
        return TrackedRows(*(getattr(self, field.name)[keep] for field in dataclasses.fields(self)))


class Tracker:
    """Follows rows from an old merge into a new one. Either may be of the later day."""

    def __init__(self, old: Keyed, new: Keyed, with_same_files: Collection[str]) -> None:
        self.old = Entities(old)
        self.new = new
        self.moves = pa.concat_tables([old.members.moves, new.members.moves])
        self.same_row = same_rows(old, new, with_same_files)  # for each old member
        self.absent_row = lookup.index_in(self.old.of_absent(ORIGIN), new.members.origin)  # for each absent row

    @cached_property
    def earlier_self(self) -> Ints:
        """For each new member, the old one that goes on in it, or NONE."""
        earlier = np.full(self.new.members.count + 1, NONE, np.int32)
        earlier[self.same_row] = np.arange(len(self.same_row), dtype=np.int32)
        return earlier[:-1]

    @cached_property
    def is_elsewhere(self) -> Mask:
        """For each absent row, whether it is in the old merge too, as a member of some other entity."""
        is_found = self.absent_row != NONE
        return is_found & (self.earlier_self[self.absent_row] != NONE) if is_found.any() else is_found

    def tracked(self, is_chosen: Mask) -> TrackedRows:
        """The members of these entities that go on, and their absent rows that the new merge has."""
        old = self.old
        rows, entity = old.rows_of(is_chosen)
        members = rows[rows < old.member_count]
        absent = rows[len(members) :] - old.member_count
        now = np.append(self.same_row[members], self.absent_row[absent])
        members = members[now[: len(members)] != NONE]
        absent = absent[now[len(now) - len(absent) :] != NONE]
        entity = entity[now != NONE]
        now = now[now != NONE]

        def column(of_members: np.ndarray, name: str) -> np.ndarray:
            return np.append(of_members, old.of_absent(name)[absent])

        held_first_key = column(old.merge.of_members(0)[members] != 0, "held_first_key")
        best_key = column(old.merge.best_keys(members), "tying_key")
        was_taken_out = np.append(old.merge.is_taken_out[members], best_key[len(members) :] == 0)
        return TrackedRows(
            entity=entity,
            now=now,
            part=self.new.clusters.cluster[now],
            age=column(old.merge.age[members], "age"),
            last_seen=column(old.merge.members.last_seen[members], "last_seen"),
            key=best_key * held_first_key,
            best_key=best_key,
            is_newly_taken_out=self.new.is_taken_out[now] & ~was_taken_out,
        )

    def not_following(self, is_chosen: Mask) -> TrackedRows:
        """Without the rows that only followed a moved key. A lead with an id is itself while its source leads."""
        tracked = self.tracked(is_chosen)
        has_followed = self.has_moved(tracked.best_key, tracked.last_seen, self.new.members.last_seen[tracked.now])
        has_followed &= tracked.best_key != self.old.own_key(tracked.entity)
        has_followed[has_followed] = self.new.hold(tracked.now[has_followed], tracked.best_key[has_followed])
        if has_followed.any():
            leads = self.leads(tracked)
            leads = leads[has_followed[leads] & self.new.has_id[tracked.now[leads]]]
            has_followed[leads[self._still_lead(tracked.now[leads])]] = False
        return tracked.where(~has_followed)

    def counting(self, tracked: TrackedRows) -> TrackedRows:
        """Without the rows that a steward has just taken out, unless those are the whole entity."""
        if not tracked.is_newly_taken_out.any():
            return tracked
        taken_out = groups.tally(tracked.entity[tracked.is_newly_taken_out], self.old.count)
        members = groups.tally(self.old.merge.clusters.cluster, self.old.count)
        is_all_taken_out = (taken_out >= members) & (taken_out == groups.tally(tracked.entity, self.old.count))
        return tracked.where(~tracked.is_newly_taken_out | is_all_taken_out[tracked.entity])

    def leads(self, tracked: TrackedRows) -> Ints:
        """The position of each entity's lead: the oldest row of the first source that still sends one."""
        sent = np.flatnonzero(self.new.is_sent[tracked.now])
        return sent[_first_in_each(tracked.entity[sent], self.new.members.source[tracked.now[sent]], tracked.age[sent])]

    def has_moved(self, keys: Hashes, one_day: Ints, other_day: Ints) -> Mask:
        return moved_between(self.moves, keys, one_day, other_day)

    def may_have_followed(self) -> Ints:
        """The old members whose best key has moved between the two merges."""
        if not self.moves.num_rows:
            return np.zeros(0, np.int32)
        best_keys = self.old.merge.best_keys(np.arange(self.old.member_count))
        now_seen = take_numbers(self.new.members.last_seen, self.same_row)
        return np.flatnonzero(self.has_moved(best_keys, self.old.merge.members.last_seen, now_seen))

    def _still_lead(self, members: Ints) -> Mask:
        """Whether each new member's source is the first that sends a row of its cluster.

        A higher source's row says that the key is now someone else's. An older row of the same source does not: that
        source has both under the key, so it takes them for one entity.
        """
        new = self.new
        cluster = new.clusters.cluster
        rivals = np.flatnonzero(take_flags(groups.marked(cluster[members], new.clusters.count), cluster) & new.is_sent)
        source = new.members.source
        first_source = groups.least(cluster[rivals], source[rivals], new.clusters.count, len(new.members.sources))
        return source[members] == first_source[cluster[members]]


def _first_in_each(group: Ints, source: Ints, age: Ints) -> Ints:
    order = np.lexsort((age, source, group))
    return order[np.diff(group[order], prepend=NONE) != 0]
