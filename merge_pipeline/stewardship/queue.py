"""A day's review items, worst first, and each one's rows side by side."""

import itertools
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns import arrays, groups
from merge_pipeline.columns.arrays import TEXT, Ints
from merge_pipeline.columns.text import texts
from merge_pipeline.matching.clusters import Clusters, id_text
from merge_pipeline.matching.review.table import evidence_of_items
from merge_pipeline.records.clusters import Outcome
from merge_pipeline.records.decisions import AppliedOverride
from merge_pipeline.records.recipe import Recipe
from merge_pipeline.records.tables import CORRECTED, LAST_SEEN, ROW, SOURCE, others_column
from merge_pipeline.sources import keys
from merge_pipeline.sources.members import Members
from merge_pipeline.spec import Spec
from merge_pipeline.spec.models import MASK
from merge_pipeline.spec.review_kinds import KEY_CORRECTED, LAPSED, REVIEW_KINDS, ReviewKind
from merge_pipeline.store.explain import masked_values


@dataclass(frozen=True)
class Row:
    member: int
    source: str
    number: str  # among its file's data rows
    golden_id: str
    entity_size: int  # its entity may have rows that the item does not show
    last_seen: str
    is_ambiguous: bool
    has_id: bool
    kept_apart_by: frozenset[str]  # the fingerprints of the overrides that keep its entity from another
    unmasked: dict[str, str | None]
    private: Collection[str]
    compared: dict[str, str | None]  # the match fields, in the form in which keys are compared
    former_key: str | None

    @property
    def name(self) -> str:
        return f"{self.source} row {self.number}"

    @cached_property
    def values(self) -> dict[str, str | None]:
        return masked_values(self.unmasked, self.private)


@dataclass(frozen=True)
class Item:
    number: int
    kind: ReviewKind
    on: str
    score: float | None
    evidence: dict[str, Any] | None
    members: Ints  # all of them
    rows: list[Row]  # those that are shown
    lapses: list[AppliedOverride]  # the decisions that a `lapsed` item is about

    @property
    def meaning(self) -> str:
        told = (f'The decision "{one.note}" needs a look: {one.lapse}.' for one in self.lapses)
        return " ".join(told) or self.kind.meaning

    @property
    def shows_former_keys(self) -> bool:
        return self.kind is KEY_CORRECTED

    @property
    def lapsed_fields(self) -> list[str]:
        return self.on.split(", ") if self.kind is LAPSED else []

    @staticmethod
    def keeps_apart(rows: Sequence[Row]) -> bool:
        """Whether a steward has said that two of these rows' entities differ."""
        return any(one.kept_apart_by & other.kept_apart_by for one, other in itertools.combinations(rows, 2))

    @property
    def is_whole(self) -> bool:
        return len(self.rows) == len(self.members)

    @cached_property
    def entities(self) -> list[list[Row]]:
        by_id: dict[str, list[Row]] = {}
        for row in self.rows:
            by_id.setdefault(row.golden_id, []).append(row)
        return list(by_id.values())

    @cached_property
    def filled_fields(self) -> list[str]:
        return [field for field in self.rows[0].values if self.distinct_values(field)]

    @cached_property
    def differing_fields(self) -> list[str]:
        return [field for field in self.filled_fields if len(self.distinct_values(field)) > 1]

    def distinct_values(self, field: str) -> set[str]:
        return {value for row in self.rows if (value := row.unmasked[field]) is not None}


