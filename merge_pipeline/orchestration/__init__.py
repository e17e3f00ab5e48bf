"""The Dagster side: assets, ops, checks, the job and its schedule. No other package imports Dagster."""
