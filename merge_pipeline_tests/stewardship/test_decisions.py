"""A decision does what its label says, to the rows that were shown, on later days too."""

import itertools
import random

import pandas as pd
import pytest

import merge_pipeline
from merge_pipeline.store.store import open_store
from merge_pipeline_tests.helpers import DATA, needs_data, one_in
from merge_pipeline_tests.project import date, run_day
from merge_pipeline_tests.unpacking import files_with

OVERRIDES = "overrides.yaml"


def entities(project, day, field):
    """Each golden row's members, by a field that is collected."""
    return sorted(sorted(row[field]) for row in project.table(day))


def warned(manifest):
    return {check.name for check in manifest.failed_checks()} - {"file_arrived"}


def made_up_rows(rng, source):
    names = ["samuel ryan", "sameul ryan", "samuel ryen", "samel rayn", "ada holm", "ada holme", "uwe berg", None]
    keys = {(rng.choice([*"1234", None, None]), rng.choice([*"1234", None, None])) for _ in range(7)}
    keys = sorted(keys - {(None, None)}, key=str) + [(None, None)] * 3
    return [
        {"vin": vin and f"V{vin}", "von": von and f"O{von}", "name": rng.choice(names), "tag": f"{source}{number}"}
        for number, (vin, von) in enumerate(keys)
    ]


def partition(project, feeds, day):
    frames = {source: pd.DataFrame(rows) for source, rows in feeds.items()}
    return {frozenset(tags) for tags in merge_pipeline.merge(project.spec_file, frames, date=date(day)).golden["tag"]}


def is_joined(partition, pair):
    return any(entity.issuperset(pair) for entity in partition)


@pytest.mark.parametrize("seed", one_in(24, range(24)))
def test_each_choice_changes_only_its_own_entities_and_holds_on_a_shuffled_day(project, steward, seed):
    rng = random.Random(seed)
    second = {"fields": ["von"], "unless": "a.name = 'uwe berg' and b.name = 'ada holm'"} if seed % 5 == 2 else ["von"]
    tiers = [["vin"], second, {"similar": ["name"], "threshold": 0.8, "review_margin": 0.15}]
    project.define("ab", {"match_on": tiers, "column_selection": {"tag": ["collect"]}}, overrides=OVERRIDES)
    feeds = {source: made_up_rows(rng, source) for source in "ab"}
    for source, rows in feeds.items():
        project.feed_records(source, 1, rows, list(rows[0]))
    project.run(1)
    before, items = partition(project, feeds, 1), steward.items()
    # A row that fits only the entities of a link has lost its doubt, and joins them.
    ambiguous = {row["values"]["tag"] for item in items if item["kind"] == "ambiguous" for row in item["rows"]}
    assert items
    for item, choice in [(one, choice) for one in items for choice in one["choices"]]:
        decision = steward.decide(item=item["item"], choice=choice)
        override, about = (
            project.spec.all_overrides[0],
            f"{choice} on a {item['kind']} of {feeds}:\n{(project.folder / OVERRIDES).read_text()}",
        )
        shown, after = {row["values"]["tag"] for row in item["rows"]}, partition(project, feeds, 1)
        assert all(entity & (shown | ambiguous if override.link else shown) for entity in before - after), about
        assert (after == before) == (choice in ("different", "dismiss")), about
        assert is_joined(after, shown - ambiguous) or choice != "same", about

        named = [tags_named(feeds, selector) for selector in override.selectors]
        assert all(any(tags <= entity and entity & shown for entity in before) for tags in named), about
        later = partition(project, {source: rng.sample(rows, len(rows)) for source, rows in feeds.items()}, 9)
        if override.link:
            assert is_joined(later, set().union(*named)), about
        elif override.take_out:
            assert all(entity <= set().union(*named) for entity in later if entity & named[0]), about
        elif override.keep_apart:
            for pair in (pair for two in itertools.combinations(named, 2) for pair in itertools.product(*two)):
                assert is_joined(before, pair) or not is_joined(later, pair), about

        assert steward.get("/review")["open"] < len(items), about
        trial = run_day(project.spec, open_store(project.spec, project.folder / "trial"), date(1))
        assert "overrides_apply" not in warned(trial), about
        steward.undo(decision)


