"""A row's first_seen and last_seen, and when it is forgotten."""

from merge_pipeline_tests.helpers import merge
from merge_pipeline_tests.project import date
from merge_pipeline_tests.sources.stories import after, send

DATED = "vin,von,last_seen"
LATEST_PRICE = {"column_selection": {"price": ["latest"]}}


def test_a_rows_own_date_counts_but_is_never_later_than_its_snapshots(project):
    after(project, None, f"V1,,{date(1)} V2,, V3,,{date(9)}", header=DATED)
    assert project.values(2, "vin", "last_seen") == [("V1", date(1)), ("V2", date(2)), ("V3", date(2))]


def test_a_time_after_the_snapshots_date_does_not_make_a_row_the_latest(project):
    project.define("ab", LATEST_PRICE)
    project.feed("a", 1, "V1,,1,2026-03-01 09:00", header="vin,von,price,last_seen")
    project.feed("b", 1, "V1,,2,2026-03-09 17:00", header="vin,von,price,last_seen")
    project.run(1)
    assert project.values(1, "price") == [("1",)]


def test_a_row_that_a_feed_of_changes_does_not_mention_is_as_fresh_as_any_of_that_day(project):
    project.define({"a": {"mode": "changes", "id": "vin"}, "b": {}}, LATEST_PRICE)
    send(project, "V1,,1,2026-03-01T09:00", "", header="vin,von,price,last_seen")
    send(project, None, "V1,,2,2026-03-02T17:00", header="vin,von,price,last_seen", source="b")
    project.run(2)
    assert project.values(2, "price") == [("1",)]


def test_first_seen_goes_back_if_a_later_snapshot_dates_the_row_earlier(project):
    after(project, None, "V1,S1, V2,S2,", f"V1,S1,{date(1)} V2,S9,{date(1)}", header=DATED)
    assert project.values(3, "vin", "first_seen") == [("V1", date(1)), ("V2", date(1))]


def test_forget_after_counts_from_a_rows_own_date_and_spares_the_rows_of_the_days_file(project):
    project.define({"a": {"forget_after": 2}})
    after(project, None, None, f"V0,,{date(0)} V1,,{date(1)} V2,,{date(2)} V3,,", header=DATED)
    project.run(4)
    assert [sorted(project.ids(day)) for day in (3, 4)] == [["V0", "V1", "V2", "V3"], ["V2", "V3"]]


def test_a_merge_for_a_past_date_has_the_rows_up_to_that_date_and_those_without_one():
    rows = [{"k": "that day", "last_seen": date(2)}, {"k": "later", "last_seen": date(3)}, {"k": "undated"}]
    golden = merge({"merge": {"match_on": [["k"]]}}, date(2), a=rows).golden
    assert dict(zip(golden["k"], golden["last_seen"], strict=True)) == {"that day": date(2), "undated": date(2)}


def test_a_static_list_dates_from_the_start_and_is_fresh_on_any_day(project):
    project.define({"a": {"path": "list.csv", "static": True}}).write("list.csv", "vin,von\nV1,S1\n")
    project.run(3)
    assert project.values(3, "first_seen", "last_seen") == [(date(1), date(3))]
