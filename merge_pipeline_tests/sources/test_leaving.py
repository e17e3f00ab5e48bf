"""Rows that leave and return, feeds of changes, refused snapshots, and keys that move."""

import dagster as dg
import pytest
import sqlalchemy as sa

from merge_pipeline import MergeError, build_definitions
from merge_pipeline_tests.helpers import merge
from merge_pipeline_tests.project import date

CHANGES = {"mode": "changes", "id": "contact", "modified_at": "updated", "deleted_when": "gone"}
HEADER = "contact,vin,von,updated,gone"
NOT_NEGATIVE = {"a": [{"range": {"field": "price", "min": 0}, "blocking": True}]}


def warnings(manifest):
    return {check.name: check.message for check in manifest.failed_checks()}


@pytest.fixture
def crm(project):
    return project.define({"a": CHANGES}, fields={"updated": "integer"})


def test_changes_say_what_vanished_and_returned(project):
    project.define({"a": {"filter": {"price": {"not_in": ["void"]}}}, "b": {}})
    project.feed("a", 1, "V1,O1,1", "V2,O2,2", "V3,O3,3", "V4,O4,4")
    project.feed("b", 1, "V2,,")
    project.feed("a", 2, "V3,O3,void", "V4,O4,4")
    project.feed("b", 3, "V4,,")
    project.feed("a", 4, "V1,O1,9", "V3,O3,3", "V4,O4,4")
    project.run(4, 3, 2, 1)
    assert [project.values(day, "vin", "von", "change", "fields", table="changes") for day in (2, 3, 4)] == [
        [("V1", "O1", "vanished", []), ("V3", "O3", "removed", [])],
        [("V2", "O2", "vanished", [])],
        [("V1", "O1", "returned", ["price"]), ("V3", "O3", "returned", [])],
    ]
    assert project.ids(4) == project.ids(1)


@pytest.mark.parametrize("flag", ["true", "TRUE", "Yes", "1"])
def test_a_deletion_counts_however_its_flag_is_spelled(crm, flag):
    crm.feed("a", 1, "1,V1,,1,no", "2,V2,,1,", header=HEADER)
    crm.feed("a", 2, f"1,,,2,{flag}", header=HEADER)
    crm.run(2)
    assert crm.values(2, "vin", "last_seen") == [("V2", date(2))]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("1,V1,,2,X", r"csv:2: gone is 'X', which is neither true nor false"),
        (",V1,,2,", "csv:2: has no usable contact"),
    ],
)
def test_a_change_that_cannot_be_applied_is_refused(crm, row, message):
    crm.feed("a", 1, row, header=HEADER)
    with pytest.raises(MergeError, match=message):
        crm.run(1)


def test_versions_are_not_ordered_as_text(project):
    project.define({"a": CHANGES}).feed("a", 1, "1,V1,,10,", "1,V1,,9,", header=HEADER)
    with pytest.raises(MergeError, match="'updated' is the source's modified_at, but its type was never declared"):
        project.run(1)


def test_an_old_version_does_not_undo_a_deletion_that_came_first(crm):
    crm.feed("a", 1, "1,,,5,true", "2,V2,,1,", header=HEADER)
    crm.feed("a", 2, "1,V1,,4,", "3,,,,true", header=HEADER)
    crm.feed("a", 3, header=HEADER)
    crm.feed("a", 4, "1,V1,,6,", "2,,,,true", header=HEADER)
    assert warnings(crm.run(4, 2, 3)) == {}
    assert crm.values(3, "vin") == [("V2",)]
    assert crm.values(4, "vin", "first_seen") == [("V1", date(4))]


def test_a_feed_of_changes_loses_no_row_to_forget_after(project):
    project.define({"a": CHANGES | {"forget_after": 0}, "b": {}}, fields={"updated": "integer"})
    project.feed("a", 1, "1,V1,,1,", header=HEADER)
    project.feed("b", 1, "V9,,")
    project.feed("a", 3, header=HEADER)
    project.run(1, 2, 3)
    assert [len(project.table(day)) for day in (1, 2, 3)] == [2, 1, 2]
    assert project.ids(3) == project.ids(1)


def test_a_query_of_changes(project, database):
    with database.begin() as connection:
        connection.execute(sa.text("create table log (contact int, vin text, updated int, gone boolean, day date)"))
        rows = "(1, 'V1', 1, false, '2026-03-01'), (2, 'V2', 1, false, '2026-03-01'), (1, null, 2, true, '2026-03-03')"
        connection.execute(sa.text(f"insert into log values {rows}"))
    query = "select contact, vin, updated, gone from log where day = :date"
    project.define({"a": CHANGES | {"path": None, "url": "${TEST_DATABASE}", "query": query}}, {"match_on": [["vin"]]})
    project.run(3, 2)
    assert project.values(2, "vin", "last_seen") == [("V1", date(2)), ("V2", date(2))]
    assert project.values(3, "vin") == [("V2",)]


