import datetime as dt
import functools
import json
import random
import re
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from merge_pipeline import MergeError, SpecError, explain
from merge_pipeline_tests.helpers import merge, records

ON_K = {"match_on": [["k"]]}


def computing(sql, rows, **fields):
    return merge({"fields": fields, "sources": [{"name": "a", "compute": {"y": sql}}], "merge": ON_K}, a=rows)


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        *((sql, "clock") for sql in ["now()", "current_date", "today()", "age(x::date)", "x.age()", "ago('1 day')"]),
        ("random()", "on chance"),
        *((sql, "on the machine") for sql in ["txid_current()", "session_user()", "inet_server_port()"]),
        ("uuid()", "on chance"),
        ("current_setting('home_directory')", "on the machine"),
        ("(select content from read_text('spec.yaml'))", "no table or file"),
        ("sum(x)", "not a function of one row's values"),
        ("row_number() over ()", "window function"),
        ("x from 'spec.yaml'", "one SQL expression"),
        ("1; select 2", "one SQL expression"),
        ("x), (1", "not an SQL expression"),
        ("lowr(x)", "Did you mean 'lower'?"),
        ("x + 1", "With no type declared, 'x' is text"),
        ("x < k", "1000 would be less than 800"),
        ("regexp_matches(x, '(')", "missing )"),
        ("x::int = 'abc'", "Could not convert string 'abc'"),
        ("make_date(2026, 1, x::int) < '01/31/2026'", "YYYY-MM-DD"),
        ("to_days(x::int)", "date_diff"),
        ('x = "Sold"', "single quotes"),
        ("upper(xx)", "has no field 'xx'. Did you mean 'x'?"),
    ],
)
def test_an_expression_that_cannot_be_right_is_an_error_of_the_spec(sql, message):
    with pytest.raises(SpecError, match=f"compute.y: .*{re.escape(message)}"):
        computing(sql, [{"k": "K1", "x": "1"}])


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("X.upper() -- a comment", "A B"),
        ("array_to_string([upper(w) for w in string_split(x, ' ')], '-')", "A-B"),
        ("hour(timestamptz '2026-03-01 12:00:00+01')", 11),
        ("7", 7),
        ("coalesce(length(x)::text, '')::int", 3),
        ("concat(nothing, '  ')", None),
    ],
)
def test_what_expressions_give(sql, expected):
    assert records(computing(sql, [{"k": "K1", "x": "a b", "nothing": None}]).golden)[0]["y"] == expected


def test_a_row_on_which_it_fails_stays_and_is_listed():
    result = computing(
        "10 / x::int", [{"k": f"K{n}", "x": x} for n, x in enumerate(["5", "z", "0", None, "4"])], y="integer"
    )
    assert [row["y"] for row in records(result.golden)] == [2, None, None, None, None]
    assert result.rejects[["row", "reason"]].values.tolist() == [[2, "expression"], [3, "expression"], [5, "type"]]


def test_a_quotient_is_a_decimal_without_noise():
    result = computing("x / 1000", [{"k": 1, "x": "19.99"}], x="decimal", y="decimal")
    assert result.golden["y"].tolist() == [Decimal("0.01999")]


def test_a_snapshot_on_most_of_whose_rows_an_expression_fails_is_refused(project):
    project.define({"a": {"deleted_when": "price::int > 5"}}).feed("a", 1, *(f"V{n},,{n} EUR" for n in range(10)))
    with pytest.raises(MergeError, match="10 of 10 values of deleted_when fail"):
        project.run(1)


def test_a_computed_key_is_cleaned_like_any_other():
    source = {"name": "a", "compute": {"k": "split_part(ref, '/', 2)"}, "filter": "k is not null or keep"}
    rows = [
        {"ref": ref, "keep": keep}
        for ref, keep in [("a/K1", False), ("b/k1", False), ("c/n", False), ("d/NULL", True), ("e/", False)]
    ]
    result = merge({"sources": [source], "merge": ON_K}, a=rows)
    assert [row["k"] for row in records(result.golden)] == ["K1", "n", None]


def test_rows_leave_by_an_expression(project):
    project.define({"a": {"deleted_when": "von = 'gone'", "filter": "price >= 10"}}, fields={"price": "integer"})
    project.feed("a", 1, "V1,,10", "V2,,20", "V3,,30")
    project.feed("a", 2, "V1,,9", "V2,gone,20", "V3,,30")
    project.run(2)
    assert project.values(2, "vin") == [("V3",)]


