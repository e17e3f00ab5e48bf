"""A person's former email or phone still finds them, so a source that lags stays with them.

    source   id   email        formerly
    crm      1    ann.alder@   ann@
    shop     S1   ann@                     gets the code of ann.alder@, and so joins the first row
    shop     S2   ann@         bob@        does not: it has changed to her address, so it is its next owner

Once another row of the CRM takes ann@ up, the key has moved, and is two keys. The former one is the old one. A row that
had it before the move keeps that too, if its name or its `id` shows that it has not changed hands with it.
"""

from dataclasses import dataclass

import numpy as np

from merge_pipeline.columns import arrays, encoding, groups, lookup, pairs
from merge_pipeline.columns.arrays import NONE, Hashes, Ints, Mask
from merge_pipeline.columns.hashing import mix
from merge_pipeline.columns.taking import take
from merge_pipeline.columns.widen import column_or_nulls
from merge_pipeline.fields.names import plainly_differ
from merge_pipeline.records.tables import FIRST_SEEN, KEY_HISTORY
from merge_pipeline.sources.key_history import Holding, histories
from merge_pipeline.sources.members import Members
from merge_pipeline.sources.moved_keys import NO_MOVE, latest_move
from merge_pipeline.sources.strangers import whole_names
from merge_pipeline.spec import Spec

DAYS_A_FORMER_KEY_JOINS = 90  # after the change. A row that is first seen later may be the key's next owner
_STILL_HELD = np.iinfo(np.int32).max


@dataclass(frozen=True)
class PresentKeys:
    """The members' keys at one tier, by *place*. The first places are the members, and further values follow."""

    member: Ints
    key: Hashes  # 0 for none


@dataclass(frozen=True)
class FormerKeys:
    """Members beside the places that one of their former keys ties them to."""

    owner: Ints
    place: Ints
    stays_behind: Ints  # the places that stay with the owner, while their key goes on to somebody else

    def unite(self, codes: Ints) -> Ints:
        """The places' codes, with one code for a member's present key and its former ones."""
        codes = codes.copy()
        ends = np.append(self.owner, self.place)
        fresh = np.union1d(ends[codes[ends] == NONE], self.stays_behind)
        codes[fresh] = groups.size(codes) + np.arange(len(fresh))
        united = groups.join_sets(np.arange(groups.size(codes)), codes[self.owner], codes[self.place])
        return np.append(united, NONE).astype(codes.dtype)[codes]


@dataclass(frozen=True)
class _Holdings:
    """Who has had which key, and when. Each array has an entry for each holding."""

    member: Ints
    place: Ints  # for a former key, that of the member's first value
    key: Hashes
    since: Ints
    had_another: Mask
    was_swapped: Mask
    dropped: Ints

    @classmethod
    def of(cls, members: Members, present: PresentKeys, places: Ints, with_former: bool) -> "_Holdings":
        history = histories(members.column(KEY_HISTORY))
        rows = present.member[places].tolist()
        keys = present.key[places].tolist()
        holdings = [history.get(row, {}).get(key, Holding()) for row, key in zip(rows, keys, strict=True)]
        for row, own in history.items() if with_former else ():
            for key in (key for key, holding in own.items() if holding.dropped):
                rows.append(row)
                keys.append(key)
                holdings.append(own[key])
        member = np.array(rows, np.int32)
        since = np.array([one.since or 0 for one in holdings], np.int32)
        return cls(
            member=member,
            place=np.append(places, member[len(places) :]),
            key=np.array(keys, np.uint64),
            since=np.where(since, since, members.numbers(FIRST_SEEN)[member]),
            had_another=np.array([one.had_another for one in holdings], bool),
            was_swapped=np.array([one.was_swapped for one in holdings], bool),
            dropped=np.array([one.dropped or _STILL_HELD for one in holdings], np.int32),
        )


