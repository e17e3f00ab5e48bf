"""The rows that caused a review item, which its card marks.

    ssn      name        born
    555-01   Ann Berg    1980-03-02
    555-01   Ann Berg    1980-03-02
    555-01   Uwe Holm    1951-11-30     unlike the others, so it is marked

harm.py has found the two rows that give most reason for doubt. In one entity, every row sides with the one that it is
more like, and the smaller side is marked. Of several entities, the row that came to the others is.
"""

from collections.abc import Sequence

import numpy as np

from merge_pipeline.columns import arrays
from merge_pipeline.columns.arrays import NONE, Hashes, Ints, Mask
from merge_pipeline.matching.clusters import Clusters
from merge_pipeline.records.clusters import Outcome
from merge_pipeline.sources import keys
from merge_pipeline.spec import Spec
from merge_pipeline.spec.review_kinds import AMBIGUOUS, KEY_DISAGREEMENT, KEY_MOVED, WEAK_MATCH, Asks, ReviewKind
from merge_pipeline.stewardship.likeness import Likeness

Question = tuple[ReviewKind, str, Ints, Ints]  # an item's kind, its `on`, its members, and its pair from harm.py


def causes_of(spec: Spec, clusters: Clusters, likeness: Likeness, items: Sequence[Question]) -> list[Ints]:
    """For each item, some of its members. One that is about all its rows alike, such as a cycle, has none."""
    found = []
    sides = _sides(likeness, items)
    key_of = _keys(spec, clusters, items)
    for (kind, on, members, pair), is_odd in zip(items, sides, strict=True):
        if pair[0] == NONE:
            found.append(members if len(members) == 1 else members[:0])
        elif kind is KEY_DISAGREEMENT:
            chosen, hashes = key_of[on]
            found.append(members[_with_odd_key(hashes[np.searchsorted(chosen, members)], is_odd)])
        elif kind is WEAK_MATCH:
            score = clusters.score[members]
            found.append(members[np.flatnonzero(score == score[score > 0].min(initial=1))[-1:]])
        elif kind.asks is Asks.ONE_ENTITY:
            found.append(members[is_odd])
        else:
            found.append(_newcomers(clusters, kind, members, pair))
    return found


def _sides(likeness: Likeness, items: Sequence[Question]) -> list[Mask]:
    """For each member of an item about one entity, whether it is on the smaller side."""
    asked = [
        (members if kind.asks is Asks.ONE_ENTITY and len(members) > 2 else members[:0], pair)
        for kind, _, members, pair in items
    ]
    rows = arrays.end_to_end(members for members, _ in asked)
    is_nearer = np.zeros(len(rows), bool)
    if len(rows):
        both = np.repeat([pair for _, pair in asked], [len(members) for members, _ in asked], axis=0)
        to_usual, to_odd = likeness.compare(np.tile(rows, 2), both.T.ravel()).bits.reshape(2, -1)
        is_nearer = (to_odd > 0) & (to_odd > to_usual)
    sides = []
    parts = np.split(is_nearer, np.cumsum([len(members) for members, _ in asked])[:-1])
    for (_, _, members, (usual, odd)), nearer in zip(items, parts, strict=True):
        is_odd = ((members == odd) | (nearer if len(nearer) else False)) & (members != usual)
        sides.append(~is_odd if 2 * np.count_nonzero(is_odd) > len(members) else is_odd)
    return sides


def _keys(spec: Spec, clusters: Clusters, items: Sequence[Question]) -> dict[str, tuple[Ints, Hashes]]:
    """By the field that rows disagree on: those rows in rising order, and their keys."""
    found = {}
    for field in {on for kind, on, _, _ in items if kind is KEY_DISAGREEMENT}:
        chosen = np.unique(arrays.end_to_end(members for _, on, members, _ in items if on == field))
        found[field] = (
            chosen,
            keys.key_hashes(spec, [field], clusters.members.only_columns([field]).take(chosen).column),
        )
    return found


def _with_odd_key(key: Hashes, is_odd: Mask) -> Mask:
    """The rows with the rarest key. Of equally rare ones, it is that of a row which is unlike the others."""
    _, party, sizes = np.unique(key, return_inverse=True, return_counts=True)
    is_usual = sizes[party] > np.sort(sizes)[-2:][0]  # only a party that is larger than every other
    return key == key[np.lexsort((-sizes[party], is_odd, ~is_usual))[-1]]


def _newcomers(clusters: Clusters, kind: ReviewKind, members: Ints, pair: Ints) -> Ints:
    is_ambiguous = clusters.outcome[members] == Outcome.AMBIGUOUS.value
    if kind is AMBIGUOUS and 0 < np.count_nonzero(is_ambiguous) < len(members):
        return members[is_ambiguous]
    earlier, later = np.sort(pair)
    if kind is KEY_MOVED and clusters.members.last_seen[earlier] > clusters.members.last_seen[later]:
        return np.array([earlier])
    return np.array([later])
