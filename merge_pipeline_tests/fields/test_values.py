import datetime as dt
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pytest

import merge_pipeline
from merge_pipeline import MergeError
from merge_pipeline_tests.helpers import DAY, by_members, merge, records

ON_K = {"merge": {"match_on": [["k"]]}}


def read(field, *written, **spec):
    rows = [{"k": f"k{i}", "x": value} for i, value in enumerate(written)]
    result = merge(ON_K | {"fields": {"x": field}} | spec, a=rows)
    return [row["x"] for row in records(result.golden)], [(r["row"], r["reason"]) for r in records(result.rejects)]


@pytest.mark.parametrize(
    ("field", "written", "expected"),
    [
        ("integer", ["007", "-3", "7.0", "1e3", "9223372036854775807"], [7, -3, 7, 1000, 2**63 - 1]),
        ("integer", ["1,234", "12", "$1,234,567"], [1234, 12, 1234567]),
        ("integer", ["1.234", "12"], [1234, 12]),
        ("decimal", ["0.1", "1.125", "2e-3"], ["0.1", "1.125", "0.002"]),
        ("decimal", ["1.234,50 €", "7,5", "(3,00)"], ["1234.5", "7.5", "-3"]),
        ("decimal", ["-$1,234.50", "USD 12", "1'000", "12 000", "5-"], ["-1234.5", "12", "1000", "12000", "-5"]),
        ("decimal", ["0." + "1" * 30, "9" * 30], ["0." + "1" * 30, "9" * 30]),
        ("decimal", [1.234, "1,5"], ["1.234", "1.5"]),
        ("float", ["1.5", "+2", ".5"], [1.5, 2.0, 0.5]),
        ("boolean", ["Yes", "FALSE", "0", " t "], [True, False, False, True]),
        ("date", ["2026-03-04", "20260304", "4 Mar 2026", "March 4th, 2026", "04-Mar-26"], [dt.date(2026, 3, 4)] * 5),
        ("date", ["03/04/2026", "13/04/2026"], [dt.date(2026, 4, 3), dt.date(2026, 4, 13)]),
        ("date", ["3/4/26", "3/14/26 9:05 PM"], [dt.date(2026, 3, 4), dt.date(2026, 3, 14)]),
        ("date", ["9999-12-31"], [dt.date.max]),
        ({"type": "date", "date_format": "%d.%m.%Y"}, ["03.04.2026", "2026-04-03"], [dt.date(2026, 4, 3)] * 2),
        ({"type": "vin", "check_digit": True}, ["1m8gdm9axkp042788"], ["1M8GDM9AXKP042788"]),
        ({"null_values": ["n/a"]}, ["N/A", " 007 "], [None, "007"]),
    ],
)
def test_values_are_read_by_type(field, written, expected):
    assert read(field, *written) == ([Decimal(v) for v in expected] if field == "decimal" else expected, [])


@pytest.mark.parametrize(
    ("field", "written", "reason"),
    [
        *(("integer", value, "type") for value in ["7.5", "0x1F", "9223372036854775808", "1,2,3", "seven"]),
        *(("float", value, "type") for value in ["inf", "1e999", "12%"]),
        *(("date", value, "type") for value in ["2026-02-30", "13/13/2026", "today", "2026"]),
        ("boolean", "maybe", "type"),
        ("vin", "1M8GDM9AXKP04278O", "type"),
        ({"type": "vin", "check_digit": True}, "1M8GDM9A1KP042788", "type"),
        ({"pattern": "a|b"}, "ab", "pattern"),
    ],
)
def test_a_value_that_does_not_fit_is_empty_and_listed(field, written, reason):
    assert read(field, written, None) == ([None, None], [(1, reason)])


@pytest.mark.parametrize(
    ("field", "written", "setting"),
    [
        ("date", ["03/04/2026", "05/05/2026"], "date_format"),
        ("date", ["03/04/2026", "13/04/2026", "04/13/2026"], "date_format"),
        ("decimal", ["1,234", "5"], "decimal_mark"),
    ],
)
def test_an_ambiguous_spelling_names_the_column_and_the_setting(field, written, setting):
    with pytest.raises(MergeError, match=f"row 1: column 'x': '{written[0]}' can be read in two ways.*{setting}"):
        read(field, *written)


