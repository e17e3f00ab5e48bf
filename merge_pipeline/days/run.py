"""One day's run, step by step.

Each step asks for what it needs, and gets it from memory or, in another process or another run, from the store or by
working it out again. So the steps hand nothing to each other, and any executor can run them.
"""

import contextlib
import datetime as dt
import logging
from collections.abc import Iterable
from functools import cached_property

from merge_pipeline.days.checks import check_clusters, check_golden, check_source
from merge_pipeline.days.fetch import Delivery, fetch
from merge_pipeline.days.fields import check_fields
from merge_pipeline.days.fingerprints import source_settings, spec_version
from merge_pipeline.days.inputs import Inputs
from merge_pipeline.days.publish import publish
from merge_pipeline.days.published_ids import neighbours, published_clusters
from merge_pipeline.days.source_day import SourceBuilder
from merge_pipeline.errors import MergeError
from merge_pipeline.matching.clusters import Clusters
from merge_pipeline.matching.ids import keep_published
from merge_pipeline.matching.waves import Matcher
from merge_pipeline.quality.merged import ClustersSubject, GoldenSubject
from merge_pipeline.quality.results import CheckResult
from merge_pipeline.sources.feed import path_on
from merge_pipeline.spec import Source, Spec
from merge_pipeline.store import publication
from merge_pipeline.store.records import ClustersDay, Failure, Manifest, SourceDay
from merge_pipeline.store.store import Store
from merge_pipeline.survivorship.golden import GoldenBuilder
from merge_pipeline.survivorship.merged import Merged

log = logging.getLogger(__name__)


class DayRun:
    def __init__(self, spec: Spec, store: Store, day: dt.date) -> None:
        self.spec, self.store, self.folder, self.day = spec, store, store.folder, day
        self._sources: dict[str, SourceDay] = {}

    @cached_property
    def inputs(self) -> Inputs:
        return Inputs(self.spec, self.store, self.day)

    def build_source(self, source: Source, delivery: Delivery | None = None) -> SourceDay:
        self.store.prepare()
        history = self.inputs.histories[source.name]
        fetch(history, self.day, delivery)
        built = SourceBuilder(history).build(self.day)
        built = built.model_copy(update={"checks": check_source(self.spec, self.store, self.day, source, built)})
        self.store.note(self.day, f"source.{source.name}", built)
        self._sources[source.name] = built
        return built

    @cached_property
    def sources(self) -> list[SourceDay]:
        return [self._sources.get(source.name) or self._noted_source(source) for source in self.spec.sources]

    @cached_property
    def matcher(self) -> Matcher:
        refuse_blocked(check for source in self.sources for check in source.checks)
        members = publication.read_members(self.folder, self.sources)
        if not members.count:
            tried = ", ".join(path_on(source, self.day) for source in self.spec.sources)
            raise MergeError(f"no source has any row for {self.day}. Tried, from {self.spec.folder}: {tried}.")
        check_fields(self.spec, self.store, members.fields)
        log.info("matching %s rows", f"{members.count:,}")
        return Matcher(self.spec, members, self.day)

    def build_clusters(self) -> ClustersDay:
        minted = self.matcher.finish()
        del self.matcher
        near = neighbours(self.inputs, self.store, self.day, self.sources)
        self.clusters = (
            keep_published(self.spec, minted, published_clusters(self.store, near), self.day) if near else minted
        )
        subject = ClustersSubject(self.spec, self.clusters, {s.source: s.state.rows for s in self.sources if s.state})
        self.clusters_day = ClustersDay(
            spec=spec_version(self.spec),
            sources=self.sources,
            ids_are_minted=bool((self.clusters.ids == minted.ids).all()),
            checks=check_clusters(subject),
            **publication.write_clusters(self.folder, self.day, self.clusters),
        )
        self.store.note(self.day, "clusters", self.clusters_day)
        return self.clusters_day

    @cached_property
    def clusters_day(self) -> ClustersDay:
        noted = self.store.noted(self.day, "clusters", ClustersDay)
        if not noted or noted.spec != spec_version(self.spec):
            raise MergeError(f"clusters has not been materialized for {self.day} with this spec. Do that first.")
        for then, now in zip(noted.sources, self.sources, strict=True):
            if then.version != now.version:
                raise MergeError(f"{now.source} has changed since clusters was made. Materialize clusters again.")
        return noted

    @cached_property
    def clusters(self) -> Clusters:
        return publication.read_clusters(self.folder, self.clusters_day)

    @cached_property
    def golden_builder(self) -> GoldenBuilder:
        refuse_blocked(self.clusters_day.checks)
        log.info("choosing values for %s golden rows", f"{self.clusters.count:,}")
        return GoldenBuilder(self.spec, self.clusters, self.day)

    @cached_property
    def merged(self) -> Merged:
        return self.golden_builder.finish()

    @cached_property
    def golden_results(self) -> list[CheckResult]:
        return check_golden(self.store, self.day, GoldenSubject(self.spec, self.merged))

    def publish(self) -> Manifest:
        refuse_blocked(self.golden_results)
        log.info("publishing")
        return publish(self.spec, self.store, self.day, self.clusters_day, self.merged, self.golden_results)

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
