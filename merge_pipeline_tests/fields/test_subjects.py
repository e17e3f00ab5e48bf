"""The types that know people, companies and places."""

import pytest

from merge_pipeline import MergeError, SpecError, explain
from merge_pipeline_tests.helpers import by_members, merge, records


def are_one_key(kind, one, other, **settings):
    spec = {"fields": {"x": {"type": kind} | settings}, "merge": {"match_on": [["x"]]}}
    result = merge(spec, a=[{"x": one, "n": 1}], b=[{"x": other, "n": 2}])
    assert result.golden["x"][0] == one  # a type never changes the golden value
    return len(result.golden) == 1


@pytest.mark.parametrize(
    ("kind", "one", "other"),
    [
        ("person_name", "José O'Neill-Díaz", "DIAZ, ONEILL JOSE"),
        ("person_name", "Пётр Ильин", "ИЛЬИН ПЕТР"),
        ("person_name", "علی رضایی", "علي رضايي"),
        ("given_name", "Ａｎｎ", "ann"),  # noqa: RUF001
        ("family_name", "Yıldız", "YILDIZ"),  # noqa: RUF001
        ("company_name", "Müller & Söhne G.m.b.H.", "MULLER AND SOHNE GmbH"),
        ("company_name", "Oak, L.L.C.", "Oak Limited Liability Company"),
        ("company_name", "株式会社山川", "（株）山川"),  # noqa: RUF001
        ("place_name", "Saint-Étienne", "SAINT ETIENNE"),
        ("address", "7 West Quay Road, Suite 2", "7 W Quay Rd #2"),
        ("address", "Flat 3, 12 Mill Lane", "12 Mill Ln Apt 3"),
        ("address", "Hauptstraße 5", "Haupt Str. 5"),
        ("locality", "SW1A 1AA", "sw1a1aa"),
        ("locality", "İzmir", "IZMIR"),
        ("email", "Ann <Ann+news@Example.org>", "ann@example.org"),
        ("email", "ａｎｎ@example.org", "ann@example.org"),  # noqa: RUF001
        ("phone", "+1 (202) 555-0101", "+12025550101"),
    ],
)
def test_spellings_of_one_key(kind, one, other):
    assert are_one_key(kind, one, other)


@pytest.mark.parametrize(
    ("kind", "one", "other"),
    [
        ("person_name", "Omar Said Jr", "Omar Said Sr"),
        ("person_name", "Bob Birch", "Robert Birch"),
        ("email", "not provided", "not provided"),
        ("email", "none@example.org", "none@example.org"),
        ("phone", "555-555-5555", "555-555-5555"),
        ("company_name", "Oak Inc", "Oak LLC"),
        ("company_name", "Oak Inc", "Oak"),
        ("place_name", "Paris, Texas", "Paris"),
        ("address", "12 N Main St", "12 S Main St"),
        ("address", "1 Mill Ln Flat 23", "12 Mill Ln Flat 3"),
    ],
)
def test_other_keys(kind, one, other):
    assert not are_one_key(kind, one, other)


def test_a_phone_has_a_region_and_placeholders_in_any_spelling():
    assert are_one_key("phone", "(202) 555-0101", "+1 202 555 0101", phone_region="US")
    field = {"type": "phone", "phone_region": "US", "placeholders": ["202-555-0000"]}
    rows = [{"x": "(202) 555-0000", "n": n} for n in (1, 2)]
    assert len(merge({"fields": {"x": field}, "merge": {"match_on": [["x"]]}}, a=rows).golden) == 2


