"""No selection and no re-execution publishes old data, or leaves a day stuck."""

import pytest

from merge_pipeline.pipeline import day
from merge_pipeline_tests.orchestration.launching import definitions, failure, launch, materialize, requested, tick

BLOCKING = {"golden": [{"not_null": "price", "blocking": True}]}


def test_assets_run_apart(project, instance):
    project.feed("a", 1, "V1,,1")
    assert "clusters has not been materialized" in failure(materialize(project, instance, 1, "golden"))[1]
    assert all(materialize(project, instance, 1, asset).success for asset in ("a", "clusters", "golden"))
    assert project.values(1, "price") == [("1",)]


EDITS = {
    "a/2026-03-02.csv changed": lambda project: project.feed("a", 2, "V1,,22"),
    "a/2026-03-01.csv changed": lambda project: project.feed("a", 1, "V1,,1", "V5,,5"),
    "b/2026-03-02.csv arrived late": lambda project: project.feed("b", 2, "V7,,7"),
    "spec changed": lambda project: project.define({"a": {"ignore": ["von"]}, "b": {}}, overrides="fixes.yaml"),
}


@pytest.mark.parametrize("cause", EDITS)
def test_a_later_asset_alone_is_refused_once_something_has_changed(project, instance, cause):
    project.write("fixes.yaml", "[]")
    project.define("ab", overrides="fixes.yaml").feed("a", 1, "V1,,1")
    project.feed("a", 2, "V1,,2")
    project.run(2)
    EDITS[cause](project)
    for asset in ("golden", "clusters"):
        _, message = failure(materialize(project, instance, 2, asset))
        assert cause in message
        assert "Launch cars_daily" in message
    assert project.values(2, "price") == [("2",)]
    assert "out of date" in project.cli("status").output


def test_golden_alone_is_refused_after_its_source_alone_and_after_an_override(project, instance):
    project.write("fixes.yaml", "[]")
    project.define(overrides="fixes.yaml").feed("a", 1, "V1,,1")
    project.run(1)
    project.feed("a", 1, "V1,,22")
    assert materialize(project, instance, 1, "a").success
    assert "a/2026-03-01.csv changed" in failure(materialize(project, instance, 1, "golden"))[1]
    assert materialize(project, instance, 1, "clusters").success
    project.write("fixes.yaml", "- {set: {price: 5}, where: {vin: V1}, reason: Asked the dealer}")
    assert "the overrides changed" in failure(materialize(project, instance, 1, "golden"))[1]


def test_golden_alone_takes_an_edited_rule(project, instance):
    project.define("ab").feed("a", 1, "V1,,1")
    project.feed("b", 1, "V1,,2")
    project.run(1)
    project.define("ab", {"column_selection": {"price": [{"source_order": ["b"]}]}})
    assert materialize(project, instance, 1, "golden").success
    assert project.values(1, "price") == [("2",)]
    assert "out of date" not in project.cli("status").output
    project.define("ab", {"coalesce": {"use_latest": ["prise"]}})
    assert "Did you mean 'price'" in failure(materialize(project, instance, 1, "golden"))[1]


def test_the_sql_table_alone_takes_no_outdated_day(project, instance):
    project.define(publish={"url": f"sqlite:///{project.folder}/out.db", "table": "cars"}).feed("a", 1, "V1,,1")
    project.run(1)
    assert materialize(project, instance, 1, "published").success
    project.feed("a", 1, "V1,,22")
    assert "golden is out of date" in failure(materialize(project, instance, 1, "published"))[1]


def test_a_re_execution_says_that_the_file_was_mended_and_the_sensor_rebuilds(project, instance):
    project.define(checks=BLOCKING).feed("a", 1, "V1,,1", "V2,,")
    blocked = launch(project, instance)
    assert "not_null_price" in failure(launch(project, instance, after=blocked))[1]
    project.feed("a", 1, "V1,,1", "V2,,2")
    assert "a/2026-03-01.csv changed" in failure(launch(project, instance, after=blocked))[1]
    defs = definitions(project)
    assert requested(tick(defs, instance, "late_files", tick(defs, instance, "late_files").cursor)) == [1]


@pytest.mark.parametrize(
    "work", ["survivorship.choosing.decide_fields", "survivorship.choosing.assemble", "pipeline.day.publish_day"]
)
@pytest.mark.parametrize("mishap", [OSError("the disk is full"), KeyboardInterrupt()])
def test_a_failed_or_terminated_run_can_be_re_executed(project, instance, monkeypatch, work, mishap):
    def fail(*_):
        raise mishap

    project.define("a", {"coalesce": {"use_latest": ["price"]}}).feed("a", 1, "V1,,1")
    with monkeypatch.context() as broken:
        broken.setattr(f"merge_pipeline.{work}", fail)
        stopped = launch(project, instance)
    assert not stopped.success
    again = launch(project, instance, after=stopped)
    assert again.success
    assert not any("clusters" in event.step_key for event in again.all_events if event.is_step_start)
    assert project.values(1, "vin", "price") == [("V1", "1")]


def test_a_file_that_changes_during_a_failing_run_gets_its_own_try(project, instance, monkeypatch):
    project.define(checks=BLOCKING).feed("a", 1, "V1,,1")
    project.run(1)
    project.feed("a", 1, "V1,,1", "V2,,")
    check_golden = day.check_golden

    def mend_the_file_first(*arguments):
        project.feed("a", 1, "V1,,1", "V2,,22")
        return check_golden(*arguments)

    monkeypatch.setattr(day, "check_golden", mend_the_file_first)
    assert not launch(project, instance).success
    defs = definitions(project)
    assert requested(tick(defs, instance, "late_files", tick(defs, instance, "late_files").cursor)) == [1]
