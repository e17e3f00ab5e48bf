"""What is empty, what is a key, and which rejects are listed."""

import pytest

from merge_pipeline import MergeError
from merge_pipeline_tests.helpers import DAY, by_members, merge, records


def cleaned(rows, fields=None, **source):
    spec = {"sources": [{"name": "a"} | source], "fields": fields or {}, "merge": {"match_on": [["k"]]}}
    return merge(spec, a=rows)


def values(*written, field=None, **source):
    rows = [{"k": n, "x": value} for n, value in enumerate(written)]
    return [row["x"] for row in records(cleaned(rows, {"x": field or {}}, **source).golden)]


def matching(field, *keys):
    """The keys of each entity that has more than one row."""
    result = cleaned([{"k": key, "n": 1} for key in keys], {"k": field})
    return sorted([keys[int(row[1:]) - 1] for row in rows] for rows in by_members(result) if len(rows) > 1)


def test_a_row_with_nothing_but_a_constant_and_a_date_is_skipped():
    rows = [{"k": "K1", "last_seen": DAY}, {"k": " ", "last_seen": DAY}]
    assert cleaned(rows, constants={"country": "NO"}).golden["k"].tolist() == ["K1"]


def test_of_a_row_that_is_filtered_out_only_the_reject_that_may_be_why_is_listed():
    rows = [{"k": 1, "price": "ask", "doors": "many"}, {"k": 2, "price": "5", "doors": "few"}]
    result = cleaned(rows, {"price": "integer", "doors": "integer"}, filter={"price": {"min": 1}})
    assert sorted(result.rejects["value"]) == ["ask", "few"]


def test_the_null_of_a_database_dump_is_empty_in_any_field():
    assert values("\\N", "\\n", "a\\N") == [None, "\\n", "a\\N"]


def test_text_keeps_the_joiners_that_its_script_needs():
    assert values("\u0645\u06cc\u200c\u0631\u0648\u0645") == ["\u0645\u06cc\u200c\u0631\u0648\u0645"]


def test_a_map_prefers_the_entry_in_the_same_case():
    assert values("m", "M", "KM", maps={"x": {"m": "metre", "M": "mile", "km": "kilometre"}}) == [
        "metre",
        "mile",
        "kilometre",
    ]


def test_zero_as_a_null_value_does_not_empty_a_no():
    assert values("0", "no", field={"type": "boolean", "null_values": ["0"]}) == [None, False]


def test_the_pattern_of_a_number_is_tested_on_what_was_written():
    assert values("007", "7", field={"type": "integer", "pattern": r"\d{3}"}) == [7, None]


def test_a_null_value_that_holds_the_separator_is_not_split():
    assert values("t/b/c", "red/blue", field={"split": "/", "null_values": ["t/b/c"]}) == [None, "red"]


def test_an_amount_that_is_rejected_brings_no_second_currency():
    assert values("$5", "€ on request", field="integer") == [5, None]


def test_a_currency_is_the_same_with_or_without_its_full_stop_and_as_its_code():
    assert values("5 kr.", "6 kr", "DKK 7", field="integer") == [5, 6, 7]


def test_a_negative_key_that_a_float_has_rounded_is_refused():
    with pytest.raises(MergeError, match="has lost digits"):
        cleaned([{"k": -1.2345678901234567e18}])


def test_nine_nines_are_a_placeholder_as_a_number_too_and_eight_are_not():
    assert matching({}, 99_999_999, 99_999_999, 999_999_999, 999_999_999) == [[99_999_999] * 2]


def test_a_phone_number_needs_four_digits():
    assert matching({"normalize": ["phone"]}, "123", "1-23", "1234", "12-34") == [["1234", "12-34"]]


def test_two_extensions_of_one_phone_number_are_two_keys():
    keys = ("+1 202 555 0143 x12", "+1 (202) 555-0143 ext. 12", "+1 202 555 0143 x13")
    assert matching({"normalize": ["phone"]}, *keys) == [list(keys[:2])]


def test_a_fields_own_placeholders_replace_the_built_in_ones_after_normalizing_too():
    assert matching({"normalize": ["alphanumeric"], "placeholders": ["?"]}, "None", "No-ne") == [["None", "No-ne"]]


def test_a_letter_keeps_its_case_when_it_loses_its_stroke():
    assert matching({"normalize": ["accents"], "case_sensitive": True}, "Øre", "Ore", "ore") == [["Øre", "Ore"]]


def test_zero_is_still_a_key_without_its_leading_zeros():
    assert matching({"normalize": ["leading_zeros"]}, "0", "0", "07", "7") == [["0", "0"], ["07", "7"]]
