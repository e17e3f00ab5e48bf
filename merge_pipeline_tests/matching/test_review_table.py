"""Which rows each kind of review item shows, when there is none, and the order of the table."""

import random

import pytest

from merge_pipeline_tests.matching.stories import matched, on, overridden

CARS = on("vin", "von")


def test_an_ambiguous_item_leaves_out_a_cluster_that_has_the_key_and_is_no_candidate():
    spec = on("vin", "von", "stock")
    found = matched(spec, "vin,von,stock", a=",O1,S7 / ,O2,S7 / V3,O3,S7", b="V4,,S7")
    assert found.listed("ambiguous") == ["a1 a2 b1"]


def test_a_bridge_shows_the_row_that_joined_and_the_cluster_that_it_would_also_fit():
    found = matched(CARS, "vin,von", a=",O1 / V1, / V2,O2", b="V1,O1 / V2,O2")
    assert (found.entities, found.listed("bridge")) == ({"a1", "a2 b1", "a3 b2"}, ["a1 b1"])


def test_a_disagreement_shows_only_the_members_that_have_the_field():
    found = matched(CARS, "vin,von", a="V1,O1", b="V1,", c="V1,O2")
    assert (found.review, found.items[0]["on"]) == ([("key_disagreement", "a1 c1")], "von")


def test_a_tier_that_is_not_decisive_makes_no_disagreement():
    spec = on("vin", {"fields": ["von"], "decisive": False})
    assert matched(spec, "vin,von", a="V1,O1", b="V1,O2").review == []


def test_a_tier_that_is_not_decisive_makes_no_conflict():
    spec = on({"fields": ["email"], "decisive": False}, "phone")
    found = matched(spec, "email,phone", a="w@x,5551 / h@x,5551")
    assert (found.entities, found.listed("conflict")) == ({"a1", "a2"}, [])


def test_a_conflict_can_be_on_any_of_a_rows_values():
    spec = on("ssn", "email") | {"fields": {"email": {"split": ";"}}}
    assert matched(spec, "ssn,email", a="1,ann@x;home@x / 2,bo@x;home@x").review == [("conflict", "a1 a2")]


def test_the_table_has_the_kinds_in_the_order_of_the_manual():
    a = "V1,O1 / V1,O2 / V2, / ,O3 / V4,O7 / V5,O7"
    found = matched(CARS, "vin,von", a=a, b="V2,O3 / ,O7")
    assert [kind for kind, _ in found.review] == ["ambiguous", "conflict", "bridge", "key_disagreement"]


def test_a_moved_key_is_listed_for_thirty_days(project):
    project.define({"a": {"id": "n"}}, {"match_on": [["email"]]})
    project.feed("a", 1, "1,sales@x", "2,bo@x", header="n,email")
    project.feed("a", 2, "1,cy@x", "2,sales@x", header="n,email")
    project.run(31, 32)
    assert [project.values(day, "kind", table="review") for day in (31, 32)] == [[("key_moved",)], []]


def people(count):
    """Two sources with the same people. In b, the first has the values of a stranger."""
    rng = random.Random(0)
    values = [",".join("".join(rng.choices("abcdefghiklmnop", k=8)) for _ in range(4)) for _ in range(count + 1)]
    a, b = (" / ".join(f"{n},{one}" for n, one in enumerate([first, *values[2:]])) for first in values[:2])
    return {"header": "ssn,given,family,street,town", "a": a, "b": b}


@pytest.mark.parametrize(("count", "suspects"), [(29, []), (30, ["a1 b1"])])
def test_it_takes_thirty_pairs_to_find_a_suspect(count, suspects):
    assert matched(on("ssn"), **people(count)).listed("suspect") == suspects


def test_rows_that_a_steward_linked_are_not_suspect(project):
    spec = overridden(project, on("ssn"), {"link": [{"source": source, "ssn": "0"} for source in "ab"]})
    assert matched(spec, **people(40)).review == []
