import os
import shutil
import subprocess
import sys

import dagster as dg
import pandas as pd

from merge_pipeline import read_table
from merge_pipeline.orchestration.instance import REPOSITORY_TAG, open_instance
from merge_pipeline_tests.helpers import ROOT
from merge_pipeline_tests.project import cli
from merge_pipeline_tests.server import eventually, serving


def test_a_launch_a_backfill_and_the_daemons_catch_up_after_a_crash(project, inbox):
    for day in (1, 2, 3, 4):
        project.feed("a", day, f"V1,,{day}")
    scheduled = project.define(name="vans", schedule="06:00", end_date="2026-03-02").spec_file.read_text()
    vans = project.write("vans.yaml", scheduled)
    project.define(notify="${HOOK}").feed("a", 5, "V1,,5,too,many")
    for spec in (project.spec_file, vans):
        assert cli("run", spec, "--date", "2026-03-01", "--store", project.store_location).exit_code == 0
    with open_instance(project.spec, str(project.store_location)) as (instance, _):
        instance.add_run(dg.DagsterRun("vans_daily", status=dg.DagsterRunStatus.STARTING, tags=REPOSITORY_TAG))

    with serving(project.folder, "--store", project.store_location) as server:
        assert server.launch("cars_daily", "2026-03-02") == {"__typename": "LaunchRunSuccess"}
        assets = [["cars", name] for name in ("a", "clusters", "golden")]
        assert server.backfill(assets, ["2026-03-03", "2026-03-04"]) == {"__typename": "LaunchBackfillSuccess"}
        assert sorted(server.finished_runs(7)) == ["FAILURE"] + ["SUCCESS"] * 6
        server.launch("cars_daily", "2026-03-05")
        assert server.finished_runs(8).count("FAILURE") == 2
    assert [message["title"] for message in inbox] == ["cars: 2026-03-05 has failed"]
    assert [project.values(day, "price") for day in (2, 3, 4)] == [[("2",)], [("3",)], [("4",)]]
    assert read_table(vans, date="2026-03-02", store=project.store_location)["price"].tolist() == ["2"]


def test_the_launchpads_own_config_and_edits_without_a_reload(project):
    rule = {"column_selection": {"price": ["latest"]}}
    project.define(merge=rule, checks={"golden": [{"row_change": 1.0, "from": "2026-03-02"}]}).feed("a", 1, "V1,,1")
    spec = project.spec
    with serving(project.spec_file, "--store", project.store_location) as server:

        def why_the_last_run_failed():
            with open_instance(spec, str(project.store_location)) as (instance, _):
                [run] = instance.get_runs(dg.RunsFilter(job_name="cars_daily"), limit=1)
                entries = instance.all_logs(run.run_id, dg.DagsterEventType.STEP_FAILURE) if run.is_finished else None
            failures = (entry.dagster_event.step_failure_data.user_failure_data for entry in entries or ())
            return None if entries is None else {failure.description for failure in failures} or {run.status.value}

        def launch():
            assert server.launch("cars_daily", "2026-03-01", config) == {"__typename": "LaunchRunSuccess"}
            [said] = eventually(why_the_last_run_failed)
            return said

        config = server.default_config("cars_daily")
        assert launch() == "SUCCESS"
        project.define("ab")  # a source more, and a rule less
        assert "Reload them" in launch()
        project.define(merg={})
        assert "Did you mean 'merge'" in launch()

        server.reload()
        eventually(lambda: len([status for status in server.runs() if status == "FAILURE"]) == 3)
        assert "Did you mean 'merge'" in eventually(why_the_last_run_failed).pop()


def test_the_demo_runs_from_a_wheel(tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    shutil.unpack_archive(next(tmp_path.glob("*.whl")), tmp_path / "site", "zip")
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    subprocess.run(
        [sys.executable, "-m", "merge_pipeline", "demo", "--no-ui"], cwd=tmp_path, env=environment, check=True
    )
    golden = pd.read_parquet(tmp_path / "merge-pipeline-demo/merge-store/vehicles/golden")
    order = golden[golden["von"] == "04221"]
    assert golden["date"].nunique() == 14
    assert (order["golden_id"].nunique(), order["vin"].nunique(), order["vin"].hasnans) == (1, 1, True)
    assert golden[golden["date"] == "2026-03-08"]["offer"].count() == 0 < golden["offer"].count()