class Queue:
    """An item is known by its number, from 0, which holds for as long as its publication does."""

    def __init__(self, spec: Spec, clusters: Clusters, recipe: Recipe) -> None:
        self.spec = spec
        self.clusters = clusters
        self.recipe = recipe
        table = clusters.review_items
        self.number_of_entry, leaders = groups.renumber(table["item"].to_numpy())
        self.member_of_entry: Ints = table["member"].to_numpy()
        self.stored_number: Ints = table["item"].to_numpy()[leaders]
        self._starts = np.append(leaders, table.num_rows)
        self._headings = arrays.plain_table(table.select(["kind", "on", "score"]).take(leaders))
        # For each item, the place of its kind in REVIEW_KINDS.
        self.kind: Ints = pc.index_in(self._headings["kind"], pa.array(list(REVIEW_KINDS), TEXT)).to_numpy()

    def __len__(self) -> int:
        return len(self.kind)

    @cached_property
    def worst_first(self) -> Ints:
        """Items with a score are stored worst first. Of the others, the more rows, the worse."""
        sizes = np.diff(self._starts) * ~arrays.filled(self._headings["score"])
        return np.lexsort((-sizes, self.kind))

    def members_of(self, number: int) -> Ints:
        return self.member_of_entry[self._starts[number] : self._starts[number + 1]]

    def items(self, numbers: Ints, most_rows: int, private: Collection[str]) -> list[Item]:
        members = [self.members_of(number) for number in numbers.tolist()]
        if not members:
            return []
        rows = self._rows(np.unique(np.concatenate([some[:most_rows] for some in members])), private)
        entries = np.concatenate([np.arange(self._starts[n], self._starts[n + 1]) for n in numbers.tolist()])
        evidence = evidence_of_items(self.clusters, self.clusters.review_items.take(entries))
        headings = self._headings.take(numbers).to_pylist()
        return [
            Item(
                number,
                REVIEW_KINDS[heading["kind"]],
                heading["on"],
                heading["score"],
                pair,
                some,
                [rows[m] for m in some[:most_rows].tolist()],
                self._lapses_of(some, heading["on"]) if heading["kind"] == LAPSED.name else [],
            )
            for number, heading, pair, some in zip(numbers.tolist(), headings, evidence, members, strict=True)
        ]

    def _lapses_of(self, members: Ints, on: str) -> list[AppliedOverride]:
        entities = set(self.clusters.cluster[members].tolist())
        return [
            one for one in self.clusters.overrides if one.lapse and one.lapse_of == on and set(one.clusters) == entities
        ]

    def _rows(self, chosen: Ints, private: Collection[str]) -> dict[int, Row]:
        clusters = self.clusters
        recipe = self.recipe
        shown = [*recipe.fields, *map(others_column, recipe.fields), SOURCE, ROW, CORRECTED]
        members = clusters.members.only_columns(shown).take(chosen)
        values = {
            field: _every_value(self.spec, members, field)
            for field in recipe.fields
            if field in clusters.members.fields
        }
        compared = {
            field: texts(keys.comparable(members.column(field), self.spec.field(field)))
            for field in recipe.compared_fields
        }
        sources = texts(members.source_names)
        ids = texts(id_text(clusters.ids[clusters.cluster[chosen]]))
        numbers, last_seen, former_keys = (texts(members.column(name)) for name in (ROW, LAST_SEEN, CORRECTED))
        sizes = np.bincount(clusters.cluster[groups.among(clusters.cluster, clusters.cluster[chosen])])
        is_key_private = not compared.keys().isdisjoint(private)
        kept_apart: dict[int, list[str]] = {}
        for one in (one for one in clusters.overrides if one.action == "keep_apart" and not one.lapse):
            for cluster in one.clusters:
                kept_apart.setdefault(cluster, []).append(one.fingerprint)
        return {
            member: Row(
                member=member,
                source=str(sources[i]),
                number=str(numbers[i]),
                golden_id=str(ids[i]),
                entity_size=int(sizes[clusters.cluster[member]]),
                last_seen=str(last_seen[i]),
                is_ambiguous=bool(clusters.outcome[member] == Outcome.AMBIGUOUS),
                has_id=sources[i] in recipe.source_ids,
                kept_apart_by=frozenset(kept_apart.get(int(clusters.cluster[member]), ())),
                unmasked={field: column[i] for field, column in values.items()},
                private=private,
                compared={field: column[i] for field, column in compared.items()},
                former_key=MASK if former_keys[i] and is_key_private else former_keys[i],
            )
            for i, member in enumerate(chosen.tolist())
        }


def _every_value(spec: Spec, members: Members, field: str) -> list[str | None]:
    firsts = spec.field(field).kind.display(members.column(field))
    others = members.column(others_column(field)).to_pylist()
    return [first and "; ".join([first, *(more or ())]) for first, more in zip(firsts, others, strict=True)]
