"""From specs to Dagster definitions."""

import contextlib
import functools
import logging
import os
from pathlib import Path

import dagster as dg

from merge_pipeline.errors import MergeError
from merge_pipeline.orchestration import jobs
from merge_pipeline.orchestration.assets import graph_asset, source_asset
from merge_pipeline.orchestration.broken import RELOAD, Loaded, LoadedSpec, as_first_loaded, remains_of, stand_in
from merge_pipeline.orchestration.pipeline import Pipeline
from merge_pipeline.orchestration.sensors import sensors
from merge_pipeline.orchestration.upstream import is_daily
from merge_pipeline.pipeline.checking import checks_of
from merge_pipeline.pipeline.day import day_assets
from merge_pipeline.records import fingerprint
from merge_pipeline.spec import Spec, load_spec
from merge_pipeline.spec.load import SpecLike, as_one, outline_only, try_specs
from merge_pipeline.stewardship.report.report import render_report
from merge_pipeline.store.store import StoreLocation, open_store, store_location

log = logging.getLogger(__name__)


def build_definitions(
    spec: SpecLike, store: StoreLocation = None, *, partitions_def: dg.TimeWindowPartitionsDefinition | None = None
) -> dg.Definitions:
    """The assets, checks, jobs, schedule and sensors of a spec, or of every spec in a folder.

    Every name starts with the spec's, and no executor or default IO manager is set, so the result can be merged with
    any other definitions. With your own daily `partitions_def`, one job can hold our assets and yours.
    """
    if partitions_def and not is_daily(partitions_def):
        raise MergeError("partitions_def must be daily, with its days named as YYYY-MM-DD.")
    return definitions(spec, store, True, partitions_def)


def definitions(
    spec: SpecLike, store: StoreLocation, is_mounted: bool, partitions: dg.TimeWindowPartitionsDefinition | None = None
) -> dg.Definitions:
    """Outside its own project, a source that is an asset has only the snapshots kept of it."""

    def of_spec(one: Spec, fault: str = "") -> dg.Definitions:
        return _of_pipeline(Pipeline(one, store_location(one.folder, store), is_mounted, partitions, fault))

    if not isinstance(spec, str | os.PathLike):
        return of_spec(load_spec(spec))
    specs, errors = try_specs(path := Path(spec))
    now = _as_loaded(specs, errors)
    then = as_first_loaded(os.path.abspath(path), now)
    if is_mounted and not specs and not then.specs:  # The host's own code location then shows them.
        raise as_one(errors)

    merged = []
    for name, loaded in then.specs.items():
        file = path / name if path.is_dir() else path
        if name in now.specs and now.specs[name].outline == loaded.outline:
            merged.append(of_spec(specs[file]))
        else:
            with contextlib.suppress(MergeError):  # as where the module of one of its rules has gone
                merged.append(
                    of_spec(outline_only(loaded.written, file, loaded.parents), str(errors.get(file, RELOAD)))
                )
    for name, remains in then.broken.items():
        file = path / name if path.is_dir() else path
        merged.append(stand_in(file, remains, str(errors.get(file, RELOAD)), store))
    # Our own UI shows the specs that these need too. A host may have mounted those itself.
    shown = {*(one.name for one in specs.values()), *(one.name for one in then.broken.values())}
    for spec_here in specs.values() if not is_mounted else ():
        own_store = open_store(spec_here, store)
        for ancestor in (one for one in spec_here.ancestors if one.name not in shown):
            merged.append(
                _of_pipeline(Pipeline(ancestor, own_store.of_other(spec_here, ancestor).location, is_mounted))
            )
            shown.add(ancestor.name)
    return dg.Definitions.merge(*merged)


def _as_loaded(specs: dict[Path, Spec], errors: dict[Path, MergeError]) -> Loaded:
    def as_loaded(spec: Spec) -> LoadedSpec:
        parents = {file: spec.spec_in(file).name for _, file in spec.parent_files()}
        return LoadedSpec(outline=_outline(spec), written=spec.written, parents=parents)

    loaded = Loaded(specs={file.name: as_loaded(spec) for file, spec in specs.items()})
    names = [spec.name for spec in specs.values()]
    for file, error in errors.items():
        log.error("%s", error)
        loaded.broken[file.name] = remains_of(file, names)
        names.append(loaded.broken[file.name].name)
    return loaded


def _outline(spec: Spec) -> str:
    """What a run's plan and config are checked against."""
    steps = [
        (asset.name, step.name, step.after, [(name, type(value).__name__) for name, value in step.settings.items()])
        for asset in day_assets(spec)
        for step in asset.steps
    ]
    checked = [*(source.name for source in spec.sources), "clusters", "golden"]
    checks = [check.name for asset in checked for check in checks_of(spec, asset)]
    parents = [(asset.name, parent.name) for asset in day_assets(spec) for parent in asset.parents]
    return fingerprint(spec.name, steps, checks, [source.asset for source in spec.sources], parents)


def standalone_job(spec: Spec, store: str) -> dg.JobDefinition:
    pipeline = Pipeline(spec, store, is_mounted=False)
    assets = _assets(pipeline)
    own = dg.Definitions(assets, jobs=[jobs.daily_job(pipeline, assets)], resources=pipeline.resources)
    return own.resolve_job_def(pipeline.job_name)


def _of_pipeline(pipeline: Pipeline) -> dg.Definitions:
    assets = _assets(pipeline)
    standalone = functools.partial(standalone_job, pipeline.spec, pipeline.store_location)
    return dg.Definitions(
        assets=assets,
        jobs=[jobs.daily_job(pipeline, assets), jobs.rebuild_job(pipeline, standalone)],
        schedules=[jobs.daily_schedule(pipeline)],
        sensors=sensors(pipeline),
        resources=pipeline.resources,
    )


def _assets(pipeline: Pipeline) -> list[dg.AssetsDefinition]:
    assets = day_assets(pipeline.spec, render_report)
    return [(graph_asset if one.upstream else source_asset)(pipeline, one) for one in assets]
