"""Erasing an entity that others refer to, or that other specs read."""

import contextlib
import io
import re
import sqlite3

import pandas as pd
import pytest
import sqlalchemy as sa

from merge_pipeline.store.folder import Folder
from merge_pipeline_tests.helpers import one_in, promise_one_in
from merge_pipeline_tests.project import cli, date
from merge_pipeline_tests.references.family import Family, Member
from merge_pipeline_tests.unpacking import files_with

ACCOUNTS = ("ACC-7731,T-1001,Quixote Mills,", "ACC-2,T-2002,Acme North,ACC-7731", "ACC-3,T-3003,Birch,ACC-2")
CONTACTS = ("C1,ann@x.org,Annika,ACC-7731", "C2,bob@x.org,Bob,ACC-2", "C3,cyrus@x.org,Cyrus,ACC-2")
ITS = ("ACC-7731", "T-1001", "Quixote Mills")


def with_feeds(folder):
    family = Family(folder).with_totals()
    sources = {"crm": {"id": "cid"}, "shop": {"path": "shop/{date}.parquet", "references": {"account": {"by": "tax"}}}}
    family.contacts.define(sources, checks={"crm": [{"not_null": "account", "blocking": True}]})
    pd.DataFrame({"email": ["di@x.org"], "name": "Di", "account": ["t-1001"]}).to_parquet(content := io.BytesIO())
    for day in (1, 2, 3):
        family.accounts.feed("crm", day, *ACCOUNTS)
        family.contacts.feed("crm", day, *CONTACTS)
        family.contacts.write(f"shop/{date(day)}.parquet", content.getvalue())
    return family


@pytest.fixture
def family(tmp_path):
    return with_feeds(tmp_path)


def erase(member, *query):
    result = member.cli("erase", *query, "--yes")
    assert result.exit_code == 0, result.output
    return result.output


def test_children_stay_with_an_empty_reference_and_no_trace_of_it(family):
    accounts, contacts = family.accounts, family.contacts
    assert family.cli("run", "--date", date(1), "--to", date(2)).exit_code == 0
    ids, its_id = contacts.ids(2, "name"), accounts.ids(2, "aid")["ACC-7731"]

    assert "The references to it in contacts are empty now" in erase(accounts, "aid=ACC-7731")
    assert files_with(accounts.store_location, *ITS) == []
    assert contacts.states(1, 2) == accounts.states(1, 2) == ["current"] * 2
    assert its_id not in str([family.totals.table(1), contacts.public(1).to_dict(), accounts.public(1).to_dict()])

    family.totals.run(3)  # whose files still name it
    north = accounts.ids(3, "aid")["ACC-2"]
    for day in (1, 2, 3):
        assert family.employers(day) == {"Annika": None, "Di": None, "Bob": "Acme North", "Cyrus": "Acme North"}
        assert contacts.ids(day, "name") == ids
        assert contacts.table(day, "rejects") == accounts.table(day, "rejects") == []
        assert accounts.values(day, "aid", "parent_root", "parent_depth") == [("ACC-2", north, 0), ("ACC-3", north, 1)]
    assert files_with(accounts.store_location, *ITS) == []
    assert "it named an entity in accounts that has been erased" in contacts.cli("explain", "cid=C1").output


def test_a_rewritten_day_is_what_running_it_again_gives(family):
    contacts = family.contacts.define(compute={"is_placed": "account is not null"})
    contacts.feed("crm", 1, *CONTACTS, "C4,di@x.org,Di,ACC-7731", "C5,di@x.org,Di,ACC-3")
    contacts.run(1)
    erase(family.accounts, "aid=ACC-7731")
    rewritten = [contacts.table(1, name) for name in ("golden", "lineage", "rejects")]
    assert family.employers(1)["Di"] == "Birch"
    contacts.run(1)
    assert [contacts.table(1, name) for name in ("golden", "lineage", "rejects")] == rewritten