def are_joined(types, one, other, sources="ab"):
    """Beside a few rows that are like neither."""
    filler = {
        "person_name": ["Uwe Holm", "Ida Berg"],
        "given_name": ["Uwe", "Ida"],
        "family_name": ["Holm", "Berg"],
        "company_name": ["Vela Foods Inc", "Brio Tools Ltd"],
        "place_name": ["Tromsø", "Quito"],
        "address": ["301 Ridge Road", "9 Canal Row"],
        "locality": ["Leeds", "Tulsa"],
        "date": ["1951-11-30", "2002-02-17"],
        "phone": ["+12025550177", "+12025550142"],
        "email": ["uwe@example.com", "ida@example.com"],
        "latitude": [69.6, -0.2],
        "longitude": [18.9, -78.5],
        "text": ["K55012", "Z90817"],
    }
    rows = {name: [] for name in sources}
    for source, values in zip(sources, (one, other), strict=True):
        rows[source].append(dict(zip(types, values, strict=True)))
    for n, source in enumerate(sources):
        rows[source].append({kind: filler[kind][n] for kind in types})
    spec = {"fields": {kind: kind for kind in types}, "merge": {"match_on": [{"similar": types}]}}
    return len(merge(spec, **rows).golden) == 3


PERSON = ["person_name", "address", "date"]
IN_PARTS = ["given_name", "family_name", "address", "date"]
ROBERT = ("Robert Birch", "12 Mill Lane", "1978-12-11")


@pytest.mark.parametrize("sources", ["ab", "aa"])
@pytest.mark.parametrize(
    ("types", "one", "other", "is_one"),
    [
        (PERSON, ROBERT, ("R. Birch", "12 Mill Ln", "1978-12-11"), True),
        (PERSON, ROBERT, ("Dr Bob Birch", "12 Mill Ln", "1978-12-11"), True),
        (PERSON, ROBERT, ("Роберт Бирч", "12 Mill Ln", "1978-12-11"), True),
        (PERSON, ROBERT, ("Robert Birch", "4 Quay Street", "1978-12-11"), True),
        (PERSON, ROBERT, ("Nicola Birch", "12 Mill Lane", "1978-12-11"), False),
        (PERSON, ROBERT, ("Robert Birch", "12 Mill Lane", "2004-05-30"), False),
        (PERSON, ROBERT, ("Robert Birch", "12 Mill Lane", "1948-12-11"), False),
        (PERSON, ("高橋 治", *ROBERT[1:]), ("高橋 直子", *ROBERT[1:]), False),
        (PERSON[:2], ("John Smith", "12 Mill Lane"), ("John Smith", "4 Quay Street"), False),
        (["company_name", "address"], ("Zeta Legal", "1 Tower Road"), ("Quill Design", "1 Tower Road"), False),
        (["address", "locality"], ("Flat 3, 12 Mill Lane", "York"), ("Flat 12, 3 Mill Lane", "York"), False),
        (PERSON, ("Omar Said Jr", *ROBERT[1:]), ("Omar Said Sr", *ROBERT[1:]), False),
        (IN_PARTS, ("William", "Birch", *ROBERT[1:]), ("Bill", "Birch", *ROBERT[1:]), True),
        (IN_PARTS, ("William", "Birch", *ROBERT[1:]), ("Birch", "William", *ROBERT[1:]), True),
        (IN_PARTS, ("William", "Birch", *ROBERT[1:]), ("Edgar", "Birch", *ROBERT[1:]), False),
        ([*PERSON, "text"], (*ROBERT, "P7731"), ("Robert Birch", "12 Mill Lane", None, "P7731"), True),
        (["person_name", "phone"], ("Cleo Cedar", "+12025550101"), ("Omar Said", "+12025550101"), False),
        (["person_name", "email"], ("Cleo Cedar", "info@example.org"), (None, "info@example.org"), False),
        (["person_name", "email"], ("Cleo Cedar", "cc@example.org"), ("C. Cedar", "CC@example.org"), True),
        (["company_name"], ("Pine & Elm Corp.",), ("Pine and Elm",), True),
        (["company_name"], ("Oak Income Fund",), ("Oak Income Fund II",), False),
        (["company_name"], ("Oak Income Fund",), ("Oak Municipal Income Fund",), False),
        (["company_name", "locality"], ("Oak Motors Ltd", "York"), ("Oak Motors", "YORK"), True),
        (["company_name", "locality"], ("Oak Fund 1 LP", "York"), ("Oak Fund 2 LP", "York"), False),
        (["address", "locality"], ("12 Mill Lane Apt 3", "York"), ("12 Mill Ln #3", "York"), True),
        (["address", "locality"], ("12 Mill Lane Apt 3", "York"), ("12 Mill Lane Apt 4", "York"), False),
        (["address", "locality"], ("12 Mill Lane Apt A", "York"), ("12 Mill Lane Apt B", "York"), False),
        (["place_name", "latitude", "longitude"], ("Armonk", 41.13, -73.71), ("Armonk (NY)", 41.12, -73.72), True),
        (["place_name", "latitude", "longitude"], ("Paris", 48.86, 2.35), ("Paris, Texas", 33.66, -95.56), False),
    ],
)
def test_four_rows_are_enough_for_similarity(types, one, other, is_one, sources):
    assert are_joined(types, one, other, sources) == is_one


