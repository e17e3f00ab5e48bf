"""Files as people save them."""

import datetime as dt
import gzip
import io
import json
from decimal import Decimal

import fsspec
import pandas as pd
import pyarrow.parquet as pq
import pytest

from merge_pipeline import MergeError
from merge_pipeline.sources.reading.read import read_file
from merge_pipeline.spec import Source
from merge_pipeline_tests.helpers import DATA, needs_data
from merge_pipeline_tests.saving import parquet, workbook, zipped

CLEAN = "vin,von,price,built,color\nV1,007,1234.5,2026-01-13,Crème\nV2,12,7,2026-02-03,\n"
EXPECTED = [
    ("V1", "007", Decimal("1234.5"), dt.date(2026, 1, 13), "Crème"),
    ("V2", "12", 7, dt.date(2026, 2, 3), None),
]
HEADER = ["vin", "von", "price", "built", "color"]
RECORDS = [dict(zip(HEADER, row, strict=True)) for row in EXPECTED]
JSON = json.dumps([record | {"price": float(record["price"])} for record in RECORDS], default=str)
JSON_LINES = "\n\n".join(map(json.dumps, json.loads(JSON)))


def read(project, extension, content, **settings):
    source = {"path": f"a/{{date}}.{extension}"} | settings
    project.define({"a": source}, fields={"price": "decimal", "built": "date"})
    project.write(f"a/2026-03-01.{extension}", content)
    project.run(1)
    return project.values(1, *HEADER)


SAVED = {
    "semicolons and decimal commas": ("csv", CLEAN.replace(",", ";").replace("1234.5", "1.234,50 €")),
    "tabs": ("tsv", CLEAN.replace(",", "\t")),
    "a separator line": ("txt", "sep=|\n" + CLEAN.replace(",", "|")),
    "BOM and CRLF": ("csv", CLEAN.replace("\n", "\r\n").encode("utf-8-sig")),
    "CR": ("csv", CLEAN.replace("\n", "\r")),
    "an empty cell after each row": ("csv", CLEAN.replace("\n", ",\n").replace("color,", "color")),
    "an empty cell after the header": ("csv", CLEAN.replace("color", "color,")),
    "MySQL's NULL": ("csv", CLEAN.replace("02-03,", "02-03,\\N")),
    "UTF-16": ("csv", CLEAN.encode("utf-16")),
    "a title": ("csv", 'Cars, by price\n"VIN"\n\n' + CLEAN),
    "empty rows and columns": ("csv", CLEAN.replace("\n", ",\n\n,,,,,\n ,\n")),
    "other headers": ("csv", "Color, BUILT ,Price,VON,Vin\nCrème,13/01/2026,1234.5,007,V1\n,03/02/2026,7,12,V2"),
    "thousands": ("csv", CLEAN.replace("1234.5", '"$1,234.50"').replace("2026-01-13", "13 Jan 2026")),
    "a row of totals": ("csv", CLEAN + "Total,,1241.5,,\n"),
    "day numbers": ("csv", CLEAN.replace("2026-01-13", "46035").replace(",7,", ",\uff17,")),
    "two files joined": ("csv", CLEAN.replace("V2", CLEAN.partition("\n")[0] + "\nV2")),
    "gzip": ("csv.gz", gzip.compress(CLEAN.encode())),
    "zip": ("zip", zipped(one=CLEAN[: CLEAN.index("V2")], two="vin,von,price,built\nV2,12,7,2026-02-03")),
    "JSON": ("json", JSON),
    "wrapped JSON": ("json", f'{{"errors": [], "data": {{"cars": {JSON}}}}}'),
    "JSON Lines": ("jsonl.gz", gzip.compress(JSON_LINES.encode())),
    "Parquet": ("parquet", parquet(RECORDS)),
    "Excel": ("xlsx", workbook(Notes=[["About"]], Cars=[["Cars"], [], HEADER, *EXPECTED])),
    "Excel's numbers": (
        "xlsx",
        workbook(
            Cars=[HEADER, ["V1", (7, "000"), "1.234,5", "2026-01-13", "Crème"], ["V2", 12, 7, dt.date(2026, 2, 3)]]
        ),
    ),
}


