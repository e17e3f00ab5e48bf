import datetime as dt
import zoneinfo
from pathlib import Path

import dagster as dg
import numpy as np
import pytest

from merge_pipeline import MergeError, build_definitions
from merge_pipeline.orchestration.metadata import as_markdown
from merge_pipeline_tests.helpers import ROOT
from merge_pipeline_tests.orchestration.launching import failure, materialize


def test_the_checkout_loads_every_spec_with_its_ops_named(monkeypatch):
    from merge_pipeline.orchestration.definitions import defs

    monkeypatch.chdir(ROOT)
    loaded = defs()
    dg.Definitions.validate_loadable(loaded)
    names = {op.name for job in loaded.jobs for op in loaded.resolve_job_def(job.name).graph.iterate_op_defs()}
    assert names >= {
        *("vehicles_orders_by_vin", "vehicles_listings_by_von"),
        *("vehicles_take_out_and_link", "vehicles_assemble"),
        *("vehicles_use_latest", "vehicles_evict_stale", "vehicles_priority"),
        *("customers_select_master", "customers_column_address", "customers_column_spent"),
    }


def test_materializations_describe_their_tables(project, instance):
    project.define("ab")
    project.feed("a", 1, "V1,O1,1", ",O2,")
    project.feed("b", 1, ",O2,2")
    result = materialize(project, instance, 1)
    shown = {
        event.asset_key.path[1]: event.materialization.metadata for event in result.get_asset_materialization_events()
    }
    assert {name: metadata["dagster/row_count"].value for name, metadata in shown.items()} == {
        "a": 2, "b": 1, "clusters": 3, "golden": 2,
    }  # fmt: skip
    assert shown["golden"]["preview"].records[0].data["vin"] == "V1"
    assert "price" in [column.name for column in shown["golden"]["dagster/column_schema"].schema.columns]
    assert shown["clusters"]["matches by source and tier"].records[1].data["joined on von"] == 1
    assert shown["golden"]["summary"].value.startswith("2 golden rows from 3")
    assert "Nothing to review." in Path(shown["golden"]["report"].value).read_text()
    assert shown["golden"]["console"].url == "http://127.0.0.1:3001/specs/cars/2026-03-01"
    fields = {record.data["field"]: record.data for record in shown["golden"]["fields"].records}
    assert (fields["vin"]["filled"], fields["price"]["won by"]) == ("50.0%", "a 1, b 1")


def test_checks_are_kept_by_partition(project, instance):
    project.feed("a", 1, "V1,,")
    assert materialize(project, instance, 1).success
    assert materialize(project, instance, 2).success
    key = dg.AssetCheckKey(dg.AssetKey(["cars", "a"]), "file_arrived")
    history = instance.event_log_storage.get_asset_check_execution_history(key, limit=9)
    assert {record.partition: record.status.value for record in history} == {
        "2026-03-01": "SUCCEEDED",
        "2026-03-02": "FAILED",
    }


def test_the_warnings_can_fail(project, instance):
    project.define("abc", {"match_on": [["vin", "von"], ["price"]]})
    project.feed("a", 1, "V1,,1", "V1,O1,2", "N/A,,3")
    project.feed("b", 1, ",O1,1", "V7,O7,2")
    result = materialize(project, instance, 1)
    failed = {(one.asset_key.path[1], one.check_name) for one in result.get_asset_check_evaluations() if not one.passed}
    assert result.success
    assert failed == {
        ("a", "no_rejected_values"),
        ("c", "file_arrived"),
        ("clusters", "nothing_to_review"),
        ("golden", "first_tier_key_unique"),
    }


def test_a_failed_blocking_check_leaves_the_last_publication(project, instance, monkeypatch):
    project.feed("a", 1, "V1,,1")
    project.run(1)
    project.feed("a", 1, "V2,,2", "V3,,3")
    monkeypatch.setattr("merge_pipeline.matching.clusters.mint_ids", lambda *_: np.ones(2, np.uint64))
    result = materialize(project, instance, 1)
    assert "golden_ids_unique" in failure(result)[1]
    assert dg.AssetKey(["cars", "golden"]) not in [
        event.asset_key for event in result.get_asset_materialization_events()
    ]
    assert project.values(1, "vin") == [("V1",)]
    assert project.public(1)["vin"].tolist() == ["V1"]


@pytest.mark.parametrize(
    ("schedule", "tick", "expected"),
    [
        ("23:30", (3, 8, 23, 30), ["2026-03-08"]),
        ({"at": "00:15", "days_back": 1}, (3, 9, 0, 15), ["2026-03-08"]),
        ("06:00", (3, 11, 6, 0), []),
    ],
)
def test_the_schedules_tick_gives_its_date(project, schedule, tick, expected):
    project.define(timezone="America/Detroit", schedule=schedule, end_date="2026-03-10")
    defs = build_definitions(project.spec_file)
    at = dt.datetime(2026, *tick, tzinfo=zoneinfo.ZoneInfo("America/Detroit"))
    context = dg.build_schedule_context(scheduled_execution_time=at, repository_def=defs.get_repository_def())
    requests = defs.resolve_schedule_def("cars_schedule").evaluate_tick(context).run_requests
    assert [request.partition_key for request in requests] == expected


