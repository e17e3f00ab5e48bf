"""A published day that the console holds open, and what can be looked up in it."""

import contextlib
import datetime as dt
import functools
import threading
from collections.abc import Collection
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow.compute as pc

from merge_pipeline.columns import arrays, groups
from merge_pipeline.columns.arrays import Ints
from merge_pipeline.columns.text import as_text, texts
from merge_pipeline.errors import MergeError, NotFoundError, SpecError, suggest
from merge_pipeline.matching.clusters import parse_id
from merge_pipeline.matching.review.dismissing import items_meeting
from merge_pipeline.spec import Spec
from merge_pipeline.spec.expressions.syntax import parse
from merge_pipeline.spec.overrides import Override
from merge_pipeline.spec.review_kinds import REVIEW_KINDS
from merge_pipeline.spec.scalars import about_an_item
from merge_pipeline.stewardship.captions import captions
from merge_pipeline.stewardship.pending import pending_overrides, settled_items
from merge_pipeline.stewardship.queue import Queue
from merge_pipeline.stewardship.report.overview import overview
from merge_pipeline.stewardship.search import SearchIndex
from merge_pipeline.store import explain
from merge_pipeline.store.explain import Json, masked_entity, masked_values
from merge_pipeline.store.publication import Publication
from merge_pipeline.survivorship.hierarchy import Hierarchy

HISTORY_DAYS = 30  # that one request looks through


