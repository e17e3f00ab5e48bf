"""The versions of a day's snapshot: files that are renamed, rewritten, withdrawn and restored."""

import time

import pytest

from merge_pipeline import MergeError
from merge_pipeline.errors import TransientError
from merge_pipeline.pipeline.day import build_day
from merge_pipeline.pipeline.run import open_run
from merge_pipeline_tests.pipeline.test_upkeep import status
from merge_pipeline_tests.project import date


@pytest.fixture
def two_files(project):
    project.define({"a": {"path": "a/{date}_*.csv"}}, end_date="2026-03-01")
    project.write("a/2026-03-01_east.csv", "vin,von\nV1,\n")
    project.write("a/2026-03-01_west.csv", "vin,von\nV2,\n")
    project.run(1)
    return project


def withdraw(project, *options):
    return project.cli("withdraw", "a", "--date", date(1), *options).output


def test_a_renamed_file_is_the_same_snapshot(two_files):
    (two_files.folder / "a/2026-03-01_west.csv").rename(two_files.folder / "a/2026-03-01_north.csv")
    assert status(two_files) == ["current"]


def test_a_file_that_a_narrower_path_leaves_out_no_longer_counts(two_files):
    two_files.define({"a": {"path": "a/{date}_e*.csv"}}).run(1)
    assert two_files.values(1, "vin") == [("V1",)]


def test_what_is_left_of_a_withdrawn_snapshot_is_read_as_other_content(two_files):
    (two_files.folder / "a/2026-03-01_west.csv").unlink()
    withdraw(two_files)
    two_files.run(1)
    assert two_files.values(1, "vin") == [("V1",)]


def test_withdraw_says_whether_an_earlier_version_counts_and_when_none_is_left(two_files):
    assert "is not withdrawn" in withdraw(two_files, "--undo")
    two_files.write("a/2026-03-01_west.csv", "vin,von\nV22,\n")
    assert "Its earlier version counts again" in withdraw(two_files)
    assert withdraw(two_files) == "Withdrew a for 2026-03-01. Rebuild with `run --outdated`.\n"
    assert "no snapshot for 2026-03-01 that is not already withdrawn" in withdraw(two_files)


def test_a_bad_file_that_is_withdrawn_and_put_back_is_refused_like_any_other(project):
    project.feed("a", 1, "V1,,1,too many")
    project.feed("a", 2, "V2,,2")
    withdraw(project)
    withdraw(project, "--undo")
    assert [check.name for check in project.run(2).failed_checks()] == ["no_snapshot_left_out"]


def test_a_withdrawal_counts_although_this_machines_clock_is_behind(project, monkeypatch):
    project.feed("a", 1, "V1,,1")
    project.run(1)
    yesterday = time.time_ns() - 86_400 * 10**9
    monkeypatch.setattr(time, "time_ns", lambda: yesterday)
    withdraw(project)
    with pytest.raises(MergeError, match="no source has any row"):
        project.run(1)


def test_a_file_that_is_rewritten_during_a_run_stops_it_without_being_refused(project):
    project.define(end_date="2026-03-01").feed("a", 1, "V1,,1")
    with open_run(project.spec, project.store, date(1)) as run:
        run.inputs.attempt(date(1))  # which takes the file's checksum
        project.feed("a", 1, "V1,,2")
        with pytest.raises(TransientError, match=r"a/2026-03-01\.csv changed while it was being read"):
            build_day(run)
    assert status(project) == ["missing"]
