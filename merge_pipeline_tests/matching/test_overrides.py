import pytest
import yaml

from merge_pipeline import MergeError, SpecError
from merge_pipeline_tests.project import date


def steward(project, *overrides, **spec):
    entries = [{"reason": "because"} | override for override in overrides]
    project.write(
        "overrides.yaml", "".join(f"- {yaml.safe_dump(e, default_flow_style=True, width=999)}" for e in entries)
    )
    return project.define("abc", overrides="overrides.yaml", end_date="2026-03-03", **spec)


def warnings(manifest):
    return {
        check.name: check.message
        for check in manifest.all_checks()
        if not check.passed and check.name != "file_arrived"
    }


def test_a_value_that_is_set_outlasts_new_files_and_shows_its_reason(project):
    fix = {"set": {"price": "9.95", "von": None}, "where": {"vin": "v1"}, "author": "sales", "from": "2026-03-02"}
    steward(project, fix, fields={"price": "decimal"}, merge={"options": ["audit_preferred"]})
    for day in (1, 2, 3):
        project.feed("a", day, f"V1,O1,{day}", "V2,O2,5")
    project.run(1, 2, 3)
    assert [str(project.values(day, "price")[-1 if day > 1 else 0][0]) for day in (1, 2, 3)] == ["1", "9.95", "9.95"]
    assert ("V1", None) in project.values(3, "vin", "von")
    assert ("price", None, "override", "because (sales)") in project.values(
        3, "field", "source", "rule", "reason", table="lineage"
    )
    assert project.values(2, "field", "old", "new", "reason", table="audit") == [
        ("price", "1", "9.95", "because (sales)"),
        ("von", "O1", None, "because (sales)"),
    ]


def test_a_link_joins_different_vins_and_settles_what_was_ambiguous(project):
    steward(project, {"link": [{"source": "a", "vin": "V1"}, {"source": "b", "vin": "V2"}]})
    project.feed("a", 1, "V1,O1,")
    project.feed("b", 1, "V2,O1,")
    project.feed("c", 1, ",O1,5")
    assert warnings(project.run(1)) == {}
    assert project.values(1, "vin", "price") == [("V1", "5")]
    assert project.values(1, "outcome", "reason", table="clusters") == [
        ("joined", "because"),
        *[("linked", "because")] * 2,
    ]


def test_separated_rows_leave_with_their_values(project):
    project.feed("a", 1, "V1,O7,")
    project.feed("b", 1, "V1,O7,5", "V1,O7,6")
    steward(project).run(1)
    published = project.ids(1)["V1"]
    assert warnings(steward(project, {"separate": {"source": "b", "von": "O7"}}).run(1)) == {}
    assert project.values(1, "vin", "price") == [("V1", "5"), ("V1", None)]
    assert project.ids(1, "price")[None] == published


def test_a_row_that_is_taken_out_moves_no_other_and_can_be_linked_elsewhere(project):
    project.feed("a", 1, "V1,O1,", "V2,,")
    project.feed("b", 1, "V1,O2,5")
    project.feed("c", 1, ",O2,6")
    wrong = {"source": "a", "vin": "V1"}
    assert warnings(steward(project, {"take_out": wrong}).run(1)) == {}
    assert project.values(1, "vin", "von") == [("V1", "O1"), ("V1", "O2"), ("V2", None), (None, "O2")]
    assert warnings(steward(project, {"take_out": wrong}, {"link": [wrong, {"vin": "V2"}]}).run(1)) == {}
    assert len(project.table(1)) == 3


def test_a_pinned_master_and_a_dismissed_item(project):
    pin = {"master": {"source": "b", "vin": "V1"}}
    dismissal = {"dismiss": "conflict", "where": {"von": "O1"}}
    steward(project, pin, dismissal, merge={"master_selection": ["priority"]})
    project.feed("a", 1, "V0,O1,0", "V1,O1,1", "V2,O2,2", "V3,O2,3")
    project.feed("b", 1, "V1,,11")
    project.run(1)
    assert ("V1", "11") in project.values(1, "vin", "price")
    assert project.values(1, "rows", table="review") == [(["a:3", "a:4"],)]


