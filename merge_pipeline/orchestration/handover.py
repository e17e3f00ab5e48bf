"""What the ops of one run hand to each other.

An op in another process, or in a run of only some assets, starts with nothing. It then takes up what the assets before
it noted in the store, and repeats the steps of its own asset that it needs.
"""

from merge_pipeline.days.run import Run
from merge_pipeline.days.stages import CheckedDay, check_day, gather_members, refuse_blocked
from merge_pipeline.engines.embedded import InMemory
from merge_pipeline.engines.engine import Held
from merge_pipeline.errors import MergeError
from merge_pipeline.matching.clusters import Clusters
from merge_pipeline.matching.matcher import Matching, finish_matching, match_steps, start_matching
from merge_pipeline.spec import Source
from merge_pipeline.store.merges import read_clusters
from merge_pipeline.store.records import ClustersDay, SourceDay
from merge_pipeline.survivorship.golden import Decided, Masters, assemble, decide_fields, select_masters
from merge_pipeline.survivorship.merged import Merged


class Handover:
    def __init__(self, run: Run) -> None:
        self.run = run
        self.sources: dict[str, SourceDay] = {}
        self.clusters: ClustersDay | None = None
        self._matching: Matching | None = None
        self._steps_taken = 0
        self._masters: Masters | None = None
        self._decided: dict[str, Decided] = {}  # by the policy's first field
        self._merged: Merged | None = None
        self._checked: CheckedDay | None = None

    def take_up_sources(self) -> list[SourceDay]:
        for source in self.run.spec.sources:
            if source.name not in self.sources:
                self.sources[source.name] = self._noted_source(source)
        return [self.sources[source.name] for source in self.run.spec.sources]

    def take_up_clusters(self) -> ClustersDay:
        self.clusters = self.clusters or self._noted_clusters()
        refuse_blocked(self.clusters.checks)
        return self.clusters

    def match_through(self, step_count: int | None = None) -> Matching:
        """Take so many of the matcher's steps, or all."""
        run = self.run
        if self._matching is None:
            self._matching = start_matching(run.spec, gather_members(run, self.take_up_sources()), run.day)
        for step in list(match_steps(run.spec))[self._steps_taken : step_count]:
            self._matching = step.take(self._matching)
            self._steps_taken += 1
        return self._matching

    def finish_matching(self) -> Held[Clusters]:
        if self.run.spec.engine.is_sharded:
            return self.run.engine.match(gather_members(self.run, self.take_up_sources()), self.run.day)
        matching, self._matching = self.match_through(), None
        return InMemory(finish_matching(matching))

    def select_masters(self) -> Masters:
        if self._masters is None:
            clusters = read_clusters(self.run.store.folder, self.take_up_clusters())
            self._masters = select_masters(self.run.spec, clusters, self.run.day)
        return self._masters

    def decide_fields(self, step: str | None = None) -> list[Decided]:
        """Those of one step, or all."""
        masters = self.select_masters()
        policies = [policy for policy in masters.policies() if step in (None, policy.step)]
        for decided in decide_fields(masters, [policy for policy in policies if policy.fields[0] not in self._decided]):
            self._decided[decided.policy.fields[0]] = decided
        return [self._decided[policy.fields[0]] for policy in policies]

    def assemble(self) -> Merged:
        self._merged = self._merged or assemble(self.select_masters(), self.decide_fields())
        return self._merged

    def check_day(self) -> CheckedDay:
        if self._checked is None:
            run, clusters = self.run, self.take_up_clusters()
            if run.spec.engine.is_sharded:
                merged = run.engine.choose_values(clusters, run.day)
            else:
                merged = InMemory(self.assemble())
            self._checked = check_day(run, clusters, merged)
        return self._checked

    def _noted_source(self, source: Source) -> SourceDay:
        day = self.run.day
        noted = self.run.store.noted(day, f"source.{source.name}", SourceDay)
        if not noted or noted.settings != self.run.inputs.timelines[source.name].settings:
            raise MergeError(f"{source.name} has not been materialized for {day} with this spec. Do that first.")
        return noted

    def _noted_clusters(self) -> ClustersDay:
        day = self.run.day
        noted = self.run.store.noted(day, "clusters", ClustersDay)
        if not noted or self.run.inputs.spec_changes(noted, day):
            raise MergeError(f"clusters has not been materialized for {day} with this spec. Do that first.")
        for then, now in zip(noted.sources, self.take_up_sources(), strict=True):
            if then.version != now.version:
                raise MergeError(f"{now.source} has changed since clusters was made. Materialize clusters again.")
        return noted
