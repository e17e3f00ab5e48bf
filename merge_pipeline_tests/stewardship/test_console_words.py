"""What the console tells a steward of a day, of an entity and of its past."""

import html
import re

import pytest

from merge_pipeline_tests.project import date


def words(steward, path, status=200):
    response = steward.send("GET", f"/specs/cars/{path}")
    assert response.status_code == status, response.text
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", response.text.replace("<wbr>", ""))).split())


def history(steward, golden_id):
    return steward.get(f"/entities/{golden_id}/history")["versions"]


@pytest.mark.parametrize(
    ("rules", "why", "why_not"),
    [
        ({"other_column_max": "updated"}, "b's address was updated most recently, on 20 February.", "lesser “Updated”"),
        ("most_data", "b's address is the longest.", "shorter"),
        ("priority", "a comes before b in the order of sources.", "later in the order"),
    ],
)
def test_why_a_value_won_is_one_sentence_everywhere(project, steward, rules, why, why_not):
    project.define("ab", {"column_selection": {"address": [rules]}}, fields={"updated": "date"})
    project.feed("a", 1, "V1,,Mill Ln,2026-01-05", header="vin,von,address,updated")
    project.feed("b", 1, "V1,,Mill Lane,2026-02-20", header="vin,von,address,updated")
    project.run(1)
    page = words(steward, "latest/search?q=V1")
    assert (why in page, why_not in page, "The master is the row that" in page) == (True, True, True)
    assert why in " ".join(project.cli("explain", "vin=V1").output.split())


def test_a_sentence_quotes_no_private_value(project, steward):
    rules = {"column_selection": {"price": [{"other_column_max": "born"}]}}
    project.define("ab", rules, fields={"born": {"type": "date", "private": True}})
    project.feed("a", 1, "V1,,1,1970-01-05", header="vin,von,price,born")
    project.feed("b", 1, "V1,,2,1984-02-20", header="vin,von,price,born")
    project.run(1)
    golden_id = project.ids(1)["V1"]
    assert "1984" not in words(steward, f"latest/entities/{golden_id}")
    assert "20 February 1984" in words(steward, f"latest/entities/{golden_id}?reveal=1")


def test_history_says_who_or_what_made_each_change(project, steward):
    project.define("ab", {"coalesce": {"evict_stale": ["price"]}})
    project.feed("a", 1, "V1,O1,1", "V2,O2,")
    project.feed("a", 2, "V1,O1,2", "V2,O2,")
    project.run(1, 2, 3)
    ids = project.ids(3)
    steward.decide(entity=ids["V1"], same_as=ids["V2"], **{"from": "2026-03-04"})
    steward.decide(entity=ids["V1"], set={"price": "9"}, always=True, reason="the invoice", **{"from": "2026-03-05"})
    project.run(4, 5)
    set_to, merged, lost, sent, _ = history(steward, *project.ids(5).values())
    assert sent["fields"]["price"]["cause"] == "a sent a new value."
    assert lost["fields"]["price"]["cause"] == "No file arrived from a."
    assert merged["events"] == [
        "It was merged with V2, which brought 1 row of a.",
        "a steward said that these rows are one entity: I asked.",
    ]
    assert set_to["fields"]["price"]["why"] == "A steward set it: the invoice (a steward)."


def test_after_a_prune_the_oldest_day_is_not_called_its_first(project, steward):
    project.define(retain=1).feed("a", 1, "V1,O1,1")
    project.run(1, 2, 3)
    assert project.cli("prune").exit_code == 0
    assert [one["change"] for one in history(steward, project.ids(3)["V1"])] == ["oldest"]


def test_an_id_that_is_gone_is_explained(project, steward):
    project.define({"a": {"forget_after": 0}}).feed("a", 1, "V1,O1,1", "V2,O2,2", "V3,O3,3")
    project.feed("a", 2, "V1,O1,1", "V2,O2,2")
    project.run(1)
    ids = project.ids(1)
    steward.decide(entity=ids["V1"], same_as=ids["V2"], **{"from": "2026-03-02"})
    project.run(2)
    [merged_away] = {ids["V1"], ids["V2"]} - {*project.ids(2).values()}
    assert f"{merged_away} was merged into this entity" in words(steward, f"latest/search?q={merged_away}")
    assert "had been removed by 2026-03-02" in words(steward, f"latest/search?q={ids['V3']}", 404)
    assert "2026-03-02 removed" in words(steward, f"latest/entities/{ids['V3']}/history")


