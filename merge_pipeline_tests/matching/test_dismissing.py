"""Which review items a `dismiss` or a `keep_apart` closes."""

import pytest

from merge_pipeline_tests.matching.stories import matched, on, overridden

CARS = on("vin", "von")
SEEN = {"seen": "2026-03-01"}
BOTH = [{"source": "a", "vin": "V1", "n": "1"}, {"source": "a", "vin": "V2", "n": "2"}]


def left_open(project, override, a, header="vin,von,n", spec=CARS):
    return matched(overridden(project, spec, override, sources="a"), header, a=a).review


def test_an_item_that_was_closed_by_its_rows_reopens_with_another_row(project):
    dismissal = {"dismiss": "conflict", "rows": BOTH}
    assert left_open(project, dismissal, "V1,O7,1 / V2,O7,2") == []
    assert left_open(project, dismissal, "V1,O7,1 / V2,O7,2 / V2,O7,3") == [("conflict", "a1 a2 a3")]


def test_an_item_that_a_steward_saw_reopens_with_another_entity_and_not_with_another_row(project):
    dismissal = {"dismiss": "conflict", "rows": BOTH} | SEEN
    assert left_open(project, dismissal, "V1,O7,1 / V2,O7,2 / V2,O7,3") == []
    assert left_open(project, dismissal, "V1,O7,1 / V2,O7,2 / V3,O7,3") == [("conflict", "a1 a2 a3")]


def test_a_doubt_about_one_entitys_rows_reopens_when_it_gains_a_row(project):
    dismissal = {"dismiss": "key_disagreement", "rows": [{"n": "1"}, {"n": "2"}]} | SEEN
    assert left_open(project, dismissal, "V1,O1,1 / V1,O2,2") == []
    assert left_open(project, dismissal, "V1,O1,1 / V1,O2,2 / V1,O2,3") == [("key_disagreement", "a1 a2 a3")]


def test_the_same_two_entities_are_not_asked_about_under_another_kind(project):
    dismissal = {"dismiss": "near_miss", "rows": BOTH}
    assert left_open(project, dismissal, "V1,O7,1 / V2,O7,2") == [("conflict", "a1 a2")]
    assert left_open(project, dismissal | SEEN, "V1,O7,1 / V2,O7,2") == []


def test_a_tier_narrows_a_dismissal(project):
    dismissal = {"dismiss": "conflict", "where": {"vin": "V1"}, "tier": "stock"}
    rows = "V1,O7,S7 / V2,O7,S2 / V3,O3,S7"
    assert left_open(project, dismissal, rows, "vin,von,stock", on("vin", "von", "stock")) == [("conflict", "a1 a2")]


def test_an_item_stays_open_until_every_two_of_its_entities_are_kept_apart(project):
    v1, v2, v3 = ({"vin": vin} for vin in ("V1", "V2", "V3"))
    apart = [{"keep_apart": pair} for pair in ([v1, v2], [v2, v3], [v1, v3])]
    for decided, review in ((apart[:2], [("conflict", "a1 a2 a3")]), (apart, [])):
        spec = overridden(project, CARS, *decided, sources="a")
        assert matched(spec, "vin,von", a="V1,O7 / V2,O7 / V3,O7").review == review


def test_a_near_miss_is_not_listed_once_its_rows_are_kept_apart(project):
    alike = on({"similar": ["name"], "threshold": 0.8})
    apart = {"keep_apart": [{"name": "Anna"}, {"name": "Anne"}]}
    assert left_open(project, apart, "Anna / Anne / Olaf / Olav", "name", alike) == [("near_miss", "a3 a4")]


@pytest.mark.parametrize(
    ("when", "rows", "is_closed"),
    [
        pytest.param("a.n = b.n", "V1,O7,1 / V2,O7,1 / V3,O7,2", False, id="every two entities must meet it"),
        pytest.param("a.n <> b.n", "V1,O7,1 / V1,O7,1 / V2,O7,2", True, id="two rows of one entity need not"),
        pytest.param("a.n = '1'", "V1,O7,2 / V2,O7,1", True, id="either row may be a"),
        pytest.param("a.n = b.n", "V1,O7,1 / V2,O7,", False, id="an empty value meets nothing"),
        pytest.param("rows = 3 and tier = 'von'", "V1,O7,1 / V1,O7,2 / V2,O7,3", True, id="it can ask about the item"),
    ],
)
def test_a_dismissal_by_an_expression(project, when, rows, is_closed):
    assert (left_open(project, {"dismiss": "conflict", "when": when}, rows) == []) == is_closed


@pytest.mark.parametrize(("count", "is_closed"), [(50, True), (51, False)])
def test_an_item_of_over_fifty_rows_meets_no_expression(project, count, is_closed):
    rows = " / ".join(f"V{n},O7,1" for n in range(count))
    assert (left_open(project, {"dismiss": "conflict", "when": "a.n = b.n"}, rows) == []) == is_closed
