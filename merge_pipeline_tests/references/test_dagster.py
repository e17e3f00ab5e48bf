"""Specs that need each other, as one graph of assets."""

import dagster as dg
import pytest

from merge_pipeline import build_definitions
from merge_pipeline.orchestration.definitions import defs
from merge_pipeline_tests.project import date

DAY = str(date(1))


@pytest.fixture
def instance():
    with dg.instance_for_test() as instance:
        yield instance


def definitions(family):
    return build_definitions(family.folder, family.accounts.store_location)


def materialized(instance):
    records = (instance.all_logs(run.run_id, dg.DagsterEventType.ASSET_MATERIALIZATION) for run in instance.get_runs())
    events = sorted((event for of_run in records for event in of_run), key=lambda event: event.timestamp)
    return [event.dagster_event.asset_key.to_user_string() for event in events]


def launch(family, instance, name):
    job = definitions(family).resolve_job_def(f"{name}_daily")
    return job.execute_in_process(instance=instance, partition_key=DAY, raise_on_error=False)


def test_one_run_of_the_whole_graph_builds_each_spec_once_and_in_order(family, instance):
    found = definitions(family.with_totals())
    graph = found.resolve_asset_graph()
    assert dg.AssetKey(["accounts", "golden"]) in graph.get(dg.AssetKey(["contacts", "clusters"])).parent_keys
    assert graph.get(dg.AssetKey(["totals", "people"])).parent_keys == {dg.AssetKey(["contacts", "golden"])}

    whole = dg.define_asset_job("whole", executor_def=dg.in_process_executor)
    job = dg.Definitions.merge(found, dg.Definitions(jobs=[whole])).resolve_job_def("whole")
    assert job.execute_in_process(instance=instance, partition_key=DAY).success
    assert [key for key in materialized(instance) if "golden" in key] == [
        f"{name}/golden" for name in ("accounts", "contacts", "totals")
    ]
    assert len(instance.get_runs()) == 1


def test_a_childs_job_builds_the_parents_that_are_behind_and_fails_with_them(family, instance):
    assert launch(family.with_totals(), instance, "totals").success
    assert sorted(run.job_name for run in instance.get_runs()) == ["accounts_daily", "contacts_daily", "totals_daily"]
    assert family.totals.states(1) == ["current"]

    assert launch(family, instance, "contacts").success
    assert len(instance.get_runs()) == 4

    family.accounts.write("accounts/crm/2026-03-01.csv", "<html>Please sign in</html>")
    [failure] = launch(family, instance, "contacts").get_step_failure_events()
    assert "contacts needs accounts, which has failed" in failure.step_failure_data.user_failure_data.description
    assert family.employers(1)["Bob"] == "Acme North"


def test_the_sensor_rebuilds_just_the_days_that_a_parents_change_reaches(family, instance):
    family.accounts.define(schedule="06:00")
    family.contacts.run(1, 2, 3)

    def requested():
        sensor = definitions(family).resolve_sensor_def("contacts_late_files")
        cursor = None
        for _ in range(2):  # since a new file must stay the same for one tick
            result = sensor(dg.build_sensor_context(instance=instance, cursor=cursor))
            cursor = result.cursor
        return [request.partition_key for request in result.run_requests]

    family.accounts.feed("crm", 3, "A1,T-1001,Acme,", "A2,T-1001,Acme North,A1", "A3,T-3003,Birch,")
    assert requested() == []  # The parent's own sensor goes first.
    family.accounts.define(schedule=None)
    assert requested() == [str(date(3))]
    family.accounts.run(3)
    assert requested() == [str(date(3))]
    family.contacts.run(3)
    assert requested() == []


def test_golden_alone_uses_the_noted_references_until_they_change(family, instance):
    assert launch(family, instance, "contacts").success

    def golden_alone():
        job = definitions(family).resolve_job_def("contacts_daily")
        selection = [dg.AssetKey(["contacts", "golden"])]
        return job.execute_in_process(None, instance, DAY, raise_on_error=False, asset_selection=selection)

    assert golden_alone().success
    assert family.employers(1)["Bob"] == "Acme North"
    family.link("A1", "A2")
    family.accounts.run(1)
    [failure] = golden_alone().get_step_failure_events()
    assert "account now resolves differently" in failure.step_failure_data.user_failure_data.description


def test_the_ui_of_one_spec_shows_its_parents_too(family, monkeypatch):
    monkeypatch.setenv("MERGE_PIPELINE_SPECS", str(family.contacts.spec_file))
    family.accounts.define(start_date="2026-02-01", timezone="Europe/Oslo")
    found = defs()
    dg.Definitions.validate_loadable(found)
    assert found.resolve_job_def("accounts_daily")
