"""What must hold for a tier that learns, whatever the rows are."""

import random

import pandas as pd
import pytest

from benchmarks import linkage
from benchmarks.people import FIELDS, make_people
from merge_pipeline_tests.helpers import THOROUGH, by_members, merge, needs_data, one_in, records

TYPES = {"given_name": "given_name", "surname": "family_name", "street": "address", "postcode": "locality"}
TOWNS = ["Ashford", "Brayton", "Colby", "Denholm", "Eastry", "Foxley", "Garth"]
SEEDS = [pytest.param(0, {}, id="0"), pytest.param(1, TYPES, id="1 typed"), pytest.param(2, {}, id="2")]
seeded = pytest.mark.parametrize(("seed", "types"), SEEDS if THOROUGH else SEEDS[:2])


def two_lists(seed, shared=60):
    """Of 300 households, each with up to three people, who are dealt out to both lists. Few are in both."""
    rng = random.Random(seed)
    heads = records(make_people(900).drop_duplicates("entity").dropna()[FIELDS])
    rng.shuffle(heads)
    people = [
        head | {"given_name": other["given_name"], "birth_date": other["birth_date"]}
        for head in heads[:300]
        for other in {one["given_name"][:2]: one for one in rng.sample(heads, rng.randint(1, 3))}.values()
    ]
    rng.shuffle(people)
    people = pd.DataFrame(people).assign(entity=range(len(people)))
    again = people[:shared].copy()
    again.loc[again.index[::3], "surname"] += "e"
    again.loc[again.index[1::6], "street"] = None
    middle = len(people) // 2
    return {"a": people[:middle], "b": pd.concat([again, people[middle:]])}


def match(lists, types, fields=FIELDS, unique=False):
    """Each row's source, golden id and true entity."""
    sources = [{"name": name, "unique": unique} for name in lists]
    spec = {"fields": types, "sources": sources, "merge": {"match_on": [{"similar": fields}]}}
    clusters = merge(spec, **{name: rows[fields] for name, rows in lists.items()}).clusters
    return clusters.assign(entity=[lists[one.source]["entity"].iloc[one.row - 1] for one in clusters.itertuples()])


def groups_of(clusters):
    return {frozenset(zip(rows["source"], rows["entity"], strict=True)) for _, rows in clusters.groupby("golden_id")}


@seeded
def test_housemates_in_two_lists_are_not_joined(seed, types):
    for unique in (False, True):
        found = linkage.count_pairs(match(two_lists(seed), types, unique=unique))
        assert found.false <= 1
        assert found.recall >= 0.9


@seeded
def test_giving_every_row_twice_changes_nothing(seed, types):
    lists = two_lists(seed)
    once = match(lists, types)
    twice = match({name: pd.concat([rows, rows]) for name, rows in lists.items()}, types)
    assert groups_of(twice) == groups_of(once)
    assert twice["golden_id"].nunique() == once["golden_id"].nunique()


@seeded
@pytest.mark.parametrize("fields", [FIELDS, ["street", "postcode", "birth_date"]], ids=["all", "few"])
def test_identical_rows_with_rare_values_join_although_nothing_else_does(seed, types, fields):
    lists = two_lists(seed, shared=0)
    lists["b"] = pd.concat([lists["b"], lists["a"][:2]])
    found = match(lists, {name: kind for name, kind in types.items() if name in fields}, fields, unique=True)
    assert linkage.count_pairs(found).right == 2


@seeded
@pytest.mark.parametrize("town_of", [lambda row: "Ashford", lambda row: TOWNS[sum(map(ord, row["postcode"])) % 7]])
def test_a_harmless_field_does_no_harm(seed, types, town_of):
    lists = two_lists(seed)
    with_towns = {name: rows.assign(town=rows.apply(town_of, axis=1)) for name, rows in lists.items()}
    without = linkage.count_pairs(match(lists, types)).f1
    assert linkage.count_pairs(match(with_towns, types, [*FIELDS, "town"])).f1 >= without - 0.02


def test_a_name_alone_joins_two_long_lists_where_it_is_the_very_same():
    names = (make_people(900).dropna().pipe(lambda rows: rows["surname"] + " " + rows["given_name"]) + " Ltd").unique()
    result = merge({"merge": {"match_on": [{"similar": "name"}]}}, a={"name": names[:400]}, b={"name": names[300:700]})
    assert {(f"a{301 + n}", f"b{1 + n}") for n in range(100)} <= by_members(result).keys()
    assert len(result.golden) >= 697


@pytest.mark.parametrize("fields", [["name"], ["name", "city"]])
def test_japanese_names_are_compared_by_their_characters(fields):
    rng = random.Random(0)
    names = list({"".join(rng.sample("山川田中本井上木林森石松竹梅東西南北光栄和泉", 4)): 0 for _ in range(200)})
    cities = [rng.choice(["東京", "大阪", "京都", "札幌"]) for _ in names]
    a = {"name": [f"株式会社{name}" for name in names], "city": cities}
    b = {"name": [f"{name}（株）" for name in names[:100]], "city": cities[:100]}  # noqa: RUF001
    joined = {rows for rows in by_members(merge({"merge": {"match_on": [{"similar": fields}]}}, a=a, b=b)) if rows[1:]}
    right = {(f"a{n}", f"b{n}") for n in range(1, 101)}
    assert len(joined & right) >= 90
    assert len(joined - right) <= 3


