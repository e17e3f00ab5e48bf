import itertools
import random
import re

import pytest

import merge_pipeline
from benchmarks import linkage
from benchmarks.people import make_people
from merge_pipeline.spec import load_spec
from merge_pipeline_tests.helpers import DATA, ROOT, needs_data, one_in
from merge_pipeline_tests.project import cli


def first_spec(tmp_path, *files):
    assert cli("init", *files, "-o", tmp_path / "cars.yaml").stderr == ""
    return load_spec(tmp_path / "cars.yaml")


def test_a_first_spec_for_the_sample_feeds_runs(tmp_path):
    spec = first_spec(tmp_path, *sorted(ROOT.glob("specs/vehicles/*/*-05.csv")))
    assert [tier.fields for tier in spec.merge.match_on] == [("vin",), ("von",)]
    assert spec.source("orders").columns == {"von": ("Order Number",)}
    assert spec.source("listings").columns == {"price": ("Asking Price",)}
    assert [spec.field(name).type for name in ("vin", "von", "price", "build_date")] == ["vin", None, "decimal", "date"]
    assert "25 golden rows" in cli("run", tmp_path / "cars.yaml", "--date", "2026-03-02").stdout
    assert "exists already" in cli("init", *ROOT.glob("specs/vehicles/*/*-05.csv"), "-o", tmp_path / "cars.yaml").stderr


def test_awkward_headers_and_an_ambiguous_column(project):
    file = project.write("My list #1.csv", 'No: id,Null,when,First Seen\nA1,x,03/04/2026,y\nA2,"a: b",04/05/2026,z\n')
    spec = first_spec(project.folder, file)
    assert "# when: {type: date} # '03/04/2026' can be read in two ways" in (project.folder / "cars.yaml").read_text()
    assert spec.merge.match_fields == ("no_id",)
    assert "2 golden rows" in cli("run", project.folder / "cars.yaml").stdout


@needs_data
def test_keys_are_found_under_other_names_and_padding(tmp_path):
    spec = first_spec(tmp_path, *sorted(DATA.glob("sp500/*/*.csv")))
    assert (spec.merge.match_fields, spec.field("cik").normalize) == (("symbol", "cik"), ("leading_zeros",))
    assert spec.source("sec").columns == {"symbol": ("Ticker",)}


def test_the_customers_get_their_ids_and_every_address(tmp_path):
    spec = first_spec(tmp_path, *sorted(ROOT.glob("specs/customers/*/*.csv")))
    assert {source.name: source.id for source in spec.sources} == {
        "crm": "contact_id",
        "mailing": None,
        "shop": "login",
    }
    assert spec.source("crm").columns["email"] == ("Email", "Other Email")
    assert spec.merge.match_fields[0] == "email"


def write(project, name, header, rows):
    return project.write(
        name, "".join(f"{','.join(map(str, row))}\n" for row in ([header] * bool(header) + list(rows)))
    )


def test_airport_lists_meet_by_their_codes_and_not_by_their_own_ids(project):
    rng = random.Random(1)
    words = ["".join(letters) for letters in itertools.product("ABCDEFGHIJ", repeat=3)]
    airports = [
        (f"K{word}", code if n % 2 else "", f"{word.title()}ton Field", rng.uniform(-80, 80))
        for n, (word, code) in enumerate(zip(words, rng.sample(words, 1000), strict=True))
    ]

    def some(digits):
        chosen = enumerate(rng.sample(airports, 700), 1)
        return [(n, icao, iata, name, round(lat, digits)) for n, (icao, iata, name, lat) in chosen]

    files = [
        write(project, "ours.csv", ["id", "ident", "iata_code", "name", "latitude"], some(4)),
        write(project, "world.csv", ["id", "icao", "iata", "title", "lat"], some(2)),
        write(project, "flights.dat", None, some(3)),
    ]
    result = cli("init", *files, "-o", project.folder / "cars.yaml")
    spec = load_spec(project.folder / "cars.yaml")
    assert spec.merge.match_fields == ("ident", "iata_code")
    assert [source.id for source in spec.sources] == ["ours_id", "world_id", None]
    assert spec.source("world").columns["latitude"] == ("lat",)
    assert (spec.source("flights").header_row, spec.source("flights").columns["ident"]) == (0, ("column_2",))
    [count] = re.findall(r"2,100 rows would be (\d+) golden rows", result.stdout)
    assert f"{count} golden rows" in cli("run", project.folder / "cars.yaml").stdout


