"""status, run --outdated, the sensor, withdraw and prune."""

import os
import shutil

import dagster as dg
import pytest

from merge_pipeline import MergeError, build_definitions
from merge_pipeline.store.folder import Folder
from merge_pipeline_tests.project import date


@pytest.fixture
def three_days(project):
    project.define("ab", end_date="2026-03-04")
    for day in (1, 2, 3):
        project.feed("a", day, f"V{day},,{day}")
    project.run(1, 2, 3)
    return project


def status(project):
    return [" ".join(line.split()[1:]) for line in project.cli("status").stdout.splitlines()[:-1]]


def test_status_says_why_and_outdated_rebuilds_just_those(three_days):
    project = three_days
    os.utime(project.folder / "a" / "2026-03-01.csv", (0, 0))
    assert status(project) == ["current", "current", "current", "missing"]
    project.feed("b", 2, "V9,,9")
    project.feed("a", 3, "V3,,33")
    late = "b/2026-03-02.csv arrived late"
    expected = ["current", f"out of date {late}", f"out of date a/2026-03-03.csv changed; {late}", "missing"]
    assert status(project) == expected
    project.run(4)
    assert status(project)[:3] == expected[:3]
    assert [line[:10] for line in project.cli("run", "--outdated").stdout.splitlines()[:3]] == [
        "2026-03-02", "2026-03-03", "Published ",
    ]  # fmt: skip
    assert status(project) == ["current"] * 4
    project.define("ab", end_date="2026-03-04", schedule="07:00")
    assert status(project) == ["current"] * 4
    project.define("ba", end_date="2026-03-04")
    assert status(project) == ["out of date the spec changed in sources"] * 4


def test_a_broken_file_fails_the_day_and_replaces_nothing(three_days):
    project = three_days
    broken = project.feed("a", 3, "V3,,3,too many")
    assert project.cli("run", "--date", date(3)).exit_code == 1
    assert status(project)[2].startswith("failed a/2026-03-03.csv:2: the header has 3 columns, but this row has 4")
    broken.unlink()
    assert status(project)[2] == "current"
    project.run(3)
    assert ("V3", "3") in project.values(3, "vin", "price")


def test_days_rebuild_from_kept_snapshots_under_a_changed_spec(three_days):
    project = three_days
    shutil.rmtree(project.folder / "a")
    project.define({"a": {"columns": {"cost": "price"}}}, fields={"cost": "integer"}).run(3)
    assert project.values(3, "vin", "cost") == [("V1", 1), ("V2", 2), ("V3", 3)]


def test_a_rule_on_a_column_that_older_days_lack(three_days):
    three_days.feed("b", 3, "V1,red", header="vin,color")
    three_days.feed("b", 1, "V1,", header="vin,von")
    three_days.define("ab", {"coalesce": {"use_latest": ["color"]}}).run(1)
    assert three_days.values(1, "color") == [(None,)]


def test_a_withdrawn_snapshot_stays_out_until_it_is_corrected_or_restored(three_days):
    project = three_days
    assert project.cli("withdraw", "a", "--date", date(2)).exit_code == 0
    assert status(project)[:3] == ["current", *["out of date a/2026-03-02.csv was withdrawn"] * 2]
    project.feed("a", 2, "V2,,2")
    project.run(3)
    assert project.values(3, "vin") == [("V1",), ("V3",)]
    project.cli("withdraw", "a", "--date", date(2), "--undo")
    project.run(3)
    assert len(project.table(3)) == 3
    project.cli("withdraw", "a", "--date", date(2))
    project.feed("a", 2, "V8,,2")
    project.run(3)
    assert project.values(3, "vin") == [("V1",), ("V3",), ("V8",)]


def test_the_sensor_waits_for_a_file_to_settle_and_tries_each_change_once(three_days):
    project, defs = three_days, build_definitions(three_days.spec_file, three_days.store_location)
    cursors = [None]

    def tick():
        context = dg.build_sensor_context(definitions=defs, cursor=cursors[-1])
        result = defs.resolve_sensor_def("cars_late_files").evaluate_tick(context)
        cursors.append(result.cursor)
        return [request.partition_key for request in result.run_requests]

    assert tick() == []
    project.feed("b", 2, "V9,,9")
    assert tick() == []
    project.feed("b", 2, "V9,,9", "ragged")
    assert tick() == []
    assert tick() == ["2026-03-02", "2026-03-03"]
    project.cli("run", "--date", date(2), "--to", date(3))
    assert tick() == []
    project.feed("b", 2, "V9,,9", "V8,,8")
    assert [tick(), tick()] == [[], ["2026-03-02", "2026-03-03"]]


