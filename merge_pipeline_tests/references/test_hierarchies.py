import random

import pandas as pd
import pytest

import merge_pipeline
from merge_pipeline import SpecError
from merge_pipeline_tests.helpers import merge, records
from merge_pipeline_tests.project import date

SPEC = {
    "name": "staff",
    "fields": {"boss": {"refers_to": "staff.yaml"}},
    "sources": [{"name": "hr", "id": "id"}],
    "merge": {"match_on": [["name"]]},
}


def places(golden):
    """By name: the boss, the root and the depth."""
    names = {row["golden_id"]: row["name"] for row in golden} | {None: None}
    return {row["name"]: (names[row["boss"]], names[row["boss_root"]], row["boss_depth"]) for row in golden}


def staff(bosses, spec=SPEC):
    return merge(spec, hr=[{"id": one, "name": one, "boss": boss} for one, boss in bosses.items()])


def test_roots_depths_and_circles():
    result = staff({"c": "b", "b": "a", "a": None, "x": "y", "y": "x", "z": "x", "self": "self", "lost": "nobody"})
    assert places(records(result.golden)) == {
        "a": (None, "a", 0),
        "b": ("a", "a", 1),
        "c": ("b", "a", 2),
        "x": ("y", None, None),
        "y": ("x", None, None),
        "z": ("x", None, None),
        "self": (None, "self", 0),
        "lost": (None, "lost", 0),
    }
    assert result.review[["kind", "on"]].to_numpy().tolist() == [["cycle", "boss"]]
    assert list(result.review["rows"][0]) == ["hr:4", "hr:5"]
    assert result.rejects["value"].tolist() == ["nobody"]


@pytest.mark.parametrize("seed", range(20))
def test_any_graph_gives_what_walking_up_does(seed):
    rng = random.Random(seed)
    names = [f"n{i}" for i in range(rng.randint(1, 40))]
    bosses = {name: rng.choice([*names, None]) for name in names}
    result = staff(bosses)

    expected, circles = {}, set()
    bosses = {name: boss if boss != name else None for name, boss in bosses.items()}
    for name in names:
        path = [name]
        while (boss := bosses[path[-1]]) and boss not in path:
            path.append(boss)
        expected[name] = (bosses[name], None, None) if boss else (bosses[name], path[-1], len(path) - 1)
        circles |= {frozenset(f"hr:{names.index(one) + 1}" for one in path[path.index(boss) :])} if boss else set()
    assert places(records(result.golden)) == expected
    assert sorted(map(sorted, result.review["rows"])) == sorted(map(sorted, circles))


def test_a_company_that_is_merged_with_its_parent_takes_the_grandparent():
    rows = [("1", "b", "2"), ("2", "b", "3"), ("3", "a", None)]
    result = merge(SPEC, hr=[dict(zip(["id", "name", "boss"], row, strict=True)) for row in rows])
    assert places(records(result.golden)) == {"b": ("a", "a", 1), "a": (None, "a", 0)}
    assert result.rejects.empty


def test_a_chain_ten_thousand_deep_and_a_parent_of_a_million():
    deep = staff({f"n{i}": f"n{i + 1}" if i < 10_000 else None for i in range(10_001)})
    assert places(records(deep.golden))["n0"] == ("n1", "n10000", 10_000)

    numbers = range(1, 1_000_002)
    wide = merge_pipeline.merge(SPEC, {"hr": pd.DataFrame({"id": numbers, "name": numbers, "boss": 1})})
    golden = wide.arrow()
    assert golden["boss_root"].unique().to_pylist() == [golden["golden_id"][0].as_py()]
    assert golden["boss_depth"].to_numpy().sum() == 1_000_000


def test_expressions_see_the_depth():
    result = staff({"a": None, "b": "a"}, SPEC | {"compute": {"is_top": "boss_depth = 0"}})
    assert result.golden["is_top"].tolist() == [True, False]


@pytest.mark.parametrize(
    ("merge_block", "words"),
    [
        ({"match_on": [["boss", "name"]]}, "known only after matching"),
        ({"match_on": [{"similar": ["name"], "block_on": [["boss"]]}]}, "known only after matching"),
        ({"match_on": [{"fields": ["name"], "unless": "a.boss != b.boss"}]}, "known only after matching"),
        ({"match_on": [["name"]], "column_selection": {"boss": ["collect"]}}, "an entity has one parent"),
        ({"match_on": [["name"]], "options": ["member_is_preferred"]}, "no root or depth"),
    ],
)
def test_what_a_hierarchy_cannot_do(merge_block, words):
    with pytest.raises(SpecError, match=words):
        staff({"a": None}, SPEC | {"merge": merge_block})


def test_a_steward_breaks_a_circle_or_makes_one(family):
    accounts = family.accounts
    accounts.feed("crm", 1, "A1,T1,Acme,A2", "A2,T2,Acme North,A1", "A3,T3,Birch,")
    accounts.run(1)
    assert accounts.values(1, "kind", "on", table="review") == [("cycle", "parent")]
    ids = accounts.ids(1, "aid")

    accounts.decide({"set": {"parent": ids["A3"]}, "where": {"aid": "A1"}}).run(1)
    assert accounts.table(1, "review") == []
    assert accounts.values(1, "aid", "parent_root", "parent_depth") == [
        ("A1", ids["A3"], 1),
        ("A2", ids["A3"], 2),
        ("A3", ids["A3"], 0),
    ]

    accounts.decide({"set": {"parent": ids["A1"]}, "where": {"aid": "A1"}}).run(1)
    assert accounts.values(1, "aid", "parent")[0] == ("A1", None)

    accounts.decide({"dismiss": "cycle", "where": {"aid": "A1"}, "from": str(date(1))}).run(1)
    assert accounts.table(1, "review") == []