def test_feeds_that_are_split_by_model_are_two_sources(project):
    files, models = [], ["mesa", "grand_ridge", "sprint"]
    for (m, model), feed in itertools.product(enumerate(models), ["stock", "orders"]):
        rows = [(f"1ZZMP4AB{m}TD1{n:05}", model, 30_000 + 700 * n) for n in range(40)]
        files.append(write(project, f"in/{feed}_{model}_2026-03-01.csv", ["vin", "model", "price"], rows))
    project.write("in/stock_mesa_2026-03-02.csv", "")
    spec = first_spec(project.folder, *files)
    assert {one.name: one.path for one in spec.sources} == {
        name: f"in/{name}_*_{{date}}.csv" for name in ("stock", "orders")
    }


def test_a_code_that_few_rows_share_is_no_tier(project):
    def rows(first_code):
        return [(f"p{n}@example.org", f"X{first_code + n}Z") for n in range(200)]

    files = write(project, "a.csv", ["email", "ref"], rows(0)), write(project, "b.csv", ["mail", "ref"], rows(196))
    assert first_spec(project.folder, *files).merge.match_fields == ("email",)


def test_phones_meet_in_any_spelling_and_near_values_are_not_one_field(project):
    people = make_people(60).drop_duplicates("entity").dropna().to_dict("records")
    ours = [
        (f"(202) 555-01{n:02}", one["given_name"], one["postcode"], 40_000 + 900 * n) for n, one in enumerate(people)
    ]
    theirs = [
        (f"+120255501{n:02}", f"{one['given_name']} {one['surname']}", one["postcode"], 39_800 + 900 * n)
        for n, one in enumerate(people)
    ]
    files = (
        write(project, "a.csv", ["Phone", "First Name", "zip", "MSRP"], ours),
        write(project, "b.csv", ["mobile", "name", "zip", "paid"], theirs),
    )
    spec = first_spec(project.folder, *files)
    assert (spec.field("phone").phone_region, spec.source("b").columns) == ("US", {"phone": ("mobile",)})


def test_without_a_key_columns_are_paired_by_their_names_and_values(project):
    people = make_people(60).drop_duplicates("entity").dropna().to_dict("records")
    ours = [(n, f"{one['given_name']} {one['surname']}", f"Town {'ABCDEFG'[n % 7]}") for n, one in enumerate(people)]
    theirs = [(n, name[:-1], town) for n, (_, name, town) in enumerate(reversed(ours))]
    files = (
        write(project, "a.csv", ["row", "name", "city"], ours),
        write(project, "b.csv", ["row", "Full name", "town"], theirs),
    )
    assert first_spec(project.folder, *files).merge.similar_tiers[0].fields == ("name", "city")


def people_with_names(count):
    rng = random.Random(0)
    given = ["Robert", "Susan", "Edward", "Margaret", "Thomas", "Helen", "Daniel", "Rachel", "Peter", "Alice", "Henry"]
    rows = make_people(count).drop_duplicates("entity").dropna().to_dict("records")
    return [row | {"given_name": rng.choice(given), "street": f"{row['street']} Road"} for row in rows]


def test_types_are_known_by_their_values_under_any_header(project):
    rows = [
        (
            one["given_name"],
            one["surname"].title(),
            f"{one['given_name']} {one['surname']}",
            f"{one['surname']} Tools Ltd",
            one["street"],
            f"Town{'ABCDEFG'[n % 7].lower()}",
            f"202-555-{n:04}",
            f"{40 + n / 1000:.4f}",
            f"{-70 - n / 1000:.4f}",
        )
        for n, one in enumerate(people_with_names(60))
    ]
    spec = first_spec(project.folder, write(project, "a.csv", list("abcdefghi"), rows))
    assert " ".join(spec.field(name).type for name in "abcdefghi") == (
        "given_name family_name person_name company_name address locality phone latitude longitude"
    )


