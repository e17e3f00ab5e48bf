"""A published day that the console holds open, and what can be looked up in it."""

import contextlib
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
from merge_pipeline.errors import ForbiddenError, MergeError, NotFoundError, SpecError, suggest
from merge_pipeline.matching.clusters import parse_id
from merge_pipeline.matching.review.dismissing import items_meeting
from merge_pipeline.pipeline.fingerprints import spec_version
from merge_pipeline.spec import Spec
from merge_pipeline.spec.expressions.syntax import parse
from merge_pipeline.spec.review_kinds import REVIEW_KINDS
from merge_pipeline.spec.scalars import about_an_item
from merge_pipeline.stewardship.captions import captions
from merge_pipeline.stewardship.console.withholding import with_messages_withheld
from merge_pipeline.stewardship.entity_history import versions
from merge_pipeline.stewardship.patterns import Pattern
from merge_pipeline.stewardship.pending import Pending
from merge_pipeline.stewardship.queue import Queue
from merge_pipeline.stewardship.report.overview import overview
from merge_pipeline.stewardship.search import SearchIndex
from merge_pipeline.stewardship.teaching import Teaching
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
        self._pending: Pending | None = None
        self._teaching: tuple[object, Teaching] | None = None
        self._preparing = threading.Lock()
        # Each of these reads whole columns, so it is worked out once.
        self.captions = functools.cache(lambda private: captions(publication.key_spec, self.merged, private))
        self.hierarchy = functools.cache(lambda field: Hierarchy.of(self.merged.clusters.ids, self._golden(field)))
        self._overview = functools.cache(
            lambda fields: overview(
                publication.store, with_messages_withheld(self.manifest, fields), self.merged.clusters
            )
        )
        self._golden = functools.cache(lambda field: arrays.plain(self.merged.golden.column(field)))

    def newly_private(self, spec: Spec) -> frozenset[str]:
        return frozenset(spec.private_fields).difference(self.publication.key_spec.private_fields)

    def overview(self, spec: Spec) -> dict[str, Any]:
        return self._overview(self.newly_private(spec))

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

    def find(self, query: str, hidden: Collection[str]) -> Ints:
        """Clusters by an id or by words, the best first."""
        with contextlib.suppress(NotFoundError):
            return self.cluster_of(query.strip().lower())
        return self.index().find(query, hidden)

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

    def items_where(
        self, spec: Spec, kind: str = "", words: str = "", when: str = "", hidden: Collection[str] = ()
    ) -> Ints:
        """Worst first."""
        queue = self.queue
        numbers = self.items_about(self.find(words, hidden)) if words.strip() else queue.worst_first
        if kind and kind not in REVIEW_KINDS:
            raise MergeError(f"there is no kind '{kind}'. {suggest(kind, REVIEW_KINDS)}")
        numbers = numbers[queue.kind[numbers] == list(REVIEW_KINDS).index(kind)] if kind else numbers
        return numbers[self._meeting(spec, when, hidden)[queue.stored_number[numbers]]] if when.strip() else numbers

    def pattern(self, number: int) -> Pattern:
        if number >= len(self.queue.patterns):
            raise NotFoundError(f"{self.day} has no pattern {number}.")
        return self.queue.patterns[number]

    def pending(self, spec: Spec) -> Pending:
        """A spec is loaded anew whenever its overrides change."""
        known = self._pending
        if not known or known.spec is not spec:
            self._pending = known = Pending(spec, self.manifest, self.queue)
        return known

    def teaching(self, spec: Spec, tier: int) -> Teaching:
        """It is slow to make, and an answer does not outdate it."""
        wanted = (tier, spec_version(spec))
        with self._preparing:
            if not self._teaching or self._teaching[0] != wanted:
                self._teaching = wanted, Teaching(spec, self.publication, tier)
            return self._teaching[1]

    def history(self, golden_id: str, private: Collection[str], before: str = "") -> Json:
        """The days on which anything happened to it, newest first."""
        store = self.publication.store
        days = [day for day in store.published_days() if day <= self.day and (not before or str(day) < before)]
        return {
            "versions": versions(store, days[-HISTORY_DAYS:], golden_id, private)[::-1],
            "more_before": str(days[-HISTORY_DAYS]) if len(days) > HISTORY_DAYS else None,
        }

    def _meeting(self, spec: Spec, when: str, hidden: Collection[str]) -> np.ndarray:
        fields = [*self.merged.clusters.members.fields, "last_seen"]
        try:
            for reference in parse(about_an_item(when)).references:
                if len(reference) > 1 and reference[1] not in fields:
                    raise ValueError(f"there is no field '{reference[1]}'. {suggest(reference[1], fields)}")
                for field in set(reference[1:2]) & set(hidden):
                    raise ForbiddenError(f"'{field}' is private, and you may not filter on it.")
            return items_meeting(spec, self.merged.clusters, when)
        except SpecError as error:
            raise MergeError(f"the expression: {error.problems[0].message.removeprefix('overrides: ')}") from None
        except ValueError as error:
            raise MergeError(f"the expression: {error}") from None