@pytest.mark.parametrize("query", ["(202) 555-0101", "+1 202 555 0101", "Alder, Avery", '"Avery Alder"'])
def test_search_as_people_type(project, steward, query):
    project.feed("a", 1, "V1,,Avery Alder,202-555-0101", "V2,,Blake Birch,202-555-0102", header="vin,von,name,phone")
    project.run(1)
    assert list(steward.get("/search", q=query)["names"].values()) == ["Avery Alder"]


def test_a_day_without_files_is_bad_and_its_warnings_lead_to_their_rows(project, steward):
    project.define(merge={"coalesce": {"evict_stale": ["price"]}}, fields={"price": "integer"})
    project.feed("a", 1, *(f"V{n},O{n},{n if n < 8 else ''}" for n in range(100)), "VX,OX,dear")
    project.run(1, 2)
    assert steward.get(day=date(1))["verdict"]["level"] == "pending"
    assert "VX a a/2026-03-01.csv 101 price dear type" in words(steward, "2026-03-01/warnings/0")
    verdict = steward.get()["verdict"]
    assert (verdict["level"], verdict["headline"]) == ("bad", "No file arrived on this day.")
    assert "Many entities lost their Price." in verdict["advice"]
    assert "101 rows" in words(steward, "latest/warnings/0")
    assert re.search("8 had the value .* V7 price 7", words(steward, "latest/warnings/1"))
    assert "Down from 7.9% to 0.0%" in words(steward, "latest")
    project.cli("report", "-o", report := project.folder / "report.html")
    assert verdict["headline"] in report.read_text()


def test_a_warnings_rows_are_masked(project, steward):
    project.define(fields={"price": {"type": "integer", "private": True}}).feed("a", 1, "V1,O1,hush", "V2,O2,2")
    project.run(1)
    assert ["hush" in words(steward, f"latest/warnings/0?reveal={n}") for n in (0, 1)] == [False, True]


def test_days_counts_those_that_failed_and_those_never_built(project, steward):
    project.define({"a": {"required": True}}, end_date="2026-03-06").feed("a", 1, "V1,O1,1")
    assert project.cli("run", "--date", date(1), "--to", date(2)).exit_code == 1
    page = words(steward, "days")
    assert "4 never built, 1 failed, 1 current." in page
    assert "2026-03-03 to 2026-03-06 never built" in page


def test_what_is_pending_is_what_a_rebuild_would_take_in(project, steward):
    project.feed("a", 1, "V1,O1,1")
    project.run(1, 2)

    def pending():
        return [steward.get("/counts", day=date(day))["pending"] for day in (1, 2)]

    decision = steward.decide(entity=project.ids(2)["V1"], set={"price": "5"})
    assert pending() == [0, 1]
    page = words(steward, "latest/search?q=V1")
    assert ("This day is out of date" in page, "pending 5" in page) == (True, True)
    project.run(2)
    assert pending() == [0, 0]
    steward.undo(decision)
    assert pending() == [0, 1]


def test_a_decision_that_cannot_be_meant_is_refused_in_plain_words(project, steward):
    project.define(fields={"vin": "vin", "von": {"pattern": "O\\d"}}).feed("a", 1, "1HGCM82633A004352,O1,1")
    project.run(1)
    [entity] = project.ids(1).values()
    assert "be a valid vin" in steward.decide(400, entity=entity, set={"vin": "BADVIN"})
    assert "the pattern" in steward.decide(400, entity=entity, set={"von": "X"})
    assert steward.decide(400, entity=entity, set={"price": "2"}, reason=" ") == "Give a reason."
    assert "over a year away" in steward.decide(400, entity=entity, set={"price": "2"}, **{"from": "2162-03-01"})
    assert not project.spec.all_overrides


