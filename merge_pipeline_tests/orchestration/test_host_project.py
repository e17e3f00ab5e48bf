"""A spec mounted in someone else's Dagster project."""

import importlib
import os
from pathlib import Path

import dagster as dg
import pandas as pd
import pytest

from merge_pipeline import build_definitions
from merge_pipeline_tests.project import date


def host_job():
    folder = Path(os.environ["HOST_FOLDER"])

    @dg.asset(key=["raw", "orders"], partitions_def=dg.DailyPartitionsDefinition("2026-03-01", end_offset=1))
    def orders():
        return pd.DataFrame({"vin": ["V1"], "von": ["O1"]})

    @dg.asset(deps=[["cars", "golden"]], partitions_def=dg.DailyPartitionsDefinition("2026-03-01", end_offset=1))
    def downstream():
        (folder / "seen").write_text(str(len(pd.read_parquet(folder / "store/cars/golden"))))

    own = dg.Definitions(
        assets=[orders, downstream],
        jobs=[dg.define_asset_job("everything")],
        resources={"io_manager": dg.FilesystemIOManager(base_dir=str(folder / "io"))},
        executor=dg.multiprocess_executor.configured({"start_method": {"forkserver": {"preload_modules": [__name__]}}}),
    )
    merged = dg.Definitions.merge(own, build_definitions(folder / "spec.yaml", folder / "store"))
    return merged.resolve_job_def("everything")


def test_an_asset_as_a_source_under_the_hosts_multiprocess_executor(project, monkeypatch):
    monkeypatch.setenv("HOST_FOLDER", str(project.folder))
    project.define({"a": {"path": None, "asset": "raw/orders"}, "b": {}}).feed("b", 1, ",O1,5")
    job, tags = dg.reconstructable(host_job), {"dagster/partition": "2026-03-01"}
    with dg.instance_for_test() as instance, dg.execute_job(job, instance, tags=tags) as result:
        assert result.success
        assert len({event.pid for event in result.all_events if event.is_step_success}) > 5
    assert project.values(1, "vin", "price", "a_last_seen") == [("V1", "5", date(1))]
    assert (project.folder / "seen").read_text() == "1"
    assert project.cli("run", "--date", date(2)).exit_code == 0
    assert project.values(2, "vin", "a_last_seen") == [("V1", date(1))]


def test_an_unpartitioned_asset_is_a_live_source(project):
    project.define({"a": {"path": None, "asset": "models", "static": True}})
    models = dg.asset(lambda: pd.DataFrame({"vin": ["V1"], "von": [None]}), name="models")
    own = dg.Definitions(assets=[models], resources={"io_manager": dg.InMemoryIOManager()})
    job = dg.Definitions.merge(own, build_definitions(project.spec_file, project.store_location))
    assert job.resolve_implicit_global_asset_job_def().execute_in_process(partition_key="2026-03-02").success
    assert project.values(2, "vin", "last_seen") == [("V1", date(2))]


@pytest.mark.filterwarnings("ignore")
def test_the_component(project, monkeypatch):
    project.write("host/__init__.py", "")
    project.write("host/defs/__init__.py", "")
    project.write(
        "host/defs/cars/defs.yaml",
        "type: merge_pipeline.MergePipelineComponent\nattributes:\n  spec: ../../../spec.yaml\n",
    )
    monkeypatch.syspath_prepend(project.folder)
    defs = dg.load_defs(importlib.import_module("host.defs"), project.folder)
    assert dg.AssetKey(["cars", "golden"]) in defs.resolve_all_asset_keys()
