"""What `dagster dev` loads: every spec in MERGE_PIPELINE_SPECS, or else in ./specs."""

import os

import dagster as dg

from merge_pipeline.orchestration.build import definitions


@dg.definitions
def defs() -> dg.Definitions:
    merges = definitions(os.environ.get("MERGE_PIPELINE_SPECS", "specs"), None, is_mounted=False)
    # The Materialize button uses this executor. Under the default one, each op would start a process.
    return dg.Definitions.merge(merges, dg.Definitions(executor=dg.in_process_executor))