def test_frames_lose_their_deleted_rows_and_old_versions():
    rows = [(1, "V1", 2, False), (1, "V0", 1, False), (2, "V2", 1, False), (2, None, 2, True)]
    spec = {"sources": [{"name": "a"} | CHANGES], "merge": {"match_on": [["vin"]]}}
    frame = [dict(zip(["contact", "vin", "updated", "gone"], row, strict=True)) for row in rows]
    assert merge(spec, a=frame).golden["vin"].tolist() == ["V1"]


def test_a_refused_file_of_changes_stops_later_days_even_once_it_is_gone(crm):
    crm.feed("a", 1, "1,V1,,1,", header=HEADER)
    broken = crm.feed("a", 2, "1,,,2,true,and,more", header=HEADER)
    for _ in range(2):
        with pytest.raises(
            MergeError, match=r"sent for 2026-03-02 were refused(.|\n)*withdraw SPEC a --date 2026-03-02"
        ):
            crm.run(3)
        broken.unlink(missing_ok=True)
    crm.cli("withdraw", "a", "--date", date(2))
    assert crm.run(3).golden_rows == 1


def test_later_days_warn_of_a_refused_snapshot_and_its_own_day_shows_as_failed(project):
    project.define(fields={"price": "integer"}, checks=NOT_NEGATIVE, end_date="2026-03-03")
    for day, price in enumerate([1, -1, 3], 1):
        project.feed("a", day, f"V{day},,{price}")
    [message] = warnings(project.run(3)).values()
    assert "without the refused snapshot of 2026-03-02" in message
    assert "price is outside the range" in message
    assert "2026-03-02  failed" in project.cli("status").stdout

    project.define(fields={"price": "integer"}, end_date="2026-03-03")
    (project.folder / "a" / "2026-03-02.csv").unlink()
    assert warnings(project.run(3)) == {}
    assert len(project.table(3)) == 3


def test_a_refused_version_leaves_the_sound_one_in_force(project):
    project.define(fields={"price": "integer"}, checks=NOT_NEGATIVE).feed("a", 1, "V1,,1")
    project.run(1)
    project.feed("a", 1, "V1,,-1")
    with pytest.raises(MergeError, match="price"):
        project.run(1)
    assert "no_snapshot_left_out" in warnings(project.run(2))
    assert project.values(2, "price") == [(1,)]


def test_a_snapshot_is_compared_with_the_last_that_was_accepted(project):
    project.define(checks={"a": [{"row_change": 0.3, "blocking": True}]})
    for day, count in enumerate([10, 2, 2, 9], 1):
        project.feed("a", day, *(f"V{n},,{day}" for n in range(count)))
    project.run(4)
    with pytest.raises(MergeError, match="2 rows, against 10 on 2026-03-01"):
        project.run(3)


@pytest.mark.parametrize("row", ["V1,,-1", "V1,,1,ragged"])
def test_a_refused_source_is_not_materialized(project, row):
    project.define(fields={"price": "integer"}, checks=NOT_NEGATIVE).feed("a", 1, row)
    job = build_definitions(project.spec_file, project.store_location).resolve_job_def("cars_daily")
    result = job.execute_in_process(partition_key="2026-03-01", raise_on_error=False)
    assert (result.success, result.get_asset_materialization_events()) == (False, [])
    failed = [one.asset_check_key for one in result.get_asset_check_evaluations() if not one.passed]
    assert failed == [dg.AssetCheckKey(dg.AssetKey(["cars", "a"]), "range_price")] * (row == "V1,,-1")


def test_a_key_moves_after_days_with_no_holder_and_can_move_back(project):
    project.define("ab")
    project.feed("a", 1, "V1,S7,")
    project.feed("b", 1, ",S7,old price")
    project.feed("a", 2, "V1,,")
    project.feed("a", 3, "V1,,", "V2,S7,")
    project.feed("a", 5, "V1,S7,", "V2,S7x,")
    project.feed("b", 5, ",S7,new price")
    project.run(3, 5, 34, 35)
    assert ("V2", None) in project.values(3, "vin", "price")
    assert project.values(5, "vin", "price") == [("V1", "new price"), ("V2", None)]
    assert [project.values(day, "kind", table="review") for day in (34, 35)] == [[("key_moved",)], []]


