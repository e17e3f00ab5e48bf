"""Commands on a folder of specs, and on specs that cannot work together."""

import pytest

from merge_pipeline_tests.project import date
from merge_pipeline_tests.references.family import Member


def test_a_folder_is_run_day_by_day_with_the_parents_first(family):
    family.with_totals().totals.define(start_date="2026-03-02")
    result = family.cli("run", "--date", date(1), "--to", date(2))
    built = [line.partition(":")[0] for line in result.output.splitlines() if line.startswith("2026")]
    assert built == [
        *(f"2026-03-01  {name}" for name in ("accounts", "contacts")),
        *(f"2026-03-02  {name}" for name in ("accounts", "contacts", "totals")),
    ]
    status = family.cli("status").output
    assert [line for line in status.splitlines() if line.isalpha()] == ["accounts", "contacts", "totals"]
    assert status.count("  current") == 5
    assert family.cli("validate").output.count(" is valid: ") == 3
    assert family.cli("run", "--outdated", "--to", date(2)).output == "Every day is current.\n"
    assert "no spec in" in family.cli("run", "--date", date(9)).output


def test_a_broken_spec_fails_the_command_but_not_the_others(family):
    family.contacts.define(merge={"match_on": []})
    result = family.cli("run", "--date", date(1))
    assert result.exit_code == 1
    assert "Published 1 of 1 day" in result.output
    assert "contacts.yaml:" in result.output


def test_plan_on_a_parent_shows_its_children_and_changes_nothing(family):
    family.with_totals().totals.run(1)
    family.link("A1", "A2")
    store = family.accounts.store_location

    def files():
        return {file: file.read_bytes() for file in store.rglob("*") if file.is_file()}

    before = files()
    accounts, contacts, totals = family.accounts.cli("plan").output.split("golden rows are published")[1:]
    assert "Entities merged: 1" in accounts
    assert "Values of account changed: 1" in contacts
    assert "email=bob@x.org" in contacts
    assert "Entities merged: 1" in totals
    assert family.cli("plan").output == family.accounts.cli("plan").output
    assert files() == before


def test_running_a_parent_names_the_children_that_it_leaves_behind(family):
    family.contacts.run(1, 2)
    family.link("A1", "A2", day=2)
    assert "contacts is out of date now" in family.accounts.cli("run", "--date", date(2)).output
    result = family.accounts.cli("run", "--outdated", "--to", date(2), "--with-children")
    assert "Published 1 of 1 day" in result.output
    assert family.employers(2)["Bob"] == "Acme"


@pytest.mark.parametrize(
    ("refers_to", "words"),
    [
        ("acounts.yaml", "fields.account.refers_to: there is no file acounts.yaml. Did you mean 'accounts.yaml'?"),
        ("accounts", "there is no file accounts. Did you mean 'accounts.yaml'?"),
        ("notes.yaml", "notes.yaml has errors. Correct those first."),
        ("totals.yaml", "in a circle, so none can be built first: contacts.yaml -> totals.yaml -> contacts.yaml"),
        ("twin.yaml", "two specs that this one needs are called 'contacts'"),
    ],
)
def test_a_wrong_refers_to(family, refers_to, words):
    family.with_totals().contacts.write("notes.yaml", "- a list")
    family.contacts.write("twin.yaml", family.accounts.spec_file.read_text().replace('"accounts"', '"contacts"'))
    result = family.contacts.define(fields={"account": {"refers_to": refers_to}}).cli("validate")
    assert result.exit_code == 1
    assert words in result.output


def test_a_spec_cannot_read_its_own_golden_table(family):
    own = Member(family.folder, "own").define({"me": {"golden": "own.yaml"}}, {"match_on": [["name"]]})
    assert "own.yaml -> own.yaml" in own.cli("validate").output


def test_validate_tries_each_lookup_on_the_files(family):
    family.contacts.define({"crm": {"references": {"account": {"by": "taxx"}}}})
    assert "no source of accounts has a field 'taxx'. Did you mean 'tax'?" in family.contacts.cli("validate").output
    family.contacts.define({"shop": {}}).feed("shop", 1, "C1,ann@x.org,Ann,A1")
    assert "accounts has no source 'shop'" in family.contacts.cli("validate").output
