"""What a person should look at, kept as pairs of item and member. table.py spells them out."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns import arrays, groups
from merge_pipeline.columns.arrays import TEXT, Ints, Mask, whole
from merge_pipeline.records.tables import REVIEW_ITEMS
from merge_pipeline.spec.review_kinds import REVIEW_KINDS, Asks, ReviewKind, kinds_that_ask


@dataclass(frozen=True)
class Ambiguity:
    """Items of the kind `ambiguous`, with their two sides apart. A link may settle them later."""

    tier: int
    group_item: Ints
    group_rows: Ints
    cluster_item: Ints
    cluster_rows: Ints


class ReviewItems:
    def __init__(self) -> None:
        self._tables: list[pa.Table] = []

    def add(self, kind: ReviewKind, on: str, item: Ints, members: Ints, score: np.ndarray | None = None) -> None:
        """Members with the same `item` code make one item."""
        if len(members):
            names = [arrays.labels([name], np.zeros(len(item), np.int32)) for name in (kind.name, on)]
            scores = pa.nulls(len(item)) if score is None else score
            self._tables.append(pa.table([groups.renumber(item)[0], members, *names, scores], schema=REVIEW_ITEMS))

    def drop_settled(self, cluster: Ints) -> None:
        """Rivals that have since become one cluster leave nothing to look at."""
        for i, table in enumerate(self._tables):
            item = table["item"].to_numpy()
            is_open = groups.varies(item, cluster[table["member"].to_numpy()], groups.size(item))[item]
            self._tables[i] = table.filter(is_open | are_of_kind(table, kinds_that_ask(Asks.NOTHING)))

    def table(self) -> pa.Table:
        return combine_items(self._tables)


def combine_items(tables: Sequence[pa.Table]) -> pa.Table:
    """Tables that each number their items from 0, as one. The most telling kinds come first, then the worst."""
    items = [whole(table["item"]).to_numpy() for table in tables]
    if not sum(map(len, items)):
        return REVIEW_ITEMS.empty_table()
    starts = np.cumsum([0, *map(groups.size, items)])
    item = np.concatenate([some + start for some, start in zip(items, starts, strict=False)])
    item_count = int(starts[-1])

    table = pa.concat_tables(tables).unify_dictionaries().combine_chunks()
    member = whole(table["member"]).to_numpy()
    names = pa.array(sorted(REVIEW_KINDS, key=lambda name: REVIEW_KINDS[name].place), TEXT)
    kind = arrays.by_distinct(whole(table["kind"]), lambda kinds: pc.index_in(kinds, names)).to_numpy()
    on = arrays.by_distinct(whole(table["on"]), pc.rank).to_numpy()
    first_member = groups.first(item, member, item_count)[item]
    last_member = groups.greatest(item, member, item_count, -1)[item]
    # The worst suspect has the lowest score, and the worst of the pairs that were left apart has the highest.
    score = whole(table["score"]).fill_null(0).to_numpy()
    badness = np.where(are_of_kind(table, kinds_that_ask(Asks.ONE_ENTITY)), score, -score)
    order = np.lexsort((member, item, last_member, first_member, badness, on, kind))
    return arrays.with_columns(table.take(order), {"item": groups.renumber(item[order])[0]})


def are_of_kind(items: pa.Table, kinds: Iterable[ReviewKind]) -> Mask:
    """For each row of a table of items."""
    return arrays.mask(pc.is_in(items["kind"], pa.array([kind.name for kind in kinds], TEXT)))


def count_by_kind(items: pa.Table) -> dict[str, int]:
    counts = items.group_by("kind", use_threads=False).aggregate([("item", "count_distinct")]).to_pydict()
    return dict(zip(counts["kind"], counts["item_count_distinct"], strict=True))
