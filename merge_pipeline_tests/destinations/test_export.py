import csv
import json

import openpyxl
import pandas as pd
import pytest

from merge_pipeline.cli.reading import TABLES
from merge_pipeline_tests.helpers import merge

TEXTS = ["=1+1", "@SUM(A1)", "+49 30 1", "-5", "007", "http://example.com"]


@pytest.fixture
def export(project):
    project.define(fields={"price": "decimal", "n": "integer"}, merge={"options": ["audit_preferred"]})
    project.feed("a", 1, "V0,,,,", header="vin,von,note,price,n")
    project.feed(
        "a",
        2,
        *(f"V{i},O,{text},0.00000001,{2**53 + 1}" for i, text in enumerate(TEXTS)),
        header="vin,von,note,price,n",
    )
    project.run(2, 1)

    def export(name, *arguments):
        assert project.cli("export", "-o", project.folder / name, *arguments).exit_code == 0
        return project.folder / name

    return export


def test_a_spreadsheet_gets_text_and_loses_no_digit(export):
    header, *rows = openpyxl.load_workbook(export("g.xlsx")).active.iter_rows()
    cells = {name.value: [row[i] for row in rows] for i, name in enumerate(header)}
    assert [(cell.value, cell.data_type, cell.hyperlink) for cell in cells["note"]] == [
        (text, "s", None) for text in TEXTS
    ]
    assert (cells["n"][0].value, cells["price"][0].value) == (str(2**53 + 1), 1e-8)


def test_csv_disarms_formulas(export):
    rows = list(csv.DictReader(export("g.csv").read_text().splitlines()))
    assert [row["note"] for row in rows] == ["'=1+1", "'@SUM(A1)", "'+49 30 1", *TEXTS[3:]]
    assert rows[0]["price"] == "0.00000001"


def test_csv_says_how_many_values_it_changed_and_exact_changes_none(project, export):
    assert "3 values" in project.cli("export", "-o", project.folder / "g.csv").output
    assert [row["note"] for row in csv.DictReader(export("e.csv", "--exact").read_text().splitlines())] == TEXTS


def test_json_lines_and_parquet_are_exact(export):
    first = json.loads(export("g.jsonl").read_text().splitlines()[0])
    assert (first["note"], first["n"], first["price"], first["last_seen"]) == (
        "=1+1",
        2**53 + 1,
        "0.00000001",
        "2026-03-02",
    )
    assert pd.read_parquet(export("g.parquet"))["note"].tolist() == TEXTS


@pytest.mark.parametrize("table", TABLES)
def test_every_table_in_every_format(export, table):
    readers = {
        "csv": pd.read_csv,
        "xlsx": lambda file: pd.read_excel(file, engine="openpyxl"),
        "parquet": pd.read_parquet,
    }
    lengths = {len(read(export(f"t.{extension}", "--table", table))) for extension, read in readers.items()}
    assert lengths == {len(export("t.jsonl", "--table", table).read_text().splitlines())}


def test_an_input_is_not_overwritten(project, export):
    assert "own inputs" in project.cli("export", "-o", project.folder / "a" / "2026-03-01.csv").stderr


def test_infinity_is_text_where_a_format_has_none(tmp_path):
    result = merge({"merge": {"match_on": [["k"]]}}, a=[{"k": "K", "x": float("inf")}])
    result.export(tmp_path / "g.jsonl")
    result.export(tmp_path / "g.xlsx")
    assert json.loads((tmp_path / "g.jsonl").read_text())["x"] == "inf"
    assert openpyxl.load_workbook(tmp_path / "g.xlsx").active["C2"].value == "inf"