@pytest.mark.parametrize("end_date", [None, "2026-03-10"])
def test_the_partitions_end_on_the_last_day(project, end_date):
    project.define(end_date=end_date)
    keys = build_definitions(project.spec_file).resolve_job_def("cars_daily").partitions_def.get_partition_keys()
    assert keys[-1] == (end_date or str(project.spec.today()))


def test_a_broken_spec_is_shown_and_spares_the_others(project):
    project.write("other.yaml", "name: other\nmerg: {}\n")
    specs = {spec.key.path[0]: spec for spec in build_definitions(project.folder).resolve_all_asset_specs()}
    assert "other.yaml:2: merg: unknown key 'merg'. Did you mean 'merge'?" in specs["broken_specs"].description
    assert "cars" in specs
    project.spec_file.unlink()
    with pytest.raises(MergeError, match="Did you mean 'merge'"):
        build_definitions(project.folder)


@pytest.mark.parametrize("typo", ["merg: {}", "merge: {match_on: [[vin]"], ids=["a key", "not YAML"])
def test_a_broken_spec_keeps_its_names_and_fails_at_its_time(project, instance, typo):
    project.write("other.yaml", f'name: vans\nschedule: "07:30"\ntimezone: Europe/Oslo\n{typo}\n')
    defs = build_definitions(project.folder)
    schedule = defs.resolve_schedule_def("vans_schedule")
    assert (schedule.cron_schedule, schedule.execution_timezone) == ("30 7 * * *", "Europe/Oslo")
    assert schedule.default_status == dg.DefaultScheduleStatus.RUNNING
    assert "other.yaml:" in defs.resolve_asset_graph().get(dg.AssetKey(["vans", "golden"])).description
    result = defs.resolve_job_def(schedule.job_name).execute_in_process(instance=instance, raise_on_error=False)
    assert "other.yaml:" in failure(result)[1]
    ticked = defs.resolve_sensor_def("vans_status").evaluate_tick(dg.build_sensor_context(instance, definitions=defs))
    assert len(ticked.run_requests) == 1


def test_a_broken_copy_of_a_spec_takes_none_of_its_names(project):
    project.write("z.yaml", project.spec_file.read_text())
    jobs = {job.name for job in build_definitions(project.folder).resolve_all_job_defs()}
    assert jobs >= {"cars_daily", "broken_z_yaml_daily"}


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("Set `optional: [may_email]` in a_b/{date}.csv.", "Set `optional: [may_email]` in a_b/{date}.csv."),
        ("such as '***' or <img>", "such as `'***'` or `<img>`"),
        ("![x](http://a.example) `open", "`![x](http://a.example)` `'open`"),
    ],
)
def test_a_message_reads_well_as_markdown_and_as_it_is(text, shown):
    assert as_markdown(text) == shown


def test_no_built_in_check_can_lose_its_name_to_a_declared_one(project):
    built_in = build_definitions(project.spec_file).resolve_asset_graph().asset_check_keys
    for key in (key for key in built_in if key.asset_key.path[1] != "clusters"):
        project.define(checks={key.asset_key.path[1]: [{"not_null": "vin", "name": key.name}]})
        with pytest.raises(MergeError, match=f"spec.yaml:.*'{key.name}' is the name of one of our checks"):
            build_definitions(project.spec_file)


def test_declared_checks_are_described_in_words_and_may_name_goldens_own_columns(project, instance):
    checks = [{"not_null": "b_last_seen", "tolerate": 0.1}, {"range": {"field": "price", "min": 0}}]
    project.define("ab", checks={"golden": checks}, fields={"price": {"type": "integer"}}).feed("a", 1, "V1,,1")
    graph = build_definitions(project.spec_file).resolve_asset_graph()
    assert {graph.get_check_spec(key).description for key in graph.asset_check_keys} >= {
        "Every row has `b_last_seen`. Up to 10% of the rows may fail.",
        "`price` is at least `0`.",
    }
    passed = {one.check_name: one.passed for one in materialize(project, instance, 1).get_asset_check_evaluations()}
    assert (passed["not_null_b_last_seen"], passed["range_price"], passed["up_to_date"]) == (False, True, True)


def test_a_fields_rules_and_winners_are_all_shown(project, instance):
    project.write("fixes.yaml", "- {set: {price: 5}, where: {vin: V1}, reason: Asked the dealer}")
    project.define("a", {"coalesce": {"evict_stale": ["price"]}}, overrides="fixes.yaml").feed("a", 1, "V1,,1", "V2,,2")
    fields = materialize(project, instance, 1).get_asset_materialization_events()[-1].materialization.metadata["fields"]
    assert fields.records[-1].data == {
        "field": "price", "rules": "evict_stale, priority", "filled": "100.0%", "won by": "a 1, (overrides) 1",
    }  # fmt: skip
