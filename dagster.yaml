# For plain `dagster dev` in this folder.
telemetry:
  enabled: false
concurrency:
  runs:
    max_concurrent_runs: 2
