"""What `dagster dev` loads: every spec in MERGE_PIPELINE_SPECS, or else in ./specs."""

import os

import dagster as dg

from merge_pipeline.orchestration.build import build_definitions


@dg.definitions
def defs() -> dg.Definitions:
    return build_definitions(os.environ.get("MERGE_PIPELINE_SPECS", "specs"))
