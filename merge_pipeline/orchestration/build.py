"""From specs to Dagster definitions."""

import functools
import logging
import os
import re
from pathlib import Path

import dagster as dg

from merge_pipeline.errors import MergeError
from merge_pipeline.orchestration import jobs
from merge_pipeline.orchestration.assets import graph_asset, source_asset
from merge_pipeline.orchestration.cluster_steps import cluster_steps
from merge_pipeline.orchestration.end_steps import published_steps, source_steps
from merge_pipeline.orchestration.golden_steps import golden_steps
from merge_pipeline.orchestration.metadata import as_markdown
from merge_pipeline.orchestration.pipeline import Pipeline
from merge_pipeline.orchestration.sensors import sensors
from merge_pipeline.orchestration.upstream import is_daily
from merge_pipeline.spec import Spec, load_spec
from merge_pipeline.spec.load import SpecLike, load_specs
from merge_pipeline.store.store import StoreLocation, store_location

log = logging.getLogger(__name__)
BROKEN = "broken_specs"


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
    is_folder = isinstance(spec, str | os.PathLike) and Path(spec).is_dir()
    specs, broken = load_specs(Path(str(spec))) if is_folder else ([load_spec(spec)], {})
    pipelines = [Pipeline(one, store_location(one.folder, store), is_mounted, partitions) for one in specs]
    stand_ins = dg.Definitions(assets=[_stand_in(file, error) for file, error in broken.items()])
    return dg.Definitions.merge(*map(_of_pipeline, pipelines), stand_ins)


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
    spec = pipeline.spec
    return [
        *(source_asset(pipeline, source_steps(spec, source)) for source in spec.sources),
        graph_asset(pipeline, cluster_steps(spec)),
        graph_asset(pipeline, golden_steps(spec)),
        *([graph_asset(pipeline, published_steps(spec, spec.publish))] if spec.publish else []),
    ]


def _stand_in(file: Path, error: MergeError) -> dg.AssetsDefinition:
    """A broken spec shows in the UI with its errors, and does not take the others down."""
    log.error("%s", error)

    @dg.asset(
        key=[BROKEN, re.sub(r"\W", "_", file.name, flags=re.ASCII)],
        group_name=BROKEN,
        description="This spec has errors. Correct them, then reload the definitions.\n\n"
        + "".join(f"- {as_markdown(line)}\n" for line in str(error).splitlines()),
    )
    def broken() -> None:
        raise dg.Failure(str(error), allow_retries=False)

    return broken
