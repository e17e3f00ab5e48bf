import datetime as dt
import random

import pandas as pd
import pytest

from benchmarks.people import FIELDS, make_people
from merge_pipeline import MergeError, SpecError, explain
from merge_pipeline.matching.similar import excerpt, neighbours, search
from merge_pipeline.spec import load_spec
from merge_pipeline.stewardship.trust.truth import score_clusters
from merge_pipeline_tests.helpers import by_members, merge, records
from merge_pipeline_tests.project import cli


@pytest.fixture(scope="module")
def people():
    return make_people(400).rename(columns={"unique_id": "n"}).astype({"n": str})


def grouping(result, name="source_id"):
    return {frozenset(rows) for _, rows in result.clusters.groupby("golden_id")[name]}


def truth_of(people):
    return {frozenset(rows) for _, rows in people.groupby("entity")["n"]}


def on(tier, *sources):
    return {"sources": list(sources) or [{"name": "a", "id": "n"}], "merge": {"match_on": [tier]}}


@pytest.mark.parametrize("more", [{}, {"block_on": FIELDS}, {"threshold": 0.7}], ids=["alone", "blocks", "threshold"])
def test_people_are_found_in_any_order_of_rows(people, more):
    found = grouping(merge(on({"similar": FIELDS} | more), a=people.drop(columns="entity")))
    assert len(found ^ truth_of(people)) <= 6
    assert grouping(merge(on({"similar": FIELDS} | more), a=people.drop(columns="entity")[::-1])) == found


def test_a_list_without_duplicates_stays_as_it_is(people):
    assert len(merge(on({"similar": FIELDS}), a=people.drop_duplicates("entity").drop(columns="entity")).golden) == 400


def households(people):
    """Each of 300 people has up to three more at home."""
    rng, heads = random.Random(1), records(people.drop_duplicates("entity"))
    return [
        head | {"given_name": other["given_name"], "birth_date": other["birth_date"]}
        for head in heads[:300]
        for other in {one["given_name"][:2]: one for one in rng.sample(heads, rng.randint(1, 4))}.values()
    ]


@pytest.mark.parametrize(
    "fields", [["given_name", "surname", "birth_date", "street"], ["name", "street", "postcode"], ["name", "street"]]
)
def test_a_household_is_not_one_person(people, fields):
    rows = pd.DataFrame(households(people)).dropna(subset=FIELDS)
    rows = rows.assign(name=rows["given_name"] + " " + rows["surname"])[fields]
    result = merge({"merge": {"match_on": [{"similar": fields}]}}, a=rows, b=rows[::5])
    assert abs(len(result.golden) - len(rows)) <= 3


def test_sister_models_in_one_list_are_left_for_review_and_typos_are_joined():
    titles = [
        f"Sonex {thing} {model} {color}"
        for thing in ("speaker", "tripod")
        for model in ("T305", "T505")
        for color in ("black", "white")
    ]
    others = [f"Pano lens {number}" for number in range(1000, 9000, 37)]
    result = merge(
        {"merge": {"match_on": [{"similar": "title"}]}}, a={"title": [*titles, "Sonex speakr T305 black", *others]}
    )
    assert [members for members in by_members(result) if len(members) > 1] == [("a1", "a9")]
    assert "(held back for review)" in result.review.query("kind == 'near_miss'")["evidence"].iloc[0]


def test_a_field_that_tells_nothing_does_no_harm(people):
    rows = pd.DataFrame({"street": people.drop_duplicates("entity")["street"].dropna().unique(), "country": "US"})
    assert len(merge({"merge": {"match_on": [{"similar": list(rows)}]}}, a=rows, b=rows[:150]).golden) == len(rows)


def test_two_neighbours_are_not_one_person():
    a, b = ([{"name": name, "city": "Austin", "zip": "78701"}] for name in ("John Smith", "Maria Lopez"))
    assert len(merge({"merge": {"match_on": [{"similar": ["name", "city", "zip"]}]}}, a=a, b=b).golden) == 2


@pytest.mark.usefixtures("either_way")
def test_a_few_rows_are_enough():
    rows = [
        ("Katherine Olsen", "12 Mill Lane", "555-0101"),
        ("Katharine Olsen", "12 Mill Ln", "555-0101"),
        ("Uwe Holm", "7 Quay Street", "555-0177"),
        ("Ida Berg", "301 Ridge Road", "555-0342"),
        ("Berg, Ida", "301 Ridge Road", None),
        ("Omar Said", "9 Canal Row", "555-0904"),
    ]
    result = merge(
        {"merge": {"match_on": [{"similar": ["name", "street", "phone"]}]}},
        a=pd.DataFrame(rows, columns=["name", "street", "phone"]),
    )
    assert by_members(result).keys() == {("a1", "a2"), ("a3",), ("a4", "a5"), ("a6",)}


