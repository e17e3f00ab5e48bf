"""Files that are easy to misread without a word: each is read right, or refused with its cause."""

import datetime as dt
import functools
import http.server
import io
import re
import threading
from decimal import Decimal

import deltalake
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
import yaml

from merge_pipeline import MergeError
from merge_pipeline.sources.reading.formats import delimited_rows
from merge_pipeline_tests.helpers import merge
from merge_pipeline_tests.saving import edited, parquet, workbook


def define(project, fields=None, **source):
    return project.define({"a": source}, {"match_on": [["vin"]]}, fields=fields or {})


def run(project, content, extension="csv", fields=None, **settings):
    define(project, fields, path=f"a/{{date}}.{extension}", **settings)
    project.write(f"a/2026-03-01.{extension}", content)
    project.run(1)
    return project


def warnings(manifest):
    return [check.name for check in manifest.all_checks() if not check.passed]


@pytest.mark.parametrize(("name", "encoding"), [("Иванов", "cp1251"), ("Dvořák", "cp1250"), ("Müller", "cp850")])
def test_an_encoding_is_never_guessed(project, name, encoding):
    content = f"vin,name\nV1,Smith\nV2,{name}\n".encode(encoding)
    with pytest.raises(MergeError, match=r"csv:3: .*set `encoding`; Excel on Western Windows saves cp1252"):
        run(project, content)
    assert run(project, content, encoding=encoding).values(1, "name") == sorted([("Smith",), (name,)], key=str)


def test_one_bad_byte_in_utf8(project):
    with pytest.raises(MergeError, match="csv:3: this is not utf-8 text"):
        run(project, "vin,name\nV1,Zoë\n".encode() + b"V2,caf\xe9\n")


def test_a_large_file_whose_columns_repeat_is_read_as_a_small_one(project, monkeypatch):
    rows = ['V1,="007",£5,13/04/2026', 'V2,"two\nlines",£6,03/04/2026', "vin,code,price,on", ",,,", "Total,,£11,"]
    content = "\n".join(["vin,code,price,on", *rows, ""])
    tables = []
    for large_from in (len(content) * 2, 0):
        monkeypatch.setattr(delimited_rows, "_LARGE_BYTES", large_from)
        project.store_location = project.folder / f"store{large_from}"
        run(project, content, fields={"price": "decimal", "on": "date"})
        tables.append([project.table(1, name) for name in ("golden", "rejects")])
    assert tables[0] == tables[1]
    assert project.values(1, "code", "price") == [("007", 5), ("two\nlines", 6)]


def test_a_file_cut_inside_its_last_value(project):
    whole = project.feed("a", 1, *(f"V{i},O{i},45000" for i in range(90))).read_text()
    project.write("a/2026-03-02.csv", whole[: whole.index("V7,") + len("V7,O7,45")])
    project.run(1)
    with pytest.raises(MergeError, match=r"cut off.*`final_newline: false`"):
        project.run(2)
    assert warnings(project.define({"a": {"final_newline": False}}).run(2)) == ["most_rows_remain"]


def test_a_feed_that_never_ends_its_last_line_may_shrink(project):
    project.write("a/2026-03-01.csv", "vin,price\nV1,1\nV2,2\nV3,3")
    project.write("a/2026-03-02.csv", "vin,price\nV1,1\nV2,2")
    assert "not_cut_off" not in warnings(define(project).run(1, 2))


@pytest.mark.parametrize(
    ("written", "settings", "year"),
    [("21-04-58", {"date_format": "%d-%m-%y"}, 1958), ("15-06-34", {}, 1934), ("15 Jun 34", {}, 1934)],
)
def test_a_two_digit_year_of_either_century(project, written, settings, year):
    content, field = f"vin,born\nV1,{written}\n", {"type": "date"} | settings
    with pytest.raises(MergeError, match=rf"csv:2: column 'born': '{written}' .*`century_start: 1927`"):
        run(project, content, fields={"born": field})
    [(born,)] = run(project, content, fields={"born": field | {"century_start": 1927}}).values(1, "born")
    assert born.year == year


