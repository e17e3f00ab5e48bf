"""What a cell comes to, on frames."""

import pandas as pd
import pytest

import merge_pipeline
from merge_pipeline import MergeError
from merge_pipeline_tests.helpers import DAY, merge, records

ACCOUNTS = {
    "name": "accounts",
    "fields": {"number": "integer", "domain": {"split": ";"}},
    "sources": [{"name": "crm", "id": "aid"}, {"name": "billing", "id": "number"}],
    "merge": {"match_on": [["tax"]]},
}
REFERENCE = {"account": {"refers_to": "accounts.yaml"}}


@pytest.fixture(scope="module")
def accounts():
    return merge(
        ACCOUNTS,
        crm=[
            {"aid": "A1", "tax": "T1", "name": "Acme", "domain": "acme.org; acme.net"},
            {"aid": "a1", "tax": "T2", "name": "Birch", "domain": "shared.org"},
            {"aid": "7", "tax": "T3", "name": "Cedar", "domain": "shared.org"},
            {"aid": "A4", "tax": "T1", "name": "Acme again"},
        ],
        billing=[{"number": 7, "tax": "T1"}],
    )


def contacts(accounts, sources, match_on=(["email"],), **more):
    """`sources` has each one's settings and its rows."""
    listed = [{"name": name} | settings for name, (settings, _) in sources.items()]
    spec = {"fields": REFERENCE, "sources": listed, "merge": {"match_on": list(match_on)}} | more
    frames = {name: pd.DataFrame(rows) for name, (_, rows) in sources.items()}
    return merge_pipeline.merge(spec, frames, DAY, parents={"accounts.yaml": accounts})


def named(accounts, result):
    names = dict(zip(accounts.golden["golden_id"], accounts.golden["name"], strict=True)) | {None: None}
    return [names[row["account"]] for row in records(result.golden)]


@pytest.mark.parametrize(
    ("source", "lookup", "cell", "account", "reason"),
    [
        ("crm", None, "A1", "Acme", None),
        ("crm", None, " A4 ", "Acme", None),
        ("crm", None, "a1", "Birch", None),
        ("crm", None, 7.0, "Cedar", None),  # as pandas has a column of integers with gaps
        ("crm", None, "A9", None, "no_entity"),
        ("crm", None, "", None, None),
        ("shop", {"source": "billing"}, "007", "Acme", None),
        ("shop", {"source": "crm"}, "7", "Cedar", None),
        ("shop", {"by": "tax"}, "t1", "Acme", None),
        ("shop", {"by": "domain"}, "acme.net", "Acme", None),
        ("shop", {"by": "domain"}, "shared.org", None, "several_entities"),
        ("shop", {"by": "tax", "source": "billing"}, "T2", None, "no_entity"),
    ],
)
def test_a_cell_names_one_entity_or_is_empty(accounts, either_way, source, lookup, cell, account, reason):
    settings = {"references": {"account": lookup}} if lookup else {}
    result = contacts(accounts, {source: (settings, [{"email": "ann@x.org", "account": cell}])})
    assert named(accounts, result) == [account]
    rejects = result.rejects[["source", "row", "field", "value", "reason"]].to_numpy().tolist()
    assert rejects == ([[source, 1, "account", cell, reason]] if reason else [])


def test_a_cell_may_hold_a_golden_id(accounts):
    rows = [{"email": "ann@x.org", "account": accounts.golden["golden_id"][1].upper()}]
    result = contacts(accounts, {"shop": ({"references": {"account": {"by": "golden_id"}}}, rows)})
    assert named(accounts, result) == ["Birch"]


