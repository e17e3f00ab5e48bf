"""How much harm each review item is expected to do: the chance that the result is wrong, times what depends on it.

    item                                          chance   depends   harm
    one key, and strangers in every other field   0.99     4.6       4.6
    two companies with one ticker and like names  0.85     2.0       1.7
    one key, and only the name differs            0.11     4.6       0.5

The chance starts from the kind's own. The rows' fields move it, as likeness.py weighs them, and so does a similarity
tier's score. The more of the day's items are of one sort, the lower it is. Both figures are for ordering, and neither
is exact enough to show.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from merge_pipeline.columns import arrays, groups, lookup, pairs
from merge_pipeline.columns.arrays import NONE, Floats, Hashes, Ints, Mask
from merge_pipeline.matching.clusters import Clusters
from merge_pipeline.spec import Spec
from merge_pipeline.spec.review_kinds import (
    CLOSE_RIVAL,
    KEY_DISAGREEMENT,
    REVIEW_KINDS,
    SUSPECT,
    Asks,
    ReviewKind,
    kinds_that_ask,
)
from merge_pipeline.stewardship.likeness import NOT_COMPARED, Likeness

_NEIGHBOURS = 3  # that each row of an item is compared with. So in an item of up to seven rows, every two are
_HARM_OF_A_MIX = 2  # Two entities in one golden row publish wrong values. A duplicate only publishes them apart
_LIKELY = 0.1  # the chance from which an item looks wrong, as matching lists a join that is less sure than 0.9
_BESIDE_A_SCORE = 0.25  # what the fields count for where a similarity tier has weighed most of them already
_USUAL_SHARE = 0.01  # of the entities. When more have one sort of item, it is likelier a habit of the data than a fault
_FEW = 10  # items, which are no habit on however small a day


@dataclass(frozen=True)
class Listed:
    """Some review items. An entry is one row of one item."""

    kind: Ints  # for each item, its place in REVIEW_KINDS
    on: pa.Array
    score: Floats  # NaN where it has none
    peers: Ints  # how many of the day's items have its kind and its `on`
    sizes: Ints
    member: Ints  # for each entry, item by item

    def ask(self, *questions: Asks) -> Mask:
        return self.are(*kinds_that_ask(*questions))

    def are(self, *kinds: ReviewKind) -> Mask:
        return np.array([kind in kinds for kind in REVIEW_KINDS.values()])[self.kind]


@dataclass(frozen=True)
class Weighed:
    """Each array has an entry for each item."""

    chance: Floats  # that the published result is wrong
    looks_wrong: Mask  # on its own evidence, however common such items are
    harm: Floats
    rows: Ints  # of its entities
    pair: Ints  # the two members that give most reason for doubt, or NONE. In one entity, the odd one is second
    levels: Ints  # by item and field, how alike those two are

    def take(self, items: Ints) -> "Weighed":
        return Weighed(**{name: values[items] for name, values in vars(self).items()})


def weigh(spec: Spec, clusters: Clusters, likeness: Likeness, listed: Listed) -> Weighed:
    item, place = groups.spread(listed.sizes)
    evidence, pair, levels = _evidence(clusters, likeness, listed, item, place)

    at_first = np.array([kind.chance for kind in REVIEW_KINDS.values()])[listed.kind]
    by_score = _by_score(spec, clusters, listed, item)
    is_scored = ~np.isnan(by_score)
    for_habit = np.log2(1 + (listed.peers - 1) / (_USUAL_SHARE * clusters.count + _FEW))
    bits = _as_bits(at_first) + np.where(is_scored, by_score + _BESIDE_A_SCORE * evidence, evidence - for_habit)
    chance = np.where(at_first == 1, 1, 1 / (1 + np.exp2(-bits)))

    rows, sources, entities = _depending(clusters, item, listed.member, len(listed.kind))
    # It grows slowly, so that a large entity which is probably right stays behind a small one which is probably wrong.
    depending = np.log2(1 + rows + sources) * np.where(listed.ask(Asks.ONE_ENTITY), _HARM_OF_A_MIX, 1)
    harm = chance * depending
    # One stranger in an entity may cause several items. The decision on the worst will mostly settle the others.
    worst_first = np.lexsort((listed.kind, -harm))
    harm[worst_first] /= 1 + lookup.place_among_equals(entities[worst_first])
    # Matching has listed a suspect or a scored item for its fields, so those look wrong whatever is found here.
    looks_wrong = (chance >= _LIKELY) | (evidence > 0) | is_scored | listed.are(SUSPECT)
    return Weighed(chance, looks_wrong, harm, rows, pair, levels)


def _evidence(
    clusters: Clusters, likeness: Likeness, listed: Listed, item: Ints, place: Ints
) -> tuple[Floats, Ints, Ints]:
    """For each item, the bits that speak for a wrong result, and the `pair` and the `levels` that give them.

    Entities that were left apart are as doubtful as their most alike rows. One entity is as doubtful as its oddest row,
    which must be unlike half of those that it is compared with: in a large entity, some two rows always differ.
    """
    count = len(listed.kind)
    cluster = clusters.cluster[listed.member]
    is_joined = listed.ask(Asks.ONE_ENTITY)[item]
    is_apart = listed.ask(Asks.SAME_ENTITY, Asks.WHICH_ENTITY)[item]
    left, right = _neighbours(listed.sizes[item], place)
    is_asked = is_joined[left] | (is_apart[left] & (cluster[left] != cluster[right]))
    left, right = left[is_asked], right[is_asked]

    # That the rows differ on the key is what a disagreement says already. But a name says more than a key does.
    keys = pa.array([None if field in likeness.names else field for field in likeness.fields], arrays.TEXT)
    known = np.where(listed.are(KEY_DISAGREEMENT), lookup.index_in(listed.on.cast(arrays.TEXT), keys), NONE)
    compared = likeness.compare(listed.member[left], listed.member[right], known[item[left]])
    bits = np.where(compared.has_evidence, np.where(is_joined[left], -compared.bits, compared.bits), -np.inf)

    # Each pair is seen from both of its rows. Of two that are as odd, the later one counts.
    row, other, of_pair = np.append(left, right), np.append(right, left), np.tile(np.arange(len(left)), 2)
    seen = _telling_pairs(row, bits[of_pair], is_joined)[::-1]
    worst = _worst_of_each(item[row[seen]], bits[of_pair[seen]], count)
    found = np.flatnonzero(worst != NONE)
    worst = seen[worst[found]]

    evidence = np.zeros(count)
    evidence[found] = np.nan_to_num(bits[of_pair[worst]], neginf=0)
    pair = np.full((count, 2), NONE)
    pair[found] = listed.member[np.stack([other[worst], row[worst]], axis=1)]
    levels = np.full((count, len(likeness.fields)), NOT_COMPARED, np.int8)
    levels[found] = compared.levels[:, of_pair[worst]].T
    return evidence, pair, levels


def _telling_pairs(row: Ints, bits: Floats, is_joined: Mask) -> Ints:
    """For each row that has pairs, the position of one: the middle one if it is joined, and otherwise the worst."""
    in_order = np.lexsort((bits, row))
    sizes = np.bincount(row, minlength=len(is_joined))
    with_evidence = np.bincount(row[bits > -np.inf], minlength=len(is_joined))
    from_worst = np.where(is_joined, np.maximum(with_evidence - 1, 0) // 2, 0)
    return in_order[(np.cumsum(sizes) - 1 - from_worst)[sizes > 0]]


def _neighbours(size: Ints, place: Ints) -> tuple[Ints, Ints]:
    """Pairs of entries. Each item's rows stand in a ring, and each is paired with the next few."""
    found = []
    for step in range(1, _NEIGHBOURS + 1):
        left = np.flatnonzero((2 * step < size) | ((2 * step == size) & (place < step)))
        found.append((left, left - place[left] + (place[left] + step) % size[left]))
    return np.concatenate([left for left, _ in found]), np.concatenate([right for _, right in found])