@pytest.mark.parametrize(
    ("one", "other", "is_one"),
    [
        ("Robert Birch", "R Birch", True),
        ("Robert Birch", "Birch", True),
        ("Bob Birch", "Rob Birch", True),
        ("Mr. Robert Birch", "Robret Birch", True),
        ("J. Robert Birch", "Robert Birch", True),
        ("Berg, Ida", "Ida Holm", True),
        ("Dmitry Orlov", "Дмитрий Орлов", True),
        ("Katherine Oak", "Katharine Oak", True),
        ("Vanessa Oak", "Vaness Oak", True),
        ("山田太郎", "Taro Yamada", True),
        ("山田 太郎", "山田太郎", True),
        ("Robert Birch", "Unknown", True),
        ("Robert Birch", None, True),
        ("Robert Birch", "Nicola Birch", False),
        ("Birch, Robert", "Birch, Nicola", False),
        ("BIRCH Tove", "BIRCH Uwe", False),
        ("Birch Robert", "Birch Susan", False),
        ("Mr Robert Birch", "Mr Edgar Birch", False),
        ("Omar Said, Jr.", "Omar Said, Sr.", False),
        ("Olga Orlova", "Дмитрий Орлов", False),
        ("王杰", "王伟", False),
        ("山田 太郎", "山田 花子", False),
        ("Kim Min-jun", "Kim Seo-yeon", False),
        ("Zhang Wei", "Zhang Li", False),
        ("Mr J Birch", "Mrs J Birch", False),
        ("Mario Rossi", "Maria Rossi", False),
        ("Daniel Birch", "Danielle Birch", False),
        ("Mark Jones", "Mary Taylor", False),
        ("Paul Oak", "Paula Cedar", False),
        ("Ing. José García", "Ing. Luis Pérez", False),
    ],
)
def test_an_email_joins_no_names_that_are_plainly_different(one, other, is_one):
    spec = {"fields": {"email": "email", "name": "person_name"}, "merge": {"match_on": [["email"]]}}
    a, b = ([{"email": "x@example.org", "name": name}] for name in (one, other))
    for result in (merge(spec, a=a, b=b), merge(spec, a=a + b)):
        assert (len(result.golden), result.review["kind"].tolist()) == ((1, []) if is_one else (2, ["vetoed"]))


def test_a_name_in_two_fields_is_set_beside_a_whole_one():
    types = {"phone": "phone", "name": "person_name", "first": "given_name", "last": "family_name"}
    a = [{"phone": f"+1202555010{n}", "name": "Robert Birch"} for n in range(3)]
    b = [
        {"phone": f"+1202555010{n}", "first": first, "last": last}
        for n, (first, last) in enumerate([("Bob", "Birch"), ("Birch", "Robert"), ("Nicola", "Birch")])
    ]
    result = merge({"fields": types, "merge": {"match_on": [["phone"]]}}, a=a, b=b)
    assert by_members(result).keys() == {("a1", "b1"), ("a2", "b2"), ("a3",), ("b3",)}