def days_that_count(spec: Spec, members: Members, present: PresentKeys, places: Ints) -> Ints:
    """For each place whose key has moved, the day that says which of its meanings it has.

    That is usually the row's last_seen. For a row that stays with the former owner, it is when the row got the key.
    """
    held = _Holdings.of(members, present, places, with_former=False)
    last_seen = members.last_seen[held.member]
    moved_on = latest_move(members.moves, held.key, last_seen)
    had_it_before = (held.since < moved_on) & ~_may_be_the_taker(members, present, held)

    # Each such row, beside the first that took the key up.
    code = encoding.combine([encoding.encode(held.key), encoding.encode(moved_on)])
    taker = groups.argmin(np.where(had_it_before, NONE, code), held.since, groups.size(code))[code]
    names = whole_names(spec, members.column)
    ours, theirs = names.take(held.member), take(names, np.append(held.member, NONE)[taker])
    have_names = arrays.filled(ours) & arrays.filled(theirs)
    stays = np.where(have_names, plainly_differ(ours, theirs), _have_ids(spec, members)[held.member])
    stays &= had_it_before & ~groups.among(code, code[held.was_swapped])
    return np.where(stays, held.since, last_seen)


def former_keys(members: Members, present: PresentKeys, meaning: Ints, separated: Ints) -> FormerKeys:
    """`meaning` has, for each place, the day of the move that gave its key the meaning that it has there."""
    ever_dropped = _Holdings.of(members, present, np.zeros(0, np.int32), with_former=True).key
    places = np.flatnonzero(lookup.index_in(present.key, ever_dropped) != NONE)
    held = _Holdings.of(members, present, places, with_former=True)
    is_present = held.dropped == _STILL_HELD
    meaning = np.where(is_present, meaning[held.place], latest_move(members.moves, held.key, held.since))

    # Each former holding, beside each other holding of its key.
    code = encoding.combine([encoding.encode(held.key), encoding.encode(meaning)])
    code = np.where(groups.among(held.member, separated), NONE, code)
    former, other = pairs.with_equal_codes(np.where(is_present, NONE, code), code)
    is_pair = held.member[former] != held.member[other]
    former = former[is_pair]
    other = other[is_pair]

    # A row that left another address for this one, once the owner had it, is somebody else. If it is the owner's
    # after all, the address that it left ties them.
    is_next_owner = held.had_another[other] & (held.since[other] > held.since[former])
    is_last_owner = ~is_present[other] & held.had_another[former] & (held.since[former] > held.since[other])
    has_it_now = is_next_owner & is_present[other]
    taken_on = groups.least(former[has_it_now], held.since[other[has_it_now]], len(code), _STILL_HELD)[former]
    lags = ~is_next_owner & ~is_last_owner & (held.since[other] < taken_on)

    # A row that comes late can still join one that came in time, by the key that both have.
    is_in_time = held.since[other] - DAYS_A_FORMER_KEY_JOINS <= held.dropped[former]
    lags &= groups.among(former, former[lags & is_in_time])
    stays_behind = lags & is_present[other] & (taken_on != _STILL_HELD)
    return FormerKeys(held.member[former[lags]], held.place[other[lags]], held.place[other[stays_behind]])


def _may_be_the_taker(members: Members, present: PresentKeys, held: _Holdings) -> Mask:
    """A slow source's report of a move can look like a second move. The row that got the key by the first then has
    it still, and nobody has given that meaning of it up.
    """
    got_it_on = latest_move(members.moves, held.key, held.since)
    former = _Holdings.of(members, present, held.place[:0], with_former=True)
    given_up = mix(former.key, latest_move(members.moves, former.key, former.since))
    return (got_it_on != NO_MOVE) & (lookup.index_in(mix(held.key, got_it_on), given_up) == NONE)


def _have_ids(spec: Spec, members: Members) -> Mask:
    ids = {source.name: source.id or "" for source in spec.sources}
    return np.concatenate(
        [arrays.filled(column_or_nulls(rows, ids.get(name, ""))) for name, rows in members.sources.items()]
    )
