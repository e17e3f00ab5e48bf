"""From specs to Dagster definitions."""

import logging
import os
import re
from pathlib import Path

import dagster as dg

from merge_pipeline.errors import MergeError
from merge_pipeline.orchestration import assets, automation, graphs
from merge_pipeline.orchestration.pipeline import Pipeline
from merge_pipeline.spec import Spec, load_spec
from merge_pipeline.spec.load import SpecLike, load_folder
from merge_pipeline.store.store import StoreLocation, store_location

log = logging.getLogger(__name__)


def build_definitions(spec: SpecLike, store: StoreLocation = None) -> dg.Definitions:
    """The assets, checks, job and schedule of a spec, or of every spec in a folder.

    Every name starts with the spec's, and no executor or IO manager is set, so the result can be merged with any
    other definitions.
    """
    return definitions(spec, store, is_mounted=True)


def definitions(spec: SpecLike, store: StoreLocation, *, is_mounted: bool) -> dg.Definitions:
    """Outside its own project, a source that is an asset has only the snapshots kept of it."""
    if not (isinstance(spec, str | os.PathLike) and Path(spec).is_dir()):
        return _of_spec(load_spec(spec), store, is_mounted)
    specs, broken = load_folder(Path(spec))
    if not specs:
        raise MergeError("\n".join(map(str, broken.values())))
    stand_ins = dg.Definitions(assets=[_stand_in(file, error) for file, error in broken.items()])
    return dg.Definitions.merge(*(_of_spec(one, store, is_mounted) for one in specs), stand_ins)


def _of_spec(spec: Spec, store: StoreLocation, is_mounted: bool) -> dg.Definitions:
    pipeline = Pipeline(spec, store_location(spec.folder, store), is_mounted)
    merge_assets = [
        *(assets.source_asset(pipeline, source) for source in spec.sources),
        graphs.clusters_asset(pipeline),
        graphs.golden_asset(pipeline),
        *([assets.published_asset(pipeline, spec.publish)] if spec.publish else []),
    ]
    return dg.Definitions(
        assets=merge_assets,
        jobs=[automation.daily_job(pipeline, merge_assets)],
        schedules=[automation.daily_schedule(pipeline)],
        sensors=[automation.late_files_sensor(pipeline)],
        resources=pipeline.resources,
    )


def _stand_in(file: Path, error: MergeError) -> dg.AssetsDefinition:
    """A broken spec shows in the UI with its errors, and does not take the others down."""
    log.error("%s", error)

    @dg.asset(
        key=["broken_specs", re.sub(r"\W", "_", file.name, flags=re.ASCII)],
        group_name="broken_specs",
        description="This spec has errors. Correct them, then reload the definitions.\n\n"
        + "".join(f"    {line}\n" for line in str(error).splitlines()),
    )
    def broken() -> None:
        raise dg.Failure(str(error), allow_retries=False)

    return broken
