"""What matching gives: a cluster for each member, and an id for each cluster."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from merge_pipeline.columns import arrays, groups, lookup
from merge_pipeline.columns.arrays import TEXT, Hashes, Ints, Mask, Rows, both, read_all, with_columns
from merge_pipeline.columns.loops import loop
from merge_pipeline.columns.taking import take_numbers
from merge_pipeline.matching.evidence import evidence_within
from merge_pipeline.records.clusters import IdMemory, Outcome
from merge_pipeline.records.decisions import AppliedOverride
from merge_pipeline.records.tables import EVIDENCE, SOURCE
from merge_pipeline.sources.members import Members
from merge_pipeline.spec.weights import TierModel


class ByCluster:
    """Members listed cluster by cluster, and in member order within each.

    place     0  1  2  3
    member    0  2  1  3
    cluster   0  0  1  1

    Jumping about in memory costs far more than arithmetic. In this order, a cluster's values are read in sequence.

    Every array has an entry for each place.
    """

    def __init__(self, members: Members, cluster: Ints) -> None:
        self._members = members
        self.member, self.cluster = groups.sort_by(cluster)

    @cached_property
    def source(self) -> Ints:
        source = np.zeros(len(self.member), np.int16)
        for start in self._members.starts[1:-1].tolist():
            source += self.member >= start
        return source

    @cached_property
    def source_names(self) -> pa.DictionaryArray:
        if self._members.stored_types(SOURCE):
            return self._members.source_names.take(self.member)
        return arrays.labels(self._members.sources, self.source)

    @cached_property
    def last_seen(self) -> Ints:
        return take_numbers(self._members.last_seen, self.member)


@dataclass(frozen=True)
class Clusters:
    members: Members
    cluster: Ints  # for each member. Clusters are numbered in the order of their first members
    tier: Ints  # for each member: the tier that claimed it, or else its best, or -1
    outcome: Ints  # for each member
    score: NDArray[np.float32]  # for each member that a similarity tier placed, and otherwise 0
    review_items: pa.Table  # see review/items.py
    ids: Hashes  # for each cluster
    overrides: Sequence[AppliedOverride] = ()
    remembered: IdMemory | None = None
    evidence: Rows = field(default_factory=EVIDENCE.empty_table)
    models: Sequence[TierModel] = ()  # of the similarity tiers without a threshold
    hierarchy: pa.Table | None = None  # in a shard: its clusters' roots and depths, which only the whole day shows

    @cached_property
    def memory(self) -> IdMemory:
        return self.remembered or IdMemory.blank(self.count)

    @cached_property
    def by_cluster(self) -> ByCluster:
        return ByCluster(self.members, self.cluster)

    @property
    def count(self) -> int:
        return len(self.ids)

    def with_id(self, golden_id: str) -> Ints:
        """The cluster that has this id, as a list of one or of none."""
        return np.flatnonzero(self.ids == np.uint64(parse_id(golden_id) or 0))

    def only(self, chosen: Ints) -> "Clusters":
        """These clusters, which must be in rising order, and the review items that lie wholly within them."""
        return self._only(chosen, np.flatnonzero(np.isin(self.cluster, chosen)))

    def without_members(self, leaves: Mask) -> "Clusters":
        """A cluster goes with its last member, and a pin with its master."""
        rows = np.flatnonzero(~leaves)

        def moved_up(pin: AppliedOverride) -> AppliedOverride:
            if pin.master is None or not pin.clusters:
                return pin
            of_cluster = leaves[self.cluster == pin.clusters[0]]
            master = None if of_cluster[pin.master] else int(np.count_nonzero(~of_cluster[: pin.master]))
            return pin.model_copy(update={"master": master})

        repinned = replace(self, overrides=list(map(moved_up, self.overrides)))
        return repinned._only(np.unique(self.cluster[rows]), rows)

    def _only(self, chosen: Ints, rows: Ints) -> "Clusters":
        item, member = (self.review_items[name].to_numpy() for name in ("item", "member"))
        position = lookup.index_in(member.astype(np.int64), rows)
        review_items = with_columns(self.review_items, {"member": position}).filter(
            ~groups.among(item, item[position < 0])
        )
        cluster = np.searchsorted(chosen, self.cluster[rows]).astype(np.int32)
        overrides = [one.within(chosen) for one in self.overrides]
        placed = (self.tier[rows], self.outcome[rows], self.score[rows])
        evidence = evidence_within(read_all(self.evidence), rows)
        few = (self.members.take(rows), cluster, *placed, review_items, self.ids[chosen], overrides)
        return Clusters(*few, evidence=evidence, models=self.models)


def id_text(ids: Hashes, is_filled: Mask | None = None) -> pa.Array:
    """The letter in front keeps spreadsheets from taking an id for a number."""
    text = np.empty((len(ids), 17), np.uint8)
    ids = np.require(ids, np.uint64, ["C_CONTIGUOUS", "WRITEABLE"])
    arrays.in_parallel(lambda span: _spell_ids(ids[span], text[span]), arrays.spans(len(ids)), len(ids))
    offsets = np.arange(0, 17 * len(ids) + 1, 17, dtype=np.int64)
    validity = None if is_filled is None else pa.py_buffer(np.packbits(is_filled, bitorder="little"))
    return pa.Array.from_buffers(TEXT, len(ids), [validity, pa.py_buffer(offsets), pa.py_buffer(text.ravel())])


@loop
def _spell_ids(ids: Hashes, text: Ints) -> None:
    for row in range(len(ids)):
        text[row, 0] = ord("g")
        for place in range(16):
            digit = np.uint8((ids[row] >> np.uint64(60 - 4 * place)) & np.uint64(15))
            text[row, place + 1] = digit + (ord("0") if digit < 10 else ord("a") - 10)


def parse_id(text: str) -> int | None:
    digits = text.strip().lower().removeprefix("g")
    return int(digits, 16) if len(digits) == 16 and set(digits) <= set("0123456789abcdef") else None


def parse_ids(texts: Iterable[str]) -> Hashes:
    return np.array([parse_id(text) for text in texts], np.uint64)


def flow_by_source(clusters: Clusters, tiers: Sequence[str]) -> dict[str, dict[str, int]]:
    """How each source's rows were placed."""
    members = clusters.members
    flows = {}
    outcomes = np.where(clusters.outcome == Outcome.RELINKED.value, np.int8(Outcome.LINKED), clusters.outcome)
    shown = [o for o in Outcome if o != Outcome.JOINED and (o <= Outcome.KEYLESS or (outcomes == o.value).any())]
    for name, span in members.spans.items():
        outcome = outcomes[span]
        tier = clusters.tier[span]
        has_joined = outcome == Outcome.JOINED.value
        joined = [int(np.count_nonzero(has_joined & (tier == number))) for number in range(len(tiers))]
        others = {o.label: int(np.count_nonzero(outcome == o.value)) for o in shown}
        flows[name] = {f"joined on {label}": count for label, count in zip(tiers, joined, strict=True)} | others
    return flows


@dataclass(frozen=True)
class Numbered:
    cluster: Ints  # for each member
    ids: Hashes  # for each cluster


def number_clusters(members: Members, placed_in: Ints) -> Numbered:
    """From 0, in the order of their first members."""
    cluster, age = both(lambda: groups.renumber(placed_in)[0], members.age, members.count)
    return Numbered(cluster, mint_ids(members, cluster, age))


def mint_ids(members: Members, cluster: Ints, age: Ints) -> Hashes:
    """A cluster's new id is the origin of its oldest member. `identity` replaces it with any published id."""
    oldest, origin = both(
        lambda: groups.argmin(cluster, age, groups.size(cluster)), lambda: members.origin, members.count
    )
    return take_numbers(origin, oldest)
