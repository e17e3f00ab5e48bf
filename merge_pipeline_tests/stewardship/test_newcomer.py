"""Which entity a record would join."""

import random

import pytest

from merge_pipeline import MergeError, match_record
from merge_pipeline_tests.helpers import by_members, merge
from merge_pipeline_tests.project import date


def ask(project, record, **more):
    return match_record(project.spec_file, record, store=project.store_location, **more)


@pytest.mark.parametrize("seed", range(4))
def test_the_answer_is_what_a_merge_with_one_more_source_gives(project, seed):
    rng = random.Random(seed)

    def key():
        return {"vin": rng.choice([None, "V1", "V2", "V3", "V4"]), "von": rng.choice([None, "O1", "O2", "O3"])}

    feeds = {source: [key() | {"tag": f"{source}{n}"} for n in range(4)] for source in "ab"}
    for source, rows in feeds.items():
        project.feed_records(source, 1, rows, ["vin", "von", "tag"])
    project.define("ab").run(1)
    golden_ids = {f"{row['source']}{row['row']}": row["golden_id"] for row in project.table(1, "clusters")}
    for record in (key() | {"tag": "new"} for _ in range(12)):
        merged = merge({"merge": {"match_on": [["vin"], ["von"]]}}, date(1), **feeds, c=[record])
        [members] = [members for members in by_members(merged) if "c1" in members]
        assert ask(project, record)["golden_id"] == golden_ids.get(members[0]), record


def test_it_says_why(project, steward):
    project.define({"a": {"columns": {"von": "Order"}}}, fields={"price": "integer"})
    project.feed("a", 1, "V1,O1,1", "V2,O1,2", header="vin,Order,price")
    project.run(1)
    ids = project.ids(1)
    joins = steward.post("/match", {"record": {"vin": " v1", "price": "cheap"}})
    assert (joins["outcome"], joins["golden_id"], joins["tier"]) == ("joins", ids["V1"], "vin")
    assert [reject["field"] for reject in joins["rejects"]] == ["price"]
    between = ask(project, {"Order": "O1"}, source="a")
    assert (between["outcome"], {one["golden_id"] for one in between["candidates"]}) == ("ambiguous", {*ids.values()})
    assert ask(project, {"vin": "V9"})["outcome"] == "new"
    with pytest.raises(MergeError, match="Did you mean 'vin'"):
        ask(project, {"vinn": "V1"})
    assert "send" in steward.post("/match", {"vin": "V1"}, 400)["error"]


@pytest.mark.parametrize("settings", [{"threshold": 0.8}, {}])
def test_by_similarity(project, settings):
    rng = random.Random(0)
    people = [["".join(rng.choices("abcdefghiklmnoprstu", k=8)) for _ in range(3)] for _ in range(120)]
    project.define("ab", {"match_on": [{"similar": ["given", "family", "town"]} | settings]})
    project.feed("a", 1, *map(",".join, people), header="given,family,town")
    project.feed(
        "b", 1, *(f"{given}x,{family},{town}" for given, family, town in people[:60]), header="given,family,town"
    )
    project.run(1)
    given, family, town = people[100]
    answer = ask(project, {"given": given[1:], "family": family, "town": town})
    assert (answer["outcome"], answer["golden_id"]) == ("joins", project.ids(1, "family")[family])
    assert answer["score"] > 0.9
    assert bool(answer["bits"]) == (not settings)
    assert ask(project, {"given": given, "family": "quixote", "town": "zywiec"})["outcome"] == "new"


def test_half_a_character_is_refused(project, steward):
    project.feed("a", 1, "V1,O1,1")
    project.run(1)
    assert "JSON" in steward.post("/match", {"record": {"vin": "\ud800"}}, 400)["error"]
