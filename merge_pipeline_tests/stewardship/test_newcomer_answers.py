"""What `match_record` answers where tiers, vetoes and history meet."""

import random

import pytest

from merge_pipeline import MergeError
from merge_pipeline_tests.helpers import by_members, merge, one_in, records
from merge_pipeline_tests.project import date
from merge_pipeline_tests.stewardship.test_newcomer import ask

ALIKE = {"similar": ["name"], "threshold": 0.8}


def publish(project, tiers, header, *rows, source=None, **spec):
    project.define({"a": source or {}}, {"match_on": tiers}, **spec).feed("a", 1, *rows, header=header)
    project.run(1)


def said(project, record, field="vin", day=1):
    """The outcome, the entity that it joins, and the others with why they came close. Entities are named by a field."""
    answer = ask(project, record)
    names = {golden_id: name for name, golden_id in project.ids(day, field).items()}
    others = [(names[one["golden_id"]], one["why"]) for one in answer["candidates"]]
    return answer["outcome"], names.get(answer["golden_id"]), others


@pytest.mark.parametrize("seed", one_in(16, range(16)))
def test_a_threshold_tier_answers_what_a_run_with_one_more_source_gives(project, seed):
    """The rows have keys, or else a name of their own, so that no record can make a run regroup them."""
    rng = random.Random(seed)
    *with_keys, keyless, absent = ("".join(rng.choices("abcdefghiklmnoprstu", k=10)) for _ in range(5))

    def mistyped(name):
        wrong = rng.sample(range(10), rng.choice([0, 1, 1, 2]))
        return "".join(rng.choice("xyz") if place in wrong else letter for place, letter in enumerate(name))

    feeds = {
        source: [{"ssn": str(n), "name": mistyped(with_keys[n % 3])} for n in rng.sample(range(7), 5)]
        + [{"name": keyless}]
        for source in "ab"
    }
    for source, rows in feeds.items():
        project.feed_records(source, 1, rows, ["ssn", "name"])
    settings = {"match_on": ["ssn", ALIKE]}
    project.define("ab", settings).run(1)
    golden_ids = {f"{row['source']}{row['row']}": row["golden_id"] for row in project.table(1, "clusters")}
    for name in [*with_keys, keyless, absent] * 3:
        record = {"ssn": rng.choice([None, None, None, str(rng.randrange(9))]), "name": mistyped(name)}
        merged = merge({"merge": settings}, date(1), **feeds, c=[record])
        [members] = [members for members in by_members(merged) if "c1" in members]
        [placed] = [row for row in records(merged.clusters) if row["source"] == "c"]
        answer = ask(project, record)
        assert answer["golden_id"] == golden_ids.get(members[0]), record
        if not record["ssn"]:  # or else a run may give the score to the keyless rows, which are placed later
            assert answer["score"] == pytest.approx(placed["score"], abs=0.001), record


def test_a_record_that_fits_two_strangers_equally_is_ambiguous(project):
    publish(project, ["vin", ALIKE], "vin,name", "V1,Katherine", "V2,Katherine")
    outcome, entity, others = said(project, {"name": "Katharine"})
    assert (outcome, entity, sorted(others)) == ("ambiguous", None, [("V1", "close_rival"), ("V2", "close_rival")])


def test_the_five_closest_entities_are_named_best_first(project):
    names = ["abcdefghijklmnop"[: 16 - wrong] + "z" * wrong for wrong in range(4, 11)]
    publish(project, ["vin", ALIKE], "vin,name", *(f"V{n},{name}" for n, name in enumerate(names)))
    assert said(project, {"name": "abcdefghijklmnop"}) == ("new", None, [(f"V{n}", "near_miss") for n in range(5)])


def test_an_entity_with_another_key_is_a_conflict_and_no_match_however_alike(project):
    publish(project, ["vin", "von", ALIKE], "vin,von,name", "V1,O1,Katherine", "V2,O2,Katherine")
    assert said(project, {"vin": "V9", "von": "O1", "name": "Katherine"}) == ("new", None, [("V1", "conflict")])


def test_a_record_scores_the_mean_over_an_entitys_members(project):
    publish(project, ["vin", ALIKE], "vin,name", "V1,Kristoffer", "V1,Kristoffan")
    assert ask(project, {"name": "Kristoffer"})["score"] == pytest.approx(0.9)


def test_the_entity_that_it_joins_is_not_among_the_others_and_one_that_it_bridges_is(project):
    publish(project, ["vin", "von"], "vin,von", "V1,O1", ",O2")
    assert said(project, {"vin": "V1", "von": "O2"}, "von") == ("joins", "O1", [("O2", "bridge")])


def test_a_veto_holds_for_the_record_too(project):
    publish(project, [{"fields": ["vin"], "unless": "a.make <> b.make"}], "vin,make", "V1,Kia")
    assert said(project, {"vin": "V1", "make": "Ford"}) == ("new", None, [("V1", "vetoed")])


def test_any_of_a_records_values_finds_an_entity(project):
    publish(project, ["email"], "email", "h@x", fields={"email": {"split": ";"}})
    assert said(project, {"email": "w@x;h@x"}, "email") == ("joins", "h@x", [])


def test_a_sources_id_keeps_its_case(project):
    publish(project, ["code"], "code", "ab", "AB", source={"id": "code"})
    assert said(project, {"code": "AB"}, "code") == ("joins", "AB", [])


def test_a_lower_key_that_has_moved_leads_to_its_new_holder(project):
    project.define("ab", {"match_on": ["vin", "stock"]})
    project.feed("a", 1, "V1,S3,Ford,red", header="vin,stock,make,color")
    project.feed("b", 1, ",S3", header="vin,stock")
    project.feed("a", 2, "V2,S3,Kia,blue", header="vin,stock,make,color")
    project.run(2)
    assert said(project, {"stock": "S3"}, day=2)[:2] == ("joins", "V2")


def test_the_answer_can_be_for_an_earlier_day(project):
    publish(project, ["vin"], "vin", "V1")
    project.feed("a", 2, "V1", "V2", header="vin")
    project.run(2)
    answers = [ask(project, {"vin": "V2"}, **more) for more in ({"date": date(1)}, {})]
    assert [(one["date"], one["outcome"]) for one in answers] == [("2026-03-01", "new"), ("2026-03-02", "joins")]


def test_a_record_goes_through_the_compute_of_the_source_that_it_names(project):
    publish(project, ["vin"], "vin", "V-1", source={"compute": {"vin": "replace(vin, '-', '')"}})
    assert [ask(project, {"vin": "V-1"}, source=source)["outcome"] for source in ("a", None)] == ["joins", "new"]


def test_a_record_with_nothing_to_match_by_is_refused_with_the_reason(project):
    publish(project, ["vin"], "vin,price", "V1,1", fields={"price": "integer"})
    with pytest.raises(MergeError, match=r"no usable value\. price was rejected for its type"):
        ask(project, {"price": "cheap"})
    with pytest.raises(MergeError, match="'vin' should be a value, or a list of them"):
        ask(project, {"vin": {"value": "V1"}})


def test_a_tier_that_learns_needs_a_day_that_was_built_with_it(project):
    publish(project, ["vin"], "vin,name", "V1,Katherine")
    project.define(merge={"match_on": ["vin", {"similar": ["name"]}]})
    with pytest.raises(MergeError, match="built without the tier similar name"):
        ask(project, {"name": "Katharine"})
