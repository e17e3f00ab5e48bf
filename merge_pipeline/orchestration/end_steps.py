"""The assets at either end, which have one step each: a source, and the SQL table."""

from merge_pipeline.days.resuming import current_publication
from merge_pipeline.days.run import Run
from merge_pipeline.days.stages import build_source
from merge_pipeline.inputs.fetch import UpstreamAsset
from merge_pipeline.inputs.fingerprints import source_version, spec_version
from merge_pipeline.orchestration import data_versions, metadata
from merge_pipeline.orchestration.steps import AssetSteps, Ending, Materialization, Step, as_input
from merge_pipeline.spec import Source, Spec
from merge_pipeline.spec.models import Publish
from merge_pipeline.store.records import Manifest


def source_steps(spec: Spec, source: Source) -> AssetSteps:
    def read(run: Run, upstream: UpstreamAsset | None) -> Ending:
        built = build_source(run, source, upstream)
        version = data_versions.of_source(built)
        return Ending(built.checks, lambda: Materialization(built, version, metadata.of_source(run, built)))

    origin = source.path or source.asset or "a query"
    description = metadata.as_markdown(f"The rows of {origin}, typed and carried from day to day.")
    step = Step("read", description, [], read)
    return AssetSteps(source.name, description, source_version(spec, source), [], lambda run: [], [step])


def published_steps(spec: Spec, target: Publish) -> AssetSteps:
    def write(run: Run, manifest: Manifest) -> Materialization:
        from merge_pipeline.destinations.sql import publish_to_sql

        rows = publish_to_sql(spec, target, run.store, run.day)
        run.store.forget(run.day, "failure")
        shown = {"dagster/table_name": target.label, "dagster/partition_row_count": rows}
        return Materialization(None, data_versions.of_golden(run.store, manifest), shown)

    description = metadata.as_markdown(f"Each day, in SQL: {target.label}.")
    step = Step(
        "write_sql", description, [as_input("golden")], lambda run, manifest: Ending([], lambda: write(run, manifest))
    )
    return AssetSteps(
        "published", description, spec_version(spec), ["golden"], lambda run: [current_publication(run)], [step]
    )
