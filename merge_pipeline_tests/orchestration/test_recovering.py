"""Getting from red days back to green ones, with each day built once."""

import os
import subprocess
import sys

import dagster as dg
import pytest

from merge_pipeline.orchestration import links, private, status_check
from merge_pipeline.orchestration.instance import marked_alive, open_instance
from merge_pipeline.pipeline import watching
from merge_pipeline.pipeline.snapshots import history as snapshots
from merge_pipeline_tests.orchestration.launching import definitions, failure, materialize, requested, tick
from merge_pipeline_tests.orchestration.test_sensors import shown_as_failed
from merge_pipeline_tests.project import date

GOLDEN = dg.AssetKey(["cars", "golden"])


def rebuild(project, instance):
    job = definitions(project).resolve_job_def("cars_rebuild_outdated")
    return job.execute_in_process(instance=instance, raise_on_error=False)


def days_run(instance):
    runs = instance.get_runs(dg.RunsFilter(job_name="cars_daily"), ascending=True)
    return [int(run.tags["dagster/partition"][-2:]) for run in runs]


def under_way(instance, job, day=None):
    tags = {"dagster/partition": str(date(day))} if day else {}
    return instance.add_run(dg.DagsterRun(job, status=dg.DagsterRunStatus.STARTED, tags=tags))


def late_days(project, instance):
    defs = definitions(project)
    return requested(tick(defs, instance, "late_files", tick(defs, instance, "late_files").cursor))


@pytest.fixture
def outdated(project):
    project.define(end_date="2026-03-03")
    for day in (1, 2, 3):
        project.feed("a", day, f"V{day},,1")
    project.run(1, 2, 3)
    project.feed("a", 1, "V1,,2")
    return project


def test_the_rebuild_job_builds_days_that_only_dagster_has_tried(project, instance):
    project.define(end_date="2026-03-03").feed("a", 1, "V1,,1")
    assert not any(materialize(project, instance, day, "golden").success for day in (1, 2))
    assert rebuild(project, instance).success
    assert project.store.published_days() == [date(1), date(2)]


def test_a_bad_file_that_is_deleted_leaves_no_red_day_and_no_warning(project, instance):
    project.define(end_date="2026-03-03").feed("a", 1, "V1,,1")
    project.feed("a", 3, "V1,,3")
    project.run(1, 2)
    page = project.write(f"a/{date(2)}.csv", "<html>Bad gateway</html>\n")
    assert [materialize(project, instance, day).success for day in (2, 3)] == [False, True]
    page.unlink()
    built = []
    while days := late_days(project, instance):
        built += [day for day in days if materialize(project, instance, day).success]
    assert built == [2, 3]
    assert not project.store.manifest(date(3)).failed_checks()


def test_a_second_rebuild_leaves_the_days_to_the_first(outdated, instance):
    under_way(instance, "cars_rebuild_outdated")
    assert (rebuild(outdated, instance).success, days_run(instance), late_days(outdated, instance)) == (True, [], [])


def test_a_day_that_is_being_built_is_not_launched_again(outdated, instance):
    under_way(instance, "cars_daily", 2)
    assert late_days(outdated, instance) == [1, 3]
    assert rebuild(outdated, instance).success
    assert days_run(instance) == [2, 1, 3]


@pytest.mark.parametrize(
    "typo", [{"merge": {"coalesce": {"use_latest": ["prise"]}}}, {"sources": {"a": {"columns": {"price": "Prise"}}}}]
)
def test_a_typo_stops_the_rebuild_at_the_first_day(outdated, instance, typo):
    message = failure(rebuild(outdated.define(end_date="2026-03-03", **typo), instance))[1]
    assert (days_run(instance), "Did you mean 'price'" in message, "not tried" in message) == ([1], True, True)
    output = outdated.cli("run", "--outdated").output
    assert (output.count("failed"), "current" in output) == (1, False)


