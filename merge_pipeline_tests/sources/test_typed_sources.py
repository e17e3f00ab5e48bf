"""Every kind of column, and sources with nothing in them, through every command."""

import datetime as dt
import json
import uuid
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from merge_pipeline.cli.reading import TABLES
from merge_pipeline_tests.project import date

KEPT = {
    "small": pa.array([-3], pa.int8()),
    "huge": pa.array([2**64 - 1], pa.uint64()),
    "exact": pa.array([Decimal("1.50")], pa.decimal128(5, 2)),
    "flag": pa.array([False]),
    "day": pa.array([dt.date(1850, 1, 2)]),
    "moment": pa.array([dt.datetime(2026, 1, 2, 3, 4, 5)], pa.timestamp("s")),
    "zoned": pa.array([dt.datetime(2026, 1, 2, tzinfo=dt.UTC)], pa.timestamp("ns", "Europe/Oslo")),
    "category": pa.array(["x"]).dictionary_encode(),
    "nothing": pa.nulls(1),
}
AS_TEXT = {
    "clock": (pa.array([dt.time(3, 4)]), "03:04:00"),
    "span": (pa.array([dt.timedelta(hours=1)]), "1:00:00"),
    "bytes": (pa.array([b"\xff"]), "ff"),
    "listed": (pa.array([[1, 2]]), "[1, 2]"),
    "guid": (pa.array([uuid.UUID(int=1).bytes], pa.uuid()), str(uuid.UUID(int=1))),
}


@pytest.mark.parametrize("option", ["audit_preferred", "member_is_preferred"])
def test_typed_columns_keep_their_values(project, option):
    sources = {"a": {"path": "a/{date}.parquet"}, "b": {}, "c": {}}
    project.define(
        sources, {"options": [option, "audit_preferred"]}, publish={"url": "sqlite:///out.db", "table": "cars"}
    )
    columns = {"vin": ["V1"], "von": ["O1"]} | KEPT | {name: column for name, (column, _) in AS_TEXT.items()}
    for day in (1, 2):
        pq.write_table(pa.table(columns), project.write(f"a/{date(day)}.parquet", ""))
    project.write("b/2026-03-01.csv", "")
    project.feed("c", 1)
    project.feed("c", 2, "V2,,1")
    result = project.cli("run", "--date", date(1), "--to", date(2))
    assert result.stderr == ""

    row = next(row for row in project.table(2) if row["vin"] == "V1")
    assert {name: row[name] for name in KEPT} == {name: column[0].as_py() for name, column in KEPT.items()}
    assert {name: row[name] for name in AS_TEXT} == {name: text for name, (_, text) in AS_TEXT.items()}
    assert project.values(2, "change", table="changes") == [("added",)]
    assert (
        json.loads(project.cli("explain", "small=-3", "--history", "--json").stdout)[0]["fields"]["exact"]["value"]
        == "1.50"
    )
    assert "Nothing would change" in project.cli("plan").stdout
    for table, extension in zip(TABLES * 4, ["csv", "xlsx", "jsonl", "parquet"] * len(TABLES), strict=True):
        assert project.cli("export", "--table", table, "-o", project.folder / f"out.{extension}").stderr == ""