def test_the_region_of_phones_is_not_that_of_the_few_foreign_ones(project):
    rows = [(f"p{n}@example.org", f"702-919-{1300 + n}") for n in range(20)] + [("it@example.org", "+39 0352 6553537")]
    assert (
        first_spec(project.folder, write(project, "a.csv", ["email", "phone"], rows)).field("phone").phone_region
        == "US"
    )


def test_similarity_is_tried_on_the_rows_that_no_key_covers(project):
    rows = [
        (f"p{n}@example.org" * (n < 10), f"{one['given_name']} {one['surname']}", one["birth_date"])
        for n, one in enumerate(people_with_names(80))
    ]
    states = [(*row[:3], ["NV", "CA", "OH", "TX"][n] if n < 4 else "") for n, row in enumerate(rows)]
    files = [write(project, f"{name}.csv", ["email", "name", "born", "licence_state"], states) for name in "ab"]
    said = cli("init", *files, "-o", project.folder / "cars.yaml").stdout
    assert load_spec(project.folder / "cars.yaml").merge.match_fields == ("email",)
    assert f"{2 * len(rows)} rows would be {len(rows)} golden rows" in said, said


def places(count):
    rng = random.Random(2)
    codes = ["".join(letters) for letters in itertools.product("ABCDEFGHIJ", repeat=3)]
    return [
        (codes[n], f"{codes[n].title()}ton", round(rng.uniform(-60, 60), 4), round(rng.uniform(-170, 170), 4))
        for n in range(count)
    ]


def test_places_get_a_distance_veto_and_no_key_that_joins_far_ones(project):
    ours = [(f"K{code}", code, *rest) for code, *rest in places(200)]
    # Half of the local codes are the same, and the other half name other places. So does one of the real keys.
    theirs = [(row[0], row[1] if n % 2 else ours[n - 2][1], *row[2:]) for n, row in enumerate(ours)]
    theirs[0] = (*theirs[0][:3], 80.1234, 0.1234)
    files = (
        write(project, "a.csv", ["icao", "city_code", "name", "lat", "lon"], ours),
        write(project, "b.csv", ["ident", "faa", "name", "latitude", "longitude"], theirs),
    )
    said = cli("init", *files, "-o", project.folder / "cars.yaml").stdout
    [tier] = load_spec(project.folder / "cars.yaml").merge.match_on
    assert (tier.fields, tier.unless) == (("icao",), "distance_km(a.lat, a.lon, b.lat, b.lon) > 50")
    assert "400 rows would be 201 golden rows" in said


@pytest.mark.parametrize("columns", [2, 4], ids=["by names", "by coordinates"])
def test_a_code_that_unlike_rows_share_is_no_key(project, columns):
    rows = [(f"W{n // 2 if n < 160 else n}X", *place[1:columns]) for n, place in enumerate(places(300))]
    rows = [(code, f"{name} Plant", *rest) for code, name, *rest in rows]
    spec = first_spec(project.folder, write(project, "a.csv", ["owner_id", "name", "lat", "lon"][:columns], rows))
    assert spec.merge.match_fields == ()


def test_two_counters_are_no_key_because_both_lists_are_sorted_by_country(project):
    def rows(some):
        return [(n, f"{place[1]} Plant", f"Land{'abcdef'[n // 25]}") for n, place in enumerate(some)]

    files = [
        write(project, f"{name}.csv", [f"{name}_id", "name", "country"], rows(some))
        for name, some in (("a", places(300)[:150]), ("b", places(300)[150:]))
    ]
    assert first_spec(project.folder, *files).merge.match_fields == ()


