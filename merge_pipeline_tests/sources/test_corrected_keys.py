"""When a new row replaces a carried one although only a lower key agrees, and which keys it then keeps."""

from merge_pipeline_tests.project import date
from merge_pipeline_tests.sources.stories import after, listed

THREE_TIERS = {"match_on": [["vin"], ["von"], ["plate"]]}


def test_rows_are_alike_if_two_or_more_values_differ_only_in_case_spacing_and_punctuation(project):
    pairs = {
        "spelling": ("Mesa GT,red,", "mesa-gt.,RED,"),
        "composition": ("Coup\u00e9,red,", "Coupe\u0301,red,"),
        "a dash for nothing": ("Mesa,red,", "Mesa,red,-"),
        "one value": ("Mesa,,", "Mesa,,"),
        "one more value": ("Mesa,red,", "Mesa,red,GT"),
        "other columns": ("Mesa,red,", "red,Mesa,"),
        "a symbol": ("Mesa,red,S", "Mesa,red,S+"),
    }
    for day in (1, 2):
        rows = [f"day{day} {name},{name},{pair[day - 1]}" for name, pair in pairs.items()]
        project.feed("a", day, *rows, header="vin,von,model,color,trim")
    project.run(2)
    corrected = {row["von"] for row in project.table(2) if (row["first_seen"], row["last_seen"]) == (date(1), date(2))}
    assert corrected == {"spelling", "composition", "a dash for nothing"}


def test_a_constant_and_the_name_of_the_provider_do_not_make_rows_alike(project):
    project.define({"a": {"constants": {"country": "NO"}, "source_column": "lot"}})
    after(project, "V12,S1,Mesa,north", "V21,S1,Mesa,north", header="vin,von,model,lot")
    assert project.values(2, "vin") == [("V12",), ("V21",)]


def test_a_row_that_the_previous_snapshot_lacked_is_not_corrected(project):
    after(project, "V12,S1,Mesa,red V34,S2,Brio,blue", "V34,S2,Brio,blue", "V21,S1,Mesa,red V43,S2,Brio,blue")
    assert project.values(3, "vin") == [("V12",), ("V21",), ("V43",)]


def test_a_row_can_be_corrected_only_if_it_was_not_yet_forgotten_yesterday(project):
    project.define({"a": {"forget_after": 2}})
    project.feed("a", 2, f"V12,S1,Mesa,red,{date(1)}", "V34,S2,Brio,blue,", header="vin,von,model,color,last_seen")
    project.feed("a", 5, "V21,S1,Mesa,red,", "V43,S2,Brio,blue,", header="vin,von,model,color,last_seen")
    project.run(5)
    assert project.values(5, "vin", "first_seen") == [("V21", date(5)), ("V43", date(2))]


def test_a_row_of_yesterdays_file_can_be_corrected_however_old_its_own_date(project):
    project.define({"a": {"forget_after": 0}})
    after(project, f"V12,S1,Mesa,red,{date(0)}", "V21,S1,Mesa,red,", header="vin,von,model,color,last_seen")
    assert project.values(2, "vin", "first_seen") == [("V21", date(0))]


def test_nothing_is_corrected_if_two_old_or_two_new_rows_are_left_with_the_key(project):
    before = "V1,S1,Mesa,red V2,S1,Alto,grey V3,S2,Brio,blue"
    after(project, before, "V4,S1,Mesa,red V5,S2,Brio,blue V6,S2,Vela,green")
    assert project.values(2, "vin") == [(f"V{n}",) for n in range(1, 7)]


def test_a_row_that_goes_on_under_its_own_key_does_not_stand_in_the_way_of_a_correction(project):
    after(project, "V1,S1,Alto,grey V23,S1,Mesa,red", "V1,S1,Alto,grey V32,S1,Mesa,red")
    assert project.values(2, "vin", "first_seen") == [("V1", date(1)), ("V32", date(1))]


def test_a_row_with_an_id_is_replaced_only_by_that_id(project):
    project.define({"a": {"id": "k"}})
    after(project, "1,V12,S1,Mesa,red", "2,V21,S1,Mesa,red", header="k,vin,von,model,color")
    assert project.values(2, "k", "vin") == [("1", "V12"), ("2", "V21")]


def test_review_says_what_each_corrected_key_was_and_passes_over_one_that_is_gained_or_dropped(project):
    project.define(merge=THREE_TIERS)
    before = "V12,S1,,Mesa,red ,S23,P2,Brio,blue V3,S3,,Alto,grey ,S4,P4,Vela,green"
    today = "V21,S1,,Mesa,red ,S32,P2,Brio,blue ,S3,,Alto,grey V4,,P4,Vela,green"
    after(project, before, today, header="vin,von,plate,model,color")
    assert listed(project, 2, "key_corrected") == [
        ["vin=V21, von=S1 (was vin=V12, von=S1)"],
        ["von=S32, plate=P2 (was von=S23, plate=P2)"],
    ]
    assert project.values(2, "vin", "von") == [("V21", "S1"), ("V3", "S3"), ("V4", "S4"), (None, "S32")]


def test_a_lower_key_that_is_left_empty_is_kept_only_if_it_is_sticky(project):
    project.define(merge=THREE_TIERS, fields={"von": {"sticky": True}})
    after(project, "V1,S1,P1 V2,S2,P2", "V1,, V2,S9,", "V1,, V2,,", header="vin,von,plate")
    assert project.values(3, "vin", "von", "plate") == [("V1", "S1", None), ("V2", "S9", None)]


def test_a_sticky_higher_key_is_kept_by_a_row_that_is_not_alike_unless_another_higher_key_differs(project):
    project.define(merge=THREE_TIERS, fields={"vin": {"sticky": True}})
    after(project, "V1,,P1,Mesa V2,S2,P2,Brio", ",,P1,Alto ,S9,P2,Vela", header="vin,von,plate,model")
    assert project.values(2, "vin", "model") == [("V1", "Alto"), ("V2", "Brio"), (None, "Vela")]


def test_a_key_that_was_corrected_away_is_new_when_it_comes_again(project):
    after(project, "V12,S1,Mesa,red", "V12,S2,Mesa,red", "V21,S2,Mesa,red", "V21,S2,Mesa,red V12,S7,Brio,blue")
    assert project.values(4, "vin", "first_seen") == [("V12", date(4)), ("V21", date(1))]
