"""What `status` knows, Dagster shows and mends."""

import datetime as dt

import dagster as dg
import pytest
import s3fs

from merge_pipeline_tests.orchestration.launching import definitions, materialize, requested, tick

UP_TO_DATE = dg.AssetCheckKey(dg.AssetKey(["cars", "golden"]), "up_to_date")


def shown_as_failed(defs, instance, check=UP_TO_DATE):
    """The days that the check's page in the UI lists."""
    days = defs.resolve_job_def("cars_daily").partitions_def
    subsets = instance.event_log_storage.get_asset_check_state([(check, days)])[check].subsets
    [failed] = (subset for status, subset in subsets.items() if status.value == "FAILED")
    return [int(day[-2:]) for day in failed.value.get_partition_keys()]


def reasons(instance):
    history = instance.event_log_storage.get_asset_check_execution_history(UP_TO_DATE, limit=99)
    return [record.event.asset_check_evaluation.description for record in history]


def test_days_that_an_override_outdates_are_shown_and_one_job_rebuilds_them(project, instance):
    project.write("fixes.yaml", "[]")
    project.define(overrides="fixes.yaml").feed("a", 1, "V1,,1")
    project.run(1, 2, 3, 5)
    defs = definitions(project)  # loaded before the edit, as a running daemon's are
    first = tick(defs, instance, "status")
    assert (shown_as_failed(defs, instance), first.skip_message) == ([], "All are up to date.")

    project.write("fixes.yaml", "- {set: {price: 5}, where: {vin: V1}, from: 2026-03-02, reason: Asked the dealer}")
    second = tick(defs, instance, "status", first.cursor)
    assert shown_as_failed(defs, instance) == [2, 3, 5]
    assert second.skip_message == "3 days to rebuild: 2026-03-02 to 2026-03-03, 2026-03-05."
    tick(defs, instance, "status", second.cursor)
    assert ["the overrides changed" in reason for reason in reasons(instance)] == [True] * 3

    assert definitions(project).resolve_job_def("cars_rebuild_outdated").execute_in_process(instance=instance).success
    assert [project.values(day, "price") for day in (1, 2, 5)] == [[("1",)], [("5",)], [("5",)]]
    assert len(instance.get_materialized_partitions(UP_TO_DATE.asset_key)) == 3
    assert shown_as_failed(defs, instance) == []


def test_damage_is_shown_and_a_day_that_still_fails_fails_the_rebuild(project, instance):
    project.feed("a", 1, "V1,,1")
    project.run(1, 2)
    (project.store_location / "cars/golden/date=2026-03-01/data.parquet").unlink()
    project.write("a/2026-03-02.csv", 'vin,von,price\n"V1,,2\n')
    defs = definitions(project)
    cursor = tick(defs, instance, "status").cursor
    assert (shown_as_failed(defs, instance), "2026-03-01 is damaged" in reasons(instance)[-1]) == ([1, 2], True)
    rebuilt = defs.resolve_job_def("cars_rebuild_outdated").execute_in_process(instance=instance, raise_on_error=False)
    assert not rebuilt.success
    assert project.public(1)["price"].tolist() == ["1"]
    tick(defs, instance, "status", cursor)
    assert shown_as_failed(defs, instance) == [2]


@pytest.mark.parametrize(("schedule", "expected"), [({"schedule": "06:00"}, [3, 4, 6]), ({}, [])])
def test_missed_days_are_built_if_there_is_a_schedule(project, instance, schedule, expected):
    project.define(end_date="2026-03-06", **schedule).feed("a", 1, "V1,,1")
    project.run(2, 5)
    assert requested(tick(definitions(project), instance, "missed_days")) == expected


def test_a_new_schedule_builds_no_history_and_leaves_its_latest_day_to_itself_at_first(project, instance):
    today = project.spec.today()
    project.define(schedule="00:00", start_date=str(today - dt.timedelta(9)))
    defs = definitions(project)
    assert requested(tick(defs, instance, "missed_days")) == []
    project.feed("a", today - dt.timedelta(2), "V1,,1")
    project.run(today - dt.timedelta(2))
    first = tick(defs, instance, "missed_days")
    second = tick(defs, instance, "missed_days", first.cursor)
    assert [len(requested(first)), len(requested(second))] == [1, 2]