def test_prune_shows_first_and_changes_no_later_result(project):
    project.define({"a": {"forget_after": 1}, "b": {}}, {"options": ["audit_preferred"]}, end_date="2026-03-06")
    project.feed("a", 1, "V1,,1")
    project.feed("b", 2, "V1,,2")
    mistake = project.feed("a", 4, "V9,,9")
    project.run(1, 2, 3, 4)
    project.cli("withdraw", "a", "--date", date(4))
    mistake.unlink()
    project.run(4, 5)
    before = {table: project.table(5, table) for table in ("golden", "clusters", "lineage", "changes")}
    files = set(project.store_location.rglob("*.*"))
    shown = project.cli("prune", "--before", date(5), "--spare-hours", "0").stdout
    assert "2026-03-01 to 2026-03-03" in shown
    assert "Leftover files in publications/" in shown
    assert set(project.store_location.rglob("*.*")) == files
    project.cli("prune", "--before", date(5), "--spare-hours", "0", "--yes")
    assert len(set(project.store_location.rglob("*.*"))) < len(files) * 0.75
    assert status(project) == ["pruned"] * 3 + ["current"] * 2 + ["missing"]
    assert project.cli("export", "--date", date(1), "--table", "audit", "-o", project.folder / "a.csv").exit_code == 0
    assert "which was pruned" in project.cli("export", "--date", date(4), "--table", "changes", "-o", "c.csv").stderr
    for source in "ab":
        shutil.rmtree(project.folder / source)
    assert {table: project.table(5, table) for table in before} == before
    project.run(6, 5, 1)
    assert project.table(5) == before["golden"]
    assert project.ids(1) == project.ids(5) == project.ids(6)


def test_a_newer_store_is_refused(three_days):
    (three_days.store_location / "cars" / "format.json").write_text('{"format": 99}')
    with pytest.raises(MergeError, match="store format 99"):
        three_days.run(1)


def test_a_days_reads_do_not_grow_with_history(project, monkeypatch):
    reads = []
    for method in ("open", "read_bytes"):
        original = getattr(Folder, method)
        monkeypatch.setattr(Folder, method, lambda self, name, call=original: reads.append(name) or call(self, name))

    def cost(*days):
        reads.clear()
        project.run(*days)
        return len(reads)

    for day in range(1, 31):
        project.feed("a", day, f"V1,,{day}")
    daily = [cost(day) for day in range(1, 31)]
    assert daily[29] == daily[2]
    shutil.rmtree(project.store_location)
    # Backwards, each day is matched twice: once to hand its ids on, and once to publish it.
    assert cost(*range(30, 0, -1)) < sum(daily) * 2


class TestAPrunedDayThatIsRunAgain:
    def test_has_the_ids_that_it_had(self, project):
        """The order's id goes on with the car, and the order gets another."""
        project.define("ab", retain=1).feed("a", 1, ",O1,1")
        project.feed("b", 2, "V1,O1,2")
        project.feed("b", 3, "V1,O9,3")
        published = {}
        for day in (1, 2, 3, 4, 5):
            project.run(day)
            published[day] = project.table(day, "crosswalk")
        for day in (1, 3, 2):
            project.run(day)
            assert project.table(day, "crosswalk") == published[day], day

    def test_leaves_later_days_their_memory_of_ids(self, project):
        project.define({"a": {"id": "von", "deleted_when": "gone"}}, retain=1)
        rows = {1: ["V0,O0,"], 2: ["V1,O1,"], 3: ["V1,O1,true"], 7: ["V1,O7,"]}
        ids = {}
        for day in (1, 2, 3, 4, 5, 6, 1, 5, 6, 7):
            project.feed("a", day, "V9,O9,", *rows.get(day, ()), header="vin,von,gone")
            project.run(day)
            ids[day] = project.ids(day)
        assert ids[7]["V1"] == ids[2]["V1"]