def test_two_digit_years_that_are_plain(project):
    run(project, "vin,born\nV1,15-06-31\nV2,15-06-69\n", fields={"born": "date"})
    assert [born.year for _, born in project.values(1, "vin", "born")] == [2031, 1969]


@pytest.mark.parametrize(
    "sources",
    [
        {"a": [{"k": "K", "x": "100 EUR"}, {"k": "K", "x": "15000 JPY"}]},
        {"a": [{"k": "K", "x": "100 EUR"}], "b": [{"k": "K", "x": "15000 JPY"}]},
    ],
    ids=["one source", "two sources"],
)
def test_two_currencies_do_not_meet_in_one_field(sources):
    spec = {"fields": {"x": "decimal"}, "merge": {"match_on": [["k"]]}}
    with pytest.raises(MergeError, match="EUR and JPY"):
        merge(spec, **sources)
    assert merge(spec, a=[{"k": "K", "x": "100 EUR"}], b=[{"k": "L", "x": "€5"}]).golden["x"].tolist() == [100, 5]


def advised(error):
    """The settings that a message shows between backticks."""
    return [yaml.safe_load(setting) for setting in re.findall(r"`(\w+: [^`]+)`", str(error.value))]


@pytest.mark.parametrize("feed", [{}, {"mode": "changes", "id": "vin", "partial": True}], ids=["full", "partial"])
def test_the_advice_on_currencies_keeps_them(project, feed):
    content = 'vin,COLUMN\nV1,£5.00\nV2,"¥1,700"\nV3,(3.50 EUR)\n'.replace("COLUMN", "Price")
    with pytest.raises(MergeError, match="EUR and £ and ¥") as error:
        run(project, content, fields={"price": "decimal"}, **feed)
    error.value.args = (str(error.value).replace("COLUMN", "Price"),)
    columns, compute = advised(error)
    run(project, content, fields={"price": "decimal"}, **feed, **columns, **compute)
    expected = [("V1", Decimal(5), "£"), ("V2", Decimal(1700), "¥"), ("V3", Decimal("-3.5"), "EUR")]
    assert project.values(1, "vin", "price", "currency") == expected


@pytest.mark.parametrize("extension", ["csv", "xlsx"])
@pytest.mark.parametrize(
    "header",
    [
        ["vin,Travel,,,", ",Air,,Rail,", ",Out,Back,Out,Back"],
        ["vin,Sales,,,", ",2024,,2025,", ",H1,H2,H1,H2"],
        ["vin,Gross,Net,Tax,Fee", "number,sales,sales,paid,paid", ",(EUR),(EUR),(EUR),(EUR)"],
        ["vin,Start,,End,", "id,X,Y,X,Y"],
        ["vin,Start,End,,", ",X,Y,X,Y"],
        ["vin,a,b,c,d", "id,X,Y,X,Y"],
    ],
    ids=lambda header: header[-1],
)
def test_a_header_of_several_lines(project, extension, header):
    lines = [*header, "V1,1,2,3,4", "V2,5,6,7,8"]
    content = "\n".join(lines) if extension == "csv" else workbook(Cars=[line.split(",") for line in lines])
    with pytest.raises(MergeError, match=":2: this seems to be another line of the header") as error:
        run(project, content, extension)
    by_place = {field: f"column_{place}" for place, field in enumerate(["vin", "p", "q", "r", "s"], 1)}
    assert run(project, content, extension, **advised(error)[0], columns=by_place).values(1, "vin", "s") == [
        ("V1", "4"),
        ("V2", "8"),
    ]


@pytest.mark.parametrize("first", ["V0,call,call", ",n/a,n/a", "V0,low,high", ",,free"])
def test_a_first_row_with_words_among_numbers_is_a_row(project, first):
    assert len(run(project, f"vin,x,y\n{first}\nV1,1,2\nV2,3,4\n").table(1)) == 3