def test_an_entity_can_be_named_by_its_id(project):
    steward(project).feed("a", 1, "V1,,1", "V2,,2")
    project.run(1)
    steward(project, {"set": {"price": "7"}, "where": {"golden_id": project.ids(1)["V2"]}}).run(1)
    assert project.values(1, "vin", "price") == [("V1", "1"), ("V2", "7")]


@pytest.mark.parametrize(
    ("overrides", "problem"),
    [
        ([{"set": {"price": "9"}, "where": {"vin": "V9"}}], "overrides.yaml:1 matches no row with vin=V9"),
        ([{"set": {"price": "9"}, "where": {"von": "O1"}}], "matches 2 entities, so it is applied to none"),
        ([{"dismiss": "bridge", "where": {"vin": "V1"}}], "finds no bridge"),
        ([{"link": [{"vin": "V1"}, {"vin": "V2"}]}, {"separate": {"price": "2"}}], "that another override separates"),
        (
            [{"set": {"price": "8"}, "where": {"vin": "V1"}}, {"set": {"price": "9"}, "where": {"price": "1"}}],
            "overrides.yaml:1 contradicts overrides.yaml:2 on price",
        ),
    ],
)
def test_an_override_that_cannot_apply_is_reported_and_changes_nothing(project, overrides, problem):
    steward(project, *overrides).feed("a", 1, "V1,O1,1", "V2,O1,2")
    assert problem in warnings(project.run(1))["overrides_apply"]
    assert project.values(1, "price") == [("1",), ("2",)]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (
            [{"set": {"price": "1"}, "where": {"vin": "V1"}}, {"set": {"price": "2"}, "where": {"vin": "v1"}}],
            ":2: sets 'price'",
        ),
        ([{"link": [{"vin": "V1"}, {"vin": "V2"}]}, {"separate": {"vin": "V2"}}], ":2: links and separates"),
        ([{"set": {"price": "1"}}], ":1: `where` goes with"),
        ([{"seperate": {"vin": "V1"}}], "Did you mean 'separate'"),
        ([{"separate": {"source": "d", "vin": "V1"}}], "there is no source 'd'"),
        ([{"separate": {"vin": "V1"}, "reason": None}], "'reason' is missing"),
        ([{"set": {"prise": "1"}, "where": {"vin": "V1"}}], ":1: no source has a field 'prise'"),
    ],
)
def test_a_faulty_override_is_a_spec_error(project, overrides, message):
    for source in "abc":
        project.feed(source, 1, "V1,O1,1")
    with pytest.raises(SpecError, match=message):
        steward(project, *overrides).run(1)


def test_a_value_of_the_wrong_type_and_a_value_beside_member_is_preferred(project):
    fix = {"set": {"price": "cheap"}, "where": {"vin": "V1"}}
    project.feed("a", 1, "V1,O1,1")
    with pytest.raises(MergeError, match=r"overrides\.yaml:1: 'cheap' does not fit"):
        steward(project, fix, fields={"price": "integer"}).run(1)
    with pytest.raises(SpecError, match="takes the master whole"):
        steward(project, fix, merge={"options": ["member_is_preferred"]}).run(1)


def test_an_edit_outdates_only_the_days_that_it_covers(project):
    steward(project).feed("a", 1, "V1,O1,1")
    project.run(1, 2, 3)
    steward(project, {"separate": {"vin": "V1"}, "from": "2026-03-02", "until": "2026-03-02"})
    assert project.cli("status").stdout.splitlines()[:3] == [
        f"{date(1)}  current",
        f"{date(2)}  out of date  the overrides changed",
        f"{date(3)}  current",
    ]