def test_golden_fields_are_stored_traced_and_checked(project):
    project.write("overrides.yaml", "- {set: {price: 50}, where: {vin: V2}, reason: agreed}")
    project.define(
        {"a": {"compute": {"price": "price / 100"}}},
        fields={"price": "decimal", "per_unit": "decimal", "units": {"type": "integer", "private": True}},
        compute={"per_unit": "price / units", "vin": "lower(vin)", "built_on": "day"},
        checks={"golden": [{"holds": "per_unit < 20"}], "a": [{"holds": "price < 5 and last_seen is not null"}]},
        overrides="overrides.yaml",
    )
    project.feed("a", 1, "V1,,100,0", "V2,,900,2", "V3,,300,", header="vin,von,price,units")
    manifest = project.run(1)
    day = dt.date(2026, 3, 1)
    assert project.values(1, "vin", "per_unit", "built_on") == [
        ("v1", None, day),
        ("v2", Decimal(25), day),
        ("v3", None, day),
    ]
    assert project.values(1, "source", "row", "field", "reason", table="rejects") == [
        ("golden", 1, "per_unit", "expression")
    ]
    assert {*project.values(1, "field", "source", "rule", "expression", table="lineage")} >= {
        ("per_unit", None, "compute", "price / units"),
        ("price", "a", "priority", "price / 100"),
        ("vin", "a", "compute", "lower(vin)"),
    }
    failed = {(check.asset, check.name): check for check in manifest.failed_checks()}
    assert {key: check.failing for key, check in failed.items()} == {
        ("a", "holds_price_last_seen"): 1,
        ("golden", "no_rejected_values"): 1,
        ("golden", "holds_per_unit"): 1,
    }
    assert failed["golden", "holds_per_unit"].sample[0]["per_unit"] == "***"
    assert explain(project.spec_file, "vin=V2", store=project.store_location)[0]["fields"]["per_unit"]["value"] == "25"
    assert "computed: per_unit = price / units" in project.cli("explain", "vin=V2").stdout


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"sources": {"a": {"compute": {"x": "prise * 2"}}}}, "compute.x: a/2026-03-01.csv has no field 'prise'"),
        ({"sources": {"a": {"filter": "price + 1"}}}, "filter: should be true or false"),
        ({"compute": {"x": "upper(price)"}}, "compute.x: No function matches"),
        ({"compute": {"x": "later", "later": "1"}}, "compute.x: no source has a field 'later'"),
        (
            {"compute": {"x": "price + 1"}, "merge": {"column_selection": {"price": "collect"}}},
            "compute.x: No function",
        ),
        ({"checks": {"golden": [{"holds": "price > first_seen"}]}}, "holds: Cannot compare"),
        ({"merge": {"match_on": [{"fields": "vin", "unless": "a.von - b.von > 1"}]}}, "unless: No function matches"),
        ({"merge": {"match_on": [{"fields": "vin", "unless": "price > 1"}]}}, "Write a.price or b.price"),
    ],
)
def test_validate_finds_a_wrong_name_or_type_with_its_line(project, settings, message):
    project.define(**settings, fields={"price": "integer"}).feed("a", 1, "V1,O1,1")
    said = project.cli("validate").stderr
    assert message in said
    line = project.spec_file.read_text().splitlines()[int(re.search(r"spec.yaml:(\d+):", said)[1]) - 1]
    assert line.partition(":")[2].strip(", ") in json.dumps(settings)


@pytest.mark.parametrize(
    "content", ["from,to\nBlk,Black\n?,\n", "Our colors\nAs of March\n\nBlk,Black\n?,\n", "\ufeffblk;Black\r\n?;\r\n"]
)
def test_a_map_from_a_file(project, content):
    project.write("colors.csv", content)
    project.define({"a": {"maps": {"color": "colors.csv"}}})
    project.feed("a", 1, "V1,,BLK", "V2,,?", "V3,,Black", "V4,,Rd", header="vin,von,color")
    [failed] = project.run(1).failed_checks()
    assert project.values(1, "color") == [("Black",), ("Black",), ("Rd",), (None,)]
    assert failed.message == "colors.csv lacks 1 value of color: Rd."

    project.write("colors.csv", content + ("Rd,Red\n" if "," in content else "Rd;Red\r\n"))
    assert "2026-03-01  out of date" in project.cli("status").stdout
    assert not project.run(1).failed_checks()
    project.write("colors.csv", "Rd,Red\nRd,Rose\n")
    with pytest.raises(MergeError, match=r"colors.csv:2: an earlier line maps the same value.* swap them"):
        project.run(1)


def test_a_map_applies_to_a_computed_field():
    source = {
        "name": "a",
        "compute": {"y": "x[1:2]", "x": "x || '!'"},
        "maps": {"y": {"no": "Norway"}, "x": {"NO-1": "NO-2"}},
    }
    [row] = records(merge({"sources": [source], "merge": ON_K}, a=[{"k": "K", "x": "NO-1"}]).golden)
    assert (row["x"], row["y"]) == ("NO-2!", "Norway")


