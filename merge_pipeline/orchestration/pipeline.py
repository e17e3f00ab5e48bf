"""One spec as Dagster sees it: its names, its partitions, and the ops that take a day's steps."""

import contextlib
import datetime as dt
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import dagster as dg

from merge_pipeline.days.run import open_run, record_failure
from merge_pipeline.errors import MergeError
from merge_pipeline.inputs.fingerprints import spec_version
from merge_pipeline.orchestration.handover import Handover
from merge_pipeline.spec import Spec
from merge_pipeline.spec.environment import without_secrets
from merge_pipeline.store.store import Store

Events = Iterator[Any]
OpBody = Callable[[dg.OpExecutionContext, Handover], Events]


@dataclass(frozen=True)
class OpenRuns:
    closing: contextlib.ExitStack
    by_day: dict[dt.date, Handover] = field(default_factory=dict)


@dataclass(frozen=True)
class Pipeline:
    spec: Spec
    store_location: str
    is_mounted: bool = True  # in a project that has the assets which sources name

    def store(self) -> Store:
        return Store(self.store_location, self.spec.name)

    def key(self, asset: str) -> dg.AssetKey:
        return dg.AssetKey([self.spec.name, asset])

    def name(self, *parts: str) -> str:
        """Dagster's names are ASCII, and fields need not be."""
        joined = "_".join([self.spec.name, *parts])
        return "".join(c if c.isascii() else f"u{ord(c):x}" for c in joined)

    @cached_property
    def partitions(self) -> dg.DailyPartitionsDefinition:
        end = self.spec.end_date
        return dg.DailyPartitionsDefinition(
            start_date=str(self.spec.start_date),
            end_date=str(end + dt.timedelta(1)) if end and end < dt.date.max else None,
            timezone=self.spec.timezone,
            end_offset=1,
        )

    @cached_property
    def version(self) -> str:
        return spec_version(self.spec)

    @property
    def asset_settings(self) -> dict[str, Any]:
        return {"group_name": self.spec.name, "partitions_def": self.partitions, "code_version": self.version}

    @cached_property
    def resources(self) -> dict[str, dg.ResourceDefinition]:
        """Holds a run's work in progress, so that it is freed when the run ends."""

        @dg.resource(description=f"The day of {self.spec.name} that is being merged.")
        def runs() -> Iterator[OpenRuns]:
            with contextlib.ExitStack() as closing:
                yield (opened := OpenRuns(closing))
                opened.by_day.clear()

        return {self.name("run"): runs}

    def take(self, body: OpBody, context: dg.OpExecutionContext) -> Iterator[Any]:
        """Take a step of the run's day. A fault that the user can mend is shown as a message, not a traceback."""
        runs: OpenRuns = getattr(context.resources, self.name("run"))
        day = dt.date.fromisoformat(context.partition_key)
        try:
            if day not in runs.by_day:
                if (store := self.store()).is_new:
                    context.log.warning(f"Starting a new store in {store.folder.location}.")
                runs.by_day[day] = Handover(runs.closing.enter_context(open_run(self.spec, store, day)))
            yield from body(context, runs.by_day[day])
        except Exception as error:
            message = without_secrets(str(error))
            if day in runs.by_day:
                record_failure(runs.by_day[day].run, message)
            if not isinstance(error, MergeError | OSError) and message == str(error):
                raise
        else:
            return
        # Raised out here, since Dagster would log the error that it replaces.
        raise dg.Failure(message)

    def op(
        self, name: str, description: str, body: OpBody, after: Sequence[str], out: Mapping[str, dg.Out] | None = None
    ) -> Callable[..., Any]:
        @dg.op(
            name=self.name(name),
            description=description,
            ins={earlier: dg.In(dg.Nothing) for earlier in after},
            out=out or dg.Out(dg.Nothing),
            required_resource_keys=set(self.resources),
            code_version=self.version,
        )
        def compute(context: dg.OpExecutionContext) -> Iterator[Any]:
            yield from self.take(body, context)

        # The graph's name has the prefix already, and the UI cuts long names short.
        return compute.alias(compute.name.removeprefix(self.name("")))