def tags_named(feeds, selector):
    rows = ({"source": source} | row for source, rows in feeds.items() for row in rows)
    return {row["tag"] for row in rows if selector.items() <= row.items()}


def test_a_link_names_the_rows_shown_and_not_their_namesakes(project, steward):
    tier = {"similar": ["name"], "threshold": 0.9, "review_margin": 0.1, "unless": "a.born <> b.born"}
    project.define(merge={"match_on": [tier], "column_selection": {"tag": ["collect"]}}, overrides=OVERRIDES)
    rows = ["samuel ryan,1961,x", "sameul ryan,1961,y", "samuel ryan,1988,z"]
    project.feed("a", 1, *rows, header="name,born,tag")
    project.feed("a", 2, "samuel ryan,2001,w", *reversed(rows), header="name,born,tag")
    project.run(1)
    steward.choose(*steward.items(kind="near_miss"), "Same")
    project.run(2)
    assert entities(project, 2, "tag") == [["w"], ["x", "y"], ["z"]]


def test_a_rejected_rival_stays_apart_when_the_better_match_has_gone(project, steward):
    merge = {"match_on": [{"similar": ["name"], "threshold": 0.8}], "column_selection": {"n": ["collect"]}}
    project.define({"a": {"id": "n"}, "b": {"id": "n", "unique": True}}, merge, overrides=OVERRIDES)
    project.feed("a", 1, "a1,samuel ryan", header="n,name")
    project.feed("b", 1, "b1,samuel ryan", "b2,samuel ryen", header="n,name")
    project.feed("b", 2, "b2,samuel ryen", "b1,someone else", header="n,name")
    project.run(1)
    steward.choose(*steward.items(kind="close_rival"), "Different")
    assert warned(project.run(1, 2)) == set()
    assert entities(project, 2, "n") == [["a1"], ["b1"], ["b2"]]


def test_a_dismissal_closes_its_item_alone_and_not_one_that_has_grown(project, steward):
    project.define(overrides=OVERRIDES, merge={"match_on": [["vin"], ["von"], ["price"]]})
    rows = ["V1,O1,5", "V2,O1,6", "V3,O3,5"]
    project.feed("a", 1, *rows)
    project.feed("a", 2, *rows, "V4,O1,7")
    project.run(1)
    [item] = [item for item in steward.items() if item["on"] == "von"]
    steward.choose(item, "Different")
    project.run(1, 2)
    assert [item["on"] for item in steward.get("/review", day=date(1))["items"]] == ["price"]
    assert [item["on"] for item in steward.items()] == ["von", "price"]


def test_the_row_to_take_out_is_the_odd_one_as_keys_compare(project, steward):
    project.define("abc", overrides=OVERRIDES, fields={"von": {"normalize": "email"}})
    for source, email in zip("abc", ["Ann@Example.com", "ann@example.com", "bob@other.com"], strict=True):
        project.feed(source, 1, f"V1,{email},")
    project.run(1)
    [item] = steward.items()
    assert list(item["choices"].values()) == ["Take out c row 1", "Right as it is"]


def test_a_row_between_two_entities_can_belong_to_either(project, steward):
    project.define("ab", overrides=OVERRIDES).feed("a", 1, "V1,O7,", "V2,O7,")
    project.feed("b", 1, ",O7,5")
    project.run(1)
    [item] = steward.items(kind="ambiguous")
    assert [label.partition(" (")[0] for label in item["choices"].values()] == [
        "b row 1 belongs to V1",
        "b row 1 belongs to V2",
        "All different",
        "Right as it is",
    ]
    steward.choose(item, "belongs to V2")
    assert project.run(1).clusters.review_counts == {"conflict": 1}
    assert project.values(1, "vin", "price") == [("V1", None), ("V2", "5")]


def test_a_decision_that_has_served_its_purpose_is_quiet(project, steward):
    project.define({"a": {"deleted_when": "price = 'gone'"}}, overrides=OVERRIDES).feed("a", 1, "V1,O7,1", "V2,O7,2")
    project.feed("a", 2, "V1,O7,1", "V2,O7,gone")
    project.run(1)
    steward.choose(*steward.items(), "Different")
    assert "overrides_apply" not in warned(project.run(1)) | warned(project.run(2))
    assert [steward.get("/decisions", day=date(day))["decisions"][0]["state"] for day in (1, 2)] == [
        "applied",
        "served",
    ]


