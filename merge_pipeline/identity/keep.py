"""Giving each cluster the id that it was published with, and never one that another entity has had.

An id is looked for in the same day's last publication, then in the day before, and then in a later day. A cluster
that none of them knows keeps the id that it minted. If that one is in use, as after a split, it gets a hash of it.
"""

import dataclasses
import datetime as dt
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from merge_pipeline.columns import groups, lookup
from merge_pipeline.columns.arrays import Hashes, Ints, Mask, day_number
from merge_pipeline.columns.hashing import mix
from merge_pipeline.columns.taking import take_flags, take_numbers
from merge_pipeline.identity.keyed import Keyed
from merge_pipeline.identity.offers import Offers, Published
from merge_pipeline.matching.clusters import ABSENT, NEVER_SPLIT, Clusters, IdMemory


@dataclass(frozen=True)
class Neighbours:
    """The later days are seldom needed, so they are read on request."""

    same_day: Published | None
    earlier: Published | None
    later: Callable[[], Published | None]
    last: Callable[[], Published | None]  # the last published day from this one on. It has the ids that people hold
    is_last_outdated: bool


def keep_ids(new: Keyed, near: Neighbours, day: dt.date) -> Clusters:
    """`new` has the ids that its clusters minted."""
    taking = _Taking(new, near)
    if near.same_day:
        taking.accept(near.same_day, near.same_day.present)
    if memory := near.earlier or near.same_day:
        taking.accept(memory, memory.present + memory.returning)
        taking.accept(memory, memory.unmerged)
    if not taking.has_id.all() and (later := near.later()):
        offers = later.present.where(~taking.has_id[later.present.heir])
        # A later day that has met a cluster's minted id followed on from this day, and has nothing to add.
        taking.accept(later, offers.where(~later.knows(new.clusters.ids[offers.heir]) & ~taking.is_in_use(offers.id)))
    taking.mint_the_rest(day)

    absent = [ABSENT.empty_table()]
    if memory:
        absent.append(memory.still_absent(taking.ids))
    if near.earlier:
        absent.append(near.earlier.newly_absent(taking.ids))
    kept = IdMemory(taking.former_keys(), taking.split_on, pa.concat_tables(absent))
    return dataclasses.replace(new.clusters, ids=taking.ids, remembered=kept)


class _Taking:
    def __init__(self, new: Keyed, near: Neighbours) -> None:
        self.new = new
        self.near = near
        self.count = new.clusters.count
        self.ids = np.zeros(self.count, np.uint64)
        self.has_id = np.zeros(self.count, bool)
        self.split_on = np.full(self.count, NEVER_SPLIT, np.int32)
        self._with_keys: list[Offers] = []

    def accept(self, giver: Published, offers: Offers) -> None:
        """Each cluster that has no id yet takes the most senior of those that it is offered."""
        self._with_keys.append(offers.where(offers.key != 0))
        offers = offers.where(~take_flags(self.has_id, offers.heir))
        if not len(offers.id):
            return
        offers = offers.where(lookup.index_in(offers.id, self.ids[self.has_id]) < 0)
        offers = offers.where(~self._belongs_to_another(offers.id, offers.heir, giver))
        best = groups.argmin(offers.heir, offers.seniority, self.count)
        is_taker = best >= 0
        np.copyto(self.ids, take_numbers(offers.id, best), where=is_taker)
        np.copyto(self.split_on, take_numbers(offers.split_on, best), where=is_taker)
        self.has_id |= is_taker

    def mint_the_rest(self, day: dt.date) -> None:
        if not len(rest := np.flatnonzero(~self.has_id)):
            return
        self.ids[rest] = self.new.clusters.ids[rest]
        while len(rest := rest[self.is_in_use(self.ids[rest]) | self._belongs_to_another(self.ids[rest], rest, None)]):
            self.ids[rest] = mix(self.ids[rest], self.new.first_key[rest])
            self.split_on[rest] = day_number(day)

    def is_in_use(self, ids: Hashes) -> Mask:
        in_use = lookup.index_in(ids, self.ids[self.has_id]) >= 0
        for published in filter(None, (self.near.same_day, self.near.earlier)):
            in_use |= published.knows(ids)
        return in_use

    def former_keys(self) -> Hashes:
        """For a cluster that has lost its first-tier key, that key. Its id may never go to a cluster with another."""
        former = np.zeros(self.count, np.uint64)
        for offers in (offers for offers in self._with_keys if len(offers.id)):
            lost = offers.where((self.ids[offers.heir] == offers.id) & (self.new.first_key[offers.heir] == 0))
            former[lost.heir] = lost.key
        return former

    def _belongs_to_another(self, ids: Hashes, heirs: Ints, giver: Published | None) -> Mask:
        """A late file can show that one id was given to two entities. It stays with the one that has it now.

        There is no giver for ids that are being minted.
        """
        near = self.near
        refused = np.zeros(len(ids), bool)
        if near.earlier and near.earlier is not giver:
            disputed = self._under_another_key(near.earlier, ids, heirs, ~near.earlier.offers(ids, heirs))
            if len(disputed) and (last := near.last()):
                disputed = disputed[~self._has_the_key(last, ids[disputed], heirs[disputed])]
            refused[disputed] = True
        if len(ids) and (last := near.last()) and last is not giver:
            refused[self._held_by_another_now(last, ids, heirs, giver)] = True
        return refused

    def _held_by_another_now(self, last: Published, ids: Hashes, heirs: Ints, giver: Published | None) -> Ints:
        near = self.near
        leads_elsewhere = ~last.offers(ids, heirs)
        # The heir lives on under an id of its own.
        held = [self._with_another_key(last, ids, heirs, leads_elsewhere & groups.among(heirs, last.present.heir))]
        if giver is None:
            held.append(np.flatnonzero(leads_elsewhere & last.knows(ids)))
        if near.is_last_outdated:  # so it may have taken a stranger for the heir
            rows = self._with_another_key(last, ids, heirs, np.ones(len(ids), bool))
            # If the heir has had the id under its key before, that key was only corrected later.
            for published in filter(None, (near.same_day, near.earlier if giver is near.earlier else None)):
                rows = rows[~self._has_the_key(published, ids[rows], heirs[rows])]
            held.append(rows)
        return np.concatenate(held)

    def _with_another_key(self, witness: Published, ids: Hashes, heirs: Ints, among: Mask) -> Ints:
        """A cluster without a key may simply not have got it yet."""
        if among.any():
            among = among & (self.new.first_key[heirs] != 0)
        return self._under_another_key(witness, ids, heirs, among)

    def _under_another_key(self, witness: Published, ids: Hashes, heirs: Ints, among: Mask) -> Ints:
        """Where the witness has the id under a first-tier key that the heir does not have."""
        rows = np.flatnonzero(among)
        rows = rows[witness.knows(ids[rows])]
        return rows[(witness.key_of(ids[rows]) != 0) & ~self._has_the_key(witness, ids[rows], heirs[rows])]

    def _has_the_key(self, witness: Published, ids: Hashes, heirs: Ints) -> Mask:
        key = witness.key_of(ids)
        return (key != 0) & (key == self.new.first_key[heirs]) if len(ids) else np.zeros(0, bool)