def test_timestamps_count_in_the_specs_zone():
    written = ["2026-03-10T02:00:00Z", "2026-03-09 22:00", "Mar 9, 2026 10:00 PM", "2026-03-10 03:00:00+01"]
    assert read("timestamp", *written, timezone="America/Detroit")[0] == [pd.Timestamp("2026-03-10T02:00Z")] * 4
    assert read("date", *written, timezone="America/Detroit")[0] == [dt.date(2026, 3, 9)] * 4


def test_keys_agree_across_types_case_and_composition():
    result = merge(
        ON_K,
        a=[{"k": 7}, {"k": 1234567890123456}],
        b=[{"k": 7.0}, {"k": 1234567890123456.0}],
        c=[{"k": "7"}, {"k": "Zoe\u0308"}, {"k": "Straße"}],
        d=[{"k": Decimal("7.00")}, {"k": "ZO\u00cb"}, {"k": "STRASSE"}],
    )
    assert by_members(result).keys() == {("a1", "b1", "c1", "d1"), ("a2", "b2"), ("c2", "d2"), ("c3", "d3")}


def test_case_sensitivity_and_own_placeholders():
    fields = {"k": {"case_sensitive": True, "placeholders": ["x"]}}
    rows = [{"k": key, "n": 1} for key in ("a", "A", "None", "None", "X", "X")]
    assert len(merge(ON_K | {"fields": fields}, a=rows).golden) == 5


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (1, 2.5, [1.0, 2.5]),
        (2**53 + 1, 2.5, [str(2**53 + 1), "2.5"]),
        (1, Decimal("2.5"), [1, Decimal("2.5")]),
        (1, "x", ["1", "x"]),
    ],
)
def test_sources_that_disagree_widen_without_loss(first, second, expected):
    assert merge(ON_K, a=[{"k": "p", "x": first}], b=[{"k": "q", "x": second}]).golden["x"].tolist() == expected


