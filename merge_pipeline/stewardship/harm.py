"""How much harm each review item is expected to do: the chance that the result is wrong, times what depends on it.

    item                                          chance   depends   harm
    one key, and strangers in every other field   0.99     4.6       4.6
    two companies with one ticker and like names  0.85     2.0       1.7
    one key, and only the name differs            0.11     4.6       0.5

The chance starts from the kind's own, and the rows' fields move it: see likeness.py. Where a similarity tier has given
a probability, that counts too. Both figures are for ordering. Neither is exact enough to show.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns import arrays, groups
from merge_pipeline.columns.arrays import NONE, Floats, Ints, Mask
from merge_pipeline.matching.clusters import Clusters
from merge_pipeline.spec import Spec
from merge_pipeline.spec.review_kinds import REVIEW_KINDS, Asks, kinds_that_ask
from merge_pipeline.stewardship.likeness import NOT_COMPARED, Likeness

_NEIGHBOURS = 3  # that each row of an item is compared with. So in an item of up to seven rows, every two are
_HARM_OF_A_MIX = 2  # Two entities in one golden row publish wrong values. A duplicate only publishes them apart
_USUAL_SHARE = 0.01  # of the entities. When more have one sort of item, it is likelier a habit of the data than a fault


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
        asking = kinds_that_ask(*questions)
        return np.array([kind in asking for kind in REVIEW_KINDS.values()])[self.kind]


@dataclass(frozen=True)
class Weighed:
    """Each array has an entry for each item."""

    chance: Floats  # that the published result is wrong
    harm: Floats
    rows: Ints  # of its entities
    pair: Ints  # the two members that give most reason for doubt, or NONE. In one entity, the odd one is second
    levels: Ints  # by item and field, how alike those two are


def weigh(spec: Spec, clusters: Clusters, likeness: Likeness, listed: Listed) -> Weighed:
    count = len(listed.kind)
    item, place = groups.spread(listed.sizes)
    cluster = clusters.cluster[listed.member]
    is_joined = listed.ask(Asks.ONE_ENTITY)
    is_apart = listed.ask(Asks.SAME_ENTITY, Asks.WHICH_ENTITY)

    left, right = _neighbours(listed.sizes[item], place)
    is_asked = is_joined[item[left]] | (is_apart[item[left]] & (cluster[left] != cluster[right]))
    left, right = left[is_asked], right[is_asked]
    compared = likeness.compare(listed.member[left], listed.member[right])
    # From here on, bits speak for the result being wrong.
    bits = np.where(is_joined[item[left]], -compared.bits, compared.bits)
    worst = _worst_of_each(item[left], np.where(compared.has_evidence, bits, -np.inf), count)
    found = np.flatnonzero(worst != NONE)
    worst = worst[found]

    evidence = np.zeros(count)
    evidence[found] = bits[worst]
    levels = np.full((count, len(likeness.fields)), NOT_COMPARED, np.int8)
    levels[found] = compared.levels[:, worst].T
    both = np.sort(np.stack([left[worst], right[worst]], axis=1))
    doubts = np.bincount(np.append(left, right), np.tile(bits, 2), len(item))
    is_turned = doubts[both[:, 0]] > doubts[both[:, 1]]
    pair = np.full((count, 2), NONE)
    pair[found] = listed.member[np.where(is_turned[:, None], both[:, ::-1], both)]

    chance = _chances(spec, clusters, listed, evidence)
    rows, sources = _rows_and_sources(clusters, item, listed.member, count)
    # It grows slowly, so that a large entity which is probably right stays behind a small one which is probably wrong.
    depending = np.log2(1 + rows + sources) * np.where(is_joined, _HARM_OF_A_MIX, 1)
    return Weighed(chance, chance * depending, rows, pair, levels)


def _neighbours(size: Ints, place: Ints) -> tuple[Ints, Ints]:
    """Pairs of entries. Each item's rows stand in a ring, and each is paired with the next few."""
    pairs = []
    for step in range(1, _NEIGHBOURS + 1):
        left = np.flatnonzero((2 * step < size) | ((2 * step == size) & (place < step)))
        pairs.append((left, left - place[left] + (place[left] + step) % size[left]))
    return np.concatenate([left for left, _ in pairs]), np.concatenate([right for _, right in pairs])


def _worst_of_each(item: Ints, bits: Floats, count: int) -> Ints:
    worst = np.flatnonzero(bits == groups.greatest(item, bits, count, -np.inf)[item])
    return groups.first(item[worst], worst, count)


def _chances(spec: Spec, clusters: Clusters, listed: Listed, evidence: Floats) -> Floats:
    at_first = np.array([kind.chance for kind in REVIEW_KINDS.values()])[listed.kind]
    bits = _as_bits(at_first) + evidence - np.log2(1 + (listed.peers - 1) / (_USUAL_SHARE * clusters.count + 10))

    # The score of a tier with a threshold is no probability.
    learning = pa.array([tier.label for tier in spec.merge.similar_tiers if not tier.threshold], arrays.TEXT)
    is_learned = ~np.isnan(listed.score) & arrays.mask(pc.is_in(listed.on, learning))
    by_score = _as_bits(np.where(listed.ask(Asks.ONE_ENTITY), 1 - listed.score, listed.score))
    bits = np.where(is_learned, by_score, bits)
    return np.where(at_first == 1, 1, 1 / (1 + np.exp2(-bits)))


def _as_bits(chance: Floats) -> Floats:
    chance = np.clip(chance, 1e-3, 1 - 1e-3)
    return np.log2(chance / (1 - chance))


def _rows_and_sources(clusters: Clusters, item: Ints, member: Ints, count: int) -> tuple[Ints, Ints]:
    """For each item, how many rows its entities have, and from how many sources its own come."""

    def distinct(codes: Ints) -> tuple[Ints, Ints]:
        return np.divmod(np.unique(item.astype(np.int64) << 32 | codes), 1 << 32)

    of_cluster, cluster = distinct(clusters.cluster[member])
    rows = np.bincount(of_cluster, np.bincount(clusters.cluster)[cluster], count)
    sources = np.bincount(distinct(clusters.members.source[member])[0], minlength=count)
    return rows.astype(np.int64), sources
