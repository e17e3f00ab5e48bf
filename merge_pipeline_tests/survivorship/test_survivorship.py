import contextlib
import re
import shutil
import sqlite3
from decimal import Decimal

import pytest
import yaml

import merge_pipeline
from merge_pipeline import MergeError
from merge_pipeline.spec.rules import FORMS
from merge_pipeline_tests.helpers import ROOT, merge, records
from merge_pipeline_tests.project import cli, date

RULES_PAGE = (ROOT / "docs" / "rules.md").read_text()
EXAMPLES = re.findall(r"^\| `(.+?)` \|[^|]+\| (?:the master is )?`(.+?)` \|$", RULES_PAGE, re.MULTILINE)


def members_on_the_rules_page():
    table = re.search(r"^\| source \|.*?\n\n", RULES_PAGE, re.MULTILINE | re.DOTALL)[0]
    header, _, *rows = (
        [cell.strip() or None for cell in line.strip("|").split("|")] for line in table.strip().split("\n")
    )
    return {row[0]: [dict(zip(header[1:], row[1:], strict=True)) | {"k": "K"}] for row in rows}


@pytest.mark.parametrize(("written", "expected"), EXAMPLES)
def test_the_examples_of_the_rules_page(tmp_path, monkeypatch, written, expected):
    (tmp_path / "my_rules.py").write_text(re.search(r"```python\n(.*?)```", RULES_PAGE, re.DOTALL)[1])
    monkeypatch.chdir(tmp_path)
    entry = yaml.safe_load(written)
    block = {"master_selection": entry} if isinstance(entry, list) else {"column_selection": entry}
    spec = {"fields": {"spent": "integer", "joined": "date"}, "merge": {"match_on": [["k"]]} | block}
    result = merge(spec, **members_on_the_rules_page())
    if isinstance(entry, list):
        assert result.clusters.query("is_master")["source"].tolist() == [expected]
    else:
        [(name, rules)] = entry.items()
        fields = rules.get("fields", [name]) if isinstance(rules, dict) else [name]
        assert ", ".join(str(records(result.golden)[0][field]) for field in fields).replace("None", "null") == expected


def test_the_rules_page_shows_every_rule():
    assert {word for written, _ in EXAMPLES for word in re.findall(r"\w+", written)} >= FORMS.keys()


def test_lineage_names_the_rule_that_decided():
    spec = {"merge": {"match_on": [["k"]], "coalesce": {"evict_stale": ["offer"]}}}
    spec["merge"]["column_selection"] = {name: ["most_data", "latest"] for name in "wxyz"}
    result = merge(
        spec,
        a=[{"k": "K", "w": "a", "x": "aa", "y": None, "z": "a", "offer": "old", "last_seen": "2026-03-01"}],
        b=[{"k": "K", "w": "b", "x": "b", "y": "b", "z": "b", "offer": "new"}],
        c=[{"k": "K", "z": "c"}],
    )
    assert {row["field"]: (row["source"], row["rule"], row["disagreed"]) for row in records(result.lineage)} == {
        "k": ("a", "priority", False),
        "w": ("b", "latest", True),
        "x": ("a", "most_data", True),
        "y": ("b", "only_value", False),
        "z": ("b", "priority", True),
        "offer": ("b", "evict_stale", True),
    }


@pytest.mark.parametrize("rule", ["max", "sum", {"other_column_min": "n"}])
def test_undeclared_text_is_neither_ordered_nor_added(rule):
    with pytest.raises(MergeError, match=r"'n' is .* never declared.*n: \{type: decimal\}"):
        merge({"merge": {"match_on": [["k"]], "column_selection": {"n": [rule]}}}, a=[{"k": "K", "n": "800"}])


def test_sums_do_not_wrap_and_means_do_not_round_early():
    spec = {"merge": {"match_on": [["k"]], "column_selection": {"n": ["sum"]}}}
    with pytest.raises(MergeError, match="too large for an integer"):
        merge(spec, a=[{"k": "K", "n": 2**62}] * 2)
    spec["merge"]["column_selection"] = {"n": ["mean"]}
    assert merge(spec, a=[{"k": "K", "n": Decimal(n)} for n in ("0.1", "0.2")]).golden["n"][0] == Decimal("0.15")


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("1 / 0", "ZeroDivisionError"),
        ("[1, 2, 3]", "one score for each"),
        ("candidates.column('prise')", "Did you mean 'price'"),
    ],
)
def test_a_faulty_python_rule_is_named(project, body, message):
    project.write("mine.py", f"def pick(candidates):\n    return {body}\n")
    project.define(merge={"master_selection": [{"python": "mine:pick"}]}).feed("a", 1, "V1,,1")
    with pytest.raises(MergeError, match=f"mine:pick.*{message}"):
        project.run(1)


