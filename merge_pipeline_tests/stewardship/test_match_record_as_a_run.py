"""`match_record` heeds what a run heeds."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from benchmarks.people import FIELDS, make_people
from merge_pipeline import MergeError, match_record, merge
from merge_pipeline.fields.base import TYPES as FIELD_TYPES
from merge_pipeline.matching.evidence import weighed_pairs
from merge_pipeline.matching.similar.excerpt import DayCounts, Excerpt
from merge_pipeline.matching.similar.rows import ComparedRows
from merge_pipeline.sources.members import Members
from merge_pipeline.spec import load_spec
from merge_pipeline_tests.helpers import THOROUGH, one_in
from merge_pipeline_tests.project import date

BY_NAME = {"similar": ["name"], "threshold": 0.8}


def answer(project, **record):
    found = match_record(project.spec_file, record, store=project.store_location)
    return found["outcome"], found["golden_id"]


def test_a_first_tier_key_that_has_moved_leads_to_its_new_holder(project):
    project.define({"a": {"id": "n"}, "b": {}}, {"match_on": [["email"]]})
    project.feed("a", 1, "1,sales@x", "2,bo@x", header="n,email")
    project.feed("b", 1, "sales@x", header="email")
    project.feed("a", 2, "1,cy@x", "2,sales@x", header="n,email")
    project.run(1, 2)
    assert answer(project, email="sales@x") == ("joins", project.ids(2, "n")["2"])


def test_a_record_meets_only_the_rows_of_its_block(project):
    project.define("a", {"match_on": [BY_NAME | {"block_on": [["zip"]]}]}).feed("a", 1, "Anna,1", header="name,zip")
    project.run(1)
    assert [answer(project, name="Anna", zip=zip)[0] for zip in "12"] == ["joins", "new"]


def test_a_record_joins_no_row_that_is_separated(project):
    project.write("overrides.yaml", "- {separate: {vin: V1}, reason: not a customer}")
    project.define("a", {"match_on": [["vin"], BY_NAME]}, overrides="overrides.yaml")
    project.feed("a", 1, "V1,Anna", header="vin,name")
    project.run(1)
    assert answer(project, name="Anna") == ("new", None)


def test_similarity_places_a_record_that_its_key_left_ambiguous(project):
    project.define("a", {"match_on": [["vin"], ["von"], BY_NAME]})
    project.feed("a", 1, "V1,O7,Anna", "V2,O7,Olaf", header="vin,von,name")
    project.run(1)
    assert answer(project, von="O7", name="Anna") == ("joins", project.ids(1)["V1"])
    assert answer(project, von="O7", name="Zed") == ("ambiguous", None)


def test_every_key_of_an_entity_finds_it_after_a_link_or_a_similar_match(project):
    project.write("cars_overrides.yaml", "- {link: [{vin: V1}, {vin: V2}], reason: one car}")
    project.define("a", {"match_on": [["vin"], {"fields": ["von"], "decisive": False}, BY_NAME]})
    project.feed("a", 1, "V1,O1,Anna", "V2,O2,Olaf", ",O3,Hildegard", ",O4,Hildegart", header="vin,von,name")
    project.run(1)
    ids = {row["row"]: row["golden_id"] for row in project.table(1, "clusters")}
    assert answer(project, vin="V2") == answer(project, name="Olaf") == ("joins", ids[1])
    assert answer(project, von="O3") == answer(project, von="O4") == ("joins", ids[3])


def test_a_record_stays_with_those_that_a_row_was_taken_out_of(project):
    project.write("cars_overrides.yaml", "- {take_out: {source: b, vin: V1}, reason: another car}")
    project.define("ab", {"match_on": [["vin"], ["von"], BY_NAME]})
    project.feed("a", 1, "V1,,Anna", header="vin,von,name")
    project.feed("b", 1, "V1,O7,Anna", header="vin,von,name")
    project.run(1)
    [kept] = (row["golden_id"] for row in project.table(1, "clusters") if row["source"] == "a")
    assert answer(project, vin="V1") == answer(project, von="O7") == answer(project, name="Anna") == ("joins", kept)


@pytest.mark.parametrize("record", [["V1"], {"vin": "\ud800"}])
def test_what_is_no_record_is_refused(project, record):
    project.feed("a", 1, "V1,O1,5")
    project.run(1)
    with pytest.raises(MergeError, match="record"):
        match_record(project.spec_file, record, store=project.store_location)


@pytest.mark.parametrize("kind", sorted(FIELD_TYPES))
def test_an_excerpt_compares_every_type_as_the_whole_day_does(kind):
    texts = ["Oak Mill, Ohio", "Oak Mills, Ohio", "12 Oak Mill Inc", "Ann Oak", "Anne Oak", "Oak Hill", "12 Elm Inc"]
    spec = load_spec({"fields": {"x": kind}, "merge": {"match_on": [{"similar": ["x"]}]}}, pipeline=False)
    values = pa.array(texts, pa.large_string()) if spec.field("x").kind.is_text else pa.array([1, 2, 3, 5, 8, 13, 21])
    rows = ComparedRows.of(spec, spec.merge.similar_tiers[0], Members({"a": pa.table({"x": values})}))
    places = np.arange(0, 7, 2)
    excerpt = Excerpt.of_places(rows, places, DayCounts.of(rows, None))
    left, right = np.triu_indices(len(places), 1)
    assert excerpt.levels(left, right).tolist() == rows.levels(places[left], places[right]).tolist()


PEOPLE = make_people(150, seed=1).drop(columns="entity")
TYPES = {"given_name": "given_name", "surname": "family_name", "street": "address", "postcode": "integer"}
TIERS = {
    "typed": ({"similar": FIELDS}, TYPES),
    "in blocks": ({"similar": FIELDS, "block_on": [["postcode"], ["given_name"]]}, {}),
    "by text": ({"similar": ["street"]}, {}),
    "untyped": ({"similar": FIELDS}, {}),
}


def changed_rows(count):
    """Each has a typo in one field, and lacks another."""
    rows = PEOPLE[FIELDS].dropna().sample(count, random_state=0).to_dict("records")
    for n, row in enumerate(rows):
        row[FIELDS[n % 3]] += "e"
        del row[FIELDS[3 + n % 2]]
    return rows


@pytest.mark.parametrize("name", one_in(2, list(TIERS)))
def test_a_record_is_weighed_as_by_a_run_that_has_it(project, name):
    tier, fields = TIERS[name]
    project.define({"a": {"id": "unique_id"}}, {"match_on": [tier]}, fields=fields)
    project.write(f"a/{date(1)}.csv", PEOPLE.to_csv(index=False))
    project.run(1)
    project.write("model.json", json.dumps(project.store.require_manifest(None).clusters.models))
    frozen = {"fields": fields, "merge": {"match_on": [tier | {"model": str(project.folder / "model.json")}]}}
    ids = {row["source_id"]: row["golden_id"] for row in project.table(1, "clusters")}

    outcomes = []
    for record in changed_rows(40 if THOROUGH else 5):
        found = match_record(project.spec_file, record, store=project.store_location)
        run = merge(frozen, {"a": PEOPLE, "b": pd.DataFrame([record])})
        *others, own = run.clusters.sort_values(["source", "row"])["golden_id"]
        mates = {ids[str(row)] for row, other in enumerate(others) if other == own}
        assert {found["golden_id"]} - {None} == mates, record
        if mates:
            weighed = weighed_pairs(run._merged.clusters.evidence)
            assert found["bits"] in [pair["bits"] for pair in weighed if len(others) in pair["members"]], record
        outcomes.append(found["outcome"])
    assert "joins" in outcomes


def test_twenty_clients_at_once_get_the_answers_that_one_does(project):
    project.define({"a": {"id": "unique_id"}}, {"match_on": [["unique_id"], {"similar": FIELDS}]})
    project.write(f"a/{date(1)}.csv", PEOPLE.to_csv(index=False))
    project.run(1)
    records = [*changed_rows(16), *({"unique_id": str(n)} for n in range(4))]

    def ask(record):
        return match_record(project.spec_file, record, store=project.store_location)

    with ThreadPoolExecutor(20) as clients:
        at_once = list(clients.map(ask, records))
    assert at_once == list(map(ask, records))
    assert len({one["golden_id"] for one in at_once}) > 15


def test_answers_follow_a_rerun_an_edited_spec_and_an_erasure(project):
    project.define("a", {"match_on": [["vin"], BY_NAME]}).feed("a", 1, "V1,Anna,O1", header="vin,name,von")
    project.run(1)
    assert answer(project, name="Olaf") == ("new", None)
    project.feed("a", 1, "V1,Anna,O1", "V2,Olaf,O2", header="vin,name,von")
    project.run(1)
    assert answer(project, name="Olaf") == ("joins", project.ids(1)["V2"])
    project.define("a", {"match_on": [["vin"], ["von"], BY_NAME]})
    assert answer(project, von="O1") == ("joins", project.ids(1)["V1"])
    assert project.cli("erase", "vin=V2", "--yes").exit_code == 0
    assert answer(project, name="Olaf") == answer(project, von="O2") == ("new", None)
