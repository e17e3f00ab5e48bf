"""A person's former email or phone still finds them, so a source that lags stays with them.

    source   id   email        formerly
    crm      1    ann.alder@   ann@
    shop     S1   ann@                     gets the code of ann.alder@, and so joins the first row

Once another row of the CRM takes ann@ up, the key has moved, and is two keys. The former one is the old one. Rows that
had it before the move keep that too, if an `id` or a name shows that they have not changed hands with it.
"""

from dataclasses import dataclass

import numpy as np

from merge_pipeline.columns import arrays, encoding, groups, lookup, pairs
from merge_pipeline.columns.arrays import NONE, Hashes, Ints, Mask
from merge_pipeline.columns.widen import column_or_nulls
from merge_pipeline.fields.names import plainly_differ
from merge_pipeline.records.tables import FIRST_SEEN, KEY_HISTORY
from merge_pipeline.sources.key_history import KeyHistory, histories
from merge_pipeline.sources.members import Members
from merge_pipeline.sources.moved_keys import latest_move
from merge_pipeline.sources.strangers import whole_names
from merge_pipeline.spec import Spec

DAYS_A_FORMER_KEY_JOINS = 90  # after the change. A row that is first seen later may be the key's next owner


@dataclass(frozen=True)
class PresentKeys:
    """The members' keys at one tier, by *place*. The first places are the members, and further values follow."""

    member: Ints
    key: Hashes  # 0 for none


@dataclass(frozen=True)
class FormerKeys:
    """Members beside the places that have one of their former keys."""

    owner: Ints
    place: Ints
    stays_behind: Ints  # the places that keep the old meaning of a moved key, although they still have the key

    def unite(self, codes: Ints) -> Ints:
        """The places' codes, with one code for a member's present key and its former ones."""
        codes = codes.copy()
        ends = np.append(self.owner, self.place)
        fresh = np.union1d(ends[codes[ends] == NONE], self.stays_behind)
        codes[fresh] = groups.size(codes) + np.arange(len(fresh))
        united = groups.join_sets(np.arange(groups.size(codes)), codes[self.owner], codes[self.place])
        return np.append(united, NONE).astype(codes.dtype)[codes]


def former_keys(spec: Spec, members: Members, held: PresentKeys, separated: Ints) -> FormerKeys:
    history = histories(members.column(KEY_HISTORY))
    entries = [(row, key, *days) for row, one in history.items() for key, days in one.former.items()]
    owner, last_seen, dropped = (np.array([entry[i] for entry in entries], np.int32) for i in (0, 2, 3))
    key = np.array([entry[1] for entry in entries], np.uint64)
    meaning = latest_move(members.moves, key, last_seen)

    # Each former key beside each place that has it, whether as its present key or as a former one too.
    places = np.flatnonzero(lookup.index_in(held.key, key) != NONE)
    holder = np.append(held.member[places], owner)
    codes = encoding.encode(np.concatenate([key, held.key[places], key]))
    former, other = pairs.with_equal_codes(codes[: len(key)], codes[len(key) :])
    is_pair = (owner[former] != holder[other]) & ~groups.among(owner[former], separated)
    is_pair &= ~groups.among(holder[other], separated)
    former = former[is_pair]
    other = other[is_pair]
    member = holder[other]

    first_seen = members.numbers(FIRST_SEEN)[member]
    last_held = np.append(members.last_seen[held.member[places]], last_seen)
    their_meaning = latest_move(members.moves, key[former], last_held[other])
    is_same = their_meaning == meaning[former]
    if len(moved := np.flatnonzero(~is_same & (other < len(places)))):
        since = _held_since(history, member[moved], key[former[moved]], first_seen[moved])
        had_it_then = latest_move(members.moves, key[former[moved]], since) == meaning[former[moved]]
        is_same[moved] = had_it_then & _stay_themselves(spec, members, member[moved], owner[former[moved]])

    # A row that comes late can still join one that came in time, by the key that both have.
    is_same &= groups.among(former, former[is_same & (first_seen <= dropped[former] + DAYS_A_FORMER_KEY_JOINS)])
    place = np.append(places, owner)[other]
    stays_behind = place[is_same & (their_meaning != meaning[former])]
    return FormerKeys(owner[former[is_same]], place[is_same], stays_behind)


def _held_since(history: dict[int, KeyHistory], members: Ints, keys: Hashes, first_seen: Ints) -> Ints:
    held = zip(members.tolist(), keys.tolist(), first_seen.tolist(), strict=True)
    return np.array([history[row].gained.get(key, day) if row in history else day for row, key, day in held], np.int32)


def _stay_themselves(spec: Spec, members: Members, holders: Ints, owners: Ints) -> Mask:
    """A row with an `id` is the same person as before its key moved. So is one with the former owner's name."""
    ids = {source.name: source.id for source in spec.sources}
    has_id = [arrays.filled(column_or_nulls(rows, ids.get(name) or "")) for name, rows in members.sources.items()]
    names = whole_names(spec, members.column)
    ours, theirs = names.take(holders), names.take(owners)
    has_the_name = arrays.filled(ours) & arrays.filled(theirs) & ~plainly_differ(ours, theirs)
    return np.concatenate(has_id)[holders] | has_the_name
