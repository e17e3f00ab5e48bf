"""Launching a project's jobs and sensors as Dagster does."""

import dagster as dg

from merge_pipeline import build_definitions
from merge_pipeline_tests.project import date


def definitions(project, *own):
    return dg.Definitions.merge(build_definitions(project.spec_file, project.store_location), *own)


def materialize(project, instance, day, *assets, **more):
    """As the UI's Materialize button does it, through the implicit job."""
    job = definitions(project).resolve_implicit_global_asset_job_def()
    selection = [dg.AssetKey(["cars", asset]) for asset in assets] or None
    return job.execute_in_process(
        instance=instance, partition_key=str(date(day)), asset_selection=selection, raise_on_error=False, **more
    )


def failure(result):
    """The op that failed, and its message."""
    [event] = result.get_step_failure_events()
    return event.step_key.rpartition(".")[2], event.step_failure_data.user_failure_data.description


def tick(defs, instance, name, cursor=None):
    context = dg.build_sensor_context(instance, cursor, definitions=defs, sensor_name=f"cars_{name}")
    return defs.resolve_sensor_def(f"cars_{name}").evaluate_tick(context)


def requested(ticked):
    return [int(request.partition_key[-2:]) for request in ticked.run_requests or ()]


def daily_job(folder):
    return build_definitions(f"{folder}/spec.yaml", f"{folder}/store").resolve_job_def("cars_daily")


def launch(project, instance, after=None):
    """The first day. With `after`, as the UI's "Re-execute from failure" does."""
    job = dg.build_reconstructable_job(__name__, "daily_job", reconstructable_args=(str(project.folder),))
    options = after and dg.ReexecutionOptions.from_failure(after.run_id, instance)
    with dg.execute_job(job, instance, tags={"dagster/partition": str(date(1))}, reexecution_options=options) as result:
        return result