def test_files_named_for_their_model_are_one_source_and_a_year_is_one_field(project):
    def rows(model):
        return [(f"S{n}X", model, 2024 + n % 3) for n in range(30)]

    files = [
        write(project, f"in/{model}.csv", ["stock_no", "model", "year"], rows(model)) for model in ("mesa", "brio")
    ]
    other = write(project, "orders.csv", ["stock_no", "year"], [(number, year) for number, _, year in rows("")])
    spec = first_spec(project.folder, *files, other)
    assert [(source.path, source.columns) for source in spec.sources] == [("in/*.csv", {}), ("orders.csv", {})]


def test_columns_that_are_mostly_zero_are_not_one_field(project):
    def rows(factor):
        return [(f"p{n}@example.org", factor * n * (n % 4 == 0)) for n in range(200)]

    files = write(project, "a.csv", ["email", "rebate"], rows(3)), write(project, "b.csv", ["email", "fee"], rows(7))
    assert first_spec(project.folder, *files).source("b").columns == {}


def test_an_encoding_and_the_names_of_columns_without_a_header(project):
    rows = [f"p{n}@example.org,山田{n}" for n in range(20)]
    files = (
        project.write("a.csv", "\n".join(["email,name", *rows]).encode("shift_jis")),
        project.write("b.csv", "\n".join(rows).encode("shift_jis")),
    )
    output = project.folder / "cars.yaml"
    assert "is not an encoding" in cli("init", *files, "-o", output, "--encoding", "klingon").stderr
    assert "b: took column_1 as email" in cli("init", *files, "-o", output, "--encoding", "shift_jis").stdout
    assert [source.encoding for source in load_spec(output).sources] == ["shift_jis"] * 2


@needs_data
@pytest.mark.parametrize(("name", "least"), one_in(3, [("customers", 0.81), ("settlements", 0.93), ("voters", 0.95)]))
def test_the_first_spec_scores_nearly_as_a_typed_one(tmp_path, name, least):
    frames = linkage.frames_of(name)
    for source, frame in frames.items():
        frame.to_csv(tmp_path / f"{source}.csv", index=False)
    clusters = merge_pipeline.merge(first_spec(tmp_path, *tmp_path.glob("*.csv")), frames).clusters
    clusters["source_id"] = [frames[row.source]["rid"][row.row - 1] for row in clusters.itertuples()]
    assert linkage.count_pairs(linkage.with_truth(name, clusters)).f1 >= least


def test_a_measurement_is_no_key(project):
    rows = [(f"1ZZMP4AB0TD1{n:05}", 977 * n + n * n % 89) for n in range(1, 200)]
    files = [write(project, f"{name}.csv", ["vin", "mileage"], rows) for name in "ab"]
    assert first_spec(project.folder, *files).merge.match_fields == ("vin",)


def test_a_crm_and_a_shop_are_compared_on_whole_names_and_not_on_their_dates_of_signing_up(project):
    people = people_with_names(90)
    crm = [
        (one["given_name"], one["surname"], f"p{n}@example.org", one["street"], f"2025-01-{1 + n % 28:02}")
        for n, one in enumerate(people)
    ]
    shop = [
        (f"{given} {family}", email if n % 3 else "guest@shop.example", street, f"2026-02-{1 + n % 27:02}")
        for n, (given, family, email, street, _) in enumerate(crm)
    ]
    files = (
        write(project, "crm.csv", ["first_name", "last_name", "email", "street", "created"], crm),
        write(project, "shop.csv", ["name", "email", "street", "created"], shop),
    )
    said = cli("init", *files, "-o", project.folder / "cars.yaml").stdout
    exact, similar = load_spec(project.folder / "cars.yaml").merge.match_on
    assert (exact.fields, set(similar.fields)) == (("email",), {"name", "email", "street"})
    assert f"{2 * len(people)} rows would be {len(people)} golden rows" in said


def test_two_files_without_headers_have_their_columns_paired(project):
    rows = [(f"{one['given_name']} {one['surname']}", one["street"], "2001-02-03") for one in people_with_names(40)]
    files = write(project, "a.csv", None, rows), write(project, "b.csv", None, [row[::-1] for row in rows])
    said = cli("init", *files, "-o", project.folder / "cars.yaml").stdout
    assert f"{2 * len(rows)} rows would be {len(rows)} golden rows" in said