def test_many_equal_rows_are_one_entity_with_their_variants(people):
    crowd = pd.DataFrame([people.iloc[0]] * 150 + [people.iloc[0].replace({people.iloc[0]["street"]: None})] * 50)
    rows = pd.concat([people.drop_duplicates("entity"), crowd]).drop(columns=["entity", "n"])
    assert len(merge({"merge": {"match_on": [{"similar": FIELDS}]}}, a=rows).golden) == 400


def catalogue(numbers, write):
    rng = random.Random(0)
    brands, things = ["Sonex", "Pano", "Lumix", "Voltar"], ["digital camera", "stereo speaker", "travel tripod"]
    products = [
        (rng.choice(brands), rng.choice(things), "".join(rng.choices("ABCDEFGH23456789", k=6))) for _ in range(300)
    ]
    return [{"n": str(n), "title": write(*products[n])} for n in numbers]


@pytest.mark.parametrize(("theirs", "shared"), [(range(100, 300), 100), (range(200, 300), 0)])
def test_titles_are_matched_one_to_one_where_they_stand_out(theirs, shared):
    a = catalogue(range(200), lambda brand, thing, model: f"{brand} {thing} - {model}")
    b = catalogue(theirs, lambda brand, thing, model: f"{brand} {model[:3]}-{model[3:]} {thing.split()[1]}, black")
    result = merge(on({"similar": "title"}, {"name": "a", "id": "n"}, {"name": "b", "id": "n"}), a=a, b=b)
    pairs = result.clusters.groupby("golden_id")["source_id"].agg(["size", "nunique"]).query("size > 1")
    assert (pairs["nunique"] == 1).all()
    assert len(pairs) >= 0.95 * shared


@pytest.mark.parametrize("tier", [{"threshold": 0.8}, {}])
def test_a_row_that_fits_two_strangers_equally_joins_neither(tier):
    twin = {"name": "Ann Berg", "street": "12 Mill Lane", "town": "Oslo"}
    spec = on({"similar": list(twin)} | tier, {"name": "a", "unique": True}, {"name": "b"})
    result = merge(spec, a=[twin | {"note": "x"}, twin | {"note": "y"}], b=[twin])
    assert len(result.golden) == 3
    assert result.review["kind"].tolist() == ["close_rival"] * 2


@pytest.mark.parametrize(
    ("values", "score"),
    [((100, 900), 0.111), ((999, 1000), 0.999), ((dt.date(2025, 12, 31), dt.date(2026, 1, 1)), 0.997)],
)
def test_numbers_and_dates_compare_by_distance(values, score):
    tier = {"similar": "x", "block_on": ["k"], "threshold": 0.1}
    assert (
        records(merge({"merge": {"match_on": [tier]}}, a=[{"k": 1, "x": x} for x in values]).clusters)[1]["score"]
        == score
    )


@pytest.mark.parametrize("tier", [{"threshold": 0.8}, {}])
def test_a_nameless_mailbox_is_not_its_colleague(tier):
    office = {"firm": "Oak Motors", "phone": "555-0100"}
    rows = [office | {"given": "Ann", "family": "Berg"}, office, office]
    assert len(merge({"merge": {"match_on": [{"similar": list(rows[0])} | tier]}}, a=rows).golden) == 3


def test_it_explains_itself_and_can_be_frozen(project, people):
    tier = {"similar": FIELDS}
    project.define({"a": {"id": "n"}}, {"match_on": [tier]})
    project.feed_records("a", 1, records(people), ["n", *FIELDS])
    project.feed_records(
        "a", 2, records(make_people(40).assign(n=lambda rows: rows["unique_id"] + 1000)), ["n", *FIELDS]
    )
    first = project.run(1).clusters.models
    twice = people[people.duplicated("entity")].iloc[0]["n"]
    [entity] = explain(project.spec_file, f"n={twice}", store=project.store_location)
    [pair] = entity["evidence"]
    assert pair["bits"].keys() >= set(FIELDS)
    assert pair["probability"] == pytest.approx(1 / (1 + 2 ** -sum(pair["bits"].values())), abs=0.01)
    assert "probability 1.000, in bits: given_name" in project.cli("explain", f"n={twice}").stdout

    assert project.run(2).clusters.models != first
    assert "is not a model" in project.cli("learn", "--model", project.spec_file).stderr
    assert project.cli("learn", "--model", project.folder / "weights.yaml", "--date", "2026-03-01").exit_code == 0
    project.define({"a": {"id": "n"}}, {"match_on": [tier | {"model": "weights.yaml"}]})
    assert project.run(2).clusters.models == first
    project.write(
        "weights.yaml",
        (project.folder / "weights.yaml").read_text().replace("within_a_source: -", "within_a_source: -9"),
    )
    assert "2026-03-02  out of date" in project.cli("status").stdout
    project.define({"a": {"id": "n"}}, {"match_on": [{"similar": FIELDS[:2], "model": "weights.yaml"}]})
    with pytest.raises(SpecError, match="it is for other fields"):
        project.run(2)


