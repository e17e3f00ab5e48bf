"""References from day to day, as their parents merge, split, fail and come late."""

import json
import shutil

import pytest

import merge_pipeline
from merge_pipeline import MergeError, SpecError, match_record
from merge_pipeline_tests.project import date
from merge_pipeline_tests.references.family import Family, Member

AT_FIRST = {"Ann": "Acme", "Bob": "Acme North", "Cy": "Birch"}


def test_a_child_builds_its_parent_first_and_only_if_it_must(family):
    family.contacts.run(1)
    assert family.employers(1) == AT_FIRST
    built = family.accounts.store.manifest(date(1)).id
    family.contacts.run(1)
    assert family.accounts.store.manifest(date(1)).id == built


def test_carried_rows_follow_a_merge_and_a_split(family):
    family.accounts.feed("crm", 2, "A1,T-1001,Acme,", "A2,T-1001,Acme North,A1", "A3,T-3003,Birch,")
    family.accounts.feed("crm", 3, "A1,T-1001,Acme,", "A2,T-2002,Acme North,A1", "A3,T-3003,Birch,")
    family.contacts.run(1, 2, 3)
    assert [family.employers(day)["Bob"] for day in (1, 2, 3)] == ["Acme North", "Acme", "Acme North"]
    assert family.contacts.values(2, "change", "fields", table="changes") == [("changed", ["account"])]


def test_a_row_without_an_id_is_known_by_its_cell_when_its_account_is_merged(family):
    contacts = family.contacts.define({"crm": {}}, {"match_on": [["account", "name"]]})
    contacts.feed("crm", 2, "C2,new@x.org,Bob,A2")
    family.link("A1", "A2", day=2)
    contacts.run(1, 2)
    assert contacts.ids(2, "name") == contacts.ids(1, "name")
    assert len(contacts.table(2, "clusters")) == 3


def test_a_key_that_moves_is_two_keys_in_every_sources_spelling(family):
    """One John leaves the firm, and another John comes. The shop's old row is about the first."""
    sources = {"crm": {"id": "cid"}, "shop": {"references": {"account": {"by": "tax"}}}}
    contacts = family.contacts.define(sources, {"match_on": [["account", "name"]]})
    contacts.feed("crm", 1, "C1,one@x.org,John,A1")
    contacts.feed("shop", 1, "John,T-1001,50", header="name,account,spent")
    contacts.feed("crm", 2, "C1,one@x.org,John,A3", "C2,two@x.org,John,A1")
    contacts.run(1, 2)
    assert ("C2", None) in contacts.values(2, "cid", "spent")


def test_only_the_days_whose_references_change_are_out_of_date(family):
    days = (1, 2, 3, 4)
    family.contacts.run(*days)
    family.link("A1", "A2", day=3)
    assert family.contacts.states(*days) == ["current", "current", "out of date", "out of date"]
    assert "accounts must be built first, since the overrides changed" in family.contacts.cli("status").output
    family.accounts.run(3, 4)
    assert family.contacts.states(*days) == ["current", "current", "out of date", "out of date"]
    assert "account now resolves differently in accounts" in family.contacts.cli("status").output
    family.contacts.run(3, 4)

    family.accounts.feed("crm", 2, "A1,T-1001,Acme Ltd,", "A2,T-2002,Acme North,A1", "A3,T-3003,Birch,", "A4,T4,New,")
    family.accounts.run(2, 3, 4)
    assert family.contacts.states(*days) == ["current"] * 4


def test_a_late_parent_mends_a_reference(family):
    family.contacts.feed("crm", 2, "C4,di@x.org,Di,A4")
    manifest = family.contacts.run(1, 2, 3)
    [warning] = [check for check in manifest.failed_checks() if check.name == "references_resolve"]
    assert warning.message == "1 value of account in crm found no entity in accounts. Those references are empty."
    rejects = family.contacts.values(3, "file", "row", "value", "reason", table="rejects")
    assert rejects == [("contacts/crm/2026-03-02.csv", 1, "A4", "no_entity")]

    family.accounts.feed("crm", 3, "A4,T4,Dune,")
    result = family.contacts.cli("run", "--outdated", "--to", date(3))
    assert "2026-03-03  accounts: 4 golden rows" in result.output
    assert "Published 2 of 2 days" in result.output
    assert family.employers(3)["Di"] == "Dune"
    assert family.contacts.table(3, "rejects") == []