def test_rows_match_on_the_entity_however_their_sources_name_it(accounts):
    crm = [{"name": "Ann", "account": "A4"}, {"name": "Ann", "account": "7"}, {"name": "Bob", "account": "A9"}]
    shop = [{"name": "Ann", "account": "7"}, {"name": "Bob", "account": "A9"}]
    sources = {"crm": ({}, crm), "shop": ({"references": {"account": {"source": "billing"}}}, shop)}
    result = contacts(accounts, sources, [["account", "name"]], compute={"is_placed": "account is not null"})
    assert named(accounts, result) == ["Acme", "Cedar", None, None]
    assert result.golden["shop_last_seen"].notna().tolist() == [True, False, False, True]
    assert result.golden["is_placed"].tolist() == [True, True, False, False]
    assert result.crosswalk["source_id"].tolist()[:2] == ["A4|Ann", "7|Ann"]


def test_a_reference_can_be_a_block_or_part_of_a_veto(accounts):
    rows = [{"name": name, "account": cell} for name, cell in [("Annabel", "A1"), ("Anabel", "A4"), ("Annabel", "7")]]
    for how in ({"block_on": [["account"]]}, {"unless": "a.account != b.account"}):
        result = contacts(accounts, {"crm": ({}, rows)}, [{"similar": ["name"], "threshold": 0.8} | how])
        assert named(accounts, result) == ["Acme", "Cedar"]


def test_a_cell_that_names_nothing_gives_way_to_one_that_does(accounts):
    rows = [{"email": "ann@x.org", "account": "A9"}, {"email": "ann@x.org", "account": "A1"}]
    assert named(accounts, contacts(accounts, {"crm": ({}, rows)})) == ["Acme"]


def test_systems_in_one_file_each_have_their_own_ids():
    source = {"name": "all", "id": "id", "source_column": "system"}
    rows = [{"system": "eu", "id": "1", "name": "Acme"}, {"system": "us", "id": "1", "name": "Birch"}]
    accounts = merge({"sources": [source], "merge": {"match_on": [["name"]]}}, all=rows)
    rows = [{"system": "us", "id": "1", "email": "a@x.org", "account": "1"}]
    assert named(accounts, contacts(accounts, {"all": (source, rows)})) == ["Birch"]


def test_a_golden_table_is_a_source(accounts):
    rows = [{"email": f"{n}@x.org", "account": cell, "spent": n} for n, cell in enumerate(["A1", "A4", "7"], 1)]
    people = contacts(accounts, {"crm": ({}, rows)})
    spec = {
        "sources": [{"name": "people", "golden": "contacts.yaml", "only": ["account", "spent"]}],
        "merge": {"match_on": [["account"]], "column_selection": {"spent": ["sum"], "people_id": ["collect"]}},
    }
    totals = merge_pipeline.merge(spec, {}, DAY, parents={"contacts.yaml": people})
    assert named(accounts, totals) == ["Acme", "Cedar"]
    assert totals.golden["spent"].tolist() == [3, 3]
    assert [one for ids in totals.golden["people_id"] for one in ids] == people.golden["golden_id"].tolist()
    assert "email" not in totals.golden


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({}, "accounts has no source 'shop'. In source 'shop', say what its cells hold"),
        ({"references": {"account": {"source": "biling"}}}, "Did you mean 'billing'?"),
        ({"references": {"account": {"by": "taxx"}}}, "no source of accounts has a field 'taxx'. Did you mean 'tax'?"),
        ({"references": {"acount": {"by": "tax"}}}, "'acount' is not a reference. Did you mean 'account'?"),
        ({"id": "account"}, "an `id` must not change"),
        ({"columns": {"account": ["account", "email"]}}, "a reference names one entity"),
    ],
)
def test_a_lookup_that_cannot_work_says_why(accounts, settings, words):
    with pytest.raises(MergeError) as error:
        contacts(accounts, {"shop": (settings, [{"email": "ann@x.org", "account": "A1"}])})
    assert words in str(error.value)


def test_merge_asks_for_the_parents_result():
    with pytest.raises(MergeError, match=r"the spec needs accounts.yaml. Merge that first"):
        merge({"fields": REFERENCE, "merge": {"match_on": [["email"]]}}, crm=[{"email": "a@x.org", "account": "A1"}])
