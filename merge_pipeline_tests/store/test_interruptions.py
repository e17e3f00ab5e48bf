"""kill -9, a full disk and rival runs: readers see one whole publication, and the next run needs no help."""

import errno
import itertools
import os
import shutil
import signal
import sqlite3
import subprocess
import sys

import pytest

from merge_pipeline import MergeError
from merge_pipeline.pipeline.day import build_day
from merge_pipeline.pipeline.run import open_run
from merge_pipeline.records import paths
from merge_pipeline.spec import load_spec
from merge_pipeline.store.store import open_store
from merge_pipeline_tests.helpers import promise_one_in
from merge_pipeline_tests.project import cli, date, run_day
from merge_pipeline_tests.store.test_released_stores import assert_opens_whole, unpack
from merge_pipeline_tests.unpacking import files_with

OLD, NEW = [("V1", "1")], [("V1", "2"), ("V2", "2")]


@pytest.fixture
def corrected(project):
    project.define(merge={"options": ["audit_preferred"]}).feed("a", 1, "V1,,1")
    project.run(1)
    project.feed("a", 1, "V1,,2", "V2,,2")
    shutil.copytree(project.store_location, project.folder / "saved")
    return project


def stop_at(write, how):
    """Stop at the given write, once its bytes are out but before it counts."""
    writes, replace = itertools.count(), os.replace

    def interrupted(*paths):
        if next(writes) >= write:
            if how == "kill":
                os.kill(os.getpid(), signal.SIGKILL)
            raise OSError(errno.ENOSPC, "No space left on device")
        replace(*paths)

    os.replace = interrupted


def run_until(spec_file, store, write, how):
    stop_at(write, how)
    spec = load_spec(spec_file)
    run_day(spec, open_store(spec, store), date(1))


def command_until(write, *arguments):
    stop_at(write, "kill")
    assert cli(*arguments).exit_code == 0


def is_killed(processes, write, *arguments):
    process = processes.Process(target=command_until, args=(write, *arguments))
    process.start()
    process.join()
    assert process.exitcode in (0, -signal.SIGKILL)
    return process.exitcode != 0


def whole_day(project):
    golden = project.values(1, "vin", "price")
    ids = {row["golden_id"] for row in project.table(1)}
    assert all(
        {row["golden_id"] for row in project.table(1, table)} == ids for table in ("clusters", "lineage", "audit")
    )
    assert sorted(project.public(1)[["vin", "price"]].itertuples(index=False, name=None)) in (OLD, NEW)
    assert len(list((project.store_location / "cars" / "golden").rglob("*.*"))) == 1
    return golden


@pytest.mark.parametrize("how", ["kill", "full disk"])
def test_a_run_interrupted_at_each_write(corrected, processes, how):
    seen = []
    for write in itertools.count():
        shutil.rmtree(corrected.store_location)
        shutil.copytree(corrected.folder / "saved", corrected.store_location)
        run = processes.Process(target=run_until, args=(corrected.spec_file, corrected.store_location, write, how))
        run.start()
        run.join()
        seen.append(whole_day(corrected))
        if run.exitcode == 0:
            break
        assert "2026-03-01  out of date" in corrected.cli("status").stdout
        corrected.run(1)
        assert whole_day(corrected) == NEW
        assert len(corrected.public(1)) == 2
    assert len(seen) > 10
    assert [day for day, _ in itertools.groupby(seen)] == [OLD, NEW]


def test_a_migration_killed_at_each_write(tmp_path, processes):
    for write in promise_one_in(3, range(1000)):
        folder = unpack("format1", tmp_path / str(write))
        if not is_killed(processes, write, "explain", folder / "cars.yaml", "stock=S1"):
            break
        assert_opens_whole(folder, only=("cars 2026-03-01 audit", "cars 2026-03-02 golden", "cars 2026-03-05 changes"))
    assert write > 40


def test_an_erasure_killed_at_each_write(project, processes):
    project.define(merge={"options": ["audit_preferred"]}, end_date="2026-03-02")
    for day in (1, 2):
        project.feed("a", day, f"V1,O1,{day}", f"V2,Zebulon,{day}")
    project.run(1, 2)
    expected = [[row for row in project.table(day) if row["vin"] == "V1"] for day in (1, 2)]
    shutil.copytree(project.store_location, project.folder / "saved")
    command = ("erase", project.spec_file, "vin=V2", "--yes", "--store", project.store_location)
    for write in promise_one_in(2, range(1000)):
        shutil.rmtree(project.store_location)
        shutil.copytree(project.folder / "saved", project.store_location)
        if not is_killed(processes, write, *command):
            break
        assert all(project.table(day)[:1] == expected[day - 1] for day in (1, 2))
        assert cli(*command).exit_code == 0
        assert [project.table(day) for day in (1, 2)] == expected
        assert files_with(project.store_location, "Zebulon") == []
        assert "2 current" in project.cli("status").stdout
    assert write > 20


def test_rival_runs_of_one_day(corrected, processes):
    arguments = (corrected.spec_file, corrected.store_location, 10**6, "")
    runs = [processes.Process(target=run_until, args=arguments) for _ in range(6)]
    for run in runs:
        run.start()
    while any(run.is_alive() for run in runs):
        assert corrected.values(1, "vin", "price") in (OLD, NEW)
    assert [run.exitcode for run in runs] == [0] * 6
    assert whole_day(corrected) == NEW
    assert len(corrected.public(1)) == 2


@pytest.mark.parametrize(
    ("rival", "message"),
    [(("erase", "vin=V2", "--yes"), "was erased while"), (("prune", "--spare-hours", "0", "--yes"), "were pruned")],
    ids=["an erasure", "a prune"],
)
def test_a_run_does_not_publish_over_what_happened_since_it_matched(corrected, rival, message):
    with open_run(corrected.spec, corrected.store, date(1)) as run:
        ending = build_day(run)
        run.store.folder.delete(paths.clusters_note(date(1)))  # as when another run of the day has noted its own
        assert corrected.cli(*rival).exit_code == 0
        with pytest.raises(MergeError, match=message):
            ending.commit()
    assert whole_day(corrected) == OLD


def test_a_killed_run_gives_up_its_place_in_dagsters_queue(project):
    project.write("fatal.py", "import os\ndef rule(candidates):\n    os.kill(os.getpid(), 9)\n")
    project.define(merge={"master_selection": [{"python": "fatal:rule"}]}).feed("a", 1, "V1,,1")
    arguments = ["run", project.spec_file, "--date", str(date(1)), "--store", project.store_location]
    assert subprocess.run([sys.executable, "-m", "merge_pipeline", *arguments]).returncode == -signal.SIGKILL
    assert project.define().cli("run", "--date", date(1)).exit_code == 0
    with sqlite3.connect(project.store_location / ".dagster/history/runs.db") as history:
        assert history.execute("select status from runs order by id").fetchall() == [("FAILURE",), ("SUCCESS",)]
