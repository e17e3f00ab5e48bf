"""Snapshots, and carrying rows from one day to the next."""

import datetime as dt
import random

import duckdb
import pandas as pd
import pytest

from merge_pipeline import MergeError
from merge_pipeline.spec import Spec
from merge_pipeline_tests import model
from merge_pipeline_tests.helpers import one_in
from merge_pipeline_tests.project import date


@pytest.fixture
def set_today(monkeypatch):
    return lambda day: monkeypatch.setattr(Spec, "today", lambda self: date(day))


def test_rows_are_carried_and_go_stale(project):
    project.define(merge={"coalesce": {"evict_stale": ["price"]}})
    project.feed("a", -1, "V1,,1", "V2,,2")
    project.feed("a", 2, "V1,,3")
    manifest = project.run(2, 3)
    assert project.values(2, "vin", "price", "first_seen", "last_seen") == [
        ("V1", "3", date(-1), date(2)),
        ("V2", None, date(-1), date(-1)),
    ]
    assert project.values(3, "price") == [(None,), (None,)]
    assert [check.name for check in manifest.all_checks() if not check.passed] == ["file_arrived"]


def test_a_corrected_key_replaces_the_row_and_is_reviewed(project):
    project.feed("a", 1, "V1,O1,3,Mesa", "V2,O2,4,Brio", header="vin,von,price,model")
    project.feed("a", 2, "V9,O1,3,MESA", ",O2,4,Brio", header="vin,von,price,model")
    project.run(1, 2, 3)
    assert project.values(2, "vin", "von", "price") == [("V2", "O2", "4"), ("V9", "O1", "3")]
    assert project.ids(2, "von") == project.ids(1, "von")
    assert project.values(2, "kind", "keys", table="review") == [
        ("key_corrected", ["vin=V9, von=O1 (was vin=V1, von=O1)"])
    ]
    assert project.table(3, "review") == []


def test_an_id_alone_replaces(project):
    project.define({"a": {"id": "Row Id"}})
    project.feed("a", 1, "r1,V1,", "r2,V2,", header="Row Id,vin,von")
    project.feed("a", 2, "r1,V7,", "r3,V2,", header="Row Id,vin,von")
    project.run(2)
    assert project.values(2, "vin", "first_seen") == [("V2", date(1)), ("V7", date(1))]
    assert len(project.table(2, "clusters")) == 3


def test_a_sticky_key_outlasts_its_snapshot(project):
    project.define("ab", fields={"von": {"sticky": True}})
    project.feed("a", 1, "V1,O1,")
    project.feed("a", 2, "V1,,")
    project.feed("a", 3, "V1,,")
    project.feed("b", 3, ",O1,5")
    project.run(3)
    assert project.values(3, "vin", "von", "price") == [("V1", "O1", "5")]


def test_last_seen_is_no_later_than_the_snapshot(project):
    project.define({"a": {"last_seen": "Seen"}})
    project.feed("a", 5, "V1,,2026-03-09", "V2,,2026-03-02", "V3,,", ",,2026-03-02", header="vin,von,Seen")
    project.run(5)
    assert project.values(5, "last_seen") == [(date(2),), (date(5),), (date(5),)]


@pytest.mark.parametrize("seed", one_in(2, range(30)))
def test_carrying_agrees_with_the_model(project, seed):
    rng, tiers = random.Random(seed), [["vin"], ["von"], ["tag"]]
    forget_after = rng.choice([None, None, 0, 2])
    project.define({"a": {"forget_after": forget_after}}, {"match_on": tiers})
    state, previous = [], None
    for day in sorted({*rng.sample(range(1, 7), 4), 7}):
        rows = [
            {key: f"{key}{rng.randrange(6)}" if rng.random() < 0.6 else None for [key] in tiers}
            for _ in range(1, rng.randint(2, 8))
        ]
        for n, row in enumerate(rows):
            has_key = any(row.values())
            row |= {"model": rng.choice(["mesa", "MESA", "brio", None]), "note": "red" if has_key else f"{day}.{n}"}
        project.feed_records("a", day, rows, ["vin", "von", "tag", "model", "note"])
        state, previous = model.carry(state, rows, tiers, date(day), previous, forget_after=forget_after), date(day)
    project.run(7)
    state = [row for row in state if forget_after is None or (date(7) - row["last_seen"]).days <= forget_after]
    carried = {f"{row['last_seen'].day}.{row['row']}": row["first_seen"] for row in project.table(7, "clusters")}
    assert carried == {row["place"]: row["first_seen"] for row in state}
    assert {row["vin"] for row in project.table(7)} - {None} == {row["vin"] for row in state} - {None}