def test_an_overrides_file_may_mark_its_end(project, steward):
    project.define(overrides="overrides.yaml").feed("a", 1, "V1,O1,1")
    project.write("overrides.yaml", "---\n- {set: {von: O2}, where: {vin: V1}, reason: by hand}\n...\n")
    project.run(1)
    steward.decide(entity=project.ids(1)["V1"], set={"price": "5"})
    assert [one.reason for one in project.spec.all_overrides] == ["by hand", "I asked"]


def test_the_next_page_passes_over_no_item_and_a_pattern_is_one_card(project, steward):
    project.feed("a", 1, *(f"V{n},O{n // 2},{n}" for n in range(90)))
    project.run(1)

    def items_on(query):
        page = steward.send("GET", f"/specs/cars/latest/review{query}").text
        after = re.search(r'rel="next" href="([^"]*)"', page)
        return {*map(int, re.findall(r'"item": (\d+)', page))}, after and html.unescape(after[1])

    seen, query = set(), "?q=V"
    while query:
        numbers, query = items_on(query)
        steward.decide(item=min(numbers), choice="different")
        seen |= numbers
    assert seen == {*range(45)}

    [pattern] = steward.get("/patterns")["patterns"]
    assert "42 items come to 1 card" in words(steward, "latest/review")
    steward.decide(pattern=pattern["pattern"], choice="dismiss")
    assert "There is nothing left to review" in words(steward, "latest/review")
    assert project.run(1).clusters.review_count == 0


def test_an_erasure_reaches_the_reasons_in_the_log(project, steward):
    project.feed("a", 1, "VIN-OF-ANN,O1,1", "V2,O2,2")
    project.run(1)
    steward.undo(steward.decide(entity=project.ids(1)["VIN-OF-ANN"], set={"price": "5"}, reason="VIN-OF-ANN rang"))
    assert project.cli("erase", "vin=VIN-OF-ANN", "--yes").exit_code == 0
    log = steward.ask("GET", "/log")["log"]
    assert (len(log), "ann" in str(log).lower()) == (2, False)


def test_a_row_that_lacks_what_a_rule_goes_by_is_not_said_to_have_less(project, steward):
    project.define("ab", {"column_selection": {"price": [{"other_column_max": "von"}]}}, fields={"von": "text"})
    project.feed("a", 1, "V1,,1")
    project.feed("b", 1, "V1,O1,2")
    project.run(1)
    assert "1 no “Von”" in words(steward, "latest/search?q=V1")


def test_history_credits_the_steward_who_took_a_row_out(project, steward):
    project.define("ab").feed("a", 1, "V1,O1,1")
    project.feed("b", 1, "V1,O2,2")
    project.run(1)
    golden_id = project.ids(1)["V1"]
    steward.decide(entity=golden_id, take_out=1, **{"from": "2026-03-02"})
    project.run(2)
    assert history(steward, golden_id)[0]["events"] == [
        "1 row of b split off, to V1.",
        "a steward took a row out: I asked.",
    ]


def test_a_file_that_lost_rows_leads_to_those(project, steward):
    project.feed("a", 1, *(f"V{n},O{n},1" for n in range(30)))
    project.feed("a", 2, "V0,O0,1", "V1,O1,1")
    project.run(1, 2)
    assert re.search("28 rows. Entity File Row Last seen V", words(steward, "latest/warnings/0"))


def test_a_stored_message_does_not_show_a_field_that_has_been_made_private_since(project, steward):
    project.write("map.csv", "from,to\nx,y\n")
    project.write("cars_overrides.yaml", "- {set: {price: '5'}, where: {von: hush1}, reason: by hand}")
    sources = {"a": {"maps": {"price": "map.csv"}}}
    project.define(sources).feed("a", 1, "V1,O1,hush2")
    project.run(1)
    paths = ("/specs/cars/latest", "/specs/cars/latest/warnings/0", "/api/cars/latest", "/specs/cars/latest/decisions")
    assert all("hush" in steward.send("GET", path).text for path in paths)
    project.define(sources, fields={"von": {"private": True}, "price": {"private": True}})
    assert [path for path in paths if "hush" in steward.send("GET", path).text] == []