def test_old_links_lead_to_the_consoles_new_port(project, instance):
    project.feed("a", 1, "V1,,1")
    materialize(project, instance, 1)
    for port in (4001, 5001):
        links.note_console(project.spec, str(project.store_location), f"http://127.0.0.1:{port}")
    link = instance.get_latest_materialization_event(GOLDEN).asset_materialization.metadata["console"]
    assert link.url == "http://127.0.0.1:5001/specs/cars/2026-03-01"


class TestATickHasBoundedWork:
    def test_in_reports(self, outdated, instance, monkeypatch):
        monkeypatch.setattr(status_check, "REPORTS_A_TICK", 2)
        first = tick(defs := definitions(outdated), instance, "status")
        assert (shown_as_failed(defs, instance), "3 days to rebuild" in first.skip_message) == ([2, 3], True)
        tick(defs, instance, "status", first.cursor)
        assert shown_as_failed(defs, instance) == [1, 2, 3]

    def test_in_files_that_were_only_touched(self, outdated, instance, monkeypatch):
        outdated.run(1, 2, 3)
        for file in (outdated.folder / "a").iterdir():
            os.utime(file, (1, 1))
        hashed, sha256 = [], snapshots._sha256
        monkeypatch.setattr(snapshots, "_sha256", lambda file: hashed.append(file.name) or sha256(file))
        monkeypatch.setattr(watching, "SECONDS_A_TICK", 0)
        defs = definitions(outdated)
        said = [(tick(defs, instance, "status").skip_message, len(hashed)) for _ in range(5)]
        assert said[0] == (status_check.STILL_READING, 1)
        assert said[-1] == ("All are up to date.", 3)
        assert (late_days(outdated, instance), len(hashed)) == ([], 3)


class TestWithoutDagstersPrivateParts:
    def test_the_status_sensor_goes_by_its_cursor(self, outdated, instance, monkeypatch):
        def refuse(*_):
            raise NotImplementedError("Not callable from user cloud")

        defs, cursor = definitions(outdated), None
        for expected in ([1, 2, 3], [1, 2, 3], []):
            with monkeypatch.context() as as_in_dagster_plus:
                as_in_dagster_plus.setattr(type(instance.event_log_storage), "get_asset_check_partition_info", refuse)
                outdated.run(1, 2, 3) if not expected else None
                cursor = tick(defs, instance, "status", cursor).cursor
            assert shown_as_failed(defs, instance) == expected
        assert len(instance.get_runs()) == 2

    def test_a_day_is_built(self, project, monkeypatch):
        monkeypatch.setattr(private, "_MODULES", dict.fromkeys(private._MODULES, "moved_away"))
        project.feed("a", 1, "V1,,1")
        assert project.cli("run", "--date", date(1)).exit_code == 0

    def test_so_it_is_with_dagsters_own_event_log(self, project):
        project.feed("a", 1, "V1,,1")
        program = (
            "import sys; sys.modules['merge_pipeline.orchestration.event_log'] = None; import merge_pipeline.__main__"
        )
        arguments = ["run", project.spec_file, "--date", str(date(1)), "--store", project.store_location]
        subprocess.run([sys.executable, "-c", program, *arguments], check=True)
        assert project.values(1, "vin") == [("V1",)]


def test_a_run_is_judged_by_its_lock_and_not_by_its_process_id(project, instance, monkeypatch):
    """As from another container, whose process ids mean nothing here."""
    alive, starting = under_way(instance, "cars_daily"), under_way(instance, "cars_daily")
    for run in (alive, starting):
        instance.report_dagster_event(dg.DagsterEvent("PIPELINE_START", "cars_daily", pid=2**22 + 1), run.run_id)

    def statuses():
        with open_instance(project.spec, str(project.store_location)) as (opened, _):
            return [opened.get_run_by_id(run.run_id).status.value for run in (alive, starting)]

    with marked_alive(project.store_location / ".dagster", alive.run_id):
        assert statuses() == ["STARTED", "STARTED"]
        monkeypatch.setattr("merge_pipeline.orchestration.instance._SECONDS_TO_TAKE_THE_LOCK", 0)
        assert statuses() == ["STARTED", "FAILURE"]
