"""What stands in for a spec that has errors, or that was edited after the UI loaded it.

One with errors has the pipeline's names, and all of it fails with those errors.

An edit matters because a run's process loads the specs again. If an op has been added or removed, the run's plan no
longer fits, and Dagster would fail with words of its own. So the UI's process leaves the specs with Dagster, and a run
that finds them changed builds the old ops from those. The first of them fails, and says to reload.
"""

import contextlib
import logging
import re
import zoneinfo
from collections.abc import Collection
from pathlib import Path
from typing import Any

import dagster as dg
import pydantic
import yaml

from merge_pipeline.errors import MergeError
from merge_pipeline.orchestration.alerts import Alerts
from merge_pipeline.orchestration.metadata import as_markdown
from merge_pipeline.orchestration.private import private
from merge_pipeline.records import Record, fingerprint
from merge_pipeline.spec.document import read_document
from merge_pipeline.spec.environment import with_defaults
from merge_pipeline.spec.models import Schedule
from merge_pipeline.store.store import StoreLocation, store_location

BROKEN = "broken_specs"
RELOAD = "The spec has changed since the definitions were loaded. Reload them, and launch again."


class Remains(Record):
    """As much of the spec as can still be read."""

    file: str
    name: str
    cron: str | list[str]
    timezone: str
    is_scheduled: bool
    notify: list[str] = []


def remains_of(file: Path, taken_names: Collection[str]) -> Remains:
    written = _top_level(file)
    name = str(written.get("name"))
    is_its_own = re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII) and "name" in written and name not in taken_names
    schedule = Schedule()
    with contextlib.suppress(pydantic.ValidationError):
        schedule = Schedule.model_validate(written.get("schedule"))
    urls = urls if isinstance(urls := written.get("notify"), list) else [urls]
    return Remains(
        file=file.name,
        name=name if is_its_own else f"broken_{_as_name(file.name)}",
        cron=schedule.cron,
        timezone=zone if (zone := str(written.get("timezone"))) in zoneinfo.available_timezones() else "UTC",
        is_scheduled="schedule" in written,
        notify=[with_defaults(url) for url in urls if url and isinstance(url, str)],
    )


def tell_of_errors(
    file: Path, remains: Remains, error: str, store: StoreLocation, log: logging.Logger | None = None
) -> None:
    location = store_location(file.absolute().parent, store)
    Alerts(remains.name, file.absolute(), remains.notify, location, log).spec_is_broken(error)


def stand_in(file: Path, remains: Remains, error: str, store: StoreLocation) -> dg.Definitions:
    name = remains.name
    description = "".join(f"{as_markdown(line)}\n\n" for line in error.splitlines())
    description += "Correct the spec, then reload the definitions."
    keys = {BROKEN: _as_name(remains.file), name: "golden"}

    @dg.multi_asset(
        name=f"{name}_has_errors",
        specs=[dg.AssetSpec([group, key], group_name=group, description=description) for group, key in keys.items()],
        can_subset=True,
    )
    def broken(context: dg.AssetExecutionContext):  # type: ignore[no-untyped-def]  # which would type the outputs
        tell_of_errors(file, remains, error, store, context.log)
        raise dg.Failure(error, allow_retries=False)

    job = dg.define_asset_job(f"{name}_daily", [broken], description=description, executor_def=dg.in_process_executor)
    schedule = dg.ScheduleDefinition(
        name=f"{name}_schedule",
        job=job,
        cron_schedule=remains.cron,
        execution_timezone=remains.timezone,
        default_status=dg.DefaultScheduleStatus.RUNNING if remains.is_scheduled else dg.DefaultScheduleStatus.STOPPED,
    )

    def turn_it_red() -> dg.RunRequest:
        return dg.RunRequest(run_key=fingerprint(error))

    def fail() -> None:
        raise dg.Failure(error)

    def sensor(kind: str, look: Any, is_on: bool) -> dg.SensorDefinition:
        status = dg.DefaultSensorStatus.RUNNING if is_on else dg.DefaultSensorStatus.STOPPED
        return dg.SensorDefinition(f"{name}_{kind}", evaluation_fn=look, job=job, default_status=status)

    sensors = [sensor("status", turn_it_red, True), sensor("late_files", fail, remains.is_scheduled)]
    return dg.Definitions([broken], [schedule], [*sensors, sensor("missed_days", fail, True)], [job])


def _top_level(file: Path) -> dict[str, Any]:
    """Even of a file that is not valid YAML, where most settings can still be read one by one."""
    with contextlib.suppress(MergeError):
        if isinstance(data := read_document(file).data, dict):
            return data
    found: dict[str, Any] = {}
    with contextlib.suppress(OSError):
        for setting in re.split(r"(?m)^(?=\w+:(?:\s|$))", file.read_text("utf-8-sig", errors="replace")):
            with contextlib.suppress(yaml.YAMLError, TypeError, ValueError, RecursionError):
                found.update(yaml.load(setting, yaml.BaseLoader))
    return found


def _as_name(text: str) -> str:
    return re.sub(r"\W", "_", text, flags=re.ASCII)


class LoadedSpec(Record):
    outline: str  # fingerprint of its assets, ops and checks
    written: dict[str, Any]
    parents: dict[str, str] = {}  # their names, by their files as written


class Loaded(Record):
    """By the name of the file."""

    specs: dict[str, LoadedSpec] = {}
    broken: dict[str, Remains] = {}


def as_first_loaded(place: str, now: Loaded) -> Loaded:
    """`now` itself, unless this is a run's process."""
    key = f"merge-pipeline/{place}"
    with contextlib.suppress(AttributeError):
        context = private("DefinitionsLoadContext").get()
        if context.load_type.value == "INITIALIZATION":
            context.add_to_pending_reconstruction_metadata(key, now.model_dump_json())
        elif key in context.reconstruction_metadata:
            return Loaded.model_validate_json(context.reconstruction_metadata[key])
    return now