@pytest.mark.parametrize("parent_first", [True, False])
def test_a_row_that_is_known_by_its_reference_lasts_and_can_be_erased_too(family, parent_first):
    contacts = family.contacts.define({"crm": {}}, {"match_on": [["account", "name"]]})
    for day in (1, 2):
        contacts.feed("crm", day, f"Annika,ACC-7731,{day}", f"Bob,ACC-7731,{day}", header="name,account,visits")
    contacts.run(1)
    bob = contacts.ids(1, "name")["Bob"]
    for one, query in [(family.accounts, "aid=ACC-7731"), (contacts, "name=Annika")][:: 1 if parent_first else -1]:
        erase(one, query)
    contacts.run(2)
    assert contacts.values(2, "golden_id", "name", "visits") == [(bob, "Bob", "2")]
    assert files_with(contacts.store_location, "Annika", *ITS) == []


def test_a_value_that_it_shared_does_not_pass_to_the_other_entity(family):
    family.contacts.define({"crm": {"id": "cid", "references": {"account": {"by": "name"}}}})
    for day in (1, 2):
        family.accounts.feed("crm", day, *ACCOUNTS, "ACC-4,T-4004,Quixote Mills,")
        family.contacts.feed("crm", day, "C1,ann@x.org,Annika,Quixote Mills")
    family.contacts.run(1)
    erase(family.accounts, "aid=ACC-7731")
    family.contacts.run(2)
    assert family.employers(2) == {"Annika": None}


def test_a_spec_that_is_added_later_does_not_list_the_cell(family):
    family.accounts.run(1)
    later = Member(family.folder, "later")
    erase(family.accounts, "aid=ACC-7731")
    later.define({"crm": {}}, {"match_on": [["email"]]}, fields={"account": {"refers_to": "accounts.yaml"}})
    later.feed("crm", 1, *CONTACTS)
    later.run(1)
    assert later.table(1, "rejects") == []


def test_her_row_leaves_the_specs_that_read_it_and_those_that_read_them(family):
    contacts, totals = family.contacts.define(compute={"greeting": "'Dear ' || upper(name)"}), family.totals
    totals.define(merge=totals.written["merge"] | {"options": ["audit_preferred"]})
    summary = Member(family.folder, "summary")
    summary.define({"firms": {"golden": "totals.yaml", "ignore": ["people_id"]}}, {"match_on": [["firms_id"]]})
    assert family.cli("run", "--date", date(1), "--to", date(2)).exit_code == 0
    ids = totals.ids(2, "account")

    assert "What totals had of it is gone too" in erase(contacts, "email=bob@x.org")
    assert files_with(contacts.store_location, "bob@x.org", "Dear BOB") == []
    assert sorted((list(names), count) for names, count in totals.values(1, "name", "people_id")) == [
        (["Annika", "Di"], 2),
        (["Cyrus"], 1),
    ]
    assert totals.ids(2, "account") == ids

    erase(contacts, "email=cyrus@x.org")
    assert files_with(contacts.store_location, "cyrus") == []
    assert len(totals.table(1)) == len(summary.table(1)) == 1
    assert family.cli("run", "--outdated", "--to", date(3)).exit_code == 0
    assert len(summary.table(3)) == 1


@pytest.mark.parametrize("database", one_in(2, ["postgresql", "mariadb", "duckdb", "sqlite"]), indirect=True)
def test_the_childrens_sql_tables_lose_it_too_on_pruned_days(family, database):
    for one in (family.contacts, family.totals):
        tables = {"table": one.name, "crosswalk": f"{one.name}_ids", "history": f"{one.name}_history"}
        one.define(publish={"url": "${TEST_DATABASE}"} | tables, retain=1)
    assert family.cli("run", "--date", date(1), "--to", date(3)).exit_code == 0
    gone = [family.accounts.ids(3, "aid")["ACC-7731"], family.contacts.ids(3, "name")["Bob"], "bob@x.org"]
    erase(family.accounts, "aid=ACC-7731")
    erase(family.contacts, "email=bob@x.org")

    with database.connect() as connection:
        names = [f"{name}{part}" for name in ("contacts", "totals") for part in ("", "_ids", "_history")]
        rows = {name: connection.execute(sa.text(f"select * from {name}")).all() for name in names}
    assert [value for value in gone if value in str(rows)] == []
    assert len(rows["contacts"]) == 3 * 3
    assert family.contacts.states(3) == ["current"]


