import itertools
import random
import re

from benchmarks.people import make_people
from merge_pipeline.spec import load_spec
from merge_pipeline_tests.helpers import DATA, ROOT, needs_data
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
        "shop": "account",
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
