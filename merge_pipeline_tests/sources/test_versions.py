"""Feeds of changes: versions that come out of order, and what a partial feed keeps of each cell."""

import pytest

from merge_pipeline import MergeError
from merge_pipeline_tests.sources.stories import after

CHANGES = {"mode": "changes", "id": "k", "modified_at": "updated", "deleted_when": "gone"}


def define(project, fields=None, checks=None, **source):
    fields = {"updated": "integer"} | (fields or {})
    return project.define({"a": CHANGES | source}, {"match_on": [["k"]]}, fields=fields, checks=checks or {})


def test_a_deletion_without_any_time_counts_from_the_start_of_the_day_before_its_file(project):
    define(project, {"updated": "timestamp"})
    deletions = "stays,2026-03-01T09:00, earlier,,true later,,true"
    after(project, None, deletions, "earlier,2026-02-28T23:59, later,2026-03-01T00:01,", header="k,updated,gone")
    assert project.values(3, "k") == [("later",), ("stays",)]


def test_a_blocking_check_sees_only_the_newest_version_in_a_file(project):
    define(project, {"n": "integer"}, {"a": [{"range": {"field": "n", "min": 0}, "blocking": True}]})
    after(project, "1,2,,5 1,1,,-5", header="k,updated,gone,n")
    assert project.values(1, "n") == [(5,)]


def test_without_modified_at_the_last_version_to_arrive_wins_even_over_a_deletion(project):
    project.define({"a": CHANGES | {"modified_at": None}}, {"match_on": [["k"]]})
    after(project, "1,,old 2,,old", "1,true, 1,,new 2,,new 2,true,", header="k,gone,note")
    assert project.values(2, "k", "note") == [("1", "new")]


def test_the_last_of_two_versions_with_one_time_wins_although_the_first_changed_a_key(project):
    project.define({"a": CHANGES}, fields={"updated": "integer"})
    after(project, "1,1,,V1,,", "1,2,,V2,,first", "1,2,,V2,,second", header="k,updated,gone,vin,von,note")
    assert project.values(3, "note") == [("second",)]


def test_a_cell_keeps_its_own_time_through_later_changes_to_other_cells(project):
    define(project, partial=True)
    after(project, "1,1,,Oslo,call", "1,3,,,write", "1,4,,,visit", "1,2,,Bergen,", header="k,updated,gone,city,note")
    assert project.values(4, "city", "note", "updated") == [("Bergen", "visit", 4)]


def test_an_amount_that_a_partial_feed_leaves_alone_keeps_its_currency(project):
    define(project, {"price": "decimal"}, partial=True)
    with pytest.raises(MergeError, match=r"'price' has amounts in \$ and €"):
        after(project, "1,1,,$5,", "1,2,,,call 2,2,,€7,", header="k,updated,gone,price,note")


def test_a_partial_row_that_is_filtered_out_lists_a_failed_filter_but_no_failed_value(project):
    define(project, {"n": "integer"}, partial=True, compute={"n": "note"}, filter="cast(size as integer) > 0")
    after(project, "1,1,,1,x 2,1,,0,y 3,1,,big,3", header="k,updated,gone,size,note")
    assert project.values(1, "row", "field", "reason", table="rejects") == [
        (1, "n", "type"),
        (3, "filter", "expression"),
    ]


def test_a_partial_row_that_returns_after_its_deletion_has_not_even_its_keys(project):
    project.define({"a": CHANGES | {"partial": True}}, fields={"updated": "integer"})
    after(
        project, "1,1,,V1,S1,red 2,1,,V2,S2,blue", "1,2,true,,,", "1,3,,,,green", header="k,updated,gone,vin,von,color"
    )
    assert project.values(3, "vin", "von", "color") == [("V2", "S2", "blue"), (None, None, "green")]
