"""The overrides that move rows: `link`, `take_out` and `separate`, and which rows they name."""

import pytest

from merge_pipeline_tests.matching.stories import matched, on, overridden

CARS = on("vin", "von")
ALIKE = on({"similar": ["name"], "threshold": 0.7})
LINK = {"link": [{"vin": "V1"}, {"vin": "V2"}]}


def test_a_link_does_not_bring_in_an_ambiguous_row_that_is_kept_apart(project):
    spec = overridden(project, CARS, LINK, {"keep_apart": [{"vin": "V1"}, {"source": "b", "von": "O7"}]})
    assert matched(spec, "vin,von", a="V1,O7 / V2,O7", b=",O7").entities == {"a1 a2", "b1"}


def test_a_link_does_not_bring_in_an_ambiguous_row_that_a_third_linked_row_vetoes(project):
    tiers = on("vin", {"fields": ["von"], "unless": "a.make <> b.make"})
    spec = overridden(project, tiers, {"link": [{"vin": "V1"}, {"vin": "V2"}, {"vin": "V3"}]})
    assert matched(spec, "vin,von,make", a="V1,O7 / V2,O7 / V3,,Kia", b=",O7,Ford").entities == {"a1 a2 a3", "b1"}


def test_a_row_stays_ambiguous_while_one_of_its_candidates_is_not_linked(project):
    found = matched(overridden(project, CARS, LINK), "vin,von", a="V1,O7 / V2,O7 / V3,O7", b=",O7")
    assert found.entities == {"a1 a2", "a3", "b1"}


def test_links_that_would_join_rows_that_are_kept_apart_by_way_of_a_third_are_not_made(project):
    links = [{"link": [{"vin": one}, {"vin": other}]} for one, other in (("V1", "V2"), ("V2", "V3"), ("V4", "V5"))]
    spec = overridden(project, CARS, *links, {"keep_apart": [{"vin": "V1"}, {"vin": "V3"}]}, sources="a")
    with pytest.warns(UserWarning, match="links rows that another override keeps apart"):
        assert matched(spec, "vin,von", a="V1,O1 / V2 / V3 / V4 / V5").entities == {"a1", "a2", "a3", "a4 a5"}


@pytest.mark.parametrize("action", ["take_out", "separate"])
def test_rows_of_one_override_leave_together_and_those_of_two_do_not(project, action):
    spec = overridden(project, on("vin"), {action: {"make": "Kia"}}, {action: {"make": "Audi"}}, sources="a")
    assert matched(spec, "vin,make", a="V1,Ford / V1,Kia / V1,Kia / V1,Audi").entities == {"a1", "a2 a3", "a4"}


def test_a_separated_row_is_no_rival_and_one_that_is_taken_out_still_was(project):
    rows = {"a": "V1,O7 / V2,O7", "b": ",O7"}
    for action, entities in (("separate", {"a1 b1", "a2"}), ("take_out", {"a1", "a2", "b1"})):
        assert matched(overridden(project, CARS, {action: {"vin": "V2"}}), "vin,von", **rows).entities == entities


def test_a_separated_row_is_not_joined_or_listed_by_similarity(project):
    spec = overridden(project, ALIKE, {"separate": {"n": "2"}}, sources="a")
    found = matched(spec, "name,n", a="Katherine,1 / Katherine,2 / Katharine,3")
    assert (found.entities, found.review) == ({"a1 a3", "a2"}, [])


def test_a_row_that_is_taken_out_loses_the_score_by_which_it_had_joined(project):
    spec = overridden(project, ALIKE, {"take_out": {"source": "b", "name": "Anne"}})
    row = matched(spec, "name", a="Anna", b="Anne").rows["b1"]
    assert (row["outcome"], row["score"]) == ("separated", None)


@pytest.mark.parametrize(
    ("links", "entities"),
    [([], {"a1 a2", "a3"}), ([{"link": [{"n": "1"}, {"n": "3"}]}], {"a1 a3", "a2"})],
    ids=["apart", "linked"],
)
def test_a_row_is_taken_out_only_of_the_entity_that_is_named_links_included(project, links, entities):
    take_out = {"take_out": {"n": "2"}, "out_of": [{"vin": "V2"}], "seen": "2026-03-01"}
    spec = overridden(project, on("vin"), take_out, *links, sources="a")
    assert matched(spec, "vin,n", a="V1,1 / V1,2 / V2,3").entities == entities


ANN = {"source": "a", "email": "ann@x", "given": "Ann", "family": "Berg", "town": "Oslo"}


@pytest.mark.parametrize(
    ("a", "entities"),
    [
        ("ann@x,Ann,Holm,Kiel", {"a1", "b1"}),
        ("ann@x,Uwe,Holm,Kiel", {"a1 b1"}),
        ("ann@x,Ann,Holm,Kiel / ann@x,Ann,Berg,Kiel", {"a1 b1", "a2"}),
    ],
    ids=["half of its values", "only its key", "the closest of two"],
)
def test_a_row_that_was_seen_is_known_by_its_key_and_half_of_its_values(project, a, entities):
    spec = overridden(project, on("email"), {"take_out": ANN, "seen": "2026-03-01"})
    assert matched(spec, "email,given,family,town", a=a, b="ann@x").entities == entities
