import json
import random

import pyarrow as pa
import pytest

import merge_pipeline
from merge_pipeline_tests.helpers import DAY, by_members, merge, one_in, records
from merge_pipeline_tests.unpacking import files_with

BY_EMAIL = {"match_on": [["email"]], "column_selection": {"email": ["collect"]}}
FAR = {"match_on": [{"fields": ["code"], "unless": "abs(a.lat - b.lat) > 1"}]}


@pytest.mark.parametrize(
    ("fields", "cells"),
    [({"email": {"split": ";"}}, ["N/A; w@x ;h@x;w@x", None]), ({}, [["N/A", "w@x", "h@x"], []])],
    ids=["split", "list"],
)
def test_rows_under_each_address_join_the_one_that_has_both(fields, cells):
    sources = {"a": pa.table({"email": cells, "n": [1, 2]}), "b": pa.table({"email": ["H@x", "w@x"]})}
    result = merge_pipeline.merge({"fields": fields, "merge": BY_EMAIL}, sources, DAY)
    assert {members: row["email"] for members, row in by_members(result).items()} == {
        ("a1", "b1", "b2"): ["w@x", "h@x", "H@x"],
        ("a2",): None,
    }
    assert result.rejects[["row", "value"]].values.tolist() == [[1, "N/A"]]


def test_a_list_that_is_no_key_loses_no_item():
    rows = [{"k": 1, "tags": ["x", "y"], "sizes": [3, 4]}, {"k": 1, "tags": ["y", "z"], "sizes": [5]}]
    merge_block = {"match_on": [["k"]], "column_selection": {"sizes": ["collect"]}}
    [row] = records(merge({"fields": {"sizes": "integer"}, "merge": merge_block}, a=rows).golden)
    assert (row["tags"], row["sizes"]) == ('["x", "y"]', [3, 4, 5])


def test_a_row_whose_addresses_change_places_is_the_same_row(project):
    project.define({"a": {"path": "a/{date}.jsonl"}}, {"match_on": [["email"]], "column_selection": {"n": ["sum"]}})
    for day, emails in enumerate([["w@example.org", "h@example.org"], ["new@example.org", "h@example.org"]], 1):
        project.write(f"a/2026-03-0{day}.jsonl", json.dumps({"email": emails, "n": 5}) + '\n{"email": "o@x", "n": 1}\n')
    project.run(1, 2)
    assert project.values(2, "email", "n") == [("new@example.org", 5), ("o@x", 1)]
    assert project.ids(1, "n") == project.ids(2, "n")
    assert "new@example.org" in project.cli("explain", "email=H@example.org").stdout

    assert project.cli("erase", "email=h@example.org", "--yes").exit_code == 0
    project.write("a/2026-03-03.jsonl", '{"email": ["third@x", "h@example.org"], "n": 5}\n{"email": "o@x", "n": 1}\n')
    project.run(3)
    assert project.values(3, "email") == [("o@x",)]
    assert not files_with(project.store_location, "h@example.org")


def test_within_a_source_a_row_that_fits_both_sides_joins_neither():
    result = merge({"merge": FAR}, a=[{"code": "AAA", "lat": lat} for lat in (26.7, 57.6, 26.8, None)])
    assert by_members(result).keys() == {("a1", "a3"), ("a2",), ("a4",)}
    assert result.review["kind"].tolist() == ["vetoed"]


def test_places_with_one_code_keep_their_ids_when_the_file_is_shuffled(project):
    project.define(merge=FAR, fields={"lat": "float"})
    project.feed("a", 1, "AAA,26.7,South,1", "AAA,57.6,North,1", header="code,lat,name,flights")
    project.feed("a", 2, "AAA,57.6,North,2", "AAA,26.7,South,3", header="code,lat,name,flights")
    project.feed("a", 3, "AAA,57.6,North,4", header="code,lat,name,flights")
    project.run(1, 2, 3)
    assert project.ids(1, "name") == project.ids(2, "name")
    assert project.ids(3, "name")["North"] == project.ids(1, "name")["North"]


