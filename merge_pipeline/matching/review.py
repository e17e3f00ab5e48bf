"""What a person should look at. Doubts are kept as pairs of item and member, and spelled out on request."""

import datetime as dt
from collections.abc import Collection, Sequence
from typing import get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns import arrays, encoding, groups
from merge_pipeline.columns.arrays import TEXT, Ints, whole
from merge_pipeline.columns.text import join
from merge_pipeline.matching.candidates import Side
from merge_pipeline.matching.clusters import Clusters, Outcome, id_text
from merge_pipeline.matching.keybook import KeyBook
from merge_pipeline.sources import keys
from merge_pipeline.sources.layout import CORRECTED, ROW, SNAPSHOT
from merge_pipeline.sources.members import Members
from merge_pipeline.spec.models import MASK
from merge_pipeline.spec.overrides import ReviewKind

KINDS = get_args(ReviewKind)
DAYS_A_MOVE_IS_LISTED = 30
_NAME = pa.dictionary(pa.int32(), TEXT)
DOUBTS = pa.schema({"item": pa.int32(), "member": pa.int32(), "kind": _NAME, "on": _NAME, "score": pa.float32()})
_LIST = pa.large_list(TEXT)
REVIEW = pa.schema({"kind": TEXT, "on": TEXT, "golden_ids": _LIST, "rows": _LIST, "keys": _LIST, "score": pa.float64()})


class Doubts:
    def __init__(self, book: KeyBook) -> None:
        self.book = book
        self._tables: list[pa.Table] = []
        self.ambiguities: list[tuple[Ints, Ints, int]] = []  # items, rows, and how many of those are the arrivals'

    def finish(self, members: Members, cluster: Ints, holders: Ints, outcome: Ints, day: dt.date) -> pa.Table:
        self._drop_settled(cluster)
        self._add_conflicts(cluster, holders)
        self._add_disagreements(cluster, vouched_for=cluster[outcome == Outcome.LINKED])
        self._add_corrections(members, day)
        self._add_moves(day)
        return combine(self._tables)

    def add(self, kind: str, on: str, item: Ints, members: Ints, score: np.ndarray | None = None) -> None:
        """Members with the same `item` code make one doubt."""
        if len(members):
            names = (arrays.labels([name], np.zeros(len(item), np.int32)) for name in (kind, on))
            self._tables.append(
                pa.table(
                    [groups.renumber(item)[0], members, *names, pa.nulls(len(item)) if score is None else score],
                    schema=DOUBTS,
                )
            )

    def add_rivals(self, kind: str, tier: int, arrivals: Side, clusters: Side) -> None:
        item = encoding.combine(np.hstack([arrivals.key, clusters.key]))
        rows = np.concatenate([self.book.witness(one.holders[:, one.index], tier) for one in (arrivals, clusters)])
        involved = groups.among(item, item[: len(arrivals.index)])
        self.add(kind, self.book.tiers[tier].label, item[involved], self.book.member[rows[involved]])
        if kind == "ambiguous":
            self.ambiguities.append((groups.renumber(item[involved])[0], rows[involved], len(arrivals.index)))

    def _drop_settled(self, cluster: Ints) -> None:
        """Rivals that have since become one cluster leave no doubt."""
        for i, table in enumerate(self._tables):
            item, rows = table["item"].to_numpy(), self.book.arrival[table["member"].to_numpy()]
            is_open = groups.varies(item, cluster[rows], groups.size(item))[item]
            self._tables[i] = table.filter(is_open | arrays.mask(pc.equal(table["kind"], "oversized_block")))

    def _add_conflicts(self, cluster: Ints, holders: Ints) -> None:
        """A lower key that clusters share although a higher one differs."""
        for tier, codes in list(enumerate(self.book.tier_codes))[1:]:
            size = groups.size(codes)
            rows = np.flatnonzero(codes >= 0)
            rows = rows[groups.varies(codes[rows], cluster[rows], size)[codes[rows]]]
            conflicting = np.zeros(size, bool)
            for higher in self.book.decisive(tier):
                higher_key = encoding.combine(self.book.key(holders[:, cluster[rows]], higher))
                conflicting |= groups.varies(codes[rows], higher_key, size)
            rows = rows[conflicting[codes[rows]]]
            self.add("conflict", self.book.tiers[tier].label, codes[rows], self.book.member[rows])

    def _add_disagreements(self, cluster: Ints, vouched_for: Ints) -> None:
        for name in dict.fromkeys(name for tier in self.book.decisive() for name in self.book.tiers[tier].fields):
            codes = self.book.field_codes[name][:-1]
            differs = groups.varies(cluster, codes, groups.size(cluster))
            differs[vouched_for] = False
            if differs.any():
                rows = np.flatnonzero(differs[cluster] & (codes >= 0))
                self.add("key_disagreement", name, cluster[rows], self.book.member[rows])

    def _add_corrections(self, members: Members, day: dt.date) -> None:
        if self.book.tiers and (corrected := arrays.filled(members.column(CORRECTED))).any():
            chosen = np.flatnonzero(corrected & (members.numbers(SNAPSHOT) == arrays.day_number(day)))
            self.add("key_corrected", self.book.tiers[0].label, chosen, chosen)

    def _add_moves(self, day: dt.date) -> None:
        for tier, moved in self.book.moved.items():
            is_recent = arrays.day_number(day) - moved.last_moved < DAYS_A_MOVE_IS_LISTED
            self.add(
                "key_moved",
                self.book.tiers[tier].label,
                encoding.encode(moved.key[is_recent]),
                moved.members[is_recent],
            )