def test_nothing_is_erased_while_a_child_has_errors(family):
    family.contacts.run(1)
    family.contacts.write("contacts.yaml", "fields: [")
    result = family.accounts.cli("erase", "aid=ACC-7731", "--yes")
    assert result.exit_code == 1
    assert "contacts.yaml needs this spec, and has errors. Nothing was erased." in result.output
    assert len(family.accounts.table(1)) == 3


@pytest.mark.parametrize("write", promise_one_in(3, range(0, 36, 3)))
def test_an_erasure_that_is_cut_short_is_finished_by_the_same_command(tmp_path, monkeypatch, write):
    family = with_feeds(tmp_path)
    family.totals.run(1)
    real, writes = Folder.write, iter(range(1000))

    def failing(*arguments):
        if next(writes) == write:
            raise OSError("the disk is full")
        return real(*arguments)

    with monkeypatch.context() as patched:
        patched.setattr(Folder, "write", failing)
        family.accounts.cli("erase", "aid=ACC-7731", "--yes")
    erase(family.accounts, "aid=ACC-7731")
    assert files_with(family.accounts.store_location, *ITS) == []
    assert family.employers(1)["Annika"] is None


def people_homes_and_cars(folder, **more):
    """Homes read the people, towns read the homes, and a car's owner is worked out from another column."""
    people = Member(folder, "people").define({"hr": {"id": "pid"}}, {"match_on": [["ssn"]]})
    label = {"label": "'Family of ' || name"}
    homes = Member(folder, "homes").define({"m": {"golden": "people.yaml"}}, {"match_on": [["street"]]}, compute=label)
    towns = Member(folder, "towns").define({"h": {"golden": "homes.yaml"}}, {"match_on": [["city"]]})
    dmv = {"compute": {"owner": "trim(raw)"}, "references": {"owner": {"by": "ssn"}}}
    cars = Member(folder, "cars").define(
        {"dmv": dmv}, {"match_on": [["plate"]]}, fields={"owner": {"refers_to": "people.yaml"}}
    )
    fleets = Member(folder, "fleets").define({"c": {"golden": "cars.yaml"}}, {"match_on": [["plate"]]})
    for child in (homes, towns, cars, fleets):
        child.define(publish={"url": f"sqlite:///{folder}/out.db", "table": child.name}, **more)
    for day in (1, 2):
        rows = ("P1,Zelda,078-05-1120,Oak,Rome", "P2,Yann,219-09-9999,Oak,Rome")
        people.feed("hr", day, *rows, header="pid,name,ssn,street,city")
        cars.feed("dmv", day, "K1,078-05-1120", header="plate,raw")
    assert cli("run", folder, "--date", date(1), "--to", date(2), "--store", people.store_location).exit_code == 0
    return people, towns


def test_what_was_made_of_its_values_leaves_every_descendant_and_their_pruned_days_in_sql(tmp_path):
    people, towns = people_homes_and_cars(tmp_path, retain={"days": 1})
    assert towns.values(2, "label") == [("Family of Zelda",)]
    erase(people, "pid=P1")
    assert files_with(people.store_location, "Zelda", "078-05-1120") == []
    with contextlib.closing(sqlite3.connect(tmp_path / "out.db")) as database:
        assert re.findall("Zelda|078-05-1120|'P1'", "".join(database.iterdump())) == []
    assert towns.states(2) == ["out of date"]
    towns.run(2)
    assert towns.values(2, "label", "pid") == [("Family of Yann", "P2")]


def test_a_day_whose_rows_were_matched_on_the_reference_is_out_of_date(tmp_path):
    family = Family(tmp_path).with_rows()
    sources = {"crm": {"id": "cid"}, "shop": {"references": {"account": {"by": "tax"}}}}
    family.contacts.define(sources, {"match_on": [["email"], ["account", "name"]]})
    family.contacts.feed("shop", 1, "Cy,T-3003", header="name,account")
    family.contacts.run(1)
    assert "Match that again" in erase(family.accounts, "aid=A3")
    assert family.contacts.states(1) == ["out of date"]
    assert (family.contacts.run(1).golden_rows, family.contacts.states(1)) == (4, ["current"])
