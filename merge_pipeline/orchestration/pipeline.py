"""One spec as Dagster sees it: its names, its partitions and its resources."""

import contextlib
import dataclasses
import datetime as dt
import logging
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import dagster as dg

from merge_pipeline.errors import MergeError
from merge_pipeline.orchestration.alerts import Alerts
from merge_pipeline.orchestration.handover import Handover
from merge_pipeline.orchestration.instance import marked_alive
from merge_pipeline.pipeline.fingerprints import spec_version
from merge_pipeline.pipeline.run import Run, open_run
from merge_pipeline.records import fingerprint
from merge_pipeline.spec import Spec, load_spec
from merge_pipeline.store.store import Store, history_folder


@dataclass(frozen=True)
class OpenRuns:
    closing: contextlib.ExitStack
    by_day: dict[dt.date, Run] = field(default_factory=dict)
    failures: dict[dt.date, list[str]] = field(default_factory=dict)  # Several sources may fail, and get one message.


@dataclass(frozen=True)
class Pipeline:
    spec: Spec
    store_location: str
    is_mounted: bool = True  # in a project that has the assets which sources name
    given_partitions: dg.TimeWindowPartitionsDefinition | None = None  # that project's own
    fault: str = ""  # why no run of these definitions can go ahead. See broken.py

    def store(self) -> Store:
        return Store(self.store_location, self.spec.name)

    def reloaded(self) -> "Pipeline":
        """With the spec and the overrides as they are saved now. A sensor's process outlasts their edits."""
        return dataclasses.replace(self, spec=load_spec(self.spec.file or self.spec))

    def key(self, asset: str) -> dg.AssetKey:
        return dg.AssetKey([self.spec.name, asset])

    def name(self, *parts: str) -> str:
        """Dagster's names are ASCII, and fields need not be."""
        joined = "_".join([self.spec.name, *parts])
        return "".join(c if c.isascii() else f"u{ord(c):x}" for c in joined)

    @property
    def job_name(self) -> str:
        return self.name("daily")

    @property
    def rebuild_job_name(self) -> str:
        return self.name("rebuild_outdated")

    @property
    def last_asset(self) -> str:
        return "published" if self.spec.publish else "golden"

    @property
    def asset_names(self) -> list[str]:
        sources = (source.name for source in self.spec.sources)
        return list(dict.fromkeys([*sources, "clusters", "golden", self.last_asset]))

    @cached_property
    def partitions(self) -> dg.TimeWindowPartitionsDefinition:
        end = self.spec.end_date
        return self.given_partitions or dg.DailyPartitionsDefinition(
            start_date=str(self.spec.start_date),
            end_date=str(end + dt.timedelta(1)) if end and end < dt.date.max else None,
            timezone=self.spec.timezone,
            end_offset=1,
        )

    def days(self) -> list[dt.date]:
        """The spec's days that Dagster can launch."""
        keys = set(self.partitions.get_partition_keys())
        return [day for day in self.spec.days() if str(day) in keys]

    def tried_days(self) -> list[dt.date]:
        tried = set(self.store().tried_days())
        return [day for day in self.days() if day in tried]

    @cached_property
    def resources(self) -> dict[str, dg.ResourceDefinition]:
        @dg.resource(description=f"The day of {self.spec.name} that is being merged.")
        def runs(context: dg.InitResourceContext) -> Iterator[OpenRuns]:
            with self.marked_alive(context.run.run_id if context.run else ""), contextlib.ExitStack() as closing:
                yield (opened := OpenRuns(closing))
                opened.by_day.clear()
            for day, causes in opened.failures.items():
                self.alerts(context.log).day_failed(day, causes)

        @dg.io_manager(description=f"Hands each result of {self.spec.name} to the next op.")
        def handover() -> Handover:
            version = fingerprint(spec_version(self.spec), [one.model_dump() for one in self.spec.all_overrides])
            return Handover(self.spec, self.store_location, version)

        return {self.name("run"): runs, self.name("handover"): handover}

    def alerts(self, log: logging.Logger | None) -> Alerts:
        return Alerts(self.spec.name, self.spec.file, self.spec.notify, self.store_location, log)

    def note_failure(self, context: dg.OpExecutionContext, cause: str) -> None:
        """It is told of when the process has taken its last op."""
        if context.has_partition_key and context.selected_asset_keys:
            runs: OpenRuns = getattr(context.resources, self.name("run"))
            runs.failures.setdefault(self._day_of(context), []).append(cause)

    def marked_alive(self, run_id: str) -> contextlib.AbstractContextManager[None]:
        return marked_alive(history_folder(self.spec.folder, self.store_location), run_id)

    def run_of(self, context: dg.OpExecutionContext) -> Run:
        """It is opened by a process's first op, and closed after its last."""
        if self.fault:
            raise MergeError(self.fault)
        runs: OpenRuns = getattr(context.resources, self.name("run"))
        day = self._day_of(context)
        if day not in runs.by_day:
            self.spec.require_day(day)
            if (store := self.store()).is_new:
                context.log.warning(f"Starting a new store in {store.folder.location}.")
            runs.by_day[day] = runs.closing.enter_context(open_run(self.spec, store, day))
        return runs.by_day[day]

    def _day_of(self, context: dg.OpExecutionContext) -> dt.date:
        """Dagster gives a job of checks alone no partitions, so that checks the latest published day."""
        if context.has_partition_key:
            return dt.date.fromisoformat(context.partition_key)
        if context.selected_asset_keys:
            raise MergeError("a run builds one day. Choose one partition, or launch a backfill with a run for each.")
        return self.store().require_manifest(None).day
