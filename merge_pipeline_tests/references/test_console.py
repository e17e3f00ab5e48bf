"""References in the console, in a real browser."""

import pytest
from playwright.sync_api import expect

from merge_pipeline_tests.helpers import HOSTILE
from merge_pipeline_tests.server import eventually
from merge_pipeline_tests.steward import Steward, at_the_console


@pytest.fixture
def steward(family):
    family.accounts.decide()
    family.contacts.decide()
    with at_the_console(family.folder, family.accounts.store_location, "contacts") as steward:
        yield steward


def test_follow_a_reference_and_set_another_by_searching(family, steward, page):
    rows = [("A1", "T1", "Acme", None), ("A2", "T2", "Acme North", "A1"), ("A3", "T3", f"Birch {HOSTILE}", "A2")]
    fields = ["aid", "tax", "name", "parent"]
    family.accounts.feed_records("accounts/crm", 1, [dict(zip(fields, row, strict=True)) for row in rows], fields)
    family.contacts.feed("crm", 1, "C2,bob@x.org,Bob,A2", *(f"N{n},{n}@x.org,Number {n},A2" for n in range(30)))
    family.contacts.run(1)

    page.goto(f"{steward.url}/specs/contacts/latest/search?q=bob")
    expect(page.locator(".entity")).to_contain_text("'A2' is the aid of a row of crm in accounts")
    page.locator(".golden").get_by_role("link", name="Acme North").click()
    expect(page.locator(".tree > li > a")).to_have_text("Acme")
    expect(page.locator(".tree li li > [aria-current]")).to_have_text("Acme North")
    expect(page.locator(".tree li li li")).to_contain_text("Birch </td><img")
    page.get_by_role("link", name="and 19 more").click()
    expect(page.locator("h1")).to_have_text("31 in contacts")

    page.get_by_role("link", name="Bob").click()
    page.get_by_label("Set account").click()
    page.keyboard.type("birch")
    expect(page.locator("#found input:checked")).to_have_count(1)
    page.fill("[name=reason]", "he has moved")
    page.fill("[name=author]", "a steward")
    page.keyboard.press("Enter")
    expect(page.locator("#pending")).to_be_visible()
    assert page.evaluate("document.images.length") == 0
    family.contacts.run(1)
    assert family.employers(1)["Bob"].startswith("Birch")


def test_a_deep_chain_and_a_circle_are_drawn_in_part(family, steward):
    chain = [f"A{n},T{n},Level {n},A{n - 1}" for n in range(1, 50)]
    family.accounts.feed("crm", 1, "A0,T0,Top,", *chain, "X,TX,Ex,Y", "Y,TY,Why,X")
    family.accounts.run(1)
    ids = family.accounts.ids(1, "aid")

    def tree(aid):
        return steward.send("GET", f"/specs/accounts/latest/entities/{ids[aid]}").text.partition("Its place by")[2]

    drawn = tree("A30")
    assert [n for n in range(50) if f">Level {n}<" in drawn] == list(range(22, 34))
    assert ">Top<" in drawn
    assert "and 21 levels between" in drawn
    assert "form a circle" in tree("X")


def test_a_reference_is_set_only_to_another_entity_of_the_day(family, steward):
    family.contacts.run(1)
    bob, acme = family.contacts.ids(1, "name")["Bob"], family.accounts.ids(1, "name")["Acme"]
    for value in ("A1", bob):
        assert "a golden id that accounts has" in steward.decide(400, entity=bob, set={"account": value})
    assert "its own parent" in Steward(steward.url, "accounts").decide(400, entity=acme, set={"parent": acme})


def test_a_parents_decision_is_rebuilt_in_its_children(family, steward):
    family.contacts.run(1)
    of_accounts = Steward(steward.url, "accounts")
    ids = family.accounts.ids(1, "aid")
    assert steward.get()["state"] == "current"
    of_accounts.decide(entity=ids["A1"], same_as=ids["A2"])
    assert steward.get()["state"] == "out of date"

    of_accounts.ask("POST", "/rebuild", json={})
    eventually(lambda: of_accounts.ask("GET", "/rebuild")["state"] == "done")
    assert family.employers(1)["Bob"] == "Acme"
    assert of_accounts.get(f"/entities/{ids['A2']}")["referrers"] == [
        {"spec": "contacts", "field": "account", "count": 2}
    ]
    listed = of_accounts.get(f"/entities/{ids['A1']}/referrers/contacts/account")["entities"]
    assert [one["name"] for one in listed] == ["Ann", "Bob"]


def test_private_names_and_references_stay_masked_from_both_ends(family):
    family.accounts.define(fields={"name": {"private": True}})
    family.contacts.run(1)
    bob, north = family.contacts.ids(1, "name")["Bob"], family.accounts.ids(1, "aid")["A2"]
    with at_the_console(family.contacts.spec_file, family.contacts.store_location, "accounts") as steward:
        page = f"/specs/contacts/latest/entities/{bob}"
        assert "Acme North" not in steward.send("GET", page).text
        assert "Acme North" in steward.send("GET", f"{page}?reveal=1").text

        family.contacts.define(fields={"account": {"refers_to": "accounts.yaml", "private": True}})
        assert north not in (text := steward.send("GET", page).text)
        assert "A2" not in text
        assert steward.get(f"/entities/{north}")["referrers"] == []
