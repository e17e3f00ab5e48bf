"""What `status` knows, Dagster shows and mends."""

import datetime as dt

import dagster as dg
import pytest
import s3fs

from merge_pipeline_tests.orchestration.launching import definitions, materialize, requested, tick
from merge_pipeline_tests.project import date


def shown(ticked):
    return {int(event.partition[-2:]): event.passed for event in ticked.asset_events}


def test_days_that_an_override_outdates_are_shown_and_one_job_rebuilds_them(project, instance):
    project.write("fixes.yaml", "[]")
    project.define(overrides="fixes.yaml").feed("a", 1, "V1,,1")
    project.run(1, 2, 3, 5)
    defs = definitions(project)  # loaded before the edit, as a running daemon's are
    first = tick(defs, instance, "status")
    assert (shown(first), first.skip_message) == ({}, "All are up to date.")

    project.write("fixes.yaml", "- {set: {price: 5}, where: {vin: V1}, from: 2026-03-02, reason: Asked the dealer}")
    second = tick(defs, instance, "status", first.cursor)
    assert shown(second) == {2: False, 3: False, 5: False}
    assert "the overrides changed" in second.asset_events[0].description
    assert second.skip_message == "3 days to rebuild: 2026-03-02 to 2026-03-03, 2026-03-05."
    for event in second.asset_events:
        instance.report_runless_asset_event(event)
    assert shown(tick(defs, instance, "status", second.cursor)) == {}

    assert definitions(project).resolve_job_def("cars_rebuild_outdated").execute_in_process(instance=instance).success
    assert [project.values(day, "price") for day in (1, 2, 5)] == [[("1",)], [("5",)], [("5",)]]
    assert sorted(instance.get_materialized_partitions(dg.AssetKey(["cars", "golden"]))) == [
        str(date(day)) for day in (2, 3, 5)
    ]
    assert shown(tick(defs, instance, "status", second.cursor)) == {2: True, 3: True, 5: True}


def test_damage_is_shown_and_a_day_that_still_fails_fails_the_rebuild(project, instance):
    project.feed("a", 1, "V1,,1")
    project.run(1, 2)
    (project.store_location / "cars/golden/date=2026-03-01/data.parquet").unlink()
    project.write("a/2026-03-02.csv", 'vin,von,price\n"V1,,2\n')
    defs = definitions(project)
    ticked = tick(defs, instance, "status")
    assert (shown(ticked), "is damaged" in ticked.asset_events[0].description) == ({1: False, 2: False}, True)
    rebuilt = defs.resolve_job_def("cars_rebuild_outdated").execute_in_process(instance=instance, raise_on_error=False)
    assert not rebuilt.success
    assert project.public(1)["price"].tolist() == ["1"]
    assert shown(tick(defs, instance, "status", ticked.cursor)) == {1: True, 2: False}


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


def test_the_ui_counts_a_day_as_outdated_even_after_a_run_of_it_was_refused(project, instance):
    defs, check = definitions(project), dg.AssetCheckKey(dg.AssetKey(["cars", "golden"]), "up_to_date")

    def failing_after_a_tick(cursor=None):
        ticked = tick(defs, instance, "status", cursor)
        for event in ticked.asset_events:
            instance.report_runless_asset_event(event)
        days = defs.resolve_job_def("cars_daily").partitions_def
        subsets = instance.event_log_storage.get_asset_check_state([(check, days)])[check].subsets
        return {status.value: one.size for status, one in subsets.items()}["FAILED"], ticked.cursor

    project.feed("a", 1, "V1,,1")
    assert materialize(project, instance, 1).success
    project.feed("a", 1, "V1,,22")
    failing, cursor = failing_after_a_tick()
    assert not materialize(project, instance, 1, "golden").success
    assert (failing, failing_after_a_tick(cursor)[0]) == (1, 1)