@pytest.mark.parametrize("content", ["V1,1\nV2,2\n", "V1,1\n\nsome,words\nV3,3\n", "V1,\nV2,red\n\nV3,\nV4,blue\n"])
@pytest.mark.parametrize("settings", [{}, {"optional": "vin"}, {"constants": {"vin": "V"}}])
def test_a_file_without_a_header_says_so(project, content, settings):
    with pytest.raises(MergeError, match="If the file has no header, set `header_row: none`"):
        run(project, content, **settings)
    assert ("V1",) in run(project, content, header_row="none", columns={"vin": "column_1"}).values(1, "vin")


def test_a_header_that_the_spec_does_not_name_needs_no_setting_above_numbers(project):
    assert run(project, "name,zip\nAnn,60630\n", optional="vin").values(1, "name") == [("Ann",)]
    project.write("a/2026-03-02.csv", "name,zip\nAnn,\n")
    assert project.run(2).golden_rows == 1
    with pytest.raises(MergeError, match="this line may be a row: Ann, red"):
        run(project, "Ann,red\nBob,blue\n", optional="vin")


@pytest.mark.parametrize(
    ("content", "needs_a_setting"),
    [
        ('"vin","price"\n"1","V1","5"\n"2","V2","6"\n', False),
        ('"vin"\t"price"\n"first car"\t"V1"\t5\n"second car"\t"V2"\t6\n', False),
        ("vin,price\n1,V1,5\n2,V2,6\n", True),
    ],
)
def test_the_row_names_of_r(project, content, needs_a_setting):
    if needs_a_setting:
        with pytest.raises(MergeError, match="`row_names: true`"):
            run(project, content)
    settings = {"row_names": True} if needs_a_setting else {}
    assert run(project, content, **settings).values(1, "vin", "price") == [("V1", "5"), ("V2", "6")]


@pytest.mark.parametrize("rows", ['V1,5,"\n"\nV2,6', 'V1,5\nV2,6,"\r\n"', 'V1,5,\nV2,6,"\n"', 'V1,5,"\n"\nV2,6,"\n"'])
def test_an_extra_cell_with_only_a_line_break(project, rows):
    assert run(project, f"vin,price\n{rows}\n").values(1, "vin", "price") == [("V1", "5"), ("V2", "6")]


@pytest.mark.parametrize("second", ["code,rate\nUS,5", "Rates\nUS,5", "a,b,c,d\n1,2,3,4"])
def test_tables_of_different_widths_in_one_file(project, second):
    content = f"vin,price,x\nV1,1,1\nV2,2,1\n\n{second}\n"
    with pytest.raises(MergeError, match=r":5: a second table.*`footer_rows`\.$"):
        run(project, content)
    assert run(project, content, footer_rows=2).values(1, "vin") == [("V1",), ("V2",)]


def test_every_column_ignored(project):
    with pytest.raises(MergeError, match="ignores every column"):
        run(project, "x,y\n1,2\n", ignore=["x", "y"], compute={"vin": "'V1'"})


@pytest.mark.parametrize(
    ("rows", "kept"),
    [
        ("Acme,500,1 Bolt,70,1 Total,879764,1", "Acme Bolt Total"),
        ("Acme,500,1 Bolt,70,2 Total,879764,3", "Acme Bolt Total"),
        ("Acme,500,0 Bolt,70,0 Total,90,0", "Acme Bolt Total"),
        ("Acme,500, Total,879764, Total,880264,", "Acme Total"),
        ("Acme,0,0 Total-Wine,0,0", "Acme Total-Wine"),
        ("Acme,1.33, Bolt,1.33, Cole,1.33, Summe,4.00,", "Acme Bolt Cole"),
        ("Acme,e,1 Bolt,e,2 ,East-Total,3 Cole,w,4 ,West-Total,4 ,Total,7", "Acme Bolt Cole"),
        ("Acme,500,4 Bolt,70,8 Total,570,6", "Acme Bolt"),
        ("Acme,50000, Bolt,7000, TOTAL:,57001,", "Acme Bolt"),
        ("Acme,5, Bolt,7, Subtotal,12, Cole,1, Dent,2, Subtotal,3, Total,15,", "Acme Bolt Cole Dent"),
    ],
)
def test_a_row_of_totals_is_one_whose_numbers_are_sums(project, rows, kept):
    run(project, "\n".join(["vin,x,y", *rows.split(), ""]))
    assert [vin for (vin,) in project.values(1, "vin")] == kept.split()