def test_a_rebuild_whose_run_was_killed_is_tried_again_but_not_for_ever(project, instance):
    project.feed("a", 1, "V1,,1")
    project.run(1)
    project.feed("a", 1, "V1,,22")
    defs = definitions(project)
    cursor, keys = tick(defs, instance, "late_files").cursor, []
    while len(keys) < 9 and (requests := tick(defs, instance, "late_files", cursor).run_requests):
        keys.append(requests[0].run_key)
        tags = {"dagster/run_key": keys[-1], "dagster/sensor_name": "cars_late_files"}
        instance.report_run_failed(instance.add_run(dg.DagsterRun("cars_daily", tags=tags)))
    assert len(keys) == len(set(keys)) == 3


def test_a_tick_on_s3_takes_no_more_requests_for_more_days(project, instance, bucket, monkeypatch):
    project.store_location = f"{bucket}/store"
    project.define(schedule="06:00", end_date="2026-03-04").feed("a", 1, "V1,,1")
    requests, call = [], s3fs.S3FileSystem._call_s3

    async def counted_call(self, method, *arguments, **named):
        requests.append(method)
        return await call(self, method, *arguments, **named)

    def requests_of_ticks():
        defs = definitions(project)
        requests.clear()
        assert [requested(tick(defs, instance, name)) for name in ("status", "late_files")] == [[], []]
        return len(requests)

    monkeypatch.setattr(s3fs.S3FileSystem, "_call_s3", counted_call)
    assert materialize(project, instance, 1).success
    with_one_day = requests_of_ticks()
    assert all(materialize(project, instance, day).success for day in (2, 3))
    assert 0 < requests_of_ticks() == with_one_day


def test_a_day_is_still_shown_as_outdated_after_a_run_of_it_was_refused(project, instance):
    defs, cursor = definitions(project), None
    project.feed("a", 1, "V1,,1")
    assert materialize(project, instance, 1).success
    project.feed("a", 1, "V1,,22")
    for _ in range(2):
        cursor = tick(defs, instance, "status", cursor).cursor
        assert shown_as_failed(defs, instance) == [1]
        assert not materialize(project, instance, 1, "golden").success


def test_the_rebuild_takes_a_current_day_whose_last_run_failed(project, instance):
    project.feed("a", 1, "V1,,1")
    assert materialize(project, instance, 1).success
    other_config = {"ops": {"cars__golden": {"ops": {"priority": {"config": {"rules": ["latest"]}}}}}}
    assert not materialize(project, instance, 1, "golden", run_config=other_config).success
    assert definitions(project).resolve_job_def("cars_rebuild_outdated").execute_in_process(instance=instance).success
    assert len(instance.fetch_materializations(UP_TO_DATE.asset_key, limit=9).records) == 2


def test_a_report_needs_no_run_of_its_own_but_to_show_unreached_checks_as_skipped(project, instance):
    project.feed("a", 1, "V1,,1")
    assert materialize(project, instance, 1).success
    project.feed("a", 1, "V1,,2")
    defs = definitions(project)
    cursor = tick(defs, instance, "status").cursor
    assert (shown_as_failed(defs, instance), len(instance.get_runs())) == ([1], 1)

    project.feed("a", 2, "V1,,2,too,many")
    assert not materialize(project, instance, 2).success
    cursor = tick(defs, instance, "status", cursor).cursor
    tick(defs, instance, "status", cursor)
    report, *others = instance.get_runs()
    assert (report.tags["dagster/sensor_name"], len(others)) == ("cars_status", 2)
    unreached = dg.AssetCheckKey(UP_TO_DATE.asset_key, "golden_ids_unique")
    [last] = instance.event_log_storage.get_asset_check_execution_history(unreached, limit=1)
    assert (last.run_id, last.status.value, report.is_success) == (report.run_id, "PLANNED", True)
    assert shown_as_failed(defs, instance) == [1, 2]
