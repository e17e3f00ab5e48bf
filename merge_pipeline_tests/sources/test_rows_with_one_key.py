"""Which carried row goes on in which new one, where several have the same key.

A sticky key that the new rows leave empty shows which row each has replaced.
"""

import pytest

from merge_pipeline_tests.project import date
from merge_pipeline_tests.sources.stories import after, send

STICKY = {"von": {"sticky": True}}
SOLD = {"deleted_when": {"color": ["sold"]}}


def test_up_to_twenty_rows_are_paired_by_their_values_and_more_by_their_order(project):
    counts = {"V20": 20, "V21": 21}
    before = " ".join(f"{vin},{vin}-S{n},M{n}," for vin, count in counts.items() for n in range(1, count + 1))
    backwards = " ".join(f"{vin},,M{n}," for vin, count in counts.items() for n in range(count, 0, -1))
    after(project.define({"a": {"optional": ["von"]}}, fields=STICKY), before, backwards)
    assert project.values(2, "model", "von") == [("M20", "V20-S20"), ("M21", "V21-S1")]


def test_an_empty_cell_is_no_value_in_common(project):
    project.define(fields=STICKY)
    after(project, "V1,S1,,, V1,S2,Mesa,red,GT", "V1,,Mesa,,", header="vin,von,model,color,trim")
    assert project.values(2, "von") == [("S2",)]


def test_of_rows_that_fit_equally_well_the_one_that_came_first_goes_on(project):
    project.define(fields=STICKY)
    after(project, f"V1,S1,{date(0)} V1,S2,{date(1)}", "V1,,", header="vin,von,last_seen")
    assert project.values(2, "von") == [("S1",)]


def test_a_row_goes_on_in_the_one_that_stays_and_not_in_one_that_leaves_beside_it(project):
    project.define({"a": SOLD}, fields=STICKY)
    after(project, "V1,S1,Mesa,red", "V1,,Mesa,sold V1,,Mesa,blue")
    assert project.values(2, "von", "color") == [("S1", "blue")]


def test_a_row_without_a_vin_goes_on_in_one_that_has_none_either(project):
    send(project, ",S1,Mesa,red", "V1,S1,Brio,blue V2,S1,Alto,grey ,S1,Vela,green")
    project.run(1, 2)
    assert project.ids(2)[None] == project.ids(1)[None]


def test_a_row_that_replaces_two_takes_after_the_older(project):
    project.define(merge={"match_on": [["vin"], ["von"], ["plate"]]}, fields={"plate": {"sticky": True}})
    after(project, ",S1,P1", ",S1,P1 V1,,P2", "V1,S1,", header="vin,von,plate")
    assert project.values(3, "plate", "first_seen") == [("P1", date(1))]


def test_a_row_that_has_left_does_not_come_back_in_one_that_another_goes_on_in(project):
    project.define({"a": SOLD})
    after(project, ",S1,Mesa,red", ",S1,Mesa,sold V2,S2,Brio,blue", "V2,S1,Brio,blue")
    assert project.values(3, "vin", "first_seen") == [("V2", date(2))]


@pytest.mark.parametrize(
    ("source", "tier"),
    [({"unique": True}, {}), ({}, {"unless": "a.name <> b.name"})],
    ids=["a unique source", "a veto"],
)
def test_a_stranger_under_the_same_key_has_a_first_seen_of_his_own(project, source, tier):
    project.define({"a": source}, {"match_on": [{"fields": ["phone"]} | tier]})
    after(project, "555,Ann", "555,Bob 555,Ann", header="phone,name")
    assert project.values(2, "name", "first_seen") == [("Ann", date(1)), ("Bob", date(2))]


def test_strangers_under_one_key_who_were_forgotten_return_as_themselves_in_any_order(project):
    project.define({"a": {"unique": True, "forget_after": 0}}, {"match_on": [["phone"]]})
    ann, bob = "555,Ann,Oslo", "555,Bob,Hamar"
    after(project, ann, f"{ann} {bob}", "777,Cy,Bergen", f"{bob} {ann}", header="phone,name,city")
    assert project.values(4, "name", "first_seen") == [("Ann", date(1)), ("Bob", date(2))]


def test_a_providers_row_replaces_only_that_providers_rows(project):
    project.define({"a": {"source_column": "lot"}})
    after(project, "V1,,north V1,,south", "V1,S1,south", header="vin,von,lot")
    assert project.values(2, "source", "last_seen", table="clusters") == [("north", date(1)), ("south", date(2))]


def test_a_new_rows_id_does_not_depend_on_a_twin_that_is_filtered_out(project):
    project.define({"a": SOLD})
    ids = []
    for store, twin in [("with", "V2,,Brio,sold"), ("without", "")]:
        project.store_location = project.folder / store
        after(project, "V1,,Mesa,red", f"{twin} V2,,Brio,blue")
        ids.append(project.ids(2))
    assert ids[0] == ids[1]
