import json

import pytest
import yaml

from merge_pipeline_tests.helpers import merge


@pytest.mark.parametrize(
    ("vote", "expected"),
    [
        (None, "old"),
        ({"weights": {"c": 2.5}}, "new"),
        ({"half_life": 3}, "new"),
        ({"half_life": 30}, "old"),
        ({"weights": {"a": 0.1, "b": 0.2, "c": 0.3}}, "old"),
    ],
)
def test_a_weighted_vote(vote, expected):
    old = [{"k": "K", "x": "old", "last_seen": "2026-03-01"}]
    spec = {"merge": {"match_on": [["k"]], "column_selection": {"x": [{"weighted_vote": vote}]}}}
    assert merge(spec, a=old, b=old, c=[{"k": "K", "x": "new"}]).golden["x"][0] == expected


def test_sources_in_one_file_replace_only_their_own_rows(project):
    project.define({"a": {"source_column": "src"}}, {"column_selection": {"price": [{"source_order": ["sound"]}]}})
    project.feed("a", 1, "V1,,1,noisy", "V1,,2,sound", header="vin,von,price,src")
    project.feed("a", 2, "V1,,3,noisy", header="vin,von,price,src")
    assert project.run(2).wins["price"] == {"sound": 1}
    assert project.values(2, "price") == [("2",)]
    assert project.values(2, "source", table="clusters") == [("noisy",), ("sound",)]


def test_evaluate_scores_pairs_and_values(project):
    project.define(fields={"price": "decimal"}).feed("a", 1, "V1,,1.50", "V1,,", "V1,,", "V2,,2", "V3,,3")
    project.run(1)
    entities = project.write("entities.csv", "source,row,entity\na,1,x\na,2,x\na,3,y\na,4,y\n")
    values = project.write("values.csv", "VIN,Price\nv1,1.5\nV2,7\nV3,\nV9,1\n")
    scores = json.loads(project.cli("evaluate", "--truth", entities, "--truth", values, "--json").stdout)
    assert scores["clusters"] == {"rows": 4, "precision": 1 / 3, "recall": 1 / 2, "f1": 0.4}
    assert (scores["values"]["price"], scores["not_found"]) == ({"right": 1, "known": 2}, 1)
    by_id = project.write("ids.csv", f"golden_id,price\n{project.ids(1)['V2']},2\n")
    assert "price: 1.000 (1 of 1) right" in project.cli("evaluate", "--truth", by_id).stdout


def test_a_truth_file_as_people_keep_it(project):
    project.define(fields={"price": "decimal"}).feed("a", 1, "V1,,1", "V1,,", "V2,,2")
    project.run(1)
    entities = project.write(
        "entities.csv", "Source,Row,Entity,Remarks\na,1,Ann Lee,\na,2,Ann\xa0Lee,asked her\na,3,Bob,\n"
    )
    values = project.write(
        "values.csv", f"Golden ID,Price,Remarks\n{project.ids(1)['V1']},1,sure\n{project.ids(1)['V2']},n/a,\n"
    )
    result = project.cli("evaluate", "--truth", entities, "--truth", values, "--json")
    scores = json.loads(result.stdout)
    assert (scores["clusters"]["f1"], scores["values"]["price"]) == (1, {"right": 1, "known": 1})
    assert "'remarks' is no field" in result.stderr
    assert "'n/a' does not fit price" in result.stderr


@pytest.mark.parametrize(
    ("truth", "message"),
    [
        ("price\n1\n", "needs a golden_id"),
        ("vin,prise\nV1,1\n", "Did you mean 'price'"),
        ("vin,price\nV1,1\n", "needs 5 or more"),
        ("vin,price\nV1,1\nV1,2\n", "two values of 'price'"),
        ("vin\nV1\n", "only keys"),
    ],
)
def test_a_truth_file_that_cannot_be_used(project, truth, message):
    project.feed("a", 1, "V1,,1")
    project.run(1)
    assert message in project.cli("learn", "--truth", project.write("truth.csv", truth)).stderr


def test_learned_rules_find_the_sound_source_for_each_field(project):
    for source in "abc":
        rows = (f"V{n},,{n if source == 'c' else -1},{n if source == 'b' else -1}" for n in range(30))
        project.define("abc").feed(source, 1, *rows, header="vin,von,price,size")
    project.run(1)
    truth = project.write("truth.csv", "vin,price,size\n" + "".join(f"V{n},{n},{n}\n" for n in range(10)))
    printed = project.cli("learn", "--truth", truth).stdout
    assert "published rules: 0.000 (0 of 20)" in printed
    assert "(5 folds): 1.000 (20 of 20)" in printed
    project.define("abc", yaml.safe_load(printed)).run(1)
    assert ("V29", "29", "29") in project.values(1, "vin", "price", "size")


def test_the_gain_is_measured_on_records_that_were_held_out(project):
    """Each source is right about just one entity, so nothing can be learned."""
    project.define({"a": {"source_column": "src"}})
    rows = (f"V{n},,{'right' if n == s else f'wrong{s}'},s{s}" for n in range(5) for s in range(5, -1, -1))
    project.feed("a", 1, *rows, header="vin,von,price,src")
    project.run(1)
    truth = project.write("truth.csv", "vin,price\n" + "".join(f"V{n},right\n" for n in range(5)))
    assert "0.000 (0 of 5).\n# That is no gain" in project.cli("learn", "--truth", truth).stdout


def test_a_misspelt_source_in_one_file_is_warned_of(project):
    project.define({"a": {"source_column": "von"}}, {"default_rules": [{"source_order": ["Shop"]}]}).feed(
        "a", 1, "V1,shop,1"
    )
    assert [c.message for c in project.run(1).all_checks() if not c.passed] == [
        "No row has the source Shop. Did you mean 'shop'?"
    ]