def test_a_mistyped_key_makes_a_suspect_and_a_field_that_is_written_otherwise_does_not(people):
    a = people.drop_duplicates("entity").sort_values("entity")[["entity", *FIELDS]].astype({"entity": str})
    b = a.assign(street=a["street"].str[::-1], entity=a["entity"].replace({"7": "8", "8": "7"}))
    spec = {"merge": {"match_on": [["entity"]]}}
    review = records(merge(spec, a=a, b=b).review)
    assert sorted(item["keys"][0] for item in review if item["kind"] == "suspect") == ["entity=7", "entity=8"]
    assert review[0]["score"] <= review[1]["score"] < 0.5
    assert "surname -" in review[0]["evidence"]
    assert merge({"merge": spec["merge"] | {"suspect": False}}, a=a, b=b).review.empty


def test_init_proposes_similarity_where_no_key_is_good(project, people):
    file = project.folder / "people.csv"
    people[FIELDS].reset_index().to_csv(file, index=False)
    said = cli("init", file, "-o", project.folder / "cars.yaml").stdout
    assert "No key is good for people" in said
    assert set(load_spec(project.folder / "cars.yaml").merge.similar_tiers[0].fields) == set(FIELDS)
    assert "520 rows would be 40" in said


@pytest.mark.parametrize(
    "tier",
    [
        {"similar": ["name"]},
        {"similar": ["name", "city"], "threshold": 0.8},
        {"similar": ["city"], "block_on": [["name"]]},
    ],
)
def test_a_tier_that_could_never_match_is_an_error(tier):
    rows = [{"name": "Ann Alder", "city": "Oslo"}, {"name": "Ann Adler", "city": "Oslo"}]
    with pytest.raises(MergeError, match=r"can never match.*\{fields: \[name\], decisive: false\}"):
        merge({"merge": {"match_on": [["name"], tier]}}, a=rows)
    assert len(merge({"merge": {"match_on": [{"fields": ["name"], "decisive": False}, tier]}}, a=rows).clusters) == 2


FROZEN_BY_0_2 = """
- similar: [given, family, street]
  by_fields:
    bits:
      given: [-1.0, -1.0, 0.0, 1.0, 3.0, 5.0, 6.0, 7.0]
      family: [-4.0, -3.0, 0.0, 1.0, 3.0, 5.0, 6.0, 8.0]
      street: [-4.0, -3.0, 0.0, 1.0, 3.0, 5.0, 6.0, 9.0]
    within_a_source: -5.0
    across_sources: -5.0
    relatives:
    - differ_on: [given]
      across_sources: true
"""


def test_a_model_that_the_released_version_froze_still_joins_and_holds_back(project):
    project.write("weights.yaml", FROZEN_BY_0_2)
    project.define(merge={"match_on": [{"similar": ["given", "family", "street"], "model": "weights.yaml"}]})
    rows = [
        "Katherine,Holm,12 Mill Lane",
        "Katharine,Holm,12 Mill Lane",
        "Uwe,Holm,12 Mill Lane",
        "Ida,Berg,9 Canal Row",
    ]
    project.feed("a", 1, *rows, header="given,family,street")
    project.run(1)
    assert project.values(1, "given") == [("Ida",), ("Katherine",), ("Uwe",)]
    assert project.values(1, "kind", table="review") == [("near_miss",)]


def test_a_large_day_finds_duplicates_that_have_only_common_words_right(monkeypatch):
    monkeypatch.setattr(neighbours, "_LARGE_DAY", 0)
    monkeypatch.setattr(neighbours, "_MOST_ROWS_MET", 4)
    people = make_people(2000)
    spec = {"merge": {"match_on": [{"similar": FIELDS}]}}
    found = merge(spec, people=people[FIELDS]).clusters.sort_values("row")["golden_id"]
    assert score_clusters(pd.factorize(found)[0], people["entity"].to_numpy()).f1 > 0.99


def test_a_huge_day_learns_the_same_from_an_excerpt_and_a_sample(monkeypatch, people):
    monkeypatch.setattr(search, "_PAIRS_LEARNED_FROM", 500)
    spec = on({"similar": FIELDS, "block_on": [["postcode"], ["given_name"]]}) | {"fields": {"surname": "family_name"}}
    whole = merge(spec, a=people)
    monkeypatch.setattr(excerpt, "_HUGE_DAY", 0)
    assert merge(spec, a=people.sample(frac=1, random_state=0))._merged.clusters.models == whole._merged.clusters.models
    assert len(grouping(whole) & truth_of(people)) > 0.95 * 400
