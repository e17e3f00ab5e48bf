"""Whether a key has moved to another entity, on which day, and when two sources have seen the same move."""

import pytest

from merge_pipeline_tests.project import date
from merge_pipeline_tests.sources.stories import after, listed, send

PEOPLE = {"match_on": [["email"], ["phone"]]}
CHANGES = {"mode": "changes", "id": "k", "deleted_when": "gone"}


def moved(project, day):
    """The keys that review lists as moved: those that all the rows of an item have."""
    items = listed(project, day, "key_moved")
    return sorted(key for rows in items for key in set.intersection(*(set(row.split(", ")) for row in rows)))


def test_a_key_does_not_move_to_a_row_that_is_alike(project):
    after(project, "V1,S1,Mesa,red V2,S2,Brio,blue", "V9,,,", "V3,S1,Mesa,red V4,S2,Alto,grey")
    assert moved(project, 3) == ["von=S2"]


def test_a_key_does_not_move_to_a_row_that_is_filtered_out(project):
    project.define({"a": {"filter": {"color": {"not_in": ["void"]}}}})
    after(project, "V1,S1,Mesa,red V2,S2,Brio,blue", "V3,S1,Vela,void V4,S2,Alto,grey")
    assert moved(project, 2) == ["von=S2"]


def test_a_higher_key_that_is_not_decisive_shows_no_move(project):
    project.define(merge={"match_on": [{"fields": ["email"], "decisive": False}, ["phone"]]})
    after(project, "ann@,555", "anne@,555", header="email,phone")
    assert moved(project, 2) == []


def test_a_key_moves_on_to_a_row_that_is_alike_only_a_holder_from_before_its_last_move(project):
    project.define("ab")
    send(project, None, ",S1,9", header="vin,von,price", source="b")
    after(project, "V1,S1,Mesa,red", "V2,S1,Brio,blue", "V3,S1,Mesa,red")
    assert project.values(3, "vin", "price") == [("V1", None), ("V2", "9"), ("V3", None)]


def test_keys_that_a_row_gave_up_on_earlier_days_are_all_remembered(project):
    project.define({"a": {"id": "k"}, "b": {}}, PEOPLE)
    send(project, "first@,,1 second@,,2", header="email,phone,order", source="b")
    days = ["1,first@,", "1,second@,", "1,third@,", "1,third@,", "1,third@, 2,first@, 3,second@,"]
    after(project, *days, header="k,email,phone")
    assert project.values(5, "k", "order") == [("1", None), ("2", None), ("3", None), (None, "1"), (None, "2")]


def test_a_key_that_a_row_gave_up_twice_moves_from_when_it_last_had_it(project):
    project.define({"a": {"id": "k"}, "b": {}}, {"match_on": [["email"]]})
    project.feed("b", 3, "sales@,9", header="email,order")
    days = ["1,sales@", "1,cy@ 2,sales@", "1,sales@ 2,bob@", "1,cy@ 2,bob@", "1,cy@ 2,bob@ 3,sales@"]
    after(project, *days, header="k,email")
    assert ("3", None) in project.values(5, "k", "order")


def test_a_deleted_rows_lower_key_moves_unless_the_new_holder_has_values_and_is_alike_but_for_its_time(project):
    before = "1,1,,,555,Ann,Oslo 2,1,,,777,,"
    again = "1,2,true,,,, 2,2,true,,,, 3,2,,,555,Ann,Oslo 4,2,,,777,,"
    send(project, ",555,1 ,777,2", header="email,phone,order", source="b")
    project.define({"a": CHANGES | {"modified_at": "updated"}, "b": {}}, PEOPLE, fields={"updated": "integer"})
    after(project, before, again, header="k,updated,gone,email,phone,name,city")
    assert project.values(2, "k", "order") == [("3", "1"), ("4", None), (None, "2")]


def test_a_key_does_not_move_while_a_feed_of_changes_leaves_its_holder_unmentioned(project):
    project.define({"a": CHANGES, "b": {}}, PEOPLE)
    send(project, ",555,1", header="email,phone,order", source="b")
    after(project, "1,,,555", "2,,,555", header="k,gone,email,phone")
    assert (moved(project, 2), len(project.table(2))) == ([], 1)


