import pytest

from merge_pipeline_tests.project import date


def results(project, asset, check):
    project.define("ab", fields={"price": "integer"}, checks={asset: [check | {"name": "mine"}]})
    project.feed("a", 1, "V1,O1,1", "V2,O2,2")
    project.feed("a", 2, "V1,O1,900", "V2,O1,", "V3,O3,1000", "V4,,")
    project.feed("b", 1, "V1,,")
    return [next(c for c in project.run(day).all_checks() if c.name.startswith("mine")) for day in (1, 2)]


@pytest.mark.parametrize("asset", ["a", "golden"])
@pytest.mark.parametrize(
    ("check", "sample"),
    [
        ({"not_null": "price"}, ["V2", "V4"]),
        ({"not_null": ["von", "price"], "tolerate": 0.25}, ["V2", "V4"]),
        ({"unique": "von"}, ["V2"]),
        ({"accepted_values": {"field": "price", "values": [1, 2, 900]}}, ["V3"]),
        ({"range": {"field": "price", "max": 950}}, ["V3"]),
        ({"pattern": {"field": "von", "regex": "O[12]"}}, ["V3"]),
        ({"row_count": {"min": 2, "max": 3}}, []),
        ({"match_rate": 0.5}, ["V2", "V3", "V4"]),
        ({"row_change": 0.5}, []),
        ({"fill_change": {"field": "price", "max": 0.4}}, ["V2", "V4"]),
    ],
    ids=str,
)
def test_a_check_passes_a_good_day_and_shows_the_rows_of_a_bad_one(project, asset, check, sample):
    good, bad = results(project, asset, check)
    assert (good.passed, bad.passed) == (True, False)
    assert [row["vin"] for row in bad.sample] == sample


def test_freshness_and_a_first_day(project):
    assert [result.passed for result in results(project, "b", {"freshness": 0})] == [True, False]
    assert "No earlier day" in results(project, "a", {"row_change": 0})[0].message


def test_a_source_is_checked_on_its_snapshot_not_on_carried_rows(project):
    project.define({"a": {"id": "price"}}, checks={"a": [{"row_change": 0.2}]})
    project.feed("a", 1, "V1,,1", "V2,,2", "V3,,3")
    project.feed("a", 2, "V1,,1", "V2,,1")
    failed = [check.name for check in project.run(1, 2).all_checks() if not check.passed]
    assert failed == ["most_rows_remain", "row_change", "row_ids_unique"]


@pytest.mark.parametrize(
    ("asset", "check"), [("a", {"not_null": "price"}), ("golden", {"not_null": "price"}), ("a", {"match_rate": 1})]
)
def test_a_blocking_check_stops_the_day(project, asset, check):
    project.define(checks={asset: [check | {"blocking": True}]}).feed("a", 1, "V1,,")
    result = project.cli("run", "--date", date(1))
    assert (result.exit_code, next(iter(check)) in result.stderr) == (1, True)
    assert project.store.published_days() == []


@pytest.mark.parametrize(("good", "bad", "blocks"), [(0, 9, False), (5, 5, False), (4, 6, True)])
def test_a_day_on_which_most_values_fail_their_type(project, good, bad, blocks):
    project.define(fields={"price": "integer"})
    project.feed("a", 1, *(f"V{i},,{price}" for i, price in enumerate(["1"] * good + ["x"] * bad)))
    assert project.cli("run", "--date", date(1)).exit_code == blocks
