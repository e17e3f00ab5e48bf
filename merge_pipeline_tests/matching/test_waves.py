"""The rules of docs/matching.md for exact tiers, a story each. test_against_model.py tries them all at once."""

import pytest

from merge_pipeline import MergeError
from merge_pipeline_tests.matching.stories import matched, on

CARS = on("vin", "von")
PEOPLE = on("ssn", "email") | {"fields": {"email": {"split": ";"}}}


def test_a_cluster_keeps_the_first_key_that_it_was_given():
    found = matched(CARS, "vin,von", a="V1,O1", b="V1,O2", c=",O1 / ,O2")
    assert found.entities == {"a1 b1 c1", "c2"}


def test_rows_with_a_better_key_arrive_first_wherever_they_stand_in_the_file():
    found = matched(CARS, "vin,von", a=",O1 / V1,O1")
    assert [(found.rows[row]["outcome"], found.rows[row]["tier"]) for row in ("a2", "a1")] == [
        ("founded", 1),
        ("joined", 2),
    ]


def test_a_cluster_that_gains_a_vin_refuses_another_in_the_same_wave():
    found = matched(on("vin", "von", "stock"), "vin,von,stock", a=",O1,S1", b="V1,O1, / V2,,S1")
    assert found.entities == {"a1 b1", "b2"}


def test_a_row_that_is_ambiguous_at_one_tier_is_not_tried_at_the_next():
    found = matched(on("vin", "von", "stock"), "vin,von,stock", a="V1,O7,S1 / V2,O7,S2", b=",O7,S1")
    assert found.entities == {"a1", "a2", "b1"}


def test_as_many_rows_as_the_limit_may_share_a_key():
    spec = on("vin", max_rows_per_key=3)
    assert matched(spec, "vin", a="V1 / V1 / V1", b="V1").entities == {"a1 a2 a3 b1"}
    with pytest.raises(MergeError, match="source 'b' has 4 rows with the key vin=V2, and the limit is 3"):
        matched(spec, "vin", a="V1", b="V1 / V2 / V2 / V2 / V2")


def test_rows_of_one_wave_that_share_a_value_are_one_group_even_by_way_of_a_third():
    assert matched(PEOPLE, "ssn,email", a=",w@x / ,h@x / ,h@x;w@x / ,o@x").entities == {"a1 a2 a3", "a4"}


def test_a_row_with_the_addresses_of_two_entities_is_one_ambiguous_item():
    found = matched(PEOPLE, "ssn,email", a=",w@x / ,h@x", b=",w@x;h@x")
    assert (found.entities, found.review) == ({"a1", "a2", "b1"}, [("ambiguous", "a1 a2 b1")])


def test_rows_under_two_addresses_of_one_entity_stay_out_if_they_differ_at_a_higher_tier():
    assert matched(PEOPLE, "ssn,email", a=",w@x;h@x", b="1,w@x / 2,h@x").entities == {"a1", "b1", "b2"}


def test_a_value_that_any_member_brought_finds_the_cluster():
    assert matched(PEOPLE, "ssn,email", a="1,w@x", b="1,o@x;h@x", c=",h@x").entities == {"a1 b1 c1"}


def test_a_higher_key_with_several_values_differs_only_if_none_is_shared():
    spec = on("email", "phone", link_bridges=True) | {"fields": {"email": {"split": ";"}}}
    assert matched(spec, "email,phone", a="w@x;h@x,1", b="o@x;p@x,1").entities == {"a1", "b1"}
    assert matched(spec, "email,phone", a="w@x;h@x,1", b="o@x;h@x,1").review == []


def test_a_tier_of_two_fields_has_every_combination_of_their_values():
    spec = on(["name", "phone"]) | {"fields": {"name": {"split": ";"}, "phone": {"split": ";"}}}
    found = matched(spec, "name,phone", a="Ann;Annie,5551;5552", b="Annie,5552 / Ann,5552 / Annie,5553")
    assert found.entities == {"a1 b1 b2", "b3"}
