import pytest

from merge_pipeline_tests.project import date
from merge_pipeline_tests.steward import at_the_console


@pytest.fixture
def people(project):
    fields = {"email": {"split": ";"}, "born": "date", "spent": "decimal"}
    project.define("ab", {"match_on": ["email"]}, fields=fields)
    project.feed("a", 1, "zoe@x.org;z@y.org,Zoë Müller,1980-03-02", "uwe@x.org,Uwe Strauß,", header="email,name,born")
    project.feed(
        "b", 1, "zoe@x.org,Zoe M.,Århus,310.40", "ann@x.org,Ann Uwe Strauß,Kiel,", header="email,name,town,spent"
    )
    project.run(1)
    return project.ids(1, "name")


@pytest.mark.parametrize(
    ("query", "names"),
    [
        ("ZOE MULLER", ["Zoë Müller"]),
        ("müller arhus", ["Zoë Müller"]),
        ("zoe m.", ["Zoë Müller"]),
        ("z@y.org", ["Zoë Müller"]),
        ("1980-03-02", ["Zoë Müller"]),
        ("310.40", ["Zoë Müller"]),
        ("000310.4", ["Zoë Müller"]),
        ("uwe strauss", ["Uwe Strauß", "Ann Uwe Strauß"]),
        ("müller kiel", []),
        ("%", []),
        (" ", []),
    ],
)
def test_search(people, steward, query, names):
    assert [entity["name"] for entity in steward.get("/search", q=query)["entities"]] == names


def test_an_entity_by_its_id_and_by_one_that_was_merged_away(project, steward):
    project.define(overrides="overrides.yaml").feed("a", 1, "V1,,1", "V2,,2")
    project.feed("a", 3, "V1,,5", "V2,,2")
    project.write("overrides.yaml", "- {link: [{vin: V1}, {vin: V2}], from: 2026-03-02, reason: one car}")
    project.run(1, 2, 3)
    [survivor] = project.ids(3).values()
    for golden_id in project.ids(1).values():
        entity = steward.get(f"/entities/{golden_id}")
        assert (entity["golden_id"], len(entity["members"])) == (survivor, 2)
        assert [found["golden_id"] for found in steward.get("/search", q=golden_id.upper())["entities"]] == [survivor]
    history = steward.get(f"/entities/{survivor}/history")["versions"]
    assert (history[0]["date"], history[0]["change"]) == ("2026-03-03", "changed")
    assert history[0]["fields"]["price"].items() >= {"old": "1", "new": "5"}.items()
    assert (history[-1]["date"], history[-1]["change"]) == ("2026-03-01", "added")
    for path in ("/entities/g0123456789abcdef", "/entities/nobody"):
        assert steward.get(path, 404)["error"]


def test_every_item_can_be_reached(project, steward):
    project.feed("a", 1, *(f"V{n},O{n // 2},1" for n in range(90)), "V90,O7,1")
    project.run(1)
    items = steward.items()
    assert len({item["item"] for item in items}) == 45
    assert items[0]["row_count"] == 3
    assert [item["rows"][0]["values"]["von"] for item in steward.items(q="v88")] == ["O44"]
    assert steward.items(kind="bridge") == []


def test_days_say_when_they_are_out_of_date(project, steward):
    assert steward.ask("GET", "/days") == {"days": []}
    assert steward.get(status=404)["error"]
    project.feed("a", 1, "V1,,1")
    project.run(1, 2)
    project.feed("a", 2, "V1,,2")
    assert [day["state"] for day in steward.ask("GET", "/days")["days"]] == ["current", "out of date"]
    assert [steward.get(day=date(day))["state"] for day in (1, 2)] == ["current", "out of date"]
    assert project.cli("report", "-o", report := project.folder / "report.html").exit_code == 0
    assert "out of date" in report.read_text()


def test_private_values_are_masked_until_asked_for(project, steward):
    fields = {"von": {"private": True}, "price": {"private": True}}
    project.define("ab", overrides="overrides.yaml", fields=fields).feed("a", 1, "V1,hush1,hush2", "V2,hush1,hush3")
    project.feed("b", 1, ",hush1,hush4")
    project.feed("a", 2, "V1,hush1,hush5", "V2,hush1,hush3")
    project.run(1, 2)
    golden_id = project.ids(2)["V1"]
    steward.choose(*steward.items(kind="ambiguous"), "belongs to V1")
    steward.decide(entity=golden_id, set={"price": "hush6"})
    steward.decide(when="a.von = 'hush1'", count=1, choice="dismiss")
    entity = f"/entities/{golden_id}"
    for start in ("/api/cars/latest", "/specs/cars/latest"):
        for path in ("/search?q=v", f"{entity}?", f"{entity}/history?", "/review?decided=1", "/decisions?"):
            assert "hush" not in steward.send("GET", start + path).text.lower(), path
            assert "hush" in steward.send("GET", f"{start}{path}&reveal=1").text, path
    assert (
        'class="differs">\n  <th scope="row">Price' in steward.send("GET", "/specs/cars/latest/review?decided=1").text
    )
    assert "hush" not in str(steward.post("/preview", {})).lower()
    assert "hush" not in steward.send("GET", "/specs/cars/latest").text.lower()
    project.cli("report", "-o", report := project.folder / "report.html")
    assert "hush" not in report.read_text().lower()


def test_a_folder_with_a_broken_spec(project):
    project.write("vans.yaml", "name: vans\nsources: []\nmerge: {}")
    with at_the_console(project.folder, project.store_location) as steward:
        found = steward.send("GET", "/api").json()
        assert (found["specs"], len(found["broken"])) == (["cars"], 1)
        assert "vans.yaml" in steward.send("GET", "/").text
        assert "Did you mean" in steward.send("GET", "/api/car/days").json()["error"]
