"""The choices that each review item offers. test_harm.py has more on their order."""

from merge_pipeline_tests.matching.stories import overridden

CARS = {"merge": {"match_on": ["vin", "von"]}}


def publish(project, header="vin,von", spec=CARS, overrides=(), **sources):
    overridden(project, spec, *overrides, sources="".join(sources))
    for source, rows in sources.items():
        project.feed(source, 1, *rows.split(" / "), header=header)
    project.run(1)


def labels(steward, kind):
    [item] = steward.items(kind=kind)
    return list(item["choices"].values())


def test_of_items_that_are_as_likely_wrong_the_one_with_most_rows_comes_first(project, steward):
    publish(project, a="V1,O1 / V2,O1 / V3,O3 / V4,O3 / V5,O3 / V8, / ,O8", b="V8,O8")
    assert [(item["kind"], item["row_count"]) for item in steward.items()] == [
        ("bridge", 3),
        ("conflict", 3),
        ("conflict", 2),
    ]


def test_if_no_party_is_the_largest_any_can_be_taken_out(project, steward):
    publish(project, a="V1,O1 / V1,O2", b="V1,O1 / V1,O2")
    assert labels(steward, "key_disagreement") == [
        "Take out a row 2 and b row 2",
        "Take out a row 1 and b row 1",
        "Right as it is",
    ]


def test_any_two_of_four_entities_can_be_the_same_and_of_five_only_all(project, steward):
    publish(project, a=" / ".join(f"V{n},O{n < 4:d}" for n in range(9)))
    five, four = (list(item["choices"].values()) for item in steward.items())
    assert five == ["All the same", "All different", "Right as it is"]
    pairs = ((1, 2), (1, 3), (1, 4), (2, 3), (2, 4), (3, 4))
    assert four == [f"Just a row {one} and a row {other} are the same" for one, other in pairs] + five


def test_to_call_just_two_of_three_the_same_closes_the_item(project, steward):
    publish(project, a="V1,O7 / V2,O7 / V3,O7")
    steward.choose(*steward.items(), "Just a row 1 and a row 3")
    project.run(1)
    assert (project.values(1, "vin"), project.table(1, "review")) == ([("V1",), ("V2",)], [])


def test_a_link_is_not_offered_between_entities_that_are_kept_apart(project, steward):
    publish(project, overrides=[{"keep_apart": [{"vin": "V1"}, {"vin": "V2"}]}], a="V1,O7 / V2,O7 / V3,O7")
    assert labels(steward, "conflict") == [
        "Just a row 1 and a row 3 are the same",
        "Just a row 2 and a row 3 are the same",
        "All different",
        "Right as it is",
    ]


def test_a_conflict_is_not_about_the_row_that_is_ambiguous_between_its_sides(project, steward):
    publish(project, a="V1,O7 / V2,O7", b=",O7")
    assert labels(steward, "conflict") == ["a row 1 and a row 2 are the same", "a row 1 and a row 2 are different"]


def test_an_entity_is_named_by_its_row_with_the_best_key(project, steward):
    publish(project, a=",O7", b="V1,O7", c="V2,O7")
    steward.choose(*steward.items(kind="conflict"), "Same")
    assert [one["vin"] for one in project.spec.all_overrides[0].link] == ["V1", "V2"]


def test_an_order_that_two_cars_claim_can_belong_to_either(project, steward):
    publish(project, a=",O7", b="V1,O7 / V2,O7")
    assert labels(steward, "ambiguous")[:2] == ["a row 1 belongs to V1 (b row 1)", "a row 1 belongs to V2 (b row 2)"]


def test_a_candidate_is_known_by_a_key_that_the_ambiguous_row_lacks(project, steward):
    spec = {"merge": {"match_on": [["dealer", "stock"], "von"]}}
    publish(project, "dealer,stock,von", spec, a="D1,S1,O7 / D1,S2,O7", b="D1,,O7")
    assert labels(steward, "ambiguous")[:2] == ["b row 1 belongs to S1 (a row 1)", "b row 1 belongs to S2 (a row 2)"]


def test_a_row_among_many_candidates_is_offered_six(project, steward):
    publish(project, a=" / ".join(f"V{n},O7" for n in range(7)), b=",O7")
    assert sum("belongs to" in label for label in labels(steward, "ambiguous")) == 6


def test_an_item_too_long_to_show_can_only_be_closed_and_one_of_its_rows_names_it(project, steward):
    publish(project, a=" / ".join(f"V{n},O7" for n in range(201)))
    [item] = steward.items()
    assert (item["row_count"], len(item["rows"]), item["choices"]) == (201, 200, {"dismiss": "Right as it is"})
    steward.choose(item, "Right as it is")
    assert project.spec.all_overrides[0].where["vin"] == "V0"
    assert project.run(1).clusters.review_counts == {}


def test_an_oversized_block_can_only_be_closed(project, steward):
    tier = {"similar": ["name"], "threshold": 0.8, "block_on": ["zip"], "max_block_size": 2}
    publish(project, "name,zip", {"merge": {"match_on": [tier]}}, a="Ann,1 / Bo,1 / Cy,1")
    assert labels(steward, "oversized_block") == ["Right as it is"]


def test_a_corrected_key_is_listed_on_its_day_alone_and_can_only_be_closed(project, steward):
    project.define(overrides="overrides.yaml")
    project.feed("a", 1, "V1,O1,Ford,red", header="vin,von,make,color")
    project.feed("a", 2, "V2,O1,Ford,red", header="vin,von,make,color")
    project.run(1, 2)
    assert labels(steward, "key_corrected") == ["Right as it is"]
    assert project.run(3).clusters.review_counts == {}
