"""`merge-pipeline test`."""

import os
import textwrap

import pytest

from merge_pipeline_tests.helpers import ROOT
from merge_pipeline_tests.project import cli


def run_cases(project, cases):
    project.write("cars_tests.yaml", textwrap.dedent(cases).lstrip())
    return cli("test", project.spec_file)


def test_the_examples_pass():
    assert cli("test", ROOT / "specs").stdout.endswith("7 of 7 cases passed.\n")


def test_it_needs_no_secret_no_file_and_no_store(project):
    query = {"path": None, "url": "${NO_URL}", "query": "select 1", "compute": {"double": "price * 2"}}
    excel = {"path": "${NO_FOLDER}/b.xlsx", "sheet": "Cars", "required": True, "columns": {"vin": "Frame No"}}
    outside = {"publish": {"url": "${NO_URL}", "table": "cars"}, "notify": "${NO_HOOK}", "engine": "dask"}
    project.define({"a": query, "b": excel}, checks={"golden": [{"not_null": "von", "blocking": True}]}, **outside)
    project.write("cars_overrides.yaml", "- {set: {price: 5}, where: {vin: V1}, reason: I asked}")
    cases = """
        - name: One car
          rows: {a: [{vin: V1, price: 2.5}], b: [{Frame No: V1, colour: red}, {vin: V2, colour: red}]}
          entities: [{colour: red}, {colour: red, price: 2.50, double: 5}]
    """
    assert run_cases(project, cases).stdout.endswith("1 of 1 case passed.\n")
    assert sorted(os.listdir(project.folder)) == ["cars_overrides.yaml", "cars_tests.yaml", "spec.yaml"]


@pytest.mark.parametrize(
    ("second_day", "said"),
    [
        (
            "{rows: {b: [{vin: V1, price: 2}]}, entities: [{price: 2}]}",
            ["On 2026-03-02", "price is 1, and the case expects 2", "a comes before b in the order of sources"],
        ),
        (
            "{rows: {a: [{vin: V1, price: soon}]}, entities: [{price: 1}]}",
            ["price is empty", "'soon' in a row 1 was rejected"],
        ),
        (
            "{rows: {b: [{vin: V2, von: O1}]}, entities: [{vin: V1}]}",
            ["The number of entities is 2", "One entity has b row 1", "differ on a stronger one"],
        ),
        ("{entities: [{vin: V1}, {vin: V1}]}", ["No entity is left for {vin: V1}"]),
        ("{entities: [{golden_id: another}]}", ["golden_id is that of 'the car', and the case expects a new one"]),
        ("{entities: [{vin: v1}]}", ["vin is V1, and the case expects v1"]),
        ("{entities: [{prise: 1}]}", ["no field 'prise'. Did you mean 'price'?"]),
    ],
)
def test_a_failure_shows_the_difference_and_why(project, second_day, said):
    project.define("ab", fields={"price": "integer"})
    cases = f"""
        - name: A car
          days:
            - {{rows: {{a: [{{vin: V1, von: O1, price: 1}}]}}, entities: [{{golden_id: the car}}]}}
            - {second_day}
    """
    result = run_cases(project, cases)
    assert result.exit_code == 1
    assert [part for part in ["cars_tests.yaml:1: A car", *said] if part not in result.stdout] == []


def test_a_static_source_holds_on_later_days(project):
    project.define({"a": {}, "b": {"path": "b.csv", "static": True}}, {"coalesce": {"evict_stale": ["price"]}})
    cases = """
        - name: A list price
          days:
            - rows: {b: [{vin: V1, price: 1}]}
            - {rows: {a: [{vin: V1}]}, entities: [{price: 1}]}
    """
    assert run_cases(project, cases).stdout.endswith("1 of 1 case passed.\n")


def test_a_hierarchy_with_and_without_cells(project):
    project.define({"b": {}, "a": {"id": "no"}}, fields={"parent": {"refers_to": "spec.yaml"}})
    cases = """
        - {name: None, rows: {a: [{no: 1, vin: V1}]}, entities: [{parent: null, parent_depth: 0}]}
        - {name: One, rows: {a: [{no: 1, vin: V1}, {no: 2, vin: V2, parent: 1}]}, entities: [{}, {parent: {vin: V1}}]}
        - {name: Wrong, rows: {a: [{no: 1, vin: V1}, {no: 2, vin: V2, parent: 1}]}, entities: [{}, {parent: {vin: V2}}]}
    """
    assert [line[:2] for line in run_cases(project, cases).stdout.splitlines()[:3]] == ["ok", "ok", "FA"]


def test_a_day_with_a_date_has_the_settings_of_that_date(project):
    project.define({"a": {"columns": {"vin": "New"}, "before": {"2026-03-05": {"columns": {"vin": "Old"}}}}})
    cases = """
        - {name: Now, rows: {a: [{New: V1}]}, entities: [{vin: V1, first_seen: 2026-03-05}]}
        - {name: Then, date: 2026-03-02, rows: {a: [{Old: V1}]}, entities: [{vin: V1}]}
    """
    assert run_cases(project, cases).stdout.endswith("2 of 2 cases passed.\n")


@pytest.mark.parametrize(
    ("cases", "message"),
    [
        ("- {name: x, rows: {z: []}, entities: []}", "cars_tests.yaml:1: there is no source 'z'"),
        ("- {name: x, rows: {a: [{vin: V1}]}}", "this case expects nothing"),
        ("- {name: x, days: [{entites: []}]}", "Did you mean 'entities'?"),
        ("- {name: x, rows: {a: [{vinn: V1}]}, entities: [{}]}", "uses 'vinn'. Did you mean 'vin'?"),
        ("name: x", "should be a list of cases"),
    ],
)
def test_a_mistake_in_a_case(project, cases, message):
    assert "there are no tests" in cli("test", project.spec_file).stderr
    result = run_cases(project, cases)
    assert (result.exit_code, message in result.stderr) == (1, True)
