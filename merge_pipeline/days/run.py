"""One day's run, step by step.

Each step asks for what it needs, and gets it from memory or, in another process or another run, from the store or by
working it out again. So the steps hand nothing to each other, and any executor can run them.
"""

import contextlib
import datetime as dt
import logging
import time
from collections.abc import Iterable
from functools import cached_property
from typing import Any

from merge_pipeline.days.checks import check_golden, check_source
from merge_pipeline.days.clustering import record_clusters
from merge_pipeline.days.engine import Engine
from merge_pipeline.days.fetch import Delivery, to_fetch
from merge_pipeline.days.fields import check_fields
from merge_pipeline.days.inputs import Inputs
from merge_pipeline.days.neighbours import Nearby, nearby_days
from merge_pipeline.days.publish import publish
from merge_pipeline.days.source_day import SourceBuilder
from merge_pipeline.errors import MergeError
from merge_pipeline.matching.matcher import Matcher
from merge_pipeline.quality.results import CheckResult, describe_blocking
from merge_pipeline.sources.currencies import refuse_mixed_currencies
from merge_pipeline.sources.members import Members
from merge_pipeline.sources.paths import path_on
from merge_pipeline.spec import Source, Spec
from merge_pipeline.store.merges import read_clusters, read_members
from merge_pipeline.store.ownership import claim
from merge_pipeline.store.records import ClustersDay, Failure, Manifest, Running, SourceDay
from merge_pipeline.store.store import Store
from merge_pipeline.survivorship.golden import GoldenBuilder

log = logging.getLogger(__name__)


class RefusedError(MergeError):
    """The day's own snapshot was refused."""

    def __init__(self, message: str, checks: list[CheckResult]) -> None:
        super().__init__(message)
        self.checks = checks


class DayRun:
    def __init__(self, spec: Spec, store: Store, day: dt.date) -> None:
        self.spec, self.store, self.folder, self.day = spec, store, store.folder, day
        self.engine = Engine()
        self.inputs = Inputs(spec, store, day)
        self._sources: dict[str, SourceDay] = {}

    def start(self) -> None:
        """Before the first step that writes. While the day is marked as running, `retain` prunes nothing."""
        claim(self.spec, self.store)
        self.folder.write(f"running/{self.day}.json", Running(since=time.time()))

    def close(self) -> None:
        self.engine.close()
        self.folder.delete(f"running/{self.day}.json")

    def build_source(self, source: Source, delivery: Delivery | None = None) -> SourceDay:
        timeline = self.inputs.timelines[source.name]
        builder = SourceBuilder(timeline, self.engine, self.day)
        self.store.forget(self.day, f"source.{source.name}")
        built, steps = builder.build(self.day, to_fetch(timeline.history, self.day, delivery))
        if (own := steps[-1].refused) and own.snapshot.date == self.day and timeline.history.still_stands(own.snapshot):
            refusal = timeline.refusal(own)
            raise RefusedError(refusal.message, refusal.checks)
        checks = self.engine.call(check_source, self.spec, self.folder, self.day, built, timeline.left_out(steps))
        built = built.model_copy(update={"checks": checks})
        self.store.note(self.day, f"source.{source.name}", built)
        self._sources[source.name] = built
        builder.look_ahead(self.day)
        return built

    @cached_property
    def sources(self) -> list[SourceDay]:
        return [self._sources.get(source.name) or self._noted_source(source) for source in self.spec.sources]

    @cached_property
    def members(self) -> Members:
        refuse_blocked(check for source in self.sources for check in source.checks)
        members = read_members(self.folder, self.sources)
        if not members.count:
            raise MergeError(self._why_no_rows())
        check_fields(self.spec, self.store, members.fields)
        self.engine.call(refuse_mixed_currencies, self.spec, members)
        log.info("matching %s rows", f"{members.count:,}")
        return members

    def _why_no_rows(self) -> str:
        tried = ", ".join(path_on(source, self.day) for source in self.spec.sources)
        warnings = [
            check.message
            for source in self.sources
            for check in source.checks
            if not check.passed and (source.arrived or check.name != "file_arrived")
        ]
        return " ".join([f"no source has any row for {self.day}. Tried, from {self.spec.folder}: {tried}.", *warnings])

    @cached_property
    def matcher(self) -> Matcher:
        return Matcher(self.spec, self.members, self.day)

    def match(self) -> Any:
        """The clusters, in a form that the engine's `call` takes."""
        minted = self.matcher.finish()
        del self.matcher
        return minted

    def build_clusters(self) -> ClustersDay:
        minted = self.match()
        nearby = nearby_days(self.inputs, self.day, self._draft)
        self.clusters_day = self._record_clusters(self.day, self.sources, nearby, minted)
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
        return GoldenBuilder(self.spec, read_clusters(self.folder, self.clusters_day), self.day)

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
            attempt = self.inputs.up_to(self.day).attempt(self.day)
            self.store.note(self.day, "failure", Failure(attempt=attempt, message=message))

    def _draft(self, day: dt.date, nearby: Nearby) -> ClustersDay | None:
        log.info("following ids through %s", day)
        sources = [
            SourceBuilder(timeline, self.engine, self.day).build(day)[0] for timeline in self.inputs.timelines.values()
        ]
        members = read_members(self.folder, sources)
        if not members.count:
            return None
        return self._record_clusters(day, sources, nearby, self.engine.match(self.spec, members, day))

    def _record_clusters(self, day: dt.date, sources: list[SourceDay], nearby: Nearby, minted: Any) -> ClustersDay:
        erasures = min(source.state.erasures for source in sources if source.state)
        return self.engine.call(record_clusters, self.spec, self.folder, day, sources, erasures, nearby, minted)

    def _noted_source(self, source: Source) -> SourceDay:
        noted = self.store.noted(self.day, f"source.{source.name}", SourceDay)
        if not noted or noted.settings != self.inputs.timelines[source.name].settings:
            raise MergeError(f"{source.name} has not been materialized for {self.day} with this spec. Do that first.")
        return noted


def refuse_blocked(results: Iterable[CheckResult]) -> None:
    if message := describe_blocking(results):
        raise MergeError(message)
