"""What an op does with its step: take its inputs, do the work, and tell Dagster how it went."""

import json
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import dagster as dg

from merge_pipeline.errors import MergeError, OutdatedError, SpecError, UnfitHistoryError
from merge_pipeline.orchestration import asset_checks, metadata, parents, upstream
from merge_pipeline.orchestration.handover import Handoff, Handover
from merge_pipeline.orchestration.links import console_link
from merge_pipeline.orchestration.pipeline import Pipeline
from merge_pipeline.orchestration.running import SPECS_FAULT
from merge_pipeline.pipeline.day import Asset, Ending, as_input
from merge_pipeline.pipeline.resuming import have_files_changed
from merge_pipeline.pipeline.run import Run, record_failure
from merge_pipeline.pipeline.watching import remember_status
from merge_pipeline.quality.results import RefusedError, refuse_blocked
from merge_pipeline.records.days import Manifest
from merge_pipeline.spec.environment import without_secrets
from merge_pipeline.steps import Step, results_of
from merge_pipeline.store.fence import look_at_fence, real_cause

Events = Iterator[Any]


@dataclass(frozen=True)
class StepOp:
    pipeline: Pipeline
    asset: Asset
    step: Step

    @property
    def settings(self) -> dict[str, Any]:
        """As Dagster's config has them, with lists for tuples."""
        return json.loads(json.dumps(self.step.settings, default=str))

    def compute(self, context: dg.OpExecutionContext, handoffs: Sequence[Handoff]) -> Events:
        """A fault that the user can mend is shown as a message, not a traceback."""
        run = None
        is_the_specs_fault = False
        try:
            self._refuse_other_config(context)
            run = self.pipeline.run_of(context)
            yield from self._take_step(context, run, handoffs)
        except OutdatedError as outdated:
            message = f"{outdated} Launch {self.pipeline.job_name} for that day, which brings every asset up to date."
        except Exception as raised:
            error = real_cause(run.store.folder, raised) if run else raised
            message = without_secrets(str(error))
            is_the_specs_fault = isinstance(error, SpecError | UnfitHistoryError)
            if run and isinstance(error, RefusedError):
                yield from asset_checks.evaluations(self.pipeline, context, run.day, error.checks)
            if run and self._is_the_days_failure(context, run):
                record_failure(run, message)
            is_foreseen = isinstance(error, MergeError | OSError)
            # Only our own messages are known to leave private values out.
            self.pipeline.note_failure(
                context, message if is_foreseen else f"{type(error).__name__}. See the run's log."
            )
            if not is_foreseen and message == str(error):
                raise
        else:
            return
        # Raised out here, since Dagster would log the error that it replaces.
        raise dg.Failure(message, SPECS_FAULT if is_the_specs_fault else None)

    def _take_step(self, context: dg.OpExecutionContext, run: Run, handoffs: Sequence[Handoff]) -> Events:
        if self.step is self.asset.steps[0]:
            parents.build_first(context, run, self.asset.parents)
        result = self.step.work(run, *self._inputs(context, run, handoffs))
        if isinstance(result, Ending):
            yield from self._end(context, run, result)
            return
        summary = {"summary": self.step.summary(result)} if self.step.summary else {}
        output = dg.Output(Handoff(self.step.name, result), metadata=summary)
        del result
        yield output

    def _inputs(self, context: dg.OpExecutionContext, run: Run, handoffs: Sequence[Handoff]) -> list[Any]:
        if not self.asset.upstream:
            return [upstream.of_source(self.pipeline, context, run.spec.source(self.asset.name))]
        if self.step is self.asset.steps[0]:
            handover: Handover = getattr(context.resources, self.pipeline.name("handover"))
            handoffs = [handover.receive(context.get_step_execution_context(), name, True) for name in self.step.after]
        inputs = [handoff.take() for handoff in handoffs]
        if all(one is not None for one in inputs):
            return inputs
        upstream.refuse_unseen_partitions(self.pipeline, context.instance, run)
        # The run begins in the middle, as a re-execution does, so the steps before this one are taken again.
        noted = self.asset.noted(run)
        return noted if self.step is self.asset.steps[0] else results_of(self.step.after, self.asset.steps, run, noted)

    def _end(self, context: dg.OpExecutionContext, run: Run, ending: Ending) -> Events:
        """Checks come after the materialization, or the UI would show them as those of the one before."""
        refuse_blocked(ending.checks)
        if self._is_materialized(context):
            record = ending.commit()
            version, shown = metadata.describe(run, record)
            look_at_fence(run.store.folder)  # or its preview could bring an erased entity into Dagster's history
            link = console_link(
                run.spec, run.store.location, run.day, "/review" if self.asset.name == "clusters" else ""
            )
            handoff = Handoff(as_input(self.asset.name), record if self._has_reader(context) else None)
            with warnings.catch_warnings(action="ignore", category=dg.BetaWarning):
                output = dg.Output(handoff, metadata=link | shown, data_version=dg.DataVersion(version))
            yield output
            if self.asset.name == self.pipeline.last_asset:
                self._announce(context, record if self.asset.name == "golden" else record[0])
        checks = list(ending.checks)
        if self.asset.name == "golden" and (manifest := run.store.manifest(run.day)):
            checks.append(asset_checks.some_file_arrived(manifest))
        if self.asset.name == self.pipeline.last_asset:
            checks.append(asset_checks.up_to_date(self.pipeline, remember_status(run.inputs, run.day)))
        yield from asset_checks.results(self.pipeline, context, run.day, checks)

    def _announce(self, context: dg.OpExecutionContext, manifest: Manifest) -> None:
        """A day without a file is published, so its run is green. The tag sets it apart in the list of runs."""
        if manifest.clusters.has_no_file:
            context.instance.add_run_tags(context.run.run_id, {"warning": "no file arrived"})
        self.pipeline.alerts(context.log).day_published(manifest)

    def _refuse_other_config(self, context: dg.OpExecutionContext) -> None:
        """A publication says which spec made it, so a run cannot have settings of its own."""
        if self.settings and _without_empties(context.op_config) != _without_empties(self.settings):
            raise MergeError(
                f"this run's config for {self.step.name} is not the spec's. To change it, edit the spec and reload the "
                "definitions. Then launch with the default config."
            )

    def _is_the_days_failure(self, context: dg.OpExecutionContext, run: Run) -> bool:
        """Not so for a run of checks alone, nor if a file has changed since it was read, which deserves a new try."""
        try:
            return self._is_materialized(context) and not (self.asset.upstream and have_files_changed(run))
        except (MergeError, OSError):
            return False

    def _is_materialized(self, context: dg.OpExecutionContext) -> bool:
        return self.pipeline.key(self.asset.name) in context.selected_asset_keys

    def _has_reader(self, context: dg.OpExecutionContext) -> bool:
        next_asset = {"clusters": "golden", "golden": "published", "published": ""}.get(self.asset.name, "clusters")
        return bool(next_asset) and self.pipeline.key(next_asset) in context.job_def.asset_layer.selected_asset_keys


def _without_empties(config: Any) -> Any:
    """The Launchpad leaves out of its default config every key that has nothing under it."""
    if isinstance(config, list):
        return [_without_empties(item) for item in config]
    if isinstance(config, dict):
        return {key: kept for key, value in config.items() if (kept := _without_empties(value)) not in (None, {})}
    return config