def test_a_parent_that_fails_leaves_the_childs_publication(family):
    family.contacts.run(1)
    family.accounts.write("accounts/crm/2026-03-01.csv", "<html>Please sign in</html>")
    result = family.contacts.cli("run", "--date", date(1))
    assert result.exit_code == 1
    assert "contacts needs accounts, which has failed on 2026-03-01: accounts/crm/2026-03-01.csv" in result.output
    assert family.employers(1) == AT_FIRST
    assert family.contacts.states(1) == ["failed"]

    family.with_rows()
    assert family.cli("run", "--outdated", "--to", date(1)).exit_code == 0
    assert family.contacts.states(1) == ["current"]


def test_a_day_that_the_parent_does_not_have(family):
    family.accounts.define(end_date="2026-03-02")
    with pytest.raises(MergeError, match=r"contacts needs accounts, in which 2026-03-03 is not between start_date"):
        family.contacts.run(3)


def test_a_parent_that_prunes_leaves_its_children_current_and_is_built_again_for_them(family):
    family.accounts.define(retain=1)
    family.contacts.run(1, 2, 3, 4)
    assert family.accounts.states(1) == ["pruned"]
    assert family.contacts.states(1, 2, 3, 4) == ["current"] * 4
    before = family.contacts.table(1)
    family.contacts.run(1)
    assert family.contacts.table(1) == before


@pytest.mark.parametrize("order", [(4, 3, 2, 1), (3, 1, 4, 2)])
def test_days_in_any_order_give_the_same_tables(tmp_path, order):
    def tables(folder, days):
        family = Family(folder).with_rows().with_totals()
        family.contacts.define(merge={"match_on": [["account", "name"]]})
        family.contacts.feed("crm", 1, "C1,a@x.org,Ann,A1", "C2,b@x.org,Ann,A2", "C3,c@x.org,Cy,A3")
        family.accounts.feed("crm", 2, "A1,T-1001,Acme,", "A2,T-1001,Acme North,A1", "A3,T-3003,Birch,")
        family.accounts.feed("crm", 3, "A1,T-1001,Acme,", "A2,T-2002,Acme North,A1", "A3,T-3003,Birch,")
        family.contacts.feed("crm", 3, "C1,a@x.org,Ann,A1", "C2,b@x.org,Ann,A2", "C4,d@x.org,Di,A3")
        family.totals.run(*days)
        return [one.table(day) for one in (family.accounts, family.contacts, family.totals) for day in sorted(days)]

    assert tables(tmp_path / "any", order) == tables(tmp_path / "forwards", sorted(order))


def test_a_reference_that_was_set_follows_merges_and_never_dangles(family):
    accounts, contacts = family.accounts, family.contacts
    accounts.define({"crm": {"id": "aid", "forget_after": 0}})
    accounts.feed("crm", 1, "A0,T0,Old,", "A1,T1,Acme,", "A2,T2,Acme North,", "A3,T3,Birch,", "A4,T4,Birch Two,")
    accounts.feed("crm", 2, "A0,T0,Old,", "A1,T1,Acme,", "A2,T1,Acme North,", "A3,T3,Birch,", "A4,T3,Birch Two,")
    accounts.feed("crm", 3, "A0,T0,Old,", "A1,T1,Acme,", "A3,T3,Birch,", "A4,T3,Birch Two,")
    accounts.feed("crm", 4, "A0,T0,Old,", "A1,T0,Acme,", "A3,T3,Birch,", "A4,T3,Birch Two,")
    accounts.feed("crm", 5, "A3,T3,Birch,", "A4,T3,Birch Two,")
    contacts.feed("crm", 1, "C3,cy@x.org,Cy,A4")
    contacts.run(1)
    ids = accounts.ids(1, "aid")
    was = {"was": {"account": ids["A4"]}, "seen": str(date(1))}
    contacts.decide({"set": {"account": ids["A2"]}, "where": {"source": "crm", "cid": "C3"}} | was)

    contacts.run(1, 2, 3, 4, 5)
    assert [family.employers(day)["Cy"] for day in range(1, 6)] == ["Acme North", "Acme", "Acme", "Old", None]
    assert contacts.table(4, "review") == []
    [warning] = [one for one in contacts.store.manifest(date(5)).failed_checks() if one.name == "overrides_apply"]
    assert "sets account to an entity that is not there on this day" in warning.message

    family.link("A0", "A2")
    accounts.run(1)
    assert contacts.states(1) == ["out of date"]


