"""Following clusters from one merge to another: another day, or the same day under another spec.

old cluster                  new clusters
order (S7) + car (V1, S7)    car (V1, S7)                 the heir, since it still has the first-tier key
                             order (S7) + car (V2, S7)    not the heir, although it has the oldest member
"""

from collections.abc import Collection
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
import pyarrow as pa

from merge_pipeline.carrying.likeness import bare_hashes
from merge_pipeline.columns import groups, lookup
from merge_pipeline.columns.arrays import NONE, Hashes, Ints, Mask
from merge_pipeline.columns.hashing import mix
from merge_pipeline.columns.loops import loop
from merge_pipeline.columns.prefetching import AHEAD, prefetch
from merge_pipeline.columns.taking import take_numbers
from merge_pipeline.identity.keyed import Keyed
from merge_pipeline.identity.same_rows import same_rows, snapshot_hashes
from merge_pipeline.members.members import AGE_DAY_SHIFT
from merge_pipeline.members.moves import moved_between

_AFTER_ANY_AGE = 1 << 61
_BEYOND_ANY = np.iinfo(np.int64).max
_LOWEST_DESTINATION, _HIGHEST_DESTINATION, _LEAST_AGE = range(3)  # what is noted of each old cluster


class Claim(IntEnum):
    """Why a part of a cluster might be its heir. The lowest wins."""

    HAS_THE_KEY = 0
    CORRECTED_THE_KEY = 1
    HAS_A_MEMBER = 2
    NONE = 3


@dataclass(frozen=True)
class Succession:
    destination: Ints  # for each old member, its new cluster, or -1
    is_newcomer: Mask  # for each new member, whether no old one goes on in it
    # For each old cluster:
    heir: Ints  # the new cluster that it goes on in, or -1
    seniority: Ints  # the lowest has the first claim on a shared heir
    key: Hashes  # its first-tier key, where the heir may have lost that, and otherwise 0


def succession(old: Keyed, new: Keyed, with_same_files: Collection[str] = ()) -> Succession:
    cluster = old.clusters.cluster
    count = old.clusters.count
    same_row = same_rows(old.members, new.members, with_same_files)
    same_row[_following_a_moved_key(old, new, same_row)] = NONE
    destination = take_numbers(new.clusters.cluster, same_row, NONE)
    age = old.members.age()
    age[destination == NONE] += _AFTER_ANY_AGE

    summary = np.empty((count, 3), np.int64)
    _summarize(cluster, destination, age, summary)
    heir = summary[:, _HIGHEST_DESTINATION].astype(np.int32)
    # An id that was made for a split is no older than the split, whatever its members are.
    seniority = np.left_shift(old.clusters.memory.split_on, AGE_DAY_SHIFT, dtype=np.int64)
    np.maximum(seniority, summary[:, _LEAST_AGE], out=seniority)

    # Most clusters go on whole, and need no look at their keys.
    has_parted = summary[:, _LOWEST_DESTINATION] != heir  # or some of its members have left
    is_in_doubt = (heir == NONE) | has_parted | (old.clusters.memory.former_key != 0)
    key = np.zeros(count, np.uint64)
    if len(in_doubt := np.flatnonzero(is_in_doubt)):
        key[in_doubt] = old.first_key[in_doubt]
        is_lost = heir < 0
        heir[in_doubt] = _by_first_key(old, new, np.flatnonzero(is_in_doubt[cluster]), destination, age, key)[in_doubt]
        _by_lower_key(old, new, heir, is_lost & (key == 0))
        _by_corrected_file(old, new, heir, is_lost, destination)
    return Succession(destination, ~groups.marked(same_row, new.members.count), heir, seniority, key)


def known_moves(old: Keyed, new: Keyed) -> pa.Table:
    """Either merge may be the later one."""
    return pa.concat_tables([old.members.moves, new.members.moves])


def _following_a_moved_key(old: Keyed, new: Keyed, same_row: Ints) -> Ints:
    """A row that only a key tied to its entity describes another entity once that key has moved."""
    moves = known_moves(old, new)
    if not moves.num_rows:
        return np.zeros(0, np.int32)
    rows = np.flatnonzero((same_row >= 0) & (old.tying_key != 0))
    then = old.members.last_seen[rows]
    now = new.members.last_seen[same_row[rows]]
    return rows[moved_between(moves, old.tying_key[rows], then, now)]


