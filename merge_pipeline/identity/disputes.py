"""Whether a publication knows an id as some other entity's.

Say that a car's stock number went to another on day 2, in a file that came late. Until then the two looked like one:

    day 1   g1: V1 S7
    day 3   g1: V2 S7      published without day 2

People hold g1 for V2 now, so it stays with V2. V1 is refused it, and gets a new id.
Each function takes ids, and beside each the new cluster that would get it.
"""

import numpy as np

from merge_pipeline.columns import groups, pairs
from merge_pipeline.columns.arrays import NONE, Hashes, Ints, Mask
from merge_pipeline.columns.taking import take_numbers
from merge_pipeline.identity.succession import Succession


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
    return (key != 0) & (key == known.new.first_key[clusters]) & ~has_moved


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
