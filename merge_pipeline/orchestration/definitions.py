"""What `dagster dev` loads: every spec in MERGE_PIPELINE_SPECS, or else in ./specs."""

import os
from typing import Any

import dagster as dg

from merge_pipeline.errors import MergeError
from merge_pipeline.orchestration.build import BROKEN, definitions


@dg.definitions
def defs() -> dg.Definitions:
    merges = definitions(os.environ.get("MERGE_PIPELINE_SPECS", "specs"), None, is_mounted=False)
    # The Materialize button uses this executor. Under the default one, each op would start a process.
    loaded = dg.Definitions.merge(merges, dg.Definitions(executor=dg.in_process_executor))
    if errors := [spec.description or "" for spec in loaded.resolve_all_asset_specs() if spec.group_name == BROKEN]:
        _blame_missing_jobs_on("\n".join(errors), loaded.get_repository_def())
    return loaded


def _blame_missing_jobs_on(errors: str, repository: dg.RepositoryDefinition) -> None:
    """A run loads the specs again. If its own has got a typo since the UI loaded it, its job is gone."""
    find_job = repository.get_maybe_subset_job_def

    def find_job_or_blame(*arguments: Any, **named: Any) -> dg.JobDefinition:
        try:
            return find_job(*arguments, **named)
        except dg.DagsterError:
            raise MergeError(errors) from None

    repository.get_maybe_subset_job_def = find_job_or_blame  # type: ignore[method-assign]
