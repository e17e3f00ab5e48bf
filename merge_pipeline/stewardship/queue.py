"""A day's review items in the order of their expected harm, and each one's rows side by side."""

import dataclasses
import itertools
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns import arrays, encoding, groups, lookup
from merge_pipeline.columns.arrays import NONE, TEXT, Floats, Ints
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
from merge_pipeline.stewardship.captions import caption_fields, caption_of
from merge_pipeline.stewardship.causes import causes_of
from merge_pipeline.stewardship.doubts import doubt
from merge_pipeline.stewardship.harm import Listed, Weighed, weigh
from merge_pipeline.stewardship.likeness import Likeness
from merge_pipeline.stewardship.patterns import FEWEST_ITEMS, LEAST_SHARE, Pattern
from merge_pipeline.store.explain import masked_values

_MOST_CAUSES_SHOWN = 20  # beyond the rows that were asked for
_ROWS_NAMED_BY = 3  # of an entity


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
    is_cause: bool = False  # of the item that shows it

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
    causes: Ints  # the members that caused it. All are shown, unless they are very many
    doubt: str  # why it matters
    names: dict[str, str]  # by golden id
    leading_fields: Sequence[str]  # the name and the keys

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

    @cached_property
    def telling_fields(self) -> list[str]:
        """Those that a card shows open."""
        telling = {*self.leading_fields, *self.differing_fields, *self.lapsed_fields}
        return [field for field in self.filled_fields if field in telling]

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
        # Equal for the items of one kind and one `on`.
        self._sort: Ints = encoding.combine([self.kind, encoding.encode(self._headings["on"])])
        self._likeness = Likeness(spec, clusters, recipe)
        self._known: tuple[Ints, Weighed] | None = None  # the most items that have been weighed at once

    def __len__(self) -> int:
        return len(self.kind)

    @cached_property
    def worst_first(self) -> Ints:
        return self._by_harm(np.arange(len(self)), self._weighed.harm) if len(self) else np.zeros(0, np.int64)

    def worst_among_first(self, most: int) -> Ints:
        """As `worst_first`, but of no more than so many items of each kind and `on`, so that it takes little time.

        Items with a score are stored worst first. Of the others, this may miss the worst.
        """
        numbers = np.flatnonzero(lookup.place_among_equals(self._sort) < most)
        return self.worst_first if len(numbers) == len(self) else self._by_harm(numbers, self._weigh(numbers).harm)

    @cached_property
    def patterns(self) -> list[Pattern]:
        """A pattern's id is its place in this list."""
        found: list[Pattern] = []
        for sort in np.flatnonzero(np.bincount(self._sort) >= FEWEST_ITEMS).tolist():
            numbers = self.worst_first[self._sort[self.worst_first] == sort]
            looks_wrong = self._weighed.looks_wrong[numbers]
            if len(alike := numbers[~looks_wrong]) >= max(FEWEST_ITEMS, LEAST_SHARE * len(numbers)):
                [heading] = self._headings.take(alike[:1]).to_pylist()
                what = (REVIEW_KINDS[heading["kind"]], heading["on"], alike, numbers[looks_wrong])
                found.append(
                    Pattern(len(found), *what, self._weighed.levels[alike], self.spec, self.clusters, self._likeness)
                )
        return found

    def pattern_of(self, number: int) -> Pattern | None:
        return None if self._pattern[number] == NONE else self.patterns[self._pattern[number]]

    def folded(self, numbers: Ints) -> Ints:
        """These items in their order, with only the first of each pattern left.

        That one stands where the pattern's harm puts it. A pattern is one question, so like an item's, its harm grows
        only slowly with its size.
        """
        pattern = self._pattern[numbers]
        if (is_single := pattern == NONE).all():
            return numbers
        harm = self._weighed.harm[numbers]
        ids, first, sizes = np.unique(pattern[~is_single], return_index=True, return_counts=True)
        together = np.bincount(pattern[~is_single], harm[~is_single])[ids] / sizes * np.log2(1 + sizes)
        in_order = np.argsort(-together, kind="stable")
        places = np.searchsorted(-np.minimum.accumulate(harm[is_single]), -together[in_order], "right")
        return np.insert(numbers[is_single], places, numbers[~is_single][first[in_order]])

    def members_of(self, number: int) -> Ints:
        return self.member_of_entry[self._starts[number] : self._starts[number + 1]]

    def items(self, numbers: Ints, most_rows: int, private: Collection[str]) -> list[Item]:
        """Each shows the rows that caused it, even if they alone are more than `most_rows`."""
        if not len(numbers):
            return []
        members = [self.members_of(number) for number in numbers.tolist()]
        headings = self._headings.take(numbers).to_pylist()
        kinds = [REVIEW_KINDS[heading["kind"]] for heading in headings]
        weighed = self._weighed_already(numbers) or self._weigh(numbers)
        questions = list(zip(kinds, (heading["on"] for heading in headings), members, weighed.pair, strict=True))
        causes = causes_of(self.spec, self.clusters, self._likeness, questions)
        shown = [_shown(*one, most_rows) for one in zip(members, causes, weighed.pair, strict=True)]
        rows, names = self._rows_and_names(np.concatenate(shown), private)
        evidence = evidence_of_items(self.clusters, self.clusters.review_items.take(self._entries_of(numbers)))
        leading_fields = [*self._likeness.names, *self.recipe.compared_fields]

        def item(i: int) -> Item:
            kind, on = kinds[i], headings[i]["on"]
            marked = set(causes[i].tolist())
            its_rows = [dataclasses.replace(rows[one], is_cause=one in marked) for one in shown[i].tolist()]
            pair = [rows[one].name for one in sorted(weighed.pair[i].tolist(), key=marked.__contains__) if one != NONE]
            levels = dict(zip(self._likeness.fields, weighed.levels[i].tolist(), strict=True))
            return Item(
                number=int(numbers[i]),
                kind=kind,
                on=on,
                score=headings[i]["score"],
                evidence=evidence[i],
                members=members[i],
                rows=its_rows,
                lapses=self._lapses_of(members[i], on) if kind is LAPSED else [],
                causes=causes[i],
                doubt=doubt(kind, pair, levels, weighed.chance[i], weighed.looks_wrong[i], weighed.rows[i]),
                names={row.golden_id: names[row.golden_id] for row in its_rows},
                leading_fields=leading_fields,
            )

        return [item(i) for i in range(len(numbers))]

    @cached_property
    def _weighed(self) -> Weighed:
        return self._weigh(np.arange(len(self)))

    @cached_property
    def _pattern(self) -> Ints:
        """For each item, the id of its pattern or NONE."""
        ids = np.full(len(self), NONE)
        for pattern in self.patterns:
            ids[pattern.numbers] = pattern.id
        return ids

    def _weigh(self, numbers: Ints) -> Weighed:
        """An item's chance is the same whichever others are weighed with it."""
        headings = self._headings.take(numbers)
        listed = Listed(
            kind=self.kind[numbers],
            on=arrays.whole(headings["on"]),
            score=headings["score"].to_numpy().astype(np.float64),
            peers=np.bincount(self._sort)[self._sort[numbers]],
            sizes=np.diff(self._starts)[numbers],
            member=self.member_of_entry[self._entries_of(numbers)],
        )
        weighed = weigh(self.spec, self.clusters, self._likeness, listed)
        if not self._known or len(numbers) > len(self._known[0]):
            self._known = numbers, weighed
        return weighed

    def _weighed_already(self, numbers: Ints) -> Weighed | None:
        """This spares reading the rows again. On a stored day, a few cost about as much as many."""
        if not (known := self._known):
            return None
        place = np.full(len(self), NONE)
        place[known[0]] = np.arange(len(known[0]))
        return None if NONE in place[numbers] else known[1].take(place[numbers])

    def _by_harm(self, numbers: Ints, harm: Floats) -> Ints:
        """A lapsed decision comes first whatever its size, since a steward has found that fault already."""
        kind = self.kind[numbers]
        return numbers[np.lexsort((kind, -harm, kind != list(REVIEW_KINDS).index(LAPSED.name)))]

    def _entries_of(self, numbers: Ints) -> Ints:
        which, place = groups.spread(np.diff(self._starts)[numbers])
        return self._starts[numbers][which] + place

    def _rows_and_names(self, shown: Ints, private: Collection[str]) -> tuple[dict[int, Row], dict[str, str]]:
        """An entity is named by its first rows, which the item may not show."""
        cluster = self.clusters.cluster
        kin = np.flatnonzero(groups.among(cluster, cluster[shown]))
        rows = self._rows(np.union1d(shown, kin[lookup.place_among_equals(cluster[kin]) < _ROWS_NAMED_BY]), private)
        values: dict[str, list[dict[str, str | None]]] = {}
        for row in rows.values():
            values.setdefault(row.golden_id, []).append(row.unmasked)
        choices = caption_fields(self.spec, self.recipe, private)
        return rows, {golden_id: caption_of(some, choices) or golden_id for golden_id, some in values.items()}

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


def _shown(members: Ints, causes: Ints, pair: Ints, most_rows: int) -> Ints:
    """In their order. The causes and the rows that they were set against get their places first."""
    if len(members) <= most_rows:
        return members
    needed = np.isin(members, causes[: max(most_rows, _MOST_CAUSES_SHOWN)]) | np.isin(members, pair)
    spare = np.cumsum(~needed) <= most_rows - np.count_nonzero(needed)
    return members[needed | spare]


def _every_value(spec: Spec, members: Members, field: str) -> list[str | None]:
    firsts = spec.field(field).kind.display(members.column(field))
    others = members.column(others_column(field)).to_pylist()
    return [first and "; ".join([first, *(more or ())]) for first, more in zip(firsts, others, strict=True)]