@pytest.mark.parametrize("how", SAVED)
def test_a_saved_file_gives_the_clean_result(project, how):
    assert read(project, *SAVED[how]) == EXPECTED


@pytest.mark.parametrize(
    ("extension", "content", "settings"),
    [
        ("csv", CLEAN.encode("utf-16-le"), {"encoding": "utf-16-le"}),
        ("csv", CLEAN.encode("cp1252"), {"encoding": "cp1252"}),
        ("csv", CLEAN.replace("02-03,", "02-03"), {"ragged_rows": True}),
        ("csv", CLEAN.replace(",", "~"), {"separator": "~"}),
        ("csv", "vin,von,price,built,color\n" + CLEAN, {"header_row": 2}),
        (
            "csv",
            CLEAN.partition("\n")[2],
            {"header_row": "none", "columns": {f: f"column_{i}" for i, f in enumerate(HEADER, 1)}},
        ),
        ("csv", CLEAN + "\nPrinted today\n", {"footer_rows": 1}),
        ("tsv", CLEAN.replace(",", "\t").replace("\n", '\t"\n'), {"quotes": False}),
        ("dat", JSON, {"format": "json"}),
        ("json", f'{{"old": [{{}}], "new": {JSON}}}', {"records": "new"}),
        ("xlsx", workbook(Old=[HEADER], New=[HEADER, *EXPECTED]), {"sheet": "new"}),
    ],
    ids=lambda value: next(iter(value)) if isinstance(value, dict) else "",
)
def test_a_setting_settles_it(project, extension, content, settings):
    assert read(project, extension, content, **settings) == EXPECTED


BROKEN = {
    "csv:3: the header has 5 columns, but this row has 2": ("csv", CLEAN[: CLEAN.index(",7,")]),
    "csv:2: a quote is not closed": ("csv", CLEAN.replace("Crème", '"Crème')),
    "csv:1: the header 'vin' is repeated": ("csv", CLEAN.replace("color", "vin")),
    r"csv:4: column 'von': the key 1.23E\+15 has lost digits": ("csv", "\n" + CLEAN.replace(",12,", ",1.23E+15,")),
    r"xlsx:2: column 'von'.*lost digits": ("xlsx", workbook(Cars=[HEADER, ["V1", 1234567890123456789]])),
    "csv:2: column 'built': '03/04/2026' can be read in two ways.*date_format": ("csv", "vin,built\nV1,03/04/2026\n"),
    "csv:2: column 'price'.*decimal_mark": ("csv", "vin;price\nV1;1.234\n"),
    "xlsx:2: column 'price'.*decimal_mark": ("xlsx", workbook(Cars=[HEADER, ["V1", None, "58.000"]])),
    "tsv:2: a quoted value seems to swallow": ("tsv", 'vin\tvon\nV1\t"a\nV2\t12"\n'),
    "json: it is unclear which list": ("json", '{"vin": "V1", "options": [{"vin": "V2"}]}'),
    "csv:1: a NUL is not text.*set `encoding`": ("csv", "vin\nV1\n".encode("utf-16-le")),
    "csv:4: this is not utf-8 text": ("csv", CLEAN.encode() + b"\xc3"),
    "csv:3: .*`ragged_rows: true`": ("csv", CLEAN.replace("02-03,", "02-03")),
    "csv:1: the header '0' is repeated.*`header_row: none`": ("csv", "V1,0,0\nV2,1,0\n"),
    "parquet: is empty": ("parquet", b""),
    "xlsx: is empty": ("xlsx", b""),
    "csv:1: no column is a match field": ("csv", CLEAN.partition("\n")[2]),
    "gz: cannot be unpacked": ("csv.gz", gzip.compress(CLEAN.encode())[:-9]),
    "gz: unpacks to over 500 times": ("csv.gz", gzip.compress(b"0" * 10**7) * 20),
    "parquet: is not a whole Parquet file": ("parquet", parquet(RECORDS)[:-9]),
    "xlsx: is not a whole workbook": ("xlsx", workbook(Cars=[HEADER])[:-99]),
    "xlsx: several sheets.*`sheet`": ("xlsx", workbook(Old=[HEADER], New=[HEADER])),
    "json:1: not valid JSON": ("json", JSON[:-9]),
    "jsonl:3: not valid JSON": ("jsonl", JSON_LINES[:-9]),
    "jsonl:2: each row must be an object": ("jsonl", "{}\n7\n"),
    "json:1: the key 'vin' is repeated": ("json", '[{"vin": 1, "vin": 2}]'),
    "json:1: is nested over 50 deep": ("json", "[" * 100_000),
}