def test_member_is_preferred_stores_no_golden_file(project):
    project.feed("a", 1, "V1,,", "V1,O1,5", "V2,,")
    project.run(1)
    project.define(merge={"master_selection": ["most_filled"], "options": ["member_is_preferred"]}).run(1)
    assert project.values(1, "vin", "von", "price") == [("V1", "O1", "5"), ("V2", None, None)]
    assert project.values(1, "row", "is_master", table="clusters") == [(1, False), (2, True), (3, True)]
    assert {row["row"] for row in project.table(1, "lineage")} == {2, 3}
    assert not list((project.store_location / "cars" / "golden").rglob("*.parquet"))


def test_the_audit_grows_with_each_run(project):
    project.define(merge={"options": ["audit_preferred"], "coalesce": {"evict_stale": ["price"]}})
    project.feed("a", 1, "V1,,1", "V2,,7")
    project.feed("a", 2, "V1,,2")
    project.run(1, 2, 2)
    project.feed("a", 2, "V1,,33")
    project.run(2)
    audit = records(merge_pipeline.read_table(project.spec_file, "audit", store=project.store_location))
    assert [(row["day"], row["field"], row["old"], row["new"], row["source"], row["rule"]) for row in audit] == [
        (date(2), "price", "1", "2", "a", "priority"),
        (date(2), "price", "7", None, None, "evict_stale"),
        (date(2), "price", "2", "33", "a", "priority"),
    ]
    assert audit[0]["run_time"] < audit[2]["run_time"]


def test_the_customers_example(tmp_path):
    shutil.copytree(ROOT / "specs", tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("merge-store", "*.db"))
    spec = tmp_path / "customers.yaml"
    assert cli("run", tmp_path / "households.yaml", "--date", "2026-03-01", "--to", "2026-03-03").exit_code == 0
    golden = {row["name"]: row for row in records(merge_pipeline.read_table(spec))}
    assert (golden["Avery Alder"]["spent"], golden["Avery Alder"]["login"]) == (Decimal("415.25"), ["S1", "S2"])
    assert [golden["Blake Birch"][field] for field in ("zip", "segment", "may_email")] == [
        "01970",
        "key account",
        False,
    ]
    assert golden.keys() >= {"Harper Oak", "Jordan Oak"}
    assert golden.keys().isdisjoint({"Finley Larch", "Test Order"})
    accounts = {row["name"]: row for row in records(merge_pipeline.read_table(tmp_path / "accounts.yaml"))}
    assert (
        golden["Avery Alder"]["account"]
        == golden["Blake Birch"]["account"]
        == accounts["Example Mills Inc."]["golden_id"]
    )
    assert accounts["Example Mills North"]["parent_root"] == accounts["Example Holdings"]["golden_id"]
    [oaks] = records(merge_pipeline.read_table(tmp_path / "households.yaml", where={"city": "Tulsa"}))
    assert set(oaks["members"]) == {golden[name]["golden_id"] for name in ("Harper Oak", "Jordan Oak")}
    with contextlib.closing(sqlite3.connect(tmp_path / "customers.db")) as database:
        cities = database.execute(
            """select city, valid_from, valid_to from customer_history join customer_ids using (golden_id)
            where source_id = 'C103' and partition_date = '2026-03-03' order by valid_from"""
        ).fetchall()
        assert cities == [("Austin", "2026-03-01", "2026-03-02"), ("Denver", "2026-03-02", None)]
        database.execute("create table orders as select 1 order_id, 'S2' login, '2026-03-02' ordered_on")
        rekeying = re.search(r"```sql\n(select orders.*?)```", (ROOT / "docs" / "sql.md").read_text(), re.DOTALL)[1]
        assert database.execute(rekeying).fetchall() == [
            (1, golden["Avery Alder"]["golden_id"], "Avery Alder", "Dayton")
        ]
        assert database.execute("select count(*) from customers where partition_date = '2026-03-03'").fetchone() == (
            10,
        )
