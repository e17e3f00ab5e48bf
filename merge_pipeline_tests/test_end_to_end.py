import os
import shutil
import subprocess
import sys

import pandas as pd

from merge_pipeline_tests.helpers import ROOT
from merge_pipeline_tests.server import serving


def test_a_launch_and_a_backfill_through_the_server(project):
    for day in (1, 2, 3, 4):
        project.feed("a", day, f"V1,,{day}")
    assert project.cli("run", "--date", "2026-03-01").exit_code == 0
    with serving(project.spec_file, project.store_location) as server:
        assert server.runs() == ["SUCCESS"]
        assert server.launch("cars_daily", "2026-03-02") == {"__typename": "LaunchRunSuccess"}
        assets = [["cars", name] for name in ("a", "clusters", "golden")]
        assert server.backfill(assets, ["2026-03-03", "2026-03-04"]) == {"__typename": "LaunchBackfillSuccess"}
        assert server.finished_runs(4) == ["SUCCESS"] * 4
    assert [project.values(day, "price") for day in (2, 3, 4)] == [[("2",)], [("3",)], [("4",)]]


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