@pytest.mark.parametrize("message", BROKEN)
def test_a_broken_file_is_named_with_its_line(project, message):
    with pytest.raises(MergeError, match=message):
        read(project, *BROKEN[message])


def test_a_needed_column_that_has_gone(project):
    project.feed("a", 1, "V1,O1,1")
    project.feed("a", 2, "V1,O1,1", header="vin,order,price")
    with pytest.raises(MergeError, match=r"02\.csv:1: the column 'von' is missing.*optional: \[von\]"):
        project.run(2)
    assert project.define({"a": {"optional": "von"}}).run(2).golden_rows == 1


@pytest.mark.parametrize(
    ("extension", "content"), [("csv", ""), ("csv", "vin,von"), ("csv", "vin,von\n\n"), ("json", "[]")]
)
def test_an_empty_file_warns_and_rows_are_carried(project, extension, content):
    project.define({"a": {"path": "a/{date}.*"}}).feed("a", 1, "V1,O1,1")
    project.write(f"a/2026-03-02.{extension}", content)
    project.feed("a", 3, "V1,O1,3")
    [warning] = [check for check in project.run(2).all_checks() if not check.passed]
    assert "has no rows" in warning.message
    project.run(3)
    assert project.values(2, "price") + project.values(3, "price") == [("1",), ("3",)]


def test_a_numeric_cell_among_text_is_not_regrouped(project):
    content = workbook(Cars=[HEADER, ["V1", "a", 1.234], ["V2", "b", "7,5"]])
    assert [row[2] for row in read(project, "xlsx", content)] == [Decimal("1.234"), Decimal("7.5")]


def test_nested_json_and_a_partitioned_folder(project):
    project.define({"a": {"path": "a/{date}.json"}, "b": {"path": "b/day={date}"}})
    project.write("a/2026-03-01.json", '[{"vin": "V1", "von": null, "dealer": {"zipCode": "02109"}, "tags": ["x"]}]')
    pd.DataFrame({"vin": ["V1", "V2"], "state": ["MI", "OH"]}).to_parquet(
        project.folder / "b/day=2026-03-01", partition_cols=["state"]
    )
    project.write("b/day=2026-03-01/_SUCCESS", "")
    project.run(1)
    assert project.values(1, "vin", "dealer_zip_code", "tags", "state") == [
        ("V1", "02109", '["x"]', "MI"),
        ("V2", None, None, "OH"),
    ]


def test_constants_maps_and_a_filter(project):
    source = {
        "constants": {"country": "NO"},
        "maps": {"color": {"BLK": "Black", "?": None}},
        "filter": {"price": {"min": 900}, "color": {"not_in": ["Pink"]}, "kind": ["new", "used"]},
    }
    project.define({"a": source}, fields={"price": "integer"})
    rows = ["V1,,1000,blk,new", "V2,,1000,?,used", "V3,,800,Red,new", "V4,,1000,Pink,new", "V5,,x,Red,demo"]
    project.feed("a", 1, *rows, header="vin,von,price,color,kind")
    assert project.run(1).clusters.sources[0].state.counts.filtered == 3
    assert project.values(1, "vin", "color", "country") == [("V1", "Black", "NO"), ("V2", None, "NO")]
    assert project.values(1, "row", "value", table="rejects") == [(5, "x")]


