"""What `prune` and `retain` free, and what they must spare."""

import os
import time

import pytest

from merge_pipeline.errors import MergeError
from merge_pipeline.pipeline.run import open_run
from merge_pipeline_tests.project import date
from merge_pipeline_tests.store.test_store import stored
from merge_pipeline_tests.unpacking import files_with


@pytest.fixture
def fed(project):
    project.feed("a", 1, "V1,,first price")
    return project


def prune_the_first_day(project):
    assert "Deleted." in project.cli("prune", "--before", date(3), "--spare-hours", "0", "--yes").stdout


def test_leftovers_stay_for_an_hour(fed):
    fed.run(1)
    for minutes in (55, 65):
        then = time.time() - minutes * 60
        os.utime(fed.write(f"store/cars/tmp/{minutes}", "of a run that died"), (then, then))
    fed.cli("prune", "--yes")
    assert [file.name for file in stored(fed, "tmp/*")] == ["55"]


def test_retain_prunes_nothing_while_another_day_is_running(fed):
    fed.define(retain=1).run(1, 2)
    with open_run(fed.spec, fed.store, date(4)):
        fed.run(3)
    assert fed.store.pruned_days() == []
    fed.run(4)
    assert fed.store.pruned_days() == [date(1), date(2)]


def test_a_pruned_day_loses_its_report_and_the_replaced_version_of_its_snapshot(fed):
    fed.run(1)
    fed.feed("a", 1, "V1,,2")
    fed.run(1, 2)
    for day in (1, 2):
        fed.store.keep_report(date(day), "<html>")
    assert files_with(fed.store_location / "cars/snapshots", "first price")
    prune_the_first_day(fed)
    assert files_with(fed.store_location, "first price") == ["cars/events/00000001.arrow"]  # which are only added to
    assert [file.name for file in stored(fed, "reports/*")] == ["2026-03-02.html"]


def test_a_withdrawn_version_stays_withdrawn_after_its_day_is_pruned(fed):
    fed.cli("withdraw", "a", "--date", date(1))
    fed.feed("a", 1, "V1,,2")
    fed.run(1, 2)
    prune_the_first_day(fed)
    fed.feed("a", 1, "V1,,first price")
    fed.run(1)
    assert fed.values(1, "price") == [("2",)]


def test_a_damaged_day_can_be_pruned(fed):
    fed.feed("a", 2, "V2,,2")
    fed.store.folder.delete(fed.run(2, 1).clusters.file)
    prune_the_first_day(fed)
    assert fed.store.published_days() == [date(2)]


def test_a_snapshot_that_is_put_back_after_a_prune_still_counts_as_accepted(project):
    first = project.feed("a", 1, "V1,,1")
    project.feed("a", 2, "V2,O2,2")
    project.run(1, 2)
    first.unlink()
    withdraw = ("withdraw", "a", "--date", "2026-03-01")
    for command in (withdraw, ("prune", "--spare-hours", "0", "--yes"), (*withdraw, "--undo")):
        assert project.cli(*command).exit_code == 0
    with pytest.raises(MergeError, match="has been accepted, and the spec would now refuse it"):
        project.define(checks={"a": [{"not_null": "von", "blocking": True}]}).run(2)