def test_coordinates_have_limits_and_a_distance():
    spec = {
        "fields": {"lat": "latitude", "lon": "longitude"},
        "merge": {"match_on": [["n"]]},
        "compute": {"km": "round(distance_km(lat, lon, 0, 0))"},
    }
    points = [("0", "1"), ("0", "180"), ("91", "0"), (None, "0")]
    result = merge(spec, a=[{"n": str(n), "lat": lat, "lon": lon} for n, (lat, lon) in enumerate(points, 1)])
    assert [row["km"] for row in records(result.golden)] == [111, 20015, None, None]
    assert result.rejects[["value", "reason"]].to_numpy().tolist() == [["91", "type"]]


OWN_TYPE = """
import pyarrow.compute as pc
from merge_pipeline import FieldType

class Plate(FieldType):
    def key_form(self, text, composed):
        return pc.replace_substring_regex(pc.utf8_upper(text), "[{}]", "")
"""


def test_a_type_of_the_users_own(project):
    project.write("own.py", OWN_TYPE.format("-"))
    project.define(merge={"match_on": [["plate"]]}, fields={"plate": "own:Plate"})
    project.feed("a", 1, "ab-12,1", "AB12,2", "AB 12,3", header="plate,price")
    project.run(1)
    assert project.values(1, "plate") == [("AB 12",), ("ab-12",)]

    project.write("own.py", OWN_TYPE.format("- "))
    assert "2026-03-01  out of date" in project.cli("status").stdout
    project.run(1)
    assert project.values(1, "plate") == [("ab-12",)]

    (project.folder / "own.py").write_text("")
    assert len(explain(project.store_location / "cars", "plate=ab-12")) == 1  # a reader runs none of the user's code
    with pytest.raises(SpecError, match=r"fields.plate.*own:Plate: the module has no class 'Plate'"):
        project.run(1)


@pytest.mark.parametrize(
    ("method", "said"),
    [
        ("def key_form(self, text, composed): return 1 / 0", "own:Plate: key_form failed with ZeroDivisionError"),
        ("def key_form(self, text, composed): return text[:1]", "key_form must give an Arrow array with an entry for"),
        ("def keyform(self, text, composed): return text", "nothing calls 'keyform'. Did you mean 'key_form'"),
    ],
)
def test_a_mistake_in_a_users_type_is_named(project, method, said):
    project.write("own.py", f"from merge_pipeline import FieldType\nclass Plate(FieldType):\n    {method}")
    project.define(merge={"match_on": [["plate"]]}, fields={"plate": "own:Plate"})
    project.feed("a", 1, "ab-12", "AB12", header="plate")
    with pytest.raises(MergeError, match=said):
        project.run(1)


def test_a_users_key_of_which_nothing_is_left_joins_nothing(project):
    project.write("own.py", OWN_TYPE.format("A-Z"))
    project.define(merge={"match_on": [["plate"]]}, fields={"plate": "own:Plate"})
    project.feed("a", 1, "ab", "cd", header="plate")
    assert len(project.run(1) and project.table(1)) == 2


def test_a_row_without_a_given_name_does_not_join_twins():
    home = {"last": "Birch", "street": "12 Mill Lane", "born": "1978-12-11", "phone": "+12025550101"}
    types = {"first": "given_name", "last": "family_name", "street": "address", "born": "date", "phone": "phone"}
    rows = [home | {"first": "Robert"}, home | {"first": "Nicola", "phone": None}, home]
    result = merge({"fields": types, "merge": {"match_on": [{"similar": list(types)}]}}, a=rows)
    assert not any({"a1", "a2"} <= set(members) for members in by_members(result))
