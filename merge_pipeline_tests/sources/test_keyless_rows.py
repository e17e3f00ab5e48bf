"""Rows without a key, where several could be taken for one another."""

from merge_pipeline_tests.project import date
from merge_pipeline_tests.sources.stories import after

HEADER = "code,name,street,zip,phone"
PINE, ELM, ASH = ",Pine,Oak,60630,101", ",Elm,Mill,60612,102", ",Ash,Quay,60699,103"


def going_on(project, *days, header=HEADER, shown="name", **source):
    """The rows of the last day that were first seen before it."""
    project.define({"a": source}, {"match_on": [["code"]]})
    last = after(project, *days, header=header)
    return sorted(row[shown] for row in project.table(last) if row["first_seen"] < date(last))


def test_a_row_goes_on_in_the_twin_that_stays_and_not_in_one_that_is_filtered_out(project):
    days = (f"{PINE},", f"{PINE},{date(1)} {PINE},")
    recent = f"coalesce(last_seen > date '{date(1)}', true)"
    assert going_on(project, *days, header=f"{HEADER},last_seen", filter=recent) == ["Pine"]


def test_of_two_twins_the_older_goes_on(project):
    project.define(merge={"match_on": [["code"]]})
    after(project, f"{PINE},", f"{PINE},{date(1)} {PINE},", f"{PINE},", header=f"{HEADER},last_seen")
    assert project.values(3, "first_seen") == [(date(1),)]


def test_a_row_that_is_filtered_out_is_no_rival_to_an_edit(project):
    days = (f"{ELM} {PINE}", f"{ELM} ,Fir,Oak,60630,101 ,Pine,Oak-Ave,60630,101")
    assert going_on(project, *days, filter={"name": {"not_in": ["Fir"]}}) == ["Elm", "Pine"]


def test_a_carried_row_that_is_no_longer_sent_does_not_make_a_value_common(project):
    days = (f"{PINE} K1{PINE}", PINE, ",Pine,Oak-Ave,60630,101")
    assert going_on(project, *days, shown="street") == ["Oak", "Oak-Ave"]


def test_a_field_that_changes_in_just_half_of_the_rows_still_counts(project):
    before = f"{PINE},1 {ELM},2"
    assert going_on(project, before, f",Pine,Oak-Ave,60630,101,9 {ELM},2", header=f"{HEADER},staff") == ["Elm"]


def test_two_values_beside_a_daily_stamp_are_too_few_to_follow_a_row(project):
    days = (" ".join(f"{row},day{day}" for row in [PINE, ELM, ",Ash,Quay,,"]) for day in (1, 2))
    assert going_on(project, *days, header=f"{HEADER},exported") == ["Elm", "Pine"]


def test_a_row_goes_on_only_in_a_row_of_its_own_provider(project):
    before = f"{PINE},north {ELM},north"
    today = ",Pine,Oak-Ave,60630,101,north ,Elm,Mill,60612,102,south"
    assert going_on(project, before, today, header=f"{HEADER},lot", source_column="lot") == ["Pine"]


def test_the_name_of_the_provider_is_no_value_in_common(project):
    days = (",Pine,Oak,,101,north", ",Pine,Oak-Ave,,101,north")
    assert going_on(project, *days, header=f"{HEADER},lot", source_column="lot") == []


def test_a_row_number_that_starts_at_zero_does_not_tell_a_row(project):
    days = (" ".join(f",{n},school,open,{day}{n}" for n in range(3)) for day in "ab")
    assert going_on(project, *days, header="code,number,kind,status,name") == []


def test_a_row_does_not_go_on_in_one_that_a_key_has_claimed(project):
    project.define(merge={"match_on": [["code"]]})
    after(project, PINE, f"{PINE} K1{ELM}", f"K1{PINE} K1{ELM}", header=HEADER)
    assert project.values(3, "code", "first_seen") == [("K1", date(2))]
