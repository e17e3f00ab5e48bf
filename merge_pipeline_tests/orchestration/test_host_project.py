"""A spec mounted in someone else's Dagster project."""

import datetime as dt
import importlib
import os
from pathlib import Path

import dagster as dg
import pandas as pd
import pytest

from merge_pipeline import build_definitions
from merge_pipeline_tests.orchestration.launching import definitions, failure, requested, tick
from merge_pipeline_tests.project import date

COUNTING_RULE = """
import os

def rule(candidates):
    with open(os.environ["HOST_FOLDER"] + "/calls", "a") as calls:
        calls.write(".")
    return [0] * len(candidates)
"""
DAYS = dg.DailyPartitionsDefinition("2026-03-01")


def host_job():
    folder = Path(os.environ["HOST_FOLDER"])

    @dg.asset(key=["raw", "orders"], partitions_def=DAYS)
    def orders():
        return pd.DataFrame({"vin": ["V1"], "von": ["O1"]})

    @dg.asset(ins={"golden": dg.AssetIn(["cars", "golden"])}, partitions_def=DAYS)
    def downstream(golden: pd.DataFrame):
        (folder / "seen").write_text(golden["price"].item())

    own = dg.Definitions(
        assets=[orders, downstream],
        jobs=[dg.define_asset_job("everything")],
        resources={"io_manager": dg.FilesystemIOManager(base_dir=str(folder / "io"))},
        executor=dg.multiprocess_executor.configured({"start_method": {"forkserver": {"preload_modules": [__name__]}}}),
    )
    ours = build_definitions(folder / "spec.yaml", folder / "store", partitions_def=DAYS)
    return dg.Definitions.merge(own, ours).resolve_job_def("everything")


def test_under_the_hosts_multiprocess_executor_no_op_repeats_anothers_work(project, monkeypatch):
    monkeypatch.setenv("HOST_FOLDER", str(project.folder))
    project.write("counting.py", COUNTING_RULE)
    rules = {"master_selection": [{"python": "counting:rule"}], "coalesce": {"use_latest": ["price"]}}
    project.define({"a": {"path": None, "asset": "raw/orders"}, "b": {}}, rules).feed("b", 1, ",O1,5")
    job, tags = dg.reconstructable(host_job), {"dagster/partition": "2026-03-01"}
    with dg.instance_for_test() as instance, dg.execute_job(job, instance, tags=tags) as result:
        assert result.success
        assert len({event.pid for event in result.all_events if event.is_step_success}) > 5
    assert project.values(1, "vin", "price", "a_last_seen") == [("V1", "5", date(1))]
    assert [(project.folder / name).read_text() for name in ("seen", "calls")] == ["5", "."]
    assert project.store.folder.names("tmp") == []
    assert project.cli("run", "--date", date(2)).exit_code == 0
    assert project.values(2, "vin", "a_last_seen") == [("V1", date(1))]


class Host:
    """A project with the daily asset `orders`, whose price on each day is in `prices`."""

    def __init__(self, project, instance, partitions, **settings):
        project.define({"a": {"path": None, "asset": "orders"}, "b": {}}, **settings).feed("b", 1, "V2,,9")
        self.instance, self.prices = instance, {}

        @dg.asset(partitions_def=partitions)
        def orders(context):
            return pd.DataFrame({"vin": ["V1"], "von": [None], "price": [self.prices[context.partition_key]]})

        io_manager = dg.FilesystemIOManager(base_dir=str(project.folder / "io"))
        self.defs = definitions(project, dg.Definitions([orders], resources={"io_manager": io_manager}))
        dg.Definitions.validate_loadable(self.defs)

    def materialize(self, day, key):
        job = self.defs.resolve_implicit_global_asset_job_def()
        day, selection = str(date(day)), [dg.AssetKey.from_user_string(key)]
        return job.execute_in_process(None, self.instance, day, False, asset_selection=selection)

    def sell(self, day, price):
        self.prices[str(date(day))] = price
        assert self.materialize(day, "orders").success

    def merge(self, day):
        return self.defs.resolve_job_def("cars_daily").execute_in_process(None, self.instance, str(date(day)))


@pytest.mark.parametrize("timezone", ["UTC", "America/New_York"])
def test_an_asset_with_default_partitions_that_start_late_and_end_yesterday(project, instance, timezone):
    host = Host(project, instance, dg.DailyPartitionsDefinition("2026-03-02"), timezone=timezone)
    host.merge(1)
    assert project.values(1, "price") == [("9",)]
    host.sell(2, "2")
    host.merge(today := project.spec.today())
    assert project.values(today, "price", "last_seen") == [("2", date(2)), ("9", date(1))]


def test_the_hosts_own_time_zone_does_not_shut_out_an_asset_in_utc(project):
    project.define({"a": {"path": None, "asset": "orders"}}, timezone="America/New_York")
    local_days = dg.DailyPartitionsDefinition("2026-03-01", timezone="America/New_York")
    orders = dg.asset(lambda: None, name="orders", partitions_def=DAYS)
    defs = dg.Definitions.merge(
        dg.Definitions([orders]), build_definitions(project.spec_file, partitions_def=local_days)
    )
    dg.Definitions.validate_loadable(defs)
    assert defs.resolve_job_def("cars_daily").partitions_def == local_days


def test_a_partition_that_comes_late_or_changes_is_like_a_late_file(project, instance):
    host = Host(project, instance, DAYS)
    host.merge(1)
    for price in ("1", "2"):
        host.sell(1, price)
        assert "orders has since been materialized for 2026-03-01" in failure(host.materialize(1, "cars/golden"))[1]
        assert "1 day to rebuild" in tick(host.defs, instance, "status").skip_message
        assert requested(tick(host.defs, instance, "late_files")) == [1]
        host.merge(1)
        assert project.values(1, "price") == [(price,), ("9",)]
        assert requested(tick(host.defs, instance, "late_files")) == []
    assert "Only your Dagster project can see what is new in orders" in project.cli("status").output


def test_an_asset_that_is_not_daily_is_refused(project, instance):
    host = Host(project, instance, dg.MonthlyPartitionsDefinition("2026-03-01"))
    assert "must have daily partitions" in failure(host.materialize(1, "cars/a"))[1]


def test_a_users_daily_job_downstream(project, instance):
    @dg.asset(ins={"golden": dg.AssetIn(["cars", "golden"])}, partitions_def=dg.DailyPartitionsDefinition("2026-03-02"))
    def prices(golden):
        return golden["price"].tolist()

    project.feed("a", 1, "V1,,1")
    project.run(2)
    defs = definitions(project, dg.Definitions([prices], jobs=[dg.define_asset_job("own", [prices])]))
    dg.Definitions.validate_loadable(defs)
    assert defs.resolve_job_def("own").execute_in_process(None, instance, str(date(2))).output_for_node("prices") == [
        "1"
    ]


def test_with_the_hosts_partitions_the_schedule_builds_the_last_day_that_they_have(project):
    defs = build_definitions(project.define(schedule="06:00").spec_file, partitions_def=DAYS)
    at = dt.datetime(2026, 3, 9, 6, tzinfo=dt.UTC)
    context = dg.build_schedule_context(scheduled_execution_time=at, repository_def=defs.get_repository_def())
    assert requested(defs.resolve_schedule_def("cars_schedule").evaluate_tick(context)) == [8]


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
