"""The report's review queue: each item's rows side by side, and the overrides that would settle it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from merge_pipeline.columns import encoding, groups, lookup
from merge_pipeline.columns.arrays import Ints
from merge_pipeline.columns.text import texts
from merge_pipeline.matching.clusters import Clusters, id_text
from merge_pipeline.members.layout import LAST_SEEN, ROW
from merge_pipeline.spec.document import inline
from merge_pipeline.survivorship.recipe import Recipe

MAX_ITEMS, MAX_ROWS, MAX_FIELDS = 200, 6, 14


@dataclass(frozen=True)
class Row:
    source: str
    number: str
    golden_id: str
    last_seen: str
    values: dict[str, str | None]


@dataclass(frozen=True)
class Item:
    kind: str
    on: str
    score: float | None
    rows: list[Row]
    row_count: int
    fields: list[str]
    overrides: dict[str, str]

    def differs(self, field: str) -> bool:
        return len({row.values[field] for row in self.rows} - {None}) > 1


def review_queue(clusters: Clusters, recipe: Recipe) -> list[Item]:
    """Kinds take turns for the places, so that a common one does not crowd out a rare one."""
    if not clusters.review_items.num_rows:
        return []
    item, leaders = groups.renumber(clusters.review_items["item"].to_numpy())
    turn = lookup.place_among_equals(encoding.encode(clusters.review_items["kind"].take(leaders)))
    shown = np.sort(np.argsort(turn, kind="stable")[:MAX_ITEMS])
    kept = groups.among(item, shown) & (np.arange(len(item)) - leaders[item] < MAX_ROWS)
    chosen, position = np.unique(clusters.review_items["member"].to_numpy()[kept], return_inverse=True)
    rows = _rows(clusters, recipe, chosen)
    runs = np.split(position, np.flatnonzero(np.diff(item[kept])) + 1)
    headings = clusters.review_items.take(leaders[shown]).to_pylist()
    return [
        _item(heading, [rows[i] for i in run], int(size), recipe)
        for heading, run, size in zip(headings, runs, np.bincount(item)[shown], strict=True)
    ]


def _rows(clusters: Clusters, recipe: Recipe, chosen: Ints) -> list[Row]:
    members = clusters.members.take(chosen)
    own = [
        members.source_names,
        members.column(ROW),
        id_text(clusters.ids[clusters.cluster[chosen]]),
        members.column(LAST_SEEN),
    ]
    values = zip(*(texts(members.column(field)) for field in recipe.fields), strict=True)
    return [
        Row(str(source), str(number), str(golden_id), str(seen), dict(zip(recipe.fields, row, strict=True)))
        for source, number, golden_id, seen, row in zip(*map(texts, own), values, strict=True)
    ]


def _item(heading: dict[str, Any], rows: list[Row], row_count: int, recipe: Recipe) -> Item:
    def selector(row: Row) -> dict[str, str | None]:
        return {"source": row.source} | {field: row.values[field] for field in recipe.match_fields}

    def line(**override: object) -> str:
        return f"- {inline(override | {'reason': 'SAY WHY'})}"

    entities = list({row.golden_id: row for row in reversed(rows)}.values())[::-1]
    overrides = {}
    if len(entities) > 1 and heading["kind"] != "oversized_block":
        overrides["They are the same"] = line(link=[selector(row) for row in entities])
    if heading["kind"] == "key_disagreement":
        odd = next((row for row in rows if row.values[heading["on"]] != rows[0].values[heading["on"]]), rows[-1])
        overrides[f"{odd.source} row {odd.number} is something else"] = line(separate=selector(odd))
    overrides["It is right as it is"] = line(dismiss=heading["kind"], where=selector(rows[0]))
    fields = dict.fromkeys([*recipe.match_fields, *(f for f in recipe.fields if any(row.values[f] for row in rows))])
    return Item(heading["kind"], heading["on"], heading["score"], rows, row_count, list(fields)[:MAX_FIELDS], overrides)