def test_a_reference_is_set_only_to_a_golden_id(family):
    family.contacts.decide({"set": {"account": "A2"}, "where": {"cid": "C3"}})
    with pytest.raises(SpecError, match="'account' is a reference"):
        family.contacts.run(1)


def test_a_golden_source_keeps_its_ids_and_carries_nothing(family):
    family.with_totals().contacts.define({"crm": {"id": "cid", "forget_after": 0}})
    family.contacts.feed("crm", 2, "C4,di@x.org,Di,A1", "C2,bob@x.org,Bob,A1", "C3,cy@x.org,Cy,A3")
    family.totals.run(1, 2)
    assert sorted(sorted(names) for [names] in family.totals.values(2, "name")) == [["Bob", "Di"], ["Cy"]]
    birch = family.accounts.ids(1, "name")["Birch"]
    assert family.totals.ids(2, "account")[birch] == family.totals.ids(1, "account")[birch]
    assert family.totals.store.source_names() == []


def test_a_golden_source_is_out_of_date_only_if_a_column_that_it_reads_changes(family):
    family.with_totals().totals.define({"people": {"golden": "contacts.yaml", "only": ["account", "name"]}}).run(1)
    family.contacts.decide({"set": {"email": "other@x.org"}, "where": {"cid": "C1"}}).run(1)
    assert family.totals.states(1) == ["current"]
    family.contacts.decide({"set": {"name": "Anne"}, "where": {"cid": "C1"}}).run(1)
    assert "out of date  the golden table of contacts has changed" in family.totals.cli("status").output


def test_what_is_private_in_a_parent_is_private_in_its_children(family):
    family.with_totals().accounts.define(fields={"tax": {"private": True}})
    family.contacts.define(
        {"crm": {"id": "cid", "references": {"account": {"by": "tax"}}}},
        fields={"account": {"refers_to": "accounts.yaml"}, "email": {"private": True}},
    )
    family.contacts.feed("crm", 1, "C1,ann@x.org,Ann,T-1001", "C2,bob@x.org,Bob,T-9999")
    family.totals.define({"people": {"golden": "contacts.yaml", "columns": {"address": "email"}}}).run(1)
    for one in (family.contacts, family.totals):
        manifest = one.store.manifest(date(1)).model_dump_json()
        assert "T-9999" not in manifest
        assert "ann@x.org" not in manifest


def test_explain_says_what_the_cell_held_and_where_that_led(family):
    family.contacts.feed("crm", 1, "C1,ann@x.org,Ann,A9", "C2,ann@x.org,Ann,A2")
    family.contacts.run(1)
    north = family.accounts.ids(1, "aid")["A2"]
    output = family.contacts.cli("explain", "account=A2").output
    assert "account in crm row 1: 'A9' is the aid of no row of crm in accounts, so the reference is empty" in output
    assert f"account in crm row 2: 'A2' is the aid of a row of crm in accounts, and that row is in {north}" in output
    [entity] = json.loads(family.contacts.cli("explain", f"account={north}", "--json").output)
    assert entity["members"][1]["references"] == {
        "account": {"cell": "A2", "spec": "accounts", "source": "crm", "by": "aid", "outcome": "found"}
        | {"golden_id": north}
    }


