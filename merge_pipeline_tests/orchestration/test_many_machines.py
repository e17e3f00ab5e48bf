"""Days in separate processes that share only object storage and a Dagster instance on PostgreSQL."""

import json
import os
import random
import subprocess
import sys

import dagster as dg

from merge_pipeline_tests.identity.test_ids import write_random_history
from merge_pipeline_tests.project import date


def test_parallel_days_on_s3_and_postgresql(project, bucket, postgres_url):
    write_random_history(project.define("abc"), random.Random(1), wild=True)
    project.run(1, 2, 3)
    expected = [project.table(day) for day in (1, 2, 3)]

    url = postgres_url.replace("postgresql://", "postgresql+psycopg2://")
    settings = {"storage": {"postgres": {"postgres_url": url}}, "telemetry": {"enabled": False}}
    home = project.write("home/dagster.yaml", json.dumps(settings)).parent
    project.store_location = f"{bucket}/store"
    command = [sys.executable, "-m", "merge_pipeline", "run", project.spec_file, "--store", project.store_location]
    with dg.DagsterInstance.from_config(str(home)) as instance:
        environment = os.environ | {"DAGSTER_HOME": str(home)}
        runs = [subprocess.Popen([*command, "--date", str(date(day))], env=environment) for day in (3, 1, 2, 2)]
        assert [run.wait() for run in runs] == [0] * 4
        assert [run.status.value for run in instance.get_runs()] == ["SUCCESS"] * 4
        assert len(instance.get_materialized_partitions(dg.AssetKey(["cars", "golden"]))) == 3
    assert [project.table(day) for day in (1, 2, 3)] == expected