def test_rows_that_cannot_be_told_apart_are_not_decided_on(project, steward):
    project.define("ab", overrides=OVERRIDES).feed("a", 1, "V1,O7,", "V2,O7,")
    project.feed("b", 1, "V1,,5", "V1,,5")
    project.run(1)
    assert "Give that source an `id`" in steward.decide(400, entity=project.ids(1)["V1"], take_out=1)


def test_decisions_on_an_entity(project, steward):
    project.define("ab", overrides=OVERRIDES, fields={"price": "integer"}).feed("a", 1, "V1,O1,1", "V2,,2", "V3,,3")
    project.feed("b", 1, "V1,,9")
    project.run(1)
    ids = project.ids(1)
    assert "does not fit" in steward.decide(400, entity=ids["V1"], set={"price": "cheap"})
    assert "Did you mean 'price'" in steward.decide(400, entity=ids["V1"], set={"prise": "1"})
    steward.decide(entity=ids["V2"], same_as=ids["V3"])
    steward.decide(entity=ids["V2"], set={"price": "7"})
    steward.decide(entity=ids["V1"], take_out=1)
    plan = steward.post("/preview", {})
    assert {kind: found["count"] for kind, found in plan["entities"].items()} == {"merged": 1, "split": 1}
    assert warned(project.run(1)) == set()
    assert project.values(1, "vin", "von", "price") == [("V1", "O1", 1), ("V1", None, 9), ("V2", None, 7)]


def test_a_value_is_set_again_and_cleared(project, steward):
    project.define(overrides=OVERRIDES).feed("a", 1, "V1,O1,1")
    project.run(1)
    entity = project.ids(1)["V1"]
    steward.decide(entity=entity, set={"price": "7"})
    steward.decide(entity=entity, set={"price": "8"})
    steward.decide(entity=entity, set={"price": None}, **{"from": "2026-03-03"})
    project.run(1, 2, 3)
    assert [project.values(day, "price") for day in (1, 2, 3)] == [[("8",)], [("8",)], [(None,)]]


def test_one_decision_covers_the_items_that_meet_an_expression(project, steward):
    project.define(overrides=OVERRIDES).feed("a", 1, "V1,O1,1", "V2,O1,1", "V3,O3,3", "V4,O3,3", "V5,O5,5", "V6,O5,6")
    project.feed("a", 2, "V7,O7,7", "V8,O7,7")
    project.run(1)
    when = "a.price = b.price"
    assert steward.get("/review", when=when)["open"] == 2
    assert "2 open items meet that now" in steward.decide(409, when=when, count=3, choice="same")
    decision = steward.decide(when=when, count=2, choice="same")
    assert (steward.get("/review")["open"], steward.post("/preview", {})["rows_after"]) == (1, 4)
    steward.undo(decision)
    steward.decide(when=when, count=2, choice="dismiss")
    assert project.run(1, 2).clusters.review_counts == {"conflict": 1}
    assert "Did you mean 'price'" in steward.get("/review", 400, when="a.prise = b.price")["error"]
    assert "error" in steward.get("/review", 400, when="(select count(*) from read_text('overrides.yaml')) > 0")


def test_an_overrides_file_that_the_spec_does_not_name_is_pointed_out(project):
    project.feed("a", 1, "V1,O1,1")
    project.run(1)
    project.write(OVERRIDES, "- {separate: {vin: V1}, reason: a test}\n")
    assert [OVERRIDES in project.cli(command).output for command in ("validate", "plan")] == [True, True]