def _worst_of_each(item: Ints, bits: Floats, count: int) -> Ints:
    worst = np.flatnonzero(bits == groups.greatest(item, bits, count, -np.inf)[item])
    return groups.first(item[worst], worst, count)


def _by_score(spec: Spec, clusters: Clusters, listed: Listed, item: Ints) -> Floats:
    """The bits for a wrong result by a similarity tier's score, or NaN. At the tier's threshold, the odds are even."""
    tiers = spec.merge.similar_tiers
    tier = lookup.index_in(listed.on.cast(arrays.TEXT), pa.array([one.label for one in tiers], arrays.TEXT))
    even = _as_bits(np.array([*(one.threshold or 0.5 for one in tiers), np.nan]))[tier]
    bits = _as_bits(listed.score) - even
    if (is_rival := listed.are(CLOSE_RIVAL)).any():
        # Such a pair is right only if the match that beat it is not.
        scored = np.flatnonzero(clusters.score)
        best = groups.greatest(clusters.cluster[scored], clusters.score[scored], clusters.count, 0)
        winner = np.fmax(groups.greatest(item, best[clusters.cluster[listed.member]], len(bits), 0), listed.score)
        bits = np.where(is_rival, bits - np.log2(1 + np.exp2(_as_bits(winner) - even)), bits)
    return np.where(listed.ask(Asks.ONE_ENTITY), -bits, bits)


def _as_bits(chance: Floats) -> Floats:
    chance = np.clip(chance, 1e-3, 1 - 1e-3)
    return np.log2(chance / (1 - chance))


def _depending(clusters: Clusters, item: Ints, member: Ints, count: int) -> tuple[Ints, Ints, Hashes]:
    """For each item: how many rows its entities have, how many sources it shows, and a hash of its entities."""
    of_cluster, cluster = pairs.distinct(item, clusters.cluster[member])
    rows = np.bincount(of_cluster, np.bincount(clusters.cluster)[cluster], count).astype(np.int64)
    sources = np.bincount(pairs.distinct(item, clusters.members.source[member].astype(np.int32))[0], minlength=count)
    entities = np.zeros(count, np.uint64)
    np.add.at(entities, of_cluster, clusters.ids[cluster])
    return rows, sources, entities