def test_files_and_the_store_on_object_storage(project, bucket, monkeypatch):
    monkeypatch.setenv("FEEDS", bucket)
    project.define({"a": {"path": "${FEEDS}/in/{date}.csv"}}).store_location = f"{bucket}/store"
    s3 = fsspec.filesystem("s3", use_listings_cache=False)
    for day, text in ((1, "vin,von\nV1,\n"), (2, "vin,von\nV2,\n")):
        s3.pipe(f"{bucket}/in/2026-03-0{day}.csv", text.encode())
    assert project.cli("run", "--date", "2026-03-02").exit_code == 0
    s3.pipe(f"{bucket}/in/2026-03-01.csv", b"vin,von\nV3,\n")
    assert "${FEEDS}/in/2026-03-01.csv changed" in project.cli("status").stdout
    project.run(2)
    assert "Deleted" in project.cli("prune", "--spare-hours", "0", "--yes").stdout
    assert project.values(2, "vin") == [("V2",), ("V3",)]
    assert pq.read_table(io.BytesIO(s3.cat(f"{bucket}/store/cars/golden/date=2026-03-02/data.parquet"))).num_rows == 2


def table_of(path, **settings):
    [raw] = read_file(Source(name="a", **settings), path.name, path.read_bytes())
    return raw.table


@needs_data
@pytest.mark.parametrize("path", sorted(DATA.glob("csv-spectrum/csvs/*.csv")), ids=lambda path: path.stem)
def test_csv_spectrum(path):
    assert table_of(path).to_pylist() == json.loads((path.parents[1] / "json" / f"{path.stem}.json").read_bytes())


@needs_data
@pytest.mark.parametrize(
    ("name", "settings", "shape", "first_headers", "value"),
    [
        ("begrotingsanalyse-2011.csv", {"header_row": 6}, (37, 20), ["", "", "Groningen"], "Onroerendezaakbelastingen"),
        ("bian-anal-mca-2005-dols-eng-1011-0312-tab3.xlsm", {"header_row": "none"}, (62, 4), ["", ""], "Introduction"),
        ("excel_pasting.csv", {"footer_rows": 2}, (15, 9), ["Year", "2000"], "2,666"),
        ("libreoffice.xlsx", {}, (0, 0), [], None),
        ("mixedGLB.csv", {}, (133, 19), ["Year", "Jan"], "1880"),
        ("simple.xls", {}, (6, 3), ["date", "temperature"], dt.date(2011, 1, 1)),
        ("simple.xlsx", {}, (6, 3), ["date", "temperature"], "Galway"),
        ("spanish_chars.csv", {"encoding": "cp1252", "footer_rows": 1}, (115, 8), ["GF_ID", "FN_ID"], "Legislación"),
        ("sw_gen.xlsx", {}, (15, 17), ["id_str", "tweet_url"], "en"),
        ("unicode_sheet_name.xls", {}, (0, 1), [], None),
        ("utf-16le_encoded.csv", {}, (327, 19), ["Organisation_code"], "Enfield PCT"),
        ("utf8bom.csv", {}, (0, 2), ["kitten", "win"], None),
        ("weird_head_padding.csv", {"footer_rows": 22}, (60, 11), ["", "1985"], " Gefäßchirurgie"),
    ],
)
def test_real_saved_files(name, settings, shape, first_headers, value):
    table = table_of(DATA / "saved-files" / name, **settings)
    assert (table.shape, table.column_names[: len(first_headers)]) == (shape, first_headers)
    assert value is None or any(str(value) in str(cell) for column in table.columns for cell in column.to_pylist())


@needs_data
@pytest.mark.parametrize(
    ("name", "setting"), [("begrotingsanalyse-2011.csv", "header_row"), ("weird_head_padding.csv", "footer_rows")]
)
def test_real_saved_files_name_the_setting_that_they_need(project, name, setting):
    with pytest.raises(MergeError, match=f"`{setting}`"):
        read(project, "csv", (DATA / "saved-files" / name).read_bytes())