@needs_data
def test_links_on_febrl_join_just_the_entities_shown(project, steward):
    people = pd.read_csv(DATA / "febrl" / "dataset3.csv", dtype=str, skipinitialspace=True)
    tier = {"similar": ["given_name", "surname"], "threshold": 0.85, "block_on": [["postcode"]]}
    project.define(merge={"match_on": [tier], "column_selection": {"rec_id": ["collect"]}}, overrides=OVERRIDES)
    project.write(f"a/{date(1)}.csv", people.to_csv(index=False))
    project.write(f"a/{date(2)}.csv", people.sample(frac=1, random_state=0).to_csv(index=False))
    project.run(1)
    items = steward.items(kind="near_miss")
    assert len(items) > 20
    steward.decide(when="true", kind="near_miss", count=len(items), choice="same")
    expected = [set(entity) for entity in entities(project, 1, "rec_id")]
    for shown in ({row["values"]["rec_id"] for row in item["rows"]} for item in items):
        joined = set().union(*(entity for entity in expected if entity & shown))
        expected = [joined, *(entity for entity in expected if not entity & shown)]
    project.run(2)
    assert entities(project, 2, "rec_id") == sorted(map(sorted, expected))


def test_undoing_a_link_gives_each_its_id_back_in_any_order_of_rows(project, steward):
    project.define(overrides=OVERRIDES).feed("a", 1, "V1,,1", "V2,,2")
    project.feed("a", 2, "V2,,2", "V1,,1")
    project.run(1, 2)
    ids = project.ids(1)
    decision = steward.decide(day=date(1), entity=ids["V1"], same_as=ids["V2"])
    project.run(1, 2)
    steward.undo(decision)
    project.run(1, 2, 1)
    assert project.ids(1) == project.ids(2) == ids


def test_rows_with_one_key_keep_their_own_ids_once_they_are_parted(project, steward):
    for day, rows in enumerate([["V1,Ann,1", "V1,Bob,2"], ["V1,Bob,3", "V1,Ann,4"], ["V1,Ann,4", "V1,Bob,3"]], 1):
        project.feed("a", day, *rows, header="vin,name,price")
    project.define(overrides=OVERRIDES, merge={"match_on": ["vin"]}).run(1)
    steward.decide(entity=project.ids(1)["V1"], take_out=1)
    project.run(1, 2, 3)
    assert len(ids := project.ids(1, "name")) == 2
    assert project.ids(2, "name") == project.ids(3, "name") == ids


def test_a_decision_that_contradicts_an_earlier_one_is_refused(project, steward):
    project.define(overrides=OVERRIDES).feed("a", 1, "V1,,", "V2,,", "V3,,", "V4,,")
    project.run(1)
    ids = project.ids(1)
    steward.decide(entity=ids["V1"], same_as=ids["V2"], reason="first")
    steward.decide(entity=ids["V2"], same_as=ids["V3"])
    steward.decide(entity=ids["V3"], different_from=ids["V4"], reason="apart")
    assert '"first"' in steward.decide(409, entity=ids["V1"], different_from=ids["V3"])
    assert '"apart"' in steward.decide(409, entity=ids["V4"], same_as=ids["V1"])
    project.run(1)
    assert '"first"' in steward.decide(409, entity=ids["V1"], take_out=0)


def test_a_value_that_was_set_outlasts_later_decisions(project, steward):
    project.define("ab", overrides=OVERRIDES).feed("a", 1, "V1,,1", "V2,,2", ",,3")
    project.feed("b", 1, "V1,,9")
    project.run(1)
    ids = project.ids(1, "price")
    steward.decide(entity=ids["1"], set={"price": "set"})
    steward.decide(entity=ids["1"], take_out=1)
    steward.decide(entity=ids["2"], set={"price": "earlier"})
    steward.decide(entity=ids["3"], set={"price": "later"})
    steward.decide(entity=ids["2"], same_as=ids["3"])
    assert warned(project.run(1)) == set()
    assert project.values(1, "vin", "price") == [("V1", "9"), ("V1", "set"), ("V2", "later")]
    assert [one["state"] for one in steward.get("/decisions")["decisions"]].count("replaced") == 1


def test_erasing_leaves_no_value_that_a_steward_set(project):
    sets = "- {set: {price: hush1}, where: {vin: V1}, reason: r}\n- {set: {price: hush2}, where: {von: O1}, reason: r}"
    project.write(OVERRIDES, sets)
    project.define(overrides=OVERRIDES).feed("a", 1, "V1,O1,1", "V2,O1,2")
    project.run(1)
    assert project.cli("erase", "vin=V1", "--yes").exit_code == 0
    assert files_with(project.store_location, "hush") == []
