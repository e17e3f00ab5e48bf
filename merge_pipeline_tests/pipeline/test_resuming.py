"""Materializing only some of a day's assets, from what an earlier run left of the others."""

import pytest

from merge_pipeline import MergeError
from merge_pipeline.errors import OutdatedError
from merge_pipeline.pipeline import stage_versions
from merge_pipeline.pipeline.day import day_assets
from merge_pipeline.pipeline.run import open_run
from merge_pipeline.steps import run_steps
from merge_pipeline_tests.pipeline.test_upkeep import status
from merge_pipeline_tests.project import date


@pytest.fixture
def fed(project):
    project.feed("a", 1, "V1,,1", "V1,,2", "V1,,2", "V2,,3")
    return project


def materialize(project, *names):
    """Each in a run of its own, as from Dagster's page of the asset."""
    for name in names:
        with open_run(project.spec, project.store, date(1)) as run:
            [asset] = [asset for asset in day_assets(run.spec) if asset.name == name]
            run_steps(asset.steps, run, *asset.noted(run)).commit()


def test_an_asset_names_the_one_before_it_that_is_missing(fed):
    with pytest.raises(OutdatedError, match=r"^a has not been materialized for 2026-03-01"):
        materialize(fed, "clusters")
    with pytest.raises(OutdatedError, match=r"^clusters has not been materialized for 2026-03-01"):
        materialize(fed, "golden")


def test_after_an_edit_of_the_rules_golden_alone_makes_the_day_current(fed):
    materialize(fed, "a", "clusters")
    materialize(fed.define(merge={"default_rules": ["modal_exact"]}, end_date="2026-03-01"), "golden")
    assert (fed.values(1, "price"), status(fed)) == ([("2",), ("3",)], ["current"])


@pytest.mark.parametrize(
    ("edit", "asset", "reason"),
    [
        ({"checks": {"a": [{"not_null": "von"}]}}, "clusters", "a is out of date .*: the spec changed"),
        ({"checks": {"golden": [{"match_rate": 0.5}]}}, "golden", "the spec changed, and not only in its rules"),
        ({"overrides": "overrides.yaml"}, "golden", "the overrides changed"),
    ],
    ids=["a source's check", "a check of matching", "an override"],
)
def test_an_edit_that_an_earlier_asset_has_not_seen_is_refused(fed, edit, asset, reason):
    materialize(fed, "a", "clusters")
    fed.write("overrides.yaml", "- {link: [{vin: V1}, {vin: V2}], reason: one car}")
    with pytest.raises(OutdatedError, match=reason):
        materialize(fed.define(**edit), asset)


def test_clusters_do_not_outlast_an_edit_of_the_rules_while_a_value_is_set(fed):
    fed.write("o.yaml", "- {set: {price: 5}, where: {vin: V1}, was: {price: 1}, seen: 2026-03-01, reason: I asked}")
    materialize(fed.define(overrides="o.yaml"), "a", "clusters")
    with pytest.raises(OutdatedError, match="the rules changed"):
        materialize(fed.define(overrides="o.yaml", merge={"default_rules": ["modal_exact"]}), "golden")


def test_clusters_that_failed_a_blocking_check_are_not_published_by_a_later_run(fed):
    fed.feed("b", 1, "V9,,9")
    materialize(fed.define("ab", checks={"golden": [{"match_rate": 0.5, "blocking": True}]}), "a", "b", "clusters")
    with pytest.raises(MergeError, match="match_rate"):
        materialize(fed, "golden")


def test_a_source_that_an_older_version_read_must_be_read_again(fed, monkeypatch):
    with monkeypatch.context() as older_version:
        older_version.setitem(stage_versions.OF_STATES, "cleaning", 0)
        materialize(fed, "a")
    with pytest.raises(OutdatedError, match="the files of a must be read again"):
        materialize(fed, "clusters")


def test_pruning_between_two_assets_spares_what_the_first_left(fed):
    materialize(fed, "a", "clusters")
    assert fed.cli("prune", "--spare-hours", "0", "--yes").stdout == "Nothing to prune.\n"
    materialize(fed, "golden")
    assert fed.values(1, "vin") == [("V1",), ("V2",)]
