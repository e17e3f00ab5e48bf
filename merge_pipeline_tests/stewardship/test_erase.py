"""Erasing an entity, and masking private fields."""

import io
import shutil

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from merge_pipeline_tests.destinations.test_sql import execute, send
from merge_pipeline_tests.pipeline.test_upkeep import status
from merge_pipeline_tests.project import date
from merge_pipeline_tests.saving import workbook
from merge_pipeline_tests.unpacking import files_with

HERS = ("Zoë Quixley", "zoe@example.org", "zoe.old@example.org", "555-0199", "lots and lots", "Quixote Lane")
TABLES = ("golden", "clusters", "lineage")
CRM = "contact,email,phone,name,spent,gone"


@pytest.fixture
def people(project):
    """Zoë is in three sources. She changes her email, merges with a row that had only her phone, and is deleted."""
    sources = {
        "crm": {"mode": "changes", "id": "contact", "deleted_when": "gone"},
        "shop": {"path": "shop/{date}.xlsx", "forget_after": 1},
        "mail": {"path": "mail/{date}.parquet"},
    }
    merge = {"match_on": [["email"], ["phone"]], "column_selection": {"spent": ["sum"]}, "options": ["audit_preferred"]}
    project.settings = {"sources": sources, "merge": merge, "fields": {"spent": "decimal"}, "end_date": "2026-03-06"}
    project.define(**project.settings)
    project.feed(
        "crm", 1, "1,zoe.old@example.org,,Zoë Quixley,lots and lots,", "2,ida@example.org,555-0101,Ida,5,", header=CRM
    )
    project.feed("crm", 2, "1,zoe@example.org,555-0199,Zoë Quixley,7,", header=CRM)
    project.feed("crm", 4, "1,,,,,true", "3,uwe@example.org,,Uwe,1,", header=CRM)
    for day in (1, 2):
        rows = [["phone", "street", "spent"], ["555-0199", "Quixote Lane", 2.5], ["555-0101", "Elm Road", day]]
        project.write(f"shop/{date(day)}.xlsx", workbook(Orders=rows))
    frame = pd.DataFrame({"email": pd.Categorical(["ZOE@example.org", "ida@example.org"]), "city": "Oslo"})
    frame.to_parquet(content := io.BytesIO())
    for day in (3, 6):
        project.write(f"mail/{date(day)}.parquet", content.getvalue())
    return project


def tables(project, days, without=()):
    rows = {(day, table): project.table(day, table) for day in days for table in TABLES}
    return {key: [row for row in table if row["golden_id"] not in without] for key, table in rows.items()}


@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
def test_no_byte_of_an_erased_entity_stays_and_no_other_changes(people, database, tmp_path):
    people.define(**people.settings, publish={"url": "${TEST_DATABASE}", "table": "people"})
    assert people.cli("run", "--date", date(1), "--to", date(5)).exit_code == 0
    her_ids = {row["golden_id"] for row in people.table(1) if row["name"] != "Ida"}
    expected = tables(people, range(2, 6), without=her_ids)
    people.cli("prune", "--before", date(3), "--yes")
    holders = files_with(people.store_location, *HERS)
    assert {name.split("/")[1] for name in holders} >= {"snapshots", "state", "audit", "golden", "manifests", "history"}

    unasked = people.cli("erase", "email=zoe@example.org")
    assert (unasked.exit_code, "Zoë Quixley" in unasked.stdout or "ZOE@" in unasked.stdout) == (1, True)
    assert files_with(people.store_location, *HERS) == holders

    output = people.cli("erase", "email=zoe@example.org", "--yes").stdout
    assert "Not reached:\n  - your own input files" in output
    assert files_with(people.store_location, *HERS) == []
    assert not [name for name in files_with(tmp_path, *HERS) if name.startswith("test.db")]
    assert execute(database, "select distinct email from people order by 1") == [
        ("ida@example.org",),
        ("uwe@example.org",),
    ]
    assert tables(people, range(2, 6)) == expected
    assert len(people.public(3)) == 1
    assert status(people) == ["pruned", *["current"] * 4, "missing"]
    assert "erased already" in people.cli("erase", "email=zoe@example.org", "--yes").stdout

    # Her rows are still in the old files, and in a new one.
    assert people.cli("run", "--date", date(6)).exit_code == 0
    people.define(**people.settings | {"fields": {"spent": "decimal", "email": {"normalize": "email"}}})
    people.run(1, 2, 3, 4, 5)
    assert tables(people, range(2, 6)) == expected
    assert files_with(people.store_location, *HERS) == []


def test_it_leaves_the_sql_table_on_every_day(project, database):
    project.define(publish={"url": "${TEST_DATABASE}", "table": "cars"}).feed("a", 1, "V1,,1", "V2,,2")
    for day in (1, 2):
        project.run(day)
        send(project, day)
    assert project.cli("erase", "vin=V1", "--yes").exit_code == 0
    assert execute(database, "select vin from cars") == [("V2",)] * 2


def test_a_parquet_file_holds_no_value_that_none_of_its_rows_has(project):
    project.define({"a": {"path": "a/{date}.parquet"}}, {"match_on": [["vin"]]})
    rows = pd.DataFrame({"vin": ["V1", "V1", "V2"], "name": pd.Categorical(["Winner", "Quixley", "Otherwise"])})
    project.write(f"a/{date(1)}.parquet", rows.to_parquet())
    project.run(1)
    assert files_with(project.store_location / "cars/golden", "Quixley") == []
    exported = project.folder / "out/some.parquet"
    assert project.cli("export", "-o", exported, "--where", "vin=V1").exit_code == 0
    assert (len(files_with(exported.parent, "Winner")), files_with(exported.parent, "Otherwise")) == (1, [])