def test_two_sources_that_see_one_move_on_different_days_make_it_once(project):
    project.define("abc")
    for source, day, row in [
        ("a", 1, "V1,S7,"),
        ("b", 1, "V1,S7,"),
        ("a", 2, "V2,S7,"),
        ("c", 3, ",S7,9"),
        ("b", 4, "V2,S7,"),
    ]:
        project.feed(source, day, row)
    project.run(4)
    assert project.values(4, "vin", "price") == [("V1", None), ("V2", "9")]


def test_a_move_in_one_tier_leaves_the_same_field_alone_in_another(project):
    project.define("ab", {"match_on": [["vin"], ["dealer", "stock"], ["stock", "year"]]})
    header = "vin,dealer,stock,year,price"
    project.feed("a", 1, "V1,D1,S7,2020,", header=header)
    project.feed("a", 2, "V2,D1,S7,2026,", header=header)
    project.feed("b", 2, ",D1,S7,,2", ",,S7,2020,1", header=header)
    project.run(2)
    assert project.values(2, "vin", "price") == [("V1", "1"), ("V2", "2")]


@pytest.mark.parametrize("order", [(1, 2, 3, 4), (4, 3, 2, 1), (4, 1, 3, 2)])
def test_an_id_stays_with_its_vin_after_that_row_is_deleted(project, order):
    project.define({"ads": {}, "lot": {"deleted_when": {"price": ["sold"]}}})
    project.feed("ads", 1, ",S7,")
    project.feed("lot", 1, "V1,S7,1")
    project.feed("lot", 2, "V1,S7,sold")
    project.feed("ads", 3, "V2,S7,")
    project.feed("lot", 4, "V1,S9,1")
    project.run(*order)
    assert project.ids(1)["V1"] == project.ids(2)[None] == project.ids(4)["V1"] != project.ids(3)["V2"]


def test_a_row_that_left_before_the_rest_of_its_entity_returns_with_the_id(project):
    project.define({"a": {"forget_after": 1}, "b": {"deleted_when": {"price": ["sold"]}}})
    project.feed("a", 1, ",S7,")
    for day, price in [(1, "1"), (2, "sold"), (5, "1")]:
        project.feed("b", day, f",S7,{price}", "V9,,")
    project.run(4, 5, 1)
    assert (len(project.table(4)), project.ids(5)) == (1, project.ids(1))


def test_a_file_that_is_sent_again_with_another_car_does_not_pass_on_the_id(project):
    project.feed("a", 1, "V1,S7,100")
    first = project.run(1) and project.ids(1)
    project.feed("a", 1, "V2,S7,900")
    project.run(1)
    assert project.ids(1)["V2"] != first["V1"]


def test_a_plain_date_loses_to_no_time_of_day():
    spec = {"merge": {"match_on": [["k"]], "column_selection": {"new": ["latest"], "old": ["earliest"]}}}
    times = {"a": "2026-03-10 09:00", "b": "2026-03-10", "c": "2026-03-10 17:00"}
    sources = {name: [{"k": 1, "new": name, "old": name, "last_seen": time}] for name, time in times.items()}
    assert merge(spec, **sources).golden[["new", "old"]].values.tolist() == [["b", "a"]]


def test_invisible_characters_hide_no_placeholder_and_spoil_no_vin():
    spec = {"fields": {"vin": "vin"}, "merge": {"match_on": [["vin"], ["tag"]]}}
    rows = [{"vin": "\u202a1ZZMP4AB7TD100111"}, {"vin": "1ZZMP4AB7TD100111"}, *[{"tag": "N/A\u200b", "n": 1}] * 2]
    assert len(merge(spec, a=rows).golden) == 3


def test_a_source_id_is_case_sensitive_unless_the_spec_says_otherwise():
    spec = {"sources": [{"name": "a", "id": "k"}], "merge": {"match_on": [["k"]]}}
    rows = [{"k": "aB"}, {"k": "ab"}]
    assert len(merge(spec | {"fields": {"k": {"case_sensitive": False}}}, a=rows).golden) == 1


def test_a_key_that_is_corrected_or_dropped_after_empty_files_is_still_the_same_row(project):
    header = "vin,von,price,model"
    project.define(merge={"column_selection": {"price": ["sum"]}}, fields={"price": "integer"})
    project.feed("a", 1, "V1,O1,10,Mesa", "V2,O2,20,Brio", header=header)
    project.feed("a", 2, header=header)
    project.feed("a", 3, header=header)
    project.feed("a", 4, ",O1,10,Mesa", "V22,O2,20,Brio", header=header)
    project.run(1, 4)
    assert project.values(4, "vin", "price") == [("V1", 10), ("V22", 20)]
    assert project.ids(4, "von") == project.ids(1, "von")