def test_one_long_fraction_does_not_empty_another_rows_product():
    rows = [{"k": "K1", "x": "31500.00"}, {"k": "K2", "x": "0.30000000000000004"}]
    result = computing("x * 1.08", rows, x="decimal", y="decimal")
    assert result.golden["y"].tolist() == [34020, Decimal("0.3240000000000000432")]


AMOUNTS = ["31500.00", "19.99", "19.9", "0.125", "0.30000000000000004", "-7", "0", "", "12345678901234567890123.5"]
AMOUNTS += ["0." + "1" * 36, "9" * 38, "1e-20"]


@pytest.mark.parametrize(
    "sql",
    ["x * 1.08", "x * z", "x + z", "x / z", "x // 0", "concat(x, ':', z)", "coalesce(x, 0.5)", "x > z", "round(x, 1)"],
)
def test_a_rows_result_depends_on_that_row_alone(sql):
    def results(rows):
        merged = computing(sql, rows, x="decimal", z="decimal")
        failed = {rows[row - 1]["k"] for row in merged.rejects["row"]}
        return {row["k"]: (row["y"], row["k"] in failed) for row in records(merged.golden)}

    rng = random.Random(sql)
    rows = [{"k": f"K{n}", "x": x, "z": rng.choice(AMOUNTS)} for n, x in enumerate(AMOUNTS)]
    assert results(rows) == {key: result for row in rows for key, result in results([row]).items()}


def test_a_whole_number_stays_one_beside_a_fraction_in_json(project):
    project.define({"a": {"path": "a/{date}.json", "compute": {"label": "concat(vin, ':', size)"}}})
    project.write("a/2026-03-01.json", '[{"vin": "V1", "von": "O", "size": 2}, {"vin": "V2", "size": 2.5}]')
    project.run(1)
    assert project.values(1, "label") == [("V1:2",), ("V2:2.5",)]


def test_a_veto_sees_each_row_as_it_is():
    tier = {"fields": ["k"], "unless": "length(a.x::text || b.x::text) > 6"}
    spec = {"fields": {"x": "decimal"}, "merge": {"match_on": [tier]}}
    assert len(merge(spec, a=[{"k": "K", "x": "1.5"}, {"k": "L", "x": "0.125"}], b=[{"k": "K", "x": "2"}]).golden) == 2


def test_a_division_by_zero_is_a_reject():
    result = computing("x // 0", [{"k": "K", "x": "1"}], x="integer")
    assert result.rejects["reason"].tolist() == ["expression"]


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("len(range(400000000 + len(x)))", "over 1 GB of memory"),
        ("length(repeat(x, 2000000000))", "over 1 GB of memory"),
        ("repeat(x, 150000000)", "over 100 MB more than it reads"),
        ("levenshtein(repeat(x, 1000000), repeat(k, 1000000))", "takes over 5 seconds"),
        ("not " * 900 + "x = 'a'", "over 150 levels deep"),
        ("not " * 151 + "x = 'a'", "over 150 levels deep"),
        ("(" * 5000 + "x" + ")" * 5000, "over 150 levels deep"),
        ("x in (" + "'a', " * 50_000 + "'b')", "over 200,000 characters"),
    ],
    ids=lambda value: value[:20],
)
def test_an_expression_has_limits(sql, message):
    with pytest.raises(SpecError, match=f"compute.y: .*{message}"):
        computing(sql, [{"k": "K1", "x": "1"}])
    assert computing("upper(x)", [{"k": "K1", "x": "a"}]).golden["y"][0] == "A"


def test_the_limits_are_far_above_real_use():
    cases = " ".join(f"when x = 'c{n}' then 'name {n}'" for n in range(2000))
    nested = functools.reduce(lambda sql, n: f"replace({sql}, 'q{n}', '')", range(100), f"case {cases} end")
    assert computing(nested, [{"k": "K", "x": "c1999"}]).golden["y"][0] == "name 1999"
    many = pd.DataFrame({"k": np.arange(300_000), "x": "a b"})
    assert set(computing("list_transform(string_split(x, ' '), lambda w: upper(w))[2]", many).golden["y"]) == {"B"}


def test_the_console_refuses_such_an_expression_and_stays_up(project, steward):
    project.define(overrides="overrides.yaml").feed("a", 1, "V1,O1,1", "V2,O1,2", ",O1,3")
    project.run(1)
    assert "1 GB" in steward.get("/review", 400, when="len(range(400000000 + len(a.price))) > 0")["error"]
    assert "levels deep" in steward.get("/review", 400, when="not " * 900 + "true")["error"]
    assert steward.items(when="a.price <> b.price")
