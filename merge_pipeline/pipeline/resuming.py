"""Going on with a day from what an earlier run made of it, if that still holds.

Someone corrects `orders/2026-03-02.csv`, and materializes only `golden`. The noted clusters have the old price, so
they are refused.
"""

from collections.abc import Sequence

from merge_pipeline.errors import OutdatedError
from merge_pipeline.pipeline.clustering import refuse_unfit_rules
from merge_pipeline.pipeline.dependencies import DEPENDENCIES, FILES, SPEC, changes_since, file_changes, reading_changes
from merge_pipeline.pipeline.fingerprints import following_version, match_version, source_version
from merge_pipeline.pipeline.parent_days import golden_source_changes, parent_days
from merge_pipeline.pipeline.run import Run
from merge_pipeline.quality.results import refuse_blocked
from merge_pipeline.records import paths
from merge_pipeline.records.days import ClustersDay, Manifest
from merge_pipeline.records.sources import SourceDay
from merge_pipeline.store.merges import read_members


def noted_source(run: Run, name: str) -> SourceDay:
    noted = run.store.folder.read_cached(paths.source_note(run.day, name), SourceDay)
    if not noted:
        raise OutdatedError(f"{name} has not been materialized for {run.day}.")
    _refuse_outdated(run, name, _source_changes(run, [noted]))
    return noted


def noted_clusters(run: Run) -> ClustersDay:
    """Clusters outlast an edit of the rules, so they come back as the present spec's."""
    noted = run.store.folder.read_cached(paths.clusters_note(run.day), ClustersDay)
    if not noted:
        raise OutdatedError(f"clusters has not been materialized for {run.day}.")
    _refuse_outdated(run, "clusters", _cluster_changes(run, noted))
    refuse_blocked(noted.checks)
    refuse_unfit_rules(run, read_members(run.store.folder, noted.sources))
    sources = [noted_source(run, one.source).model_copy(update={"references": one.references}) for one in noted.sources]
    of_now = {"spec": run.inputs.spec_version, "spec_parts": run.inputs.spec_parts}
    return noted.model_copy(update=of_now | {"sources": sources})


def current_publication(run: Run) -> Manifest:
    manifest = run.store.manifest(run.day)
    if not manifest:
        raise OutdatedError(f"golden has not been materialized for {run.day}.")
    _refuse_outdated(run, "golden", changes_since(run.inputs.up_to(run.day), manifest.clusters, run.day))
    return manifest


def have_files_changed(run: Run) -> bool:
    """Whether a source that has been read for the day would now be read from other files."""
    noted = (
        run.store.folder.read_cached(paths.source_note(run.day, source.name), SourceDay) for source in run.spec.sources
    )
    return bool(run.inputs.up_to(run.day).with_other_files([source for source in noted if source], run.day))


def _cluster_changes(run: Run, made: ClustersDay) -> list[str]:
    if made.matching != match_version(run.spec):
        return ["the spec changed, and not only in its rules"]
    # The spec has just been compared without its rules, and the files are compared below.
    others = (one for one in DEPENDENCIES if one not in (SPEC, FILES))
    changes = [change for one in others for change in one.changes_since(run.inputs, made, run.day)]
    if not changes and made.following != following_version(run.spec, run.day):
        changes = ["the rules changed, and with them what a value that was set replaces"]
    return changes + _source_changes(run, made.sources)


def _source_changes(run: Run, sources: Sequence[SourceDay]) -> list[str]:
    if any(then.spec != source_version(run.spec, run.spec.source(then.source)) for then in sources):
        return ["the spec changed"]
    inputs = run.inputs.up_to(run.day)
    for then in (then for then in sources if then.golden_of):
        parent = parent_days(run.spec, run.store, run.day)[str(then.golden_of)]
        if changes := golden_source_changes(run.spec.source(then.source), then, parent):
            return changes
    sources = [then for then in sources if not then.golden_of]
    changes = file_changes(inputs, sources, run.day) or reading_changes(inputs, sources, run.day)
    # New names in the spec, or a new version of merge-pipeline, leave it unknown how a file would be read now.
    unknown = [
        then.source for then in sources if not then.is_undated and not inputs.of(then.source, run.day).checkpoint
    ]
    changes = changes or [f"the files of {name} must be read again" for name in unknown]
    return changes or (["one of the day's snapshots was refused"] if inputs.refusal(run.day) else [])


def _refuse_outdated(run: Run, asset: str, changes: Sequence[str]) -> None:
    if changes:
        raise OutdatedError(f"{asset} is out of date for {run.day}: {'; '.join(changes)}.")