def test_globs_and_date_formats(project):
    project.define({"a": {"path": "in [old]/{date:%Y/%m}/cars_{date:%Y%m%d}_*.csv"}})
    east = project.write("in [old]/2026/03/cars_20260301_east.csv", "vin,von\nV1,\n")
    project.write("in [old]/2026/03/cars_20260301_west.csv", "VON,VIN\n,V2\n")
    project.write("in [old]/2026/03/cars_20260302_west.csv", "vin,von\nV3,\n")
    project.run(1)
    east.unlink()
    project.run(1)
    assert project.values(1, "vin") == [("V1",), ("V2",)]
    assert project.values(1, "row", table="clusters") == [(1,), (1,)]


def test_a_day_without_any_row_says_which_paths_it_tried(project):
    with pytest.raises(MergeError, match=r"no source has any row.*a/2026-03-01.csv, b/2026-03-01.csv"):
        project.define("ab").run(1)


def test_a_required_file_fails_the_day(project):
    project.define({"a": {"required": True}}).feed("a", 1, "V1,,")
    with pytest.raises(MergeError, match=r"No file at a/2026-03-02\.csv"):
        project.run(2)


def test_a_live_source_is_the_snapshot_of_the_day_it_is_read(project, set_today):
    project.define({"a": {}, "live": {"path": "live.csv"}}).feed("a", 1, "V1,,")
    for day in (3, 4):
        set_today(day)
        project.write("live.csv", f"vin,price\nV1,{day}\n")
        project.run(day)
    project.write("live.csv", "vin,price\nV1,9\n")
    set_today(9)
    project.run(2, 3, 4, 5)
    assert [project.values(day, "price") for day in (2, 3, 4, 5)] == [[(None,)], [("3",)], [("4",)], [("4",)]]


def test_the_schedules_day_for_a_live_source(project, set_today):
    project.define({"live": {"path": "live.csv"}}, schedule={"days_back": 1}).write("live.csv", "vin,von\nV1,\n")
    set_today(4)
    project.run(3)
    assert project.values(3, "last_seen") == [(date(3),)]


def test_a_live_source_before_its_first_snapshot(project):
    project.define({"dated": {"path": "dated.parquet"}, "list": {"path": "list.csv", "static": True}})
    pd.DataFrame({"vin": ["V1", "V2"], "last_seen": [date(1), date(3)]}).to_parquet(project.folder / "dated.parquet")
    project.write("list.csv", "vin,von\nV3,\n")
    project.run(2, 3)
    assert project.values(2, "vin", "last_seen") == [("V1", date(1)), ("V3", date(2))]
    assert project.ids(3).items() > project.ids(2).items()


def test_the_golden_folder_opens_without_us_and_rounds_nothing(project):
    project.define(fields={"price": "decimal"})
    project.feed("a", 1, "V1,,5")
    project.feed("a", 2, "V1,,5.125")
    project.run(1, 2)
    golden = project.store_location / "cars" / "golden"
    assert [path.name for path in golden.rglob("*") if path.is_file()] == ["data.parquet"] * 2
    found = duckdb.sql(f"select date, price::double from '{golden}/*/*.parquet' order by 1").fetchall()
    assert found == [(dt.date(2026, 3, 1), 5), (dt.date(2026, 3, 2), 5.125)]
    assert pd.read_parquet(golden)["price"].tolist() == [5, 5.125]


def test_a_field_called_date_does_not_clash_with_the_folder(project):
    project.feed("a", 1, "V1,,sometime", header="vin,von,Date")
    project.run(1)
    assert project.values(1, "date") == [("sometime",)]
    assert pd.read_parquet(project.store_location / "cars" / "golden")["date_"].tolist() == ["sometime"]


def test_another_time_zone_reads_the_files_again(project):
    project.define(fields={"price": "timestamp"}).feed("a", 1, "V1,,2026-03-01 12:00")
    project.run(1)
    project.define(fields={"price": "timestamp"}, timezone="Asia/Tokyo")
    assert f"{date(1)}  out of date" in project.cli("status").stdout
    project.run(1)
    assert str(project.values(1, "price")[0][0]) == "2026-03-01 03:00:00+00:00"
