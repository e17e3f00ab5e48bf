"""Each tier and each rule is an op that does its own work."""

import copy

import dagster as dg
import pytest

from merge_pipeline_tests.orchestration.launching import definitions, failure, materialize
from merge_pipeline_tests.project import date

RULES = {"coalesce": {"evict_stale": ["offer"]}, "column_selection": {"price": [{"source_order": ["b"]}, "latest"]}}


@pytest.fixture
def cars(project):
    project.define("ab", RULES)
    project.feed("a", 1, "V1,O1,1,x", ",O2,,", header="vin,von,price,offer")
    project.feed("b", 1, ",O2,2", ",O3,3", "V1,,4")
    return project


def summaries(result):
    outputs = (event for event in result.all_events if event.is_successful_output)
    described = ((event.step_key.rpartition(".")[2], event.step_output_data.metadata) for event in outputs)
    return {op: metadata["summary"].value for op, metadata in described if "summary" in metadata}


def test_each_op_says_what_it_did(cars, instance):
    said = summaries(materialize(cars, instance, 1))
    assert said["a_by_vin"] == "Looked up 1 row of a by vin: 1 started a new entity."
    assert said["b_by_von"] == "Looked up 2 rows of b by von: 1 matched an earlier row, 1 started a new entity."
    assert said["column_price"] == "Of 3 golden rows, a value was chosen for price in 3."
    assert said["evict_stale"] == "Of 3 golden rows, a value was chosen for offer in 1."


def test_an_op_has_its_part_of_the_spec_as_config_and_takes_no_other(cars, instance):
    schema = definitions(cars).resolve_job_def("cars_daily").run_config_schema.config_type
    config = copy.deepcopy(schema.fields["ops"].default_value)
    assert config["cars__clusters"]["ops"]["b_by_von"]["config"] == {
        "source": "b", "fields": ["von"], "decisive": True, "unless": None, "fall_through": True,
    }  # fmt: skip
    assert config["cars__golden"]["ops"]["column_price"]["config"]["rules"] == [{"source_order": ["b"]}, "latest"]
    assert materialize(cars, instance, 1, run_config={"ops": config}).success
    config["cars__golden"]["ops"]["column_price"]["config"]["rules"] = ["min"]
    op, message = failure(materialize(cars, instance, 1, run_config={"ops": config}))
    assert (op, "edit the spec" in message) == ("column_price", True)
    assert "failed" not in cars.cli("status").output


def test_a_fault_fails_the_op_that_it_belongs_to(cars, instance):
    cars.define("ab", {"max_rows_per_key": 2}).feed("b", 1, ",O9,1", ",O9,2", ",O9,3")
    assert failure(materialize(cars, instance, 1))[0] == "b_by_von"
    cars.define("ab", {"column_selection": {"offer": ["sum"]}})
    assert failure(materialize(cars, instance, 1))[0] == "column_offer"
    cars.define("ab", checks={"golden": [{"not_null": "vin", "blocking": True}]})
    result = materialize(cars, instance, 1)
    assert failure(result)[0] == "check_golden"
    assert [one.partition for one in result.get_asset_check_evaluations() if one.check_name == "not_null_vin"] == [
        str(date(1))
    ]


def test_tiers_whose_names_would_be_the_same_are_told_apart(project, instance):
    project.define("a", {"match_on": [["x", "y"], ["x_y"]]}).feed("a", 1, "1,2,", ",,3", header="x,y,x_y")
    assert len([op for op in summaries(materialize(project, instance, 1)) if op.startswith("a_by_x_y")]) == 2


def test_data_versions_follow_the_data(cars, instance):
    def versions():
        events = materialize(cars, instance, 1).get_asset_materialization_events()
        return {event.asset_key.path[1]: event.materialization.tags["dagster/data_version"] for event in events}

    def changed(before, after):
        return {asset for asset in before if before[asset] != after[asset]}

    first = versions()
    assert changed(first, versions()) == set()
    cars.feed("b", 1, ",O2,999", ",O3,3", "V1,,4")
    assert changed(first, second := versions()) == {"b", "clusters", "golden"}
    cars.define("ab", RULES | {"column_selection": {"price": ["priority"]}})
    assert changed(second, versions()) == {"golden"}


def test_jobs_of_checks_alone_and_without_checks(cars, instance):
    everything = dg.AssetSelection.groups("cars")
    checks = dg.define_asset_job("checks", dg.AssetSelection.checks_for_assets(["cars", "golden"], ["cars", "a"]))
    defs = definitions(cars, dg.Definitions(jobs=[checks, dg.define_asset_job("bare", everything.without_checks())]))

    bare = defs.resolve_job_def("bare").execute_in_process(instance=instance, partition_key=str(date(1)))
    assert (len(bare.get_asset_materialization_events()), bare.get_asset_check_evaluations()) == (4, [])
    published = cars.store.manifest(date(1))
    checked = defs.resolve_job_def("checks").execute_in_process(instance=instance)
    assert {"golden_ids_unique", "file_arrived"} <= {one.check_name for one in checked.get_asset_check_evaluations()}
    assert (checked.get_asset_materialization_events(), cars.store.manifest(date(1))) == ([], published)


def test_a_blocking_check_blocks_even_where_it_is_not_selected(cars, instance):
    cars.define("ab", checks={"golden": [{"not_null": "vin", "blocking": True}]})
    bare = dg.Definitions(jobs=[dg.define_asset_job("bare", dg.AssetSelection.all().without_checks())])
    job = definitions(cars, bare).resolve_job_def("bare")
    assert not job.execute_in_process(instance=instance, partition_key=str(date(1)), raise_on_error=False).success
    assert cars.store.published_days() == []