def test_a_deletion_of_a_row_that_was_never_sent_has_no_key_to_pass_on(project):
    project.define({"a": CHANGES, "b": {}}, PEOPLE)
    send(project, ",555,1", header="email,phone,order", source="b")
    after(project, "1,true,,555 9,,cy@,", "2,,,555", header="k,gone,email,phone")
    assert project.values(2, "k", "order") == [("2", "1"), ("9", None)]


def test_a_first_tier_key_moves_only_if_every_new_holder_had_another_before(project):
    project.define({"a": {"id": "k"}, "b": {}}, PEOPLE)
    send(project, "w@,,1 x@,,2 y@,,3 z@,,4", header="email,phone,order", source="b")
    before = "1,w@, 2,x@, 3,y@, 4,z@, had_none,,555 had_one,p@, beside_a_new_one,q@,"
    today = "had_none,w@,555 had_one,x@, beside_a_new_one,y@, new,y@, ,z@,"
    after(project, before, today, header="k,email,phone")
    assert moved(project, 2) == ["email=x@"]


def test_a_key_that_is_given_up_does_not_move_to_a_row_without_an_id(project):
    project.define({"a": {"id": "k"}, "b": {}}, PEOPLE)
    send(project, "sales@,,1", header="email,phone,order", source="b")
    after(project, "1,sales@,,Cy", "1,cy@,,Cy ,sales@,,Bob", header="k,email,phone,name")
    assert project.values(2, "name", "order") == [("Bob", "1"), ("Cy", None)]


def test_a_move_dates_from_when_the_first_of_the_new_holders_rows_was_seen(project):
    project.define("ab").feed("b", 2, ",S1,9")
    after(project, "V1,S1,", None, f"V2,S1, V2,S1,{date(2)}", header="vin,von,last_seen")
    assert project.values(3, "vin", "price") == [("V1", None), ("V2", "9")]


def test_a_move_dates_from_after_the_last_of_the_old_holders_rows_was_seen(project):
    send(project, None, f"V1,S1,{date(1)} V1,S1,", f"V2,S1,{date(1)} V2,S1,", header="vin,von,last_seen")
    project.run(32)  # the last of the 30 days for which a move on day 3 is listed
    assert moved(project, 32) == ["von=S1"]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (["V1,S1", "V2,S1"], ["V1,S1", None, None, "V3,S1"]),
        (["V1,S1", "V2,S1"], ["V0,S1", None, None, "V2,S1"]),
    ],
    ids=["from the same holder", "to the same holder"],
)
def test_a_move_that_a_second_source_sees_later_keeps_its_first_date(project, first, second):
    project.define("ab")
    send(project, *first, header="vin,von")
    send(project, *second, header="vin,von", source="b")
    project.run(31, 32)
    assert [moved(project, day) for day in (31, 32)] == [["von=S1"], []]


def test_a_move_that_one_source_sees_twice_has_happened_twice(project):
    project.define("ab")
    send(project, None, None, ",S1,9", header="vin,von,price", source="b")
    after(project, "V1,S1", "V2,S1", "V1,S1", "V2,S1 V1,S2", header="vin,von")
    assert ("V2", None) in project.values(4, "vin", "price")


class TestTwoSourcesWithIds:
    """Both see sales@ pass to another contact, on day 2 and on day 4. `c` has an order from sales@ on day 3."""

    def is_one_move(self, project, before, changed):
        project.define({"a": {"id": "k"}, "b": {"id": "n"}, "c": {}}, {"match_on": [["email"]]})
        send(project, before, changed, header="k,email")
        send(project, before, None, None, changed, header="n,email", source="b")
        project.feed("c", 3, "sales@,9", header="email,order")
        project.run(4)
        return any(row["n"] == "2" and row["order"] for row in project.table(4))

    def test_have_seen_one_move_if_the_old_holder_has_the_same_new_key_in_both(self, project):
        assert self.is_one_move(project, "1,sales@", "1,cy@ 2,sales@")

    def test_have_seen_one_move_if_the_new_holder_had_the_same_key_in_both(self, project):
        assert self.is_one_move(project, "1,sales@ 2,bob@", "1, 2,sales@")

    def test_have_seen_two_moves_if_nothing_ties_their_holders_together(self, project):
        assert not self.is_one_move(project, "1,sales@", "1, 2,sales@")
