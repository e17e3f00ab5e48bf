"""`match_record` heeds what a run heeds."""

from merge_pipeline import match_record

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