class OpenDay:
    def __init__(self, publication: Publication) -> None:
        self.publication = publication
        self.manifest = publication.manifest
        self.day = publication.day
        self.merged = publication.merged
        self.queue = Queue(publication.key_spec, self.merged.clusters, self.merged.recipe)
        self._index: SearchIndex | None = None
        self._indexing = threading.Lock()
        self._settled: tuple[Spec, dict[int, Override]] | None = None
        # Each of these reads whole columns, so it is worked out once.
        self.captions = functools.cache(lambda private: captions(publication.key_spec, self.merged, private))
        self.hierarchy = functools.cache(lambda field: Hierarchy.of(self.merged.clusters.ids, self._golden(field)))
        self._golden = functools.cache(lambda field: arrays.plain(self.merged.golden.column(field)))

    @cached_property
    def overview(self) -> dict[str, Any]:
        return overview(self.publication.store, self.manifest, self.merged.clusters)

    @cached_property
    def links(self) -> dict[str, str]:
        """The fields that hold golden ids, each with the name of the spec that those are of."""
        recipe = self.merged.recipe
        read = {recipe.source_ids[one.source]: one.golden_of for one in self.manifest.clusters.sources if one.golden_of}
        return {field: one.spec for field, one in recipe.references.items()} | read

    def referring_to(self, golden_id: str, field: str) -> Ints:
        """The clusters whose golden value it is. Where the field has no single one, those with a row that has it."""
        recipe, clusters = self.merged.recipe, self.merged.clusters
        if field in recipe.references and not recipe.is_derived(field):
            return np.flatnonzero(arrays.mask(pc.equal(self._golden(field), golden_id)))
        return np.unique(clusters.cluster[arrays.mask(pc.equal(as_text(clusters.members.column(field)), golden_id))])

    def index(self) -> SearchIndex:
        with self._indexing:
            self._index = self._index or SearchIndex(self.merged)
            return self._index

    def find(self, query: str) -> Ints:
        """Clusters by an id or by words, the best first."""
        with contextlib.suppress(NotFoundError):
            return self.cluster_of(query.strip().lower())
        return self.index().find(query)

    def golden_rows(self, clusters: Ints, private: Collection[str]) -> list[Json]:
        if not len(clusters):
            return []
        rows = self.merged.golden.take(clusters)
        columns = {name: texts(rows[name]) for name in ("golden_id", *self.merged.recipe.fields, "last_seen")}
        return [
            masked_values(dict(zip(columns, row, strict=True)), private) for row in zip(*columns.values(), strict=True)
        ]

    def cluster_of(self, golden_id: str) -> Ints:
        """A list of one. An id that was merged away leads to the entity that it is part of now."""
        if parse_id(golden_id) is None:
            raise NotFoundError(f"'{golden_id}' is not a golden id.")
        if len(found := self.merged.clusters.with_id(golden_id)):
            return found
        try:
            survivor = self.publication.resolve(golden_id)
        except MergeError as error:
            raise NotFoundError(str(error)) from None
        if not survivor:
            raise NotFoundError(f"{golden_id} had been removed by {self.day}. Look for it on an earlier day.")
        return self.merged.clusters.with_id(survivor)

    def entity(self, golden_id: str, private: Collection[str]) -> Json:
        [entity] = explain.explain_clusters(
            self.publication.key_spec, self.merged, self.day, self.cluster_of(golden_id)
        )
        return masked_entity(entity, self.merged.recipe, private)

    def items_about(self, clusters: Ints) -> Ints:
        """Worst first."""
        queue = self.queue
        numbers = queue.number_of_entry[groups.among(self.merged.clusters.cluster[queue.member_of_entry], clusters)]
        return queue.worst_first[groups.among(queue.worst_first, numbers)]

    def items_where(self, spec: Spec, kind: str = "", words: str = "", when: str = "") -> Ints:
        """Worst first."""
        queue = self.queue
        numbers = self.items_about(self.find(words)) if words.strip() else queue.worst_first
        if kind and kind not in REVIEW_KINDS:
            raise MergeError(f"there is no kind '{kind}'. {suggest(kind, REVIEW_KINDS)}")
        numbers = numbers[queue.kind[numbers] == list(REVIEW_KINDS).index(kind)] if kind else numbers
        return numbers[self._meeting(spec, when)[queue.stored_number[numbers]]] if when.strip() else numbers

    def settled(self, spec: Spec) -> dict[int, Override]:
        """The items that a pending decision is about. A spec is loaded anew whenever its overrides change."""
        known = self._settled
        if not known or known[0] is not spec:
            self._settled = known = spec, settled_items(spec, self.queue, pending_overrides(spec, self.manifest))
        return known[1]

    def history(self, golden_id: str, private: Collection[str], before: str = "") -> Json:
        """The days on which its values changed, newest first."""
        store = self.publication.store
        [entity] = self.golden_rows(self.cluster_of(golden_id), ())
        days = [day for day in store.published_days() if day <= self.day and (not before or str(day) < before)]
        for day in days[-HISTORY_DAYS - 1 :]:
            explain.add_to_history(
                self.publication.key_spec,
                [entity],
                self.merged if day == self.day else Publication.open(store, day).merged,
                day,
            )
        by_day = {one["date"]: one["values"] for one in entity.get("history", ())}
        steps = list(zip([None, *days], days, strict=False))[-HISTORY_DAYS:]
        versions = [_version(day, by_day.get(str(earlier)), by_day.get(str(day)), private) for earlier, day in steps]
        return {
            "versions": [version for version in reversed(versions) if version],
            "more_before": str(days[-HISTORY_DAYS]) if len(days) > HISTORY_DAYS else None,
        }

    def _meeting(self, spec: Spec, when: str) -> np.ndarray:
        fields = [*self.merged.clusters.members.fields, "last_seen"]
        try:
            for reference in parse(about_an_item(when)).references:
                if len(reference) > 1 and reference[1] not in fields:
                    raise ValueError(f"there is no field '{reference[1]}'. {suggest(reference[1], fields)}")
            return items_meeting(spec, self.merged.clusters, when)
        except SpecError as error:
            raise MergeError(f"the expression: {error.problems[0].message.removeprefix('overrides: ')}") from None
        except ValueError as error:
            raise MergeError(f"the expression: {error}") from None


def _version(day: dt.date, then: Json | None, now: Json | None, private: Collection[str]) -> Json | None:
    """From an entity's values on the day before and on this one. None if nothing has changed."""
    if not now:
        return {"date": str(day), "change": "removed", "fields": {}} if then else None
    changed = [field for field in {**(then or {}), **now} if (then or {}).get(field) != now.get(field)]
    old = masked_values(then or {}, private)
    new = masked_values(now, private)
    fields = {field: {"old": old.get(field), "new": new.get(field)} for field in changed}
    return {"date": str(day), "change": "changed" if then else "added", "fields": fields} if changed else None