def _by_first_key(old: Keyed, new: Keyed, rows: Ints, destination: Ints, age: Ints, key: Hashes) -> Ints:
    """For the clusters of these members: the part with the first-tier key, or else that with the oldest member."""
    spec = old.spec
    count = old.clusters.count
    holder = np.full(count, -1)
    keyed = np.flatnonzero(key)
    # A key that a cluster has lost is no longer its own to follow once another cluster has taken it up.
    is_former = old.clusters.memory.former_key[keyed] != 0
    keyed = keyed[~is_former | (lookup.index_in(key[keyed], old.of_members(0)) < 0)]
    holder[keyed] = np.append(new.clusters.cluster, -1)[lookup.index_in(key[keyed], new.of_members(0))]

    rows = rows[destination[rows] >= 0]
    rows = rows[np.argsort(age[rows], kind="stable")]
    cluster = old.clusters.cluster[rows]
    part = destination[rows]
    ours = key[cluster]
    theirs = new.first_key[part]
    is_stranger = (ours != 0) & (theirs != 0) & all(tier.decisive for tier in spec.merge.tiers[:1])
    claim = np.select(
        [(ours != 0) & ((theirs == ours) | (holder[cluster] == part)), old.of_members(0)[rows] != 0, ~is_stranger],
        [Claim.HAS_THE_KEY, Claim.CORRECTED_THE_KEY, Claim.HAS_A_MEMBER],
        Claim.NONE,
    )
    # A source that names its rows knows whose key it changed. Any other claim gives way to whoever has the key now.
    with_ids = [source.name for source in spec.sources if source.id]
    is_vouched_for = np.isin(list(old.members.sources), with_ids)[old.members.source[rows]]
    is_firm = (claim == Claim.HAS_THE_KEY) | ((claim == Claim.CORRECTED_THE_KEY) & is_vouched_for)
    counts = (claim != Claim.NONE) & (is_firm | (holder[cluster] < 0))
    best = groups.argmin(cluster[counts], claim[counts], count)
    return np.where(best >= 0, np.append(part[counts], -1)[best], holder)


def _by_lower_key(old: Keyed, new: Keyed, heir: Ints, is_lost: Mask) -> None:
    """Where no row of a cluster is found again, its best key still says who it is, if just one cluster holds it."""
    last_seen = groups.greatest(old.clusters.cluster, old.members.last_seen, old.clusters.count, -(2**31))
    for tier in range(1, len(old.spec.merge.tiers) if is_lost.any() else 0):
        key = old.of_clusters(tier)
        seekers = np.flatnonzero(is_lost & (key != 0))
        is_lost = is_lost & (key == 0)
        holder = _only_holder(new, new.of_members(tier), key[seekers])
        seekers = seekers[holder >= 0]
        holder = holder[holder >= 0]
        has_moved = moved_between(
            known_moves(old, new), key[seekers], last_seen[seekers], new.members.last_seen[holder]
        )
        heir[seekers[~has_moved]] = new.clusters.cluster[holder[~has_moved]]


def _by_corrected_file(old: Keyed, new: Keyed, heir: Ints, is_lost: Mask, destination: Ints) -> None:
    """A file that is sent again may correct a higher key. The row then shares a lower one, and every other value."""
    ours = np.flatnonzero((is_lost & (heir < 0))[old.clusters.cluster])
    theirs = np.flatnonzero(~groups.among(new.clusters.cluster, np.append(destination, heir)))
    if not len(ours) or not len(theirs):
        return
    old_hashes = snapshot_hashes(old.members)[ours]
    new_hashes = snapshot_hashes(new.members)[theirs]
    if not np.isin(np.unique(old_hashes), np.unique(new_hashes)).any():
        return
    for field in sorted(set(old.members.fields) - set(old.spec.merge.match_fields)):
        old_hashes = mix(old_hashes, bare_hashes(old.members.column(field).take(ours)))
        new_hashes = mix(new_hashes, bare_hashes(new.members.column(field).take(theirs)))
    for tier in range(1, len(old.spec.merge.tiers)):
        held = np.zeros(new.members.count, np.uint64)
        held[theirs] = mix(new_hashes, new.of_members(tier)[theirs])
        key = old.of_members(tier)[ours]
        holder = _only_holder(new, held, mix(old_hashes, key))
        found = (key != 0) & (holder >= 0) & (heir[old.clusters.cluster[ours]] < 0)
        heir[old.clusters.cluster[ours[found]]] = new.clusters.cluster[holder[found]]


def _only_holder(new: Keyed, held: Hashes, sought: Hashes) -> Ints:
    """For each sought hash, a member that holds it, or -1 if none does or those that do are in several clusters."""
    which = lookup.index_in(held, sought)
    holders = np.flatnonzero(which >= 0)
    first = groups.first(which[holders], holders, len(sought))
    first[groups.varies(which[holders], new.clusters.cluster[holders], len(sought))] = -1
    return first[lookup.index_in(sought, sought)]


@loop
def _summarize(cluster: Ints, destination: Ints, age: Ints, summary: Ints) -> None:
    """The three figures lie side by side, so that each member costs one jump in memory."""
    for noted in summary:
        noted[_LOWEST_DESTINATION] = noted[_LEAST_AGE] = _BEYOND_ANY
        noted[_HIGHEST_DESTINATION] = NONE
    for member in range(len(cluster)):
        prefetch(summary, 3 * cluster[min(member + AHEAD, len(cluster) - 1)])
        noted = summary[cluster[member]]
        noted[_LOWEST_DESTINATION] = min(noted[_LOWEST_DESTINATION], destination[member])
        noted[_HIGHEST_DESTINATION] = max(noted[_HIGHEST_DESTINATION], destination[member])
        noted[_LEAST_AGE] = min(noted[_LEAST_AGE], age[member])
