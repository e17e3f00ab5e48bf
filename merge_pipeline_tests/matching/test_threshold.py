"""A similarity tier with a threshold: its scores, its blocks, how it builds clusters, and what it lists."""

import pytest

from merge_pipeline_tests.helpers import merge
from merge_pipeline_tests.matching.stories import matched, on


def alike(fields="name", threshold=0.8, **settings):
    return {"similar": fields.split(","), "threshold": threshold} | settings


def score(one, other, kind="text", **settings):
    spec = on(alike("x", 0.01, block_on=["k"], **settings)) | {"fields": {"x": kind}}
    return matched(spec, "k,x", a=f"1,{one}", b=f"1,{other}").rows["b1"]["score"]


@pytest.mark.parametrize(
    ("measure", "expected"),
    [("levenshtein", 0.667), ("damerau_levenshtein", 0.833), ("jaro_winkler", 0.961), ("exact", None)],
)
def test_what_each_measure_makes_of_two_swapped_letters(measure, expected):
    assert score("Martha", "Marhta", measure=measure) == expected


def test_indel_counts_a_missing_letter_against_both_lengths():
    assert score("Jon", "John", measure="indel") == 0.857


@pytest.mark.parametrize(
    ("kind", "one", "other", "expected"),
    [
        pytest.param("integer", -80, -100, 0.8, id="negative numbers"),
        pytest.param("date", "2025-01-01", "2025-07-02", 0.501, id="half a year"),
    ],
)
def test_amounts_score_by_how_far_apart_they_are(kind, one, other, expected):
    assert score(one, other, kind) == expected


def test_a_field_that_is_nothing_alike_takes_away_no_more_than_its_share():
    spec = on(alike("name,born", 0.5)) | {"fields": {"born": "date"}}
    assert matched(spec, "name,born", a="Anna,1960-01-01", b="Anna,1990-01-01").rows["b1"]["score"] == 0.5


def test_a_number_is_compared_as_text_only_if_its_own_measure_says_so():
    assert score(1234, 9234, "integer", measure="levenshtein") == 0.134
    assert score(1234, 9234, "integer", measures={"x": "levenshtein"}) == 0.75


@pytest.mark.parametrize(("settings", "entities"), [({}, {"a1 a2", "a3"}), ({"min_fields": 2}, {"a1 a2 a3"})])
def test_rows_must_share_more_than_half_of_the_fields_unless_the_tier_asks_for_fewer(settings, entities):
    header = "given,family,town,job"
    found = matched(on(alike(header, **settings)), header, a="Ann,Berg,Oslo,cook / Ann,Berg,Oslo / Ann,Berg")
    assert found.entities == entities


@pytest.mark.parametrize(
    ("settings", "listed"),
    [
        pytest.param({"threshold": 0.8}, ["a1 a2"], id="by just the margin"),
        pytest.param({"threshold": 0.81}, [], id="by more"),
        pytest.param({"threshold": 0.76, "review_margin": 0}, [], id="with no margin"),
    ],
)
def test_a_pair_that_misses_is_listed_only_within_the_margin(settings, listed):
    assert matched(on(alike(**settings)), "name", a="Anna / Anne").listed("near_miss") == listed


def test_the_nearest_miss_comes_first():
    found = matched(on(alike(threshold=0.9, review_margin=0.2)), "name", a="Anna / Anne / Christof / Christov")
    assert [item["score"] for item in found.items] == [0.875, 0.75]


def test_two_clusters_are_listed_once_by_their_most_alike_rows():
    spec = on("ssn", alike(threshold=0.9, review_margin=0.2))
    found = matched(spec, "ssn,name", a="1,Kristofe / 1,Kristoff / ,Kristaff")
    assert found.review == [("near_miss", "a2 a3")]


def test_rows_that_a_key_or_a_veto_keeps_apart_are_not_listed_as_alike():
    spec = on("ssn", alike(unless="a.born <> b.born"))
    found = matched(spec, "ssn,name,born", a="1,Anna / 2,Anna / ,Olaf,1960 / ,Olaf,1990")
    assert (len(found.entities), found.review) == (4, [])


def test_rows_are_compared_if_they_agree_on_all_the_fields_of_any_one_block():
    spec = on(alike(block_on=[["zip", "street"], ["phone"]]))
    rows = "Anna,1,Mill / Anna,1,Mill / Anna,1,Quay / Olaf,,,5551 / Olaf,,,5551 / Olaf"
    assert matched(spec, "name,zip,street,phone", a=rows).entities == {"a1 a2", "a3", "a4 a5", "a6"}


def test_a_block_of_just_the_largest_size_is_compared_and_a_larger_one_leaves_the_other_keys_working():
    spec = on(alike(block_on=["zip", "phone"], max_block_size=2))
    found = matched(spec, "name,zip,phone", a="Anna,1,5551 / Anna,1,5551 / Anna,1,5552")
    assert (found.entities, found.review) == ({"a1 a2", "a3"}, [("oversized_block", "a1 a2 a3")])


def test_a_row_scores_the_mean_over_all_the_members_of_a_cluster():
    a = "1,Kristoffer / 1,Kristoffel / 1,Kristoffan / 1,Kristofuno"
    assert matched(on("ssn", alike()), "ssn,name", a=a, b=",Kristoffer").rows["b1"]["score"] == 0.85


def test_a_member_with_nothing_to_compare_does_not_count_in_the_mean():
    assert matched(on("ssn", alike()), "ssn,name", a="1,Katherine / 1,", b=",Katharine").rows["b1"]["score"] == 0.889


def test_a_row_in_doubt_between_two_does_not_settle_for_a_worse_third():
    rows = "1,Kristoffer / 2,Kristoffer / 3,Kristoffel"
    assert matched(on("ssn", alike()), "ssn,name", a=rows, b=",Kristoffer").entities == {"a1", "a2", "a3", "b1"}


def test_a_row_that_a_key_had_placed_still_says_so_after_its_cluster_is_joined():
    spec = on("ssn", "email", alike())
    found = matched(spec, "ssn,email,name", a="1,,Katherine", b=",k@x,Katharine", c=",k@x,Katharine")
    assert found.entities == {"a1 b1 c1"}
    assert [(row["tier"], row["score"]) for row in found.rows.values()] == [(1, None), (3, 0.889), (2, None)]


@pytest.mark.parametrize("ids", ["12", "1122", "111123"])
@pytest.mark.parametrize("note", "abc")
def test_a_tie_stands_however_many_identical_rows_each_side_has(ids, note):
    spec = {"merge": {"match_on": [["id"], {"similar": ["name"], "threshold": 0.8}]}}
    result = merge(spec, a=[{"name": "Annabel"}], b=[{"id": one, "name": "Anabel", "note": note} for one in ids])
    assert len(result.golden) == 1 + len(set(ids))