def test_only_rows_of_a_unique_sources_latest_snapshot_stay_apart(project):
    project.define({"a": {"id": "contact", "unique": True}}, {"match_on": [["email"]]})
    project.feed("a", 1, "C1,ann@x", header="contact,email")
    project.feed("a", 2, "C2,ann@x", "C3,bo@x", "C4,bo@x", header="contact,email")
    project.run(2)
    assert project.values(2, "contact") == [("C2",), ("C3",), ("C4",)]


@pytest.mark.parametrize("options", [{}, {"match_aliases": True, "link_bridges": True, "on_ambiguous": "freshest"}])
@pytest.mark.parametrize("seed", one_in(2, range(6)))
def test_rows_that_are_kept_apart_never_meet_and_those_that_were_apart_move_nothing(project, options, seed):
    rng = random.Random(seed)

    def row(tag):
        keys = {field: rng.choice([None, *"123"]) for field in ("vin", "von", "plate")}
        return keys | {"name": rng.choice(["abcde", "abcdx", "abcxx"]), "tag": tag}

    feeds = {source: [row(f"{source}{n}") for n in range(1, 6)] for source in "abc"}
    tiers = ["vin", "von", "plate", {"similar": ["name"], "threshold": 0.7}]
    project.define("abc", {"match_on": tiers} | options, overrides="overrides.yaml").write("overrides.yaml", "")
    before = set(by_members(merge(project.spec_file, **feeds)))
    for pair in (rng.sample([one["tag"] for rows in feeds.values() for one in rows], 2) for _ in range(8)):
        project.write("overrides.yaml", "- {{keep_apart: [tag: {}, tag: {}], reason: r}}".format(*pair))
        after = set(by_members(merge(project.spec_file, **feeds)))
        assert not any(set(pair) <= set(members) for members in after), pair
        assert after == before or any(set(pair) <= set(members) for members in before), pair


def test_keep_apart_holds_at_every_tier_and_against_a_link(project):
    apart = "- {keep_apart: [{source: a, vin: V1}, {source: b, vin: V1}], reason: a cloned plate}\n"
    project.write("overrides.yaml", apart + "- {link: [{price: 1}, {price: 2}], reason: by mistake}")
    project.define("ab", overrides="overrides.yaml")
    project.feed("a", 1, "V1,O1,1")
    project.feed("b", 1, "V1,O1,2")
    manifest = project.run(1)
    assert manifest.golden_rows == 2
    assert [check.message for check in manifest.failed_checks()] == [
        "overrides.yaml:2 links rows that another override keeps apart."
    ]


def test_a_placeholder_is_not_split_into_keys():
    rows = [{"phone": phone} for phone in ("N/A", "n/a", "5551/N/A", "5552/5551")]
    result = merge(
        {"fields": {"phone": {"split": "/"}}, "merge": {"match_on": [["phone"]]}}, a=[one | {"n": 1} for one in rows]
    )
    assert by_members(result).keys() == {("a1",), ("a2",), ("a3", "a4")}


def test_conditions_and_a_fields_own_expression_see_every_value():
    source = {
        "name": "a",
        "compute": {"email": "trim(email, '<>')"},
        "filter": {"tags": {"in": "vip", "not_in": "out"}},
    }
    spec = {"fields": {name: {"split": ";"} for name in ("email", "tags")}, "sources": [source], "merge": BY_EMAIL}
    rows = [{"email": f"<{n}@x>;<{n}@y>", "tags": tags} for n, tags in enumerate(["vip;out", "news;vip", "news"])]
    assert merge(spec, a=rows).golden["email"].tolist() == [["1@x", "1@y"]]


def test_a_list_of_objects_is_no_key_until_it_is_taken_apart():
    rows = [{"emails": [{"type": "work", "value": value}]} for value in (None, None, "a@x", "A@x")]
    with pytest.raises(merge_pipeline.MergeError, match="is a list of objects"):
        merge({"merge": {"match_on": [["emails"]]}}, a=rows)
    source = {"name": "a", "compute": {"email": "json_extract_string(emails, '$[*].value')"}}
    assert by_members(merge({"sources": [source], "merge": BY_EMAIL}, a=rows)).keys() == {
        ("a1",),
        ("a2",),
        ("a3", "a4"),
    }
