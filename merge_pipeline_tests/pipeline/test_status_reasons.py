"""What `status` says of a day whose files have changed or whose run failed, and when the day is tried again."""

import shutil

import pytest

from merge_pipeline import MergeError
from merge_pipeline.pipeline.dependencies import Inputs
from merge_pipeline.pipeline.run import open_run, record_failure
from merge_pipeline.pipeline.status import Backlog, status_of
from merge_pipeline.spec import Spec
from merge_pipeline_tests.pipeline.test_upkeep import status
from merge_pipeline_tests.project import date

RAGGED = "V1,,1,too many"


@pytest.fixture
def one_day(project):
    project.define(end_date="2026-03-01").feed("a", 1, "V1,,1")
    project.run(1)
    return project


def retry_key(project):
    return status_of(Inputs(project.spec, project.store, date(1)), date(1)).retry_key


def fail(project, message):
    with open_run(project.spec, project.store, date(1)) as run:
        record_failure(run, message)


def warning(manifest):
    return "".join(check.message for check in manifest.failed_checks() if check.name == "no_snapshot_left_out")


def test_three_late_files_are_named_and_the_rest_are_counted(one_day):
    for day in (-3, -2, -1, 0):
        one_day.feed("a", day, "V2,,2")
    named = "; ".join(f"a/2026-02-{day}.csv arrived late" for day in (25, 26, 27))
    assert status(one_day) == [f"out of date {named}; 1 more of a"]


def test_a_withdrawal_that_the_day_already_heeds_is_not_given_as_a_reason(project):
    project.define(end_date="2026-03-01").feed("a", 0, "V0,,0")
    project.feed("a", 1, "V1,,1")
    project.cli("withdraw", "a", "--date", date(0))
    project.run(1)
    project.feed("a", 1, "V1,,22")
    assert status(project) == ["out of date a/2026-03-01.csv changed"]


def test_a_refusal_that_a_later_day_found_shows_on_its_own_day(project):
    project.define(end_date="2026-03-02").feed("a", 1, RAGGED)
    project.feed("a", 2, "V2,,2")
    project.run(2)
    refused, later = status(project)
    assert refused.startswith("failed a/2026-03-01.csv:2: the header has 3 columns")
    assert "publication stands" not in refused
    assert later == "current"


def test_deleting_a_refused_file_outdates_the_day_that_warned_of_it(project):
    project.define(end_date="2026-03-02")
    bad = project.feed("a", 1, RAGGED)
    project.feed("a", 2, "V2,,2")
    assert "refused snapshot of 2026-03-01" in warning(project.run(2))
    bad.unlink()
    assert warning(project.run(3)) == ""
    assert status(project)[1] == "out of date a/2026-03-01.csv was refused, and has been deleted"


def test_a_live_file_that_was_bad_for_a_while_after_a_sound_version_leaves_no_warning(project, monkeypatch):
    project.define({"a": {"path": "live.csv"}}).write("live.csv", "vin,von,price\nV1,,1\n")
    monkeypatch.setattr(Spec, "today", lambda self: date(1))
    project.run(1)
    project.write("live.csv", f"vin,von,price\n{RAGGED}\n")
    with pytest.raises(MergeError, match="this row has 4"):
        project.run(1)
    monkeypatch.setattr(Spec, "today", lambda self: date(2))
    project.write("live.csv", "vin,von,price\nV1,,2\n")
    assert warning(project.run(2)) == ""


def test_the_last_four_refused_snapshots_are_named_and_the_rest_are_counted(project):
    for day in (-4, -3, -2, -1, 0):
        project.feed("a", day, RAGGED)
    project.feed("a", 1, "V1,,1")
    said = warning(project.run(1))
    assert said.startswith("1 earlier snapshots were refused too. Going on without the refused snapshot of 2026-02-25.")
    assert said.endswith("`merge-pipeline withdraw SPEC a --date 2026-02-28`.")


def test_a_correction_that_dies_out_still_outdates_later_days_while_a_value_is_set(project):
    project.write(
        "overrides.yaml", "- {set: {price: 5}, where: {vin: V1}, was: {price: 1}, seen: 2026-03-01, reason: I asked}"
    )
    project.define(overrides="overrides.yaml", end_date="2026-03-02")
    for day in (1, 2):
        project.feed("a", day, "V1,,1")
    project.run(1, 2)
    project.feed("a", 1, "V1,,22")
    project.run(1)
    assert status(project) == ["current", "out of date a/2026-03-01.csv changed"]


def test_a_live_source_that_moves_on_leaves_a_past_day_current(project):
    project.define({"a": {"path": "live.csv"}}, end_date="2026-03-01")
    project.write("live.csv", "vin,von,last_seen\nV1,,2026-03-01\n")
    project.run(1)
    project.write("live.csv", "vin,von,last_seen\nV1,O1,2026-03-09\n")
    assert status(project) == ["current"]


def test_a_failure_is_shown_until_a_file_changes(project):
    project.define(end_date="2026-03-01")
    fail(project, "The disk is full.")
    assert (status(project), retry_key(project)) == (["failed The disk is full."], None)
    project.feed("a", 1, "V1,,1")
    assert status(project) == ["failed The disk is full. The spec or a file has changed since."]
    assert retry_key(project)


def test_a_day_is_current_again_when_the_cause_of_its_failure_is_undone(one_day):
    fail(one_day.define(end_date="2026-03-01", fields={"price": "date"}), "No dates.")
    assert status(one_day) == ["failed No dates. The last publication stands."]
    assert status(one_day.define(end_date="2026-03-01")) == ["current"]
    assert retry_key(one_day), "Dagster shows the failure until the day is run again"


def test_the_sensor_is_told_to_retry_for_a_changed_file_but_not_for_a_changed_spec(one_day):
    one_day.define(end_date="2026-03-01", fields={"price": "integer"})
    assert retry_key(one_day) is None
    one_day.feed("a", 1, "V1,,22")
    assert retry_key(one_day)


def test_a_run_that_dies_before_its_golden_file_is_in_place_leaves_the_day_out_of_date(one_day):
    one_day.store.switch_to(one_day.store.manifest(date(1)).model_copy(update={"id": "another"}))
    assert status(one_day) == ["out of date its run was cut short"]


def test_a_missing_day_that_another_run_has_built_meanwhile_is_skipped(project):
    project.feed("a", 1, "V1,,1")
    backlog = Backlog(project.spec, project.store, [date(1), date(2)])
    project.run(1)
    assert [backlog.still_needs(day) for day in backlog.days] == [False, True]


def test_deleting_a_refused_file_of_changes_does_not_let_later_days_go_on(project):
    project.define({"a": {"mode": "changes", "id": "von"}}).feed("a", 0, "V1,O1,1")
    project.feed("a", 1, RAGGED)
    with pytest.raises(MergeError, match="this row has 4"):
        project.run(1)
    shutil.rmtree(project.folder / "a")
    with pytest.raises(MergeError, match="the changes that a sent for 2026-03-01 were refused"):
        project.run(2)