@pytest.mark.parametrize("times", [1, 2])
def test_two_companies_in_two_sources(times):
    rows = [{"name": "Oak Motors Ltd", "city": "Leeds"}, {"name": "Birch Dental Inc", "city": "Tulsa"}] * times
    assert len(merge({"merge": {"match_on": [{"similar": ["name", "city"]}]}}, a=rows, b=rows).golden) == 2


def test_names_that_have_changed_places_are_found():
    a = make_people(200).drop_duplicates("entity").dropna()[["given_name", "surname", "birth_date"]]
    b = a[:50].rename(columns={"given_name": "surname", "surname": "given_name"})
    assert len(merge({"merge": {"match_on": [{"similar": list(a)}]}}, a=a, b=b).golden) == len(a)


def test_garbled_texts_are_not_alike():
    rng = random.Random(0)
    garbled = [{"artist": "Ã".join(rng.choices("£¤¥¨©®°±", k=6)), "title": f"¤£¥{n}¥¤£"} for n in range(60)]
    people = make_people(200).drop_duplicates("entity").dropna()
    rows = [*records(pd.DataFrame({"artist": people["surname"], "title": people["street"]})), *garbled, garbled[0]]
    assert len(merge({"merge": {"match_on": [{"similar": ["artist", "title"]}]}}, a=rows).golden) == len(rows) - 1


def test_a_row_that_is_identical_to_two_with_other_keys_joins_neither():
    rows = [{"tax_id": key, "name": "Ann Berg", "street": "12 Mill Lane"} for key in ("T1", None, "T2")]
    for order in (rows, rows[::-1], rows[1:] + rows[:1]):
        assert len(merge({"merge": {"match_on": [["tax_id"], {"similar": ["name", "street"]}]}}, a=order).golden) == 3


def test_the_least_certain_joins_are_in_review_with_the_weakest_first():
    result = merge({"merge": {"match_on": [{"similar": FIELDS[:2]}]}}, a=make_people(1000)[FIELDS[:2]])
    weakest = result.clusters.groupby("golden_id")["score"].min().loc[lambda score: score < 0.9].sort_values()
    listed = result.review.query("kind == 'weak_match'")
    assert len(weakest)
    assert set(listed["golden_ids"].str[0]) == set(weakest.index)
    assert listed["score"].tolist() == pytest.approx(weakest.tolist(), abs=0.001)
    assert listed["evidence"].notna().all()


@pytest.mark.parametrize("field", ["name", "who"])
def test_a_mailbox_that_people_share_within_one_source_is_a_suspect(field):
    people = make_people(200).drop_duplicates("entity").dropna()[:100]
    rows = pd.DataFrame({field: people["given_name"] + " " + people["surname"], "street": people["street"]})
    rows["email"] = [f"office{n // 3}@example.org" if n < 60 else f"own{n}@example.org" for n in range(100)]
    review = merge({"merge": {"match_on": [["email"]]}}, a=pd.concat([rows, rows[90:]])).review
    assert review["kind"].tolist() == ["suspect"] * 20
    assert all("office" in keys[0] for keys in review["keys"])


def failed_checks(project):
    return {check.name: check.message for check in project.run(1).clusters.checks if not check.passed}


def test_a_check_says_why_little_was_joined_and_what_to_declare(project):
    rows = records(pd.concat(two_lists(0, shared=0).values()))
    project.feed_records("a", 1, rows, FIELDS)
    project.define(merge={"match_on": [{"similar": FIELDS}]})
    said = failed_checks(project)["similarity_is_sound"]
    assert "differ on given_name and birth_date, as relatives" in said
    assert "Declare the type of given_name, surname" in said

    project.define(merge={"match_on": [{"similar": FIELDS}]}, fields=TYPES | {"birth_date": "date"})
    assert "similarity_is_sound" not in failed_checks(project)


def test_merge_warns_where_the_rows_are_too_few():
    with pytest.warns(UserWarning, match="2 rows are too few to learn from. Declare the type of name, city"):
        merge({"merge": {"match_on": [{"similar": ["name", "city"]}]}}, a={"name": ["Ann", "Bob"], "city": ["X", "Y"]})


def scores_to_reach():
    sets = linkage.all_sets() if linkage.FOLDER.is_dir() else {}
    marks = {name: settings.get("f1") or settings["false_pairs"] for name, settings in sets.items()}
    return [(name, way, mark) for name, of_set in marks.items() for way, mark in of_set.items()]


@needs_data
@pytest.mark.parametrize(("name", "way", "mark"), one_in(7, scores_to_reach()))
def test_sets_with_known_matches(name, way, mark):
    rows = linkage.with_truth(name, linkage.match_set(name, is_typed=way == "typed").clusters)
    found = linkage.count_pairs(rows)
    assert found.f1 >= mark if mark < 1 else found.false <= mark
    if name in ("voters", "households", "families"):
        is_with_its_entity = rows.groupby(["golden_id", "entity"])["row"].transform("size") > 1
        assert is_with_its_entity[rows["score"] >= 0.99].mean() >= 0.97


def test_names_that_a_source_often_gets_wrong_make_no_suspects():
    people = make_people(200).drop_duplicates("entity").dropna()[["entity", *FIELDS]]
    again = people[:80].assign(given_name=[*people["given_name"][100:115], *people["given_name"][15:80]])
    assert merge({"merge": {"match_on": [["entity"]]}}, a=pd.concat([people, again])).review.empty
