"""One day's run, step by step.

Each step asks for what it needs, and gets it from memory or, in another process or another run, from the store or by
working it out again. So the steps hand nothing to each other, and any executor can run them.
"""

import contextlib
import datetime as dt
import logging
from collections.abc import Iterable
from functools import cached_property
from typing import Any

from merge_pipeline.days.checks import check_golden, check_source
from merge_pipeline.days.clustering import record_clusters
from merge_pipeline.days.engine import Engine
from merge_pipeline.days.fetch import Delivery, fetch
from merge_pipeline.days.fields import check_fields
from merge_pipeline.days.fingerprints import source_settings
from merge_pipeline.days.inputs import Inputs
from merge_pipeline.days.publish import publish
from merge_pipeline.days.published_ids import neighbours
from merge_pipeline.days.source_day import SourceBuilder
from merge_pipeline.errors import MergeError
from merge_pipeline.matching.matcher import Matcher
from merge_pipeline.quality.results import CheckResult
from merge_pipeline.sources.feed import path_on
from merge_pipeline.sources.members import Members
from merge_pipeline.spec import Source, Spec
from merge_pipeline.store import publication
from merge_pipeline.store.records import ClustersDay, Failure, Manifest, SourceDay
from merge_pipeline.store.store import Store
from merge_pipeline.survivorship.golden import GoldenBuilder

log = logging.getLogger(__name__)


class DayRun:
    def __init__(self, spec: Spec, store: Store, day: dt.date) -> None:
        self.spec, self.store, self.folder, self.day = spec, store, store.folder, day
        self.engine = Engine()
        self._sources: dict[str, SourceDay] = {}

    @cached_property
    def inputs(self) -> Inputs:
        return Inputs(self.spec, self.store, self.day)

    def build_source(self, source: Source, delivery: Delivery | None = None) -> SourceDay:
        self.store.prepare()
        history = self.inputs.histories[source.name]
        fetch(history, self.day, delivery)
        built = SourceBuilder(history, self.engine).build(self.day)
        checks = self.engine.call(check_source, self.spec, self.store, self.day, source, built)
        built = built.model_copy(update={"checks": checks})
        self.store.note(self.day, f"source.{source.name}", built)
        self._sources[source.name] = built
        return built

    @cached_property
    def sources(self) -> list[SourceDay]:
        return [self._sources.get(source.name) or self._noted_source(source) for source in self.spec.sources]

    @cached_property
    def members(self) -> Members:
        refuse_blocked(check for source in self.sources for check in source.checks)
        members = publication.read_members(self.folder, self.sources)
        if not members.count:
            tried = ", ".join(path_on(source, self.day) for source in self.spec.sources)
            raise MergeError(f"no source has any row for {self.day}. Tried, from {self.spec.folder}: {tried}.")
        check_fields(self.spec, self.store, members.fields)
        log.info("matching %s rows", f"{members.count:,}")
        return members

    @cached_property
    def matcher(self) -> Matcher:
        return Matcher(self.spec, self.members, self.day)

    def match(self) -> Any:
        """The clusters, in a form that the engine's `call` takes."""
        minted = self.matcher.finish()
        del self.matcher
        return minted

    def build_clusters(self) -> ClustersDay:
        minted, near = self.match(), neighbours(self.inputs, self.store, self.day, self.sources)
        self.clusters_day = self.engine.call(
            record_clusters, self.spec, self.store, self.day, self.sources, near, minted
        )
        self.store.note(self.day, "clusters", self.clusters_day)
        return self.clusters_day

    @cached_property
    def clusters_day(self) -> ClustersDay:
        noted = self.store.noted(self.day, "clusters", ClustersDay)
        if not noted or self.inputs.spec_changes(noted, self.day):
            raise MergeError(f"clusters has not been materialized for {self.day} with this spec. Do that first.")
        for then, now in zip(noted.sources, self.sources, strict=True):
            if then.version != now.version:
                raise MergeError(f"{now.source} has changed since clusters was made. Materialize clusters again.")
        return noted

    @cached_property
    def golden_builder(self) -> GoldenBuilder:
        refuse_blocked(self.clusters_day.checks)
        log.info("choosing values for %s golden rows", f"{self.clusters_day.count:,}")
        return GoldenBuilder(self.spec, publication.read_clusters(self.folder, self.clusters_day), self.day)

    def decide(self) -> Any:
        """The merged day, in a form that the engine's `call` takes."""
        return self.golden_builder.finish()

    @cached_property
    def merged(self) -> Any:
        return self.decide()

    @cached_property
    def golden_results(self) -> list[CheckResult]:
        return self.engine.call(check_golden, self.spec, self.store, self.day, self.merged)

    def publish(self) -> Manifest:
        refuse_blocked(self.golden_results)
        log.info("publishing")
        arguments = (self.spec, self.store, self.day, self.clusters_day, self.merged, self.golden_results)
        return self.engine.call(publish, *arguments)

    def record_failure(self, message: str) -> None:
        # What failed the day, such as a full disk, may fail this too.
        with contextlib.suppress(MergeError, OSError):
            self.store.note(self.day, "failure", Failure(attempt=self.inputs.attempt(self.day), message=message))

    def _noted_source(self, source: Source) -> SourceDay:
        noted = self.store.noted(self.day, f"source.{source.name}", SourceDay)
        if not noted or noted.settings != source_settings(self.spec, source):
            raise MergeError(f"{source.name} has not been materialized for {self.day} with this spec. Do that first.")
        return noted


def refuse_blocked(results: Iterable[CheckResult]) -> None:
    if blocked := [f"{result.asset}: {result.name}: {result.message}" for result in results if result.blocks]:
        raise MergeError("a blocking check failed, so nothing was published.\n" + "\n".join(blocked))