@pytest.mark.parametrize("extension", ["csv", "xlsx"])
@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["vin,Travel,,Total", ",Air,Rail,", "V1,1,2,3"], ":2: .*`header_row: 2`"),
        (
            ["North,", "vin,price", "V1,1", "V2,2", "Total,3", ",", "South,", "vin,price", "V3,4", "Total,4"],
            ":7: a second table",
        ),
        (["North,", "vin,price", "V1,1", ",", "South,", "code,cost", "V3,4"], ":5: a second table"),
        (["vin,price", "V1,1", "", "code,rate", "US,5"], ":4: a second table"),
        (["vin,price", "V1,1", ",", "Source: the ledger,"], ":4: a second table, or a note"),
        (["vin,price", "V1,1", "price,vin", "2,V2"], ":3: .*in another order"),
    ],
    ids=["two lines of header", "two tables", "two tables that differ", "no titles", "a note", "another order"],
)
def test_a_layout_that_is_not_one_table(project, extension, lines, message):
    book = workbook(Cars=[line.split(",") for line in lines])
    with pytest.raises(MergeError, match=message):
        run(project, "\n".join(lines) if extension == "csv" else book, extension)


@pytest.mark.parametrize(
    ("extension", "content", "value"),
    [
        ("csv", "vin,price\nV1,#DIV/0!\n", "#DIV/0!"),
        (
            "xlsx",
            edited(workbook(Cars=[["vin", "price"], ["V1", 7]]), b'r="B2"><v>7', b'r="B2" t="e"><v>#DIV/0!'),
            "#DIV/0!",
        ),
        ("json", '[{"vin": "V1", "price": NaN}]', "NaN"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 5 else "",
)
def test_an_error_in_a_cell_is_listed(project, extension, content, value):
    assert run(project, content, extension, {"price": "decimal"}).values(1, "price") == [(None,)]
    assert project.values(1, "field", "value", table="rejects") == [("price", value)]


def by_openpyxl(rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(content := io.BytesIO())
    return content.getvalue()


@pytest.mark.parametrize("save", [by_openpyxl, lambda rows: workbook(Cars=rows)], ids=["openpyxl", "XlsxWriter"])
def test_a_formula_that_was_never_calculated(project, save):
    with pytest.raises(MergeError, match="the formula in C2 has no value"):
        run(project, save([["vin", "net", "price"], ["V1", 10, "=B2*1.2"]]), "xlsx")


def test_a_workbook_that_misstates_its_size(project):
    book = edited(workbook(Cars=[["vin", "zip"], ["V1", (2109, "00000")]]), b'ref="A1:B2"', b'ref="A1"')
    assert run(project, book, "xlsx").values(1, "zip") == [("02109",)]


def test_parquet_as_spark_and_impala_write_it(project):
    records = [{"vin": "V1", "make": b"Ford", "until": dt.datetime(9999, 12, 31)}]
    content = parquet(records, use_deprecated_int96_timestamps=True, store_schema=False)
    assert run(project, content, "parquet", {"until": "date"}).values(1, "make", "until") == [
        ("Ford", dt.date(9999, 12, 31))
    ]


def test_a_delta_table_gives_its_current_rows(project):
    define(project, path="a/{date}")
    folder = project.folder / "a/2026-03-01"
    deltalake.write_deltalake(folder, pa.table({"vin": ["V1", "V2", "V3"], "price": [1, 2, 3]}))
    project.run(1)
    deltalake.DeltaTable(folder).update({"price": "9"}, predicate="vin = 'V1'")
    deltalake.DeltaTable(folder).delete("vin = 'V2'")
    project.run(1)
    assert project.values(1, "vin", "price") == [("V1", 9), ("V3", 3)]
    with pytest.raises(MergeError, match=r"Delta format.*End the path at the table's own folder"):
        project.define({"a": {"path": "a/{date}/*.parquet"}}).run(1)


@pytest.mark.parametrize(("kind", "sign"), [("Iceberg", "metadata/v1.metadata.json"), ("Hudi", ".hoodie/1.commit")])
def test_other_tables_with_a_log_are_refused(project, kind, sign):
    project.define({"a": {"path": "a/{date}"}}).write(f"a/2026-03-01/{sign}", "{}")
    project.write("a/2026-03-01/data/1.parquet", parquet([{"vin": "V1"}]))
    with pytest.raises(MergeError, match=f"{kind} format"):
        project.run(1)


@pytest.mark.parametrize("path", ["a/{date}", "a/{date}/*", "a/{date}/**/*.csv"])
def test_sparks_unfinished_parts_are_passed_over(project, path):
    define(project, path=path).write("a/2026-03-01/part-0.csv", "vin\nV1\n")
    project.write("a/2026-03-01/_temporary/0/part-1.csv", "vin\nV2\n")
    project.run(1)
    assert project.values(1, "vin") == [("V1",)]


def test_a_corrected_file_on_the_web_is_read_again(project):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=project.folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        project.define({"a": {"path": f"http://127.0.0.1:{server.server_port}/a/{{date}}.csv"}})
        for price in "12":
            project.feed("a", 1, f"V1,O1,{price}")
            project.run(1)
            assert project.values(1, "price") == [(price,)]
        server.shutdown()


def test_a_note_after_a_phone_number_is_no_part_of_it():
    spec = {"fields": {"k": {"normalize": "phone", "phone_region": "US"}}, "merge": {"match_on": [["k"]]}}
    assert len(merge(spec, a=[{"k": "(202) 555-0101 cell"}], b=[{"k": "202-555-0101"}]).golden) == 1


def test_lost_digits_in_a_field_that_is_only_scored():
    tier = {"similar": ["name", "card"], "block_on": ["name"], "threshold": 0.9}
    result = merge({"merge": {"match_on": [tier]}}, a=[{"name": "Ann Lee", "card": "7.73E+016"}])
    assert result.rejects[["field", "value", "reason"]].values.tolist() == [["card", "7.73E+016", "lost_digits"]]


def test_an_empty_row_among_records_starts_no_table(project):
    run(project, "vin,price\nAnn,1\n\nBob,unknown\nCy,3\n,\nDi Lee,\n")
    assert len(project.table(1)) == 4


def test_a_date_that_may_start_with_its_year(project):
    with pytest.raises(MergeError, match='`date_format: "%y-%m-%d"`'):
        run(project, "vin,sold\nV1,26-03-01\nV2,25-12-14\n", fields={"sold": "date"})


def test_bytes_are_read_one_value_at_a_time(project):
    run(project, parquet([{"vin": b"V1"}, {"vin": b"M\xfc"}]), "parquet")
    assert project.values(1, "vin") == [("4dfc",), ("V1",)]


def test_a_month_from_pandas(project):
    content = pd.DataFrame({"vin": ["V1", "V2"], "month": pd.PeriodIndex(["2026-03", None], freq="M")}).to_parquet()
    assert run(project, content, "parquet").values(1, "vin", "month") == [("V1", "2026-03"), ("V2", None)]


def test_codes_keep_their_zeros(project):
    assert run(project, 'vin,zip\nV1,="02109"\n').values(1, "zip") == [("02109",)]
    book = workbook(Cars=[["vin", "zip"], ["V1", (5011234, "00000\\-0000")]])
    assert run(project, book, "xlsx").values(1, "zip") == [("005011234",)]


def test_cents_are_not_taken_for_dollars(project):
    run(project, "vin,price\nV1,$1.25\nV2,50¢\n", fields={"price": "decimal"})
    assert project.values(1, "value", table="rejects") == [("50¢",)]


def test_a_decimal_keeps_its_digits_from_json(project):
    run(project, '[{"vin": "V1", "price": 12345678901234567.89}]', "json", {"price": "decimal"})
    assert project.values(1, "price") == [(Decimal("12345678901234567.89"),)]