def test_an_entity_that_no_published_day_has(people):
    people.define(**people.settings | {"start_date": "2026-03-05"})
    (people.folder / "mail").rename(people.folder / "elsewhere")
    people.run(5)
    assert people.cli("erase", "name=Zoë Quixley", "contact=1", "email=zoe@example.org", "--yes").exit_code == 0
    assert files_with(people.store_location, *HERS) == []
    shutil.rmtree(people.folder / "crm")
    assert people.define(**people.settings).run(2).golden_rows == 1


def test_a_shared_key_shuts_nobody_else_out(project):
    project.define("ab")
    project.feed("a", 1, "V1,S7,Quixley")
    project.feed("b", 1, ",S7,Zebulon")
    project.feed("a", 2, "V2,S7,2")
    project.feed("b", 2, ",S7,3")
    project.run(1, 2)
    ids = project.ids(2)
    refusal = project.cli("erase", "von=S7", "--yes")
    assert (refusal.exit_code, ids["V1"] in refusal.stderr, ids["V2"] in refusal.stderr) == (1, True, True)
    assert project.cli("erase", ids["V1"], "--yes").exit_code == 0
    assert project.table(1) == []
    assert project.cli("report", "--date", date(1), "-o", project.folder / "r.html").exit_code == 0
    project.feed("b", 3, ",S7,4")
    project.define("ab", fields={"von": "text"}).run(3)
    assert (project.ids(3), len(project.table(3, "clusters"))) == ({"V2": ids["V2"]}, 2)
    assert files_with(project.store_location, "Quixley", "Zebulon") == []


def test_a_typo_erases_nothing_and_an_override_is_named(project):
    project.define(overrides="o.yaml").feed("a", 1, "V1,Quixley,1", "V2,,2")
    project.write("o.yaml", "- {set: {price: Zebulon}, where: {von: Quixley}, reason: she asked}")
    project.run(1)
    assert project.cli("erase", "von=Quixly", "--yes").exit_code == 1
    assert "Did you mean 'von'" in project.cli("erase", "vonn=Quixley", "--yes").stderr
    assert "your overrides at o.yaml:1" in project.cli("erase", "von=Quixley", "--yes").stdout
    assert files_with(project.store_location, "Quixley", "Zebulon", "she asked") == []


def test_a_private_field_is_masked_in_all_that_dagster_keeps(project):
    fields = {"vin": {"private": True}, "price": {"type": "integer", "private": True}}
    checks = {name: [{"not_null": "price"}, {"match_rate": 1}] for name in ("a", "golden")}
    project.define(merge={"max_rows_per_key": 2}, fields=fields, checks=checks, overrides="o.yaml")
    project.write("o.yaml", "- {set: {von: X}, where: {vin: SECRET-0}, reason: r}")
    project.feed("a", 1, "SECRET-1,O1,SECRET-2", "SECRET-3,O1,4242424242")
    project.feed("a", 2, *(f"V{n},,SECRET-{n}" for n in range(12)))
    project.feed("a", 3, *["SECRET-4,,1"] * 3)
    project.feed("a", 4, "4.24242424E+15,,1")
    result = project.cli("run", "--date", date(1), "--to", date(4))
    assert result.stderr.count("***") == 3
    assert files_with(project.store_location / ".dagster", "SECRET-", "4242424242", "4.24242424") == []
    assert ("SECRET-3", 4242424242) in project.values(1, "vin", "price")


def test_it_names_another_id_that_its_record_was_part_of(project):
    project.define({"crm": {"id": "von"}, "shop": {}}, {"match_on": [["vin"]]})
    project.feed("crm", 1, "old@example.org,7,Zoë").with_name("2026-03-02.csv").write_text(
        "vin,von\nnew@example.org,7\n"
    )
    project.feed("shop", 1, "old@example.org,,")
    project.run(1, 2)
    former = project.ids(2)["old@example.org"]
    assert f"part of {former}" in project.cli("erase", "vin=new@example.org", "--yes").stdout
    assert project.cli("erase", former, "--yes").exit_code == 0
    assert files_with(project.store_location, "Zoë", "old@example.org", "new@example.org") == []


@pytest.mark.parametrize("first_row", ["hush@example.org,1,2", "hush,hush,2", "hush,HUSH,2"])
def test_a_private_row_that_stands_where_the_header_should(project, first_row):
    project.define(fields={"vin": {"private": True}}).feed("a", 1, "V1,O1,1")
    project.feed("a", 2, "V2,O2,2", header=first_row)
    result = project.cli("run", "--date", date(2))
    assert (result.exit_code, "hush" in result.output.lower()) == (1, False)


@pytest.mark.parametrize("kind", [pa.string(), pa.string_view()], ids=str)
def test_the_last_row_leaves_no_trace_behind_the_one_before_it(project, kind):
    project.define({"a": {"path": "a/{date}.parquet"}}, {"match_on": [["vin"]]})
    columns = {"vin": pa.array(["V1", "V2"], kind), "name": pa.array(["I", "Quixley"], kind)}
    pq.write_table(pa.table(columns | {"tags": pa.array([["a"], ["b"]], pa.list_(kind))}), content := io.BytesIO())
    project.write(f"a/{date(1)}.parquet", content.getvalue())
    project.run(1)
    assert project.cli("erase", "vin=V2", "--yes").exit_code == 0
    assert project.values(1, "name") == [("I",)]
    assert files_with(project.store_location, "Quixley") == []