def combine(tables: Sequence[pa.Table]) -> pa.Table:
    """Tables that each number their items from 0, as one. The most telling kinds come first, then member order."""
    items = [whole(table["item"]).to_numpy() for table in tables]
    if not sum(map(len, items)):
        return DOUBTS.empty_table()
    starts = np.cumsum([0, *map(groups.size, items)])
    item = np.concatenate([some + start for some, start in zip(items, starts, strict=False)])
    doubts = pa.concat_tables(tables).unify_dictionaries().combine_chunks()
    member, count = whole(doubts["member"]).to_numpy(), int(starts[-1])
    kind = arrays.by_distinct(whole(doubts["kind"]), lambda kinds: pc.index_in(kinds, pa.array(KINDS, TEXT))).to_numpy()
    on = arrays.by_distinct(whole(doubts["on"]), pc.rank).to_numpy()
    ends = (groups.greatest(item, member, count, -1)[item], groups.first(item, member, count)[item])
    order = np.lexsort((member, item, *ends, on, kind))
    return arrays.with_columns(doubts.take(order), {"item": groups.renumber(item[order])[0]})


def count_by_kind(doubts: pa.Table) -> dict[str, int]:
    counts = doubts.group_by("kind", use_threads=False).aggregate([("item", "count_distinct")]).to_pydict()
    return dict(zip(counts["kind"], counts["item_count_distinct"], strict=True))


def review_table(
    clusters: Clusters, match_fields: Sequence[str], doubts: pa.Table, private: Collection[str] = ()
) -> pa.Table:
    """With a `private` match field, no key is shown."""
    if not doubts.num_rows:
        return REVIEW.empty_table()
    item, leaders = groups.renumber(whole(doubts["item"]).to_numpy())
    chosen, position = np.unique(whole(doubts["member"]).to_numpy(), return_inverse=True)
    members = clusters.members.take(chosen)
    described = keys.describe(match_fields, members.column).take(position)
    is_correction = pc.equal(arrays.plain(doubts["kind"]), "key_corrected")
    former = arrays.only(join("(was ", members.column(CORRECTED), ")").take(position), is_correction)
    listed = {
        "golden_ids": id_text(clusters.ids[clusters.cluster[chosen]]).take(position),
        "rows": join(members.source_names, ":", members.column(ROW)).take(position),
        "keys": join(described, former, separator=" ", skip_nulls=True),
    }
    if not set(private).isdisjoint(match_fields):
        listed["keys"] = pa.repeat(pa.scalar(MASK, TEXT), len(position))
    named = {name: arrays.plain(doubts[name].take(leaders)) for name in ("kind", "on")}
    lists = {name: encoding.lists(item, values, len(leaders)) for name, values in listed.items()}
    return pa.table(named | lists | {"score": pc.round(doubts["score"].take(leaders).cast(pa.float64()), 3)})