def test_large_repetitive_columns_are_cleaned_like_small_ones():
    count = 30_000
    table = pa.table({"k": range(count), "x": [" a", "a ", "", "-"] * (count // 4), "n": ["1", "x"] * (count // 2)})
    result = merge_pipeline.merge(ON_K | {"fields": {"x": {"null_values": "-"}, "n": "integer"}}, {"a": table}, DAY)
    assert result.golden["x"].value_counts().to_dict() == {"a": count // 2}
    assert result.golden["n"].sum() == len(result.rejects) == count // 2


def test_a_crowded_key_names_the_value_and_both_remedies():
    with pytest.raises(MergeError, match=r"101 rows with the key k=ASK.*placeholders.*max_rows_per_key"):
        merge(ON_K, a=[{"k": "ASK"}] * 101)


def test_review_names_the_rows_and_keys():
    result = merge(
        {"merge": {"match_on": [["vin"], ["von"]]}},
        a=[{"vin": "V1", "von": "O7"}, {"vin": "V2", "von": "O7"}, {"vin": "V3", "von": "O3"}, {"von": "O4"}],
        b=[{"von": "O7"}, {"vin": "V3", "von": "O4"}],
    )
    assert {row["kind"]: (row["on"], row["rows"], len(row["golden_ids"])) for row in records(result.review)} == {
        "ambiguous": ("von", ["a:1", "a:2", "b:1"], 3),
        "conflict": ("von", ["a:1", "a:2", "b:1"], 3),
        "bridge": ("von", ["a:4", "b:2"], 2),
        "key_disagreement": ("von", ["a:3", "b:2"], 1),
    }
    assert ["vin=V3, von=O3", "vin=V3, von=O4"] in result.review["keys"].tolist()


def test_empty_frames_give_empty_tables():
    result = merge_pipeline.merge(ON_K, {"a": pd.DataFrame({"k": []}), "b": pd.DataFrame()}, DAY)
    assert [len(table) for table in (result.golden, result.clusters, result.review, result.lineage)] == [0] * 4


def test_a_misspelt_key_is_not_taken_for_an_empty_one():
    with pytest.raises(MergeError, match=r"'vonn'\. Did you mean 'von'"):
        merge({"merge": {"match_on": [["vin"], ["vonn"]]}}, a=[{"vin": "V1", "von": "O1"}])


def test_the_end_of_time_stays_in_the_calendar():
    assert read("timestamp", "9999-12-31 23:59:59", timezone="America/Detroit")[0][0].year == 9999
    assert read("timestamp", "9999-12-31T23:59:59-05:00")[0][0].year == 9999
    as_written = {"type": "date", "date_format": "%Y|%j"}
    assert read(as_written, "9999|365", "1600|001", "never")[0] == [dt.date.max, dt.date(1600, 1, 1), None]


def test_unusual_pandas_columns():
    columns = {"k": ["K"], "month": pd.PeriodIndex(["2020-01"], freq="M"), "n": pd.arrays.SparseArray([7])}
    assert merge(ON_K, a=columns).golden[["month", "n"]].values.tolist() == [["2020-01", 7]]


@pytest.mark.parametrize("spell", [str, int])
def test_many_keys_match_like_few(spell):
    keys = [spell(n * 7919) for n in range(120_000)]
    tables = {"a": pa.table({"k": [*keys, None], "x": range(len(keys) + 1)}), "b": pa.table({"k": keys[::-2]})}
    golden = merge_pipeline.merge(ON_K, tables, DAY).golden
    assert golden["b_last_seen"].notna().tolist() == [False, True] * 60_000 + [False]


@pytest.mark.parametrize("written", ["b2", '["a1","b2"]'])
def test_a_key_may_be_a_categorical_from_polars(written):
    categorical = pa.DictionaryArray.from_arrays(pa.array([0], pa.uint32()), pa.array([written], pa.string_view()))
    sources = {"a": pa.table({"k": categorical, "x": categorical}), "b": pa.table({"k": ["b2"]})}
    assert merge_pipeline.merge(ON_K, sources, DAY).golden["x"].tolist() == [written]


def keys_left(field, *written):
    result = merge(ON_K | {"fields": {"k": field}}, a=[{"k": value, "n": n} for n, value in enumerate(written)])
    return [row["k"] for row in records(result.golden) if row["k"] is not None]


def test_a_form_that_was_filled_with_dummies_is_no_key():
    dummies = ["000-00-0000", "999-99-9999", "XXX-XX-XXXX", "xxxx", "(000) 000-0000", "00.000.000/0000-00", "999999999"]
    real = ["11111", "99999", "9999999", "0.00", "0", "X", "XX", "900-00-0000", "111-11-1111"]
    assert keys_left({}, *dummies, *real) == real
    assert keys_left({}, 999999999, 99999) == [99999]
    assert keys_left({"placeholders": []}, "999-99-9999") == ["999-99-9999"]


@pytest.mark.parametrize("setting", ["null_values", "placeholders"])
@pytest.mark.parametrize(
    ("field", "listed", "written", "other"),
    [
        ({"normalize": "phone", "phone_region": "US"}, "202-555-0000", "(202) 555-0000", "(202) 555-0001"),
        ({"normalize": "email"}, "none@example.org", "Nobody <none+1@example.org>", "ann@example.org"),
        ({"type": "date"}, "1900-01-01", "1900-01-01 00:00:00", dt.date(1900, 1, 2).isoformat()),
        ({"type": "date"}, "1 Jan 1900", "19000101", "19000102"),
        ({"type": "timestamp"}, "1900-01-01", "1900-01-01T00:00:00Z", "1900-01-01T00:00:01Z"),
        ({"type": "decimal"}, "-1", "-1.00", "1.00"),
        ({}, "1900-01-01", dt.datetime(1900, 1, 1), dt.datetime(1900, 1, 2)),
        ({}, "-1.00", -1.0, 1.5),
    ],
)
def test_a_listed_value_is_known_in_any_spelling(setting, field, listed, written, other):
    assert len(keys_left(field, written, other)) == 2
    assert keys_left(field | {setting: [listed]}, written, other) == keys_left(field, other)


def test_a_source_in_another_time_zone():
    rows = [{"k": "summer", "x": "2026-07-01 12:00"}, {"k": "twice", "x": "2026-11-01 01:30"}]
    rows += [{"k": "never", "x": "2026-03-08 02:30"}, {"k": "offset", "x": "2026-07-01T12:00+01:00"}]
    spec = ON_K | {"fields": {"x": "timestamp"}, "sources": [{"name": "a", "timezone": "America/New_York"}]}
    times = [row["x"].strftime("%H:%M %Z") for row in records(merge(spec | {"timezone": "Asia/Tokyo"}, a=rows).golden)]
    assert times == ["16:00 UTC", "05:30 UTC", "07:00 UTC", "11:00 UTC"]


def test_a_time_takes_no_offset_from_the_row_above():
    rows = [{"k": "K1", "x": "2026-03-04T12:00+01:00"}, {"k": "K2", "x": "2026-03-04 12:00"}]
    assert [time.hour for time in merge(ON_K | {"fields": {"x": "timestamp"}}, a=rows).golden["x"]] == [11, 12]