def test_a_record_is_matched_by_its_reference(family):
    contacts = family.contacts.define(merge={"match_on": [["account", "name"]]})
    contacts.run(1)

    def ask(account, source):
        record = {"name": "Bob", "account": account}
        return merge_pipeline.match_record(contacts.spec_file, record, source, store=contacts.store_location)

    bob = contacts.ids(1, "name")["Bob"]
    assert ask("A2", "crm")["golden_id"] == ask(family.accounts.ids(1, "aid")["A2"], None)["golden_id"] == bob
    assert ask("A9", "crm")["rejects"] == [{"field": "account", "reason": "no_entity"}]


def test_a_parent_in_another_folder_keeps_its_own_store(tmp_path):
    family = Family(tmp_path / "one").with_rows()
    shutil.move(tmp_path / "one" / "contacts", tmp_path / "two" / "contacts")
    contacts = Member(tmp_path / "two", "contacts")
    contacts.written = family.contacts.written
    contacts.define(fields={"account": {"refers_to": "../one/accounts.yaml"}})
    family.contacts.spec_file.unlink()
    for one in (family.accounts, contacts):
        one.store_location = one.folder / "merge-store"
    family.contacts = contacts
    contacts.run(1)
    assert family.employers(1) == AT_FIRST

    family.link("A1", "A2")
    assert "Values of account changed: 1" in family.accounts.cli("plan").output


def test_dask_gives_the_same_tables(tmp_path):
    def tables(folder, engine):
        family = Family(folder).with_rows().with_totals()
        units = [f"A{i % 9},T{i % 9},Firm {i % 9},A{i % 9 + 1},unit {i}" for i in range(30)]
        family.accounts.feed("crm", 1, *units, header="aid,tax,name,parent,unit")
        drawn = {"id": "aid", "only": ["aid", "tax", "name", "parent"], "distinct": True}
        family.accounts.define({"crm": drawn}, engine=engine)
        family.contacts.feed("crm", 1, *(f"C{i},{i}@x.org,N{i % 4},A{i % 11}" for i in range(60)))
        family.contacts.define(merge={"match_on": [["account", "name"]]}, engine=engine)
        family.totals.define(engine=engine).run(1)
        members = (family.accounts, family.contacts, family.totals)
        return [one.table(1, name) for one in members for name in ("golden", "clusters", "lineage", "rejects")]

    on_dask = tables(tmp_path / "dask", {"run_on": "dask", "workers": 1, "shard_rows": 5})
    assert on_dask == tables(tmp_path / "embedded", "embedded")


def test_a_parent_that_compares_otherwise_puts_the_child_out_of_date(tmp_path):
    family = Family(tmp_path).with_rows()
    family.contacts.define({"crm": {"id": "cid", "references": {"account": {"by": "name"}}}})
    family.contacts.feed("crm", 1, "C1,ann@x.org,Ann,Acme-North")
    family.contacts.run(1)
    family.accounts.define(fields={"name": {"normalize": ["alphanumeric"]}}).run(1)
    assert family.contacts.states(1) == ["out of date"]


def test_the_id_of_an_accounts_totals_stays_with_the_account(tmp_path):
    family = Family(tmp_path).with_rows().with_totals()
    family.contacts.feed("crm", 2, "C1,ann@x.org,Ann,A3", "C2,bob@x.org,Bob,A1", "C3,cy@x.org,Cy,A2")
    family.totals.run(1, 2)
    assert family.totals.ids(2, "account") == family.totals.ids(1, "account")


def test_a_record_is_not_matched_against_a_parents_pruned_day(tmp_path):
    family = Family(tmp_path).with_rows()
    family.accounts.define(retain={"days": 1})
    family.contacts.run(1, 2, 3)
    assert family.accounts.cli("prune").exit_code == 0
    with pytest.raises(MergeError, match="accounts has pruned 2026-03-01"):
        match_record(family.contacts.spec_file, {"account": "A1"}, "crm", date(1), family.contacts.store_location)


def test_what_a_private_reference_is_computed_from_is_private(tmp_path):
    family = Family(tmp_path)
    family.accounts.define(fields={"tax": {"private": True}})
    family.contacts.define({"crm": {"compute": {"account": "trim(raw)"}, "references": {"account": {"by": "tax"}}}})
    assert sorted(family.contacts.spec.private_fields) == ["account", "raw"]
