import random
import shutil

import pytest

import merge_pipeline
from merge_pipeline.spec import Spec
from merge_pipeline_tests.helpers import merge, promise_one_in
from merge_pipeline_tests.project import Project, date

TABLES = ("golden", "clusters", "lineage", "review", "rejects", "changes")
DAYS = [1, 2, 3, 4, 5]


def changes(project, day):
    return {row["golden_id"]: row for row in project.table(day, "changes")}


def resolve(project, golden_id):
    return merge_pipeline.resolve_id(project.spec_file, golden_id, store=project.store_location)


def test_an_id_is_a_fixed_hash(project):
    project.feed("a", 1, "V1,,")
    project.run(1)
    assert project.ids(1) == {"V1": "g13c65ef3a4ed6e68"}


@pytest.mark.parametrize(
    ("spec", "tier", "row", "golden_id"),
    [
        ({"fields": {"vin": "vin"}}, ["vin"], {"vin": "1zzmp4ab7td100111"}, "g05193b014765a7a2"),
        ({}, ["name"], {"name": "Zoë Dvořák-Straße"}, "g17a8ac40d39e7456"),
        ({"fields": {"name": {"normalize": "accents"}}}, ["name"], {"name": "Søren Müller"}, "gf3b23f170c749430"),
        ({}, ["dealer", "stock"], {"dealer": "Oak Motors", "stock": "007"}, "g6a3116e1286cb4c6"),
        ({}, ["cik"], {"cik": 2012383}, "g56322dce4dbe5fc1"),
        (
            {"sources": [{"name": "a", "id": "contact"}]},
            ["email"],
            {"contact": "001aB3kT", "email": "ida@example.org"},
            "gdcef588369de1471",
        ),
        ({}, ["k"], {"k": None, "note": "no key"}, "g099a74a9729ed21e"),
    ],
    ids=["a VIN", "accents", "normalized accents", "two fields", "a number", "a source's id", "no key"],
)
def test_realistic_keys_have_their_released_ids(spec, tier, row, golden_id):
    assert merge(spec | {"merge": {"match_on": [tier]}}, a=[row]).golden["golden_id"].tolist() == [golden_id]


def test_an_order_keeps_its_id_when_its_vin_arrives(project):
    project.feed("a", 1, ",O1,1")
    project.feed("a", 2, "V1,O1,1", "V2,,")
    project.run(2, 1)
    assert project.ids(2)["V1"] == project.ids(1, "von")["O1"]
    assert project.values(2, "change", "fields", table="changes") == [("added", []), ("changed", ["vin"])]


def test_a_merge_keeps_the_older_id_and_the_other_resolves_to_it(project):
    project.define("ab")
    project.feed("b", 1, "V1,,")
    project.feed("a", 2, ",O1,")
    project.feed("a", 3, "V1,O1,")
    project.run(1, 2, 3, 4, 5)
    older, younger = project.ids(2)["V1"], project.ids(2)[None]
    assert project.ids(3) == {"V1": older}
    assert (changes(project, 3)[younger]["change"], changes(project, 3)[younger]["merged_into"]) == ("merged", older)
    assert project.cli("resolve", younger).stdout == f"{older}\n"
    assert project.cli("prune", "--before", date(5), "--yes").exit_code == 0
    assert resolve(project, younger) == resolve(project, older) == older
    assert "was not published" in project.cli("resolve", "g" + "0" * 16).stderr


def test_in_a_split_the_oldest_member_keeps_the_id(project):
    project.define("ab")
    project.feed("b", 1, "V1,O1,")
    project.feed("a", 2, ",O1,")
    project.feed("a", 3, "V2,O1,")
    project.run(3, 2)
    assert project.ids(3)["V1"] == project.ids(2)["V1"]
    assert changes(project, 3)[project.ids(3)["V2"]]["split_from"] == project.ids(2)["V1"]


def test_an_id_outlives_its_oldest_member(project):
    project.define({"a": {"forget_after": 1}, "b": {}})
    project.feed("a", 1, "V1,,", "V2,,")
    project.feed("b", 2, "V1,,")
    project.run(1, 2, 3)
    assert project.ids(3) == {"V1": project.ids(1)["V1"]}
    assert changes(project, 3)[project.ids(1)["V2"]]["change"] == "removed"
    assert resolve(project, project.ids(1)["V2"]) is None


@pytest.mark.parametrize(
    "edit",
    [
        lambda project: project.feed("a", 1, "V1,,", "V2,,"),
        lambda project: project.define("ba").feed("b", 1, "V2,,", "V1,,"),
        lambda project: project.define(merge={"match_on": [["price"], ["vin"]]}),
        lambda project: project.define(fields={"price": "integer"}, merge={"match_on": [["price"]]}),
        lambda project: project.define({"renamed": {"path": "a/{date}.csv"}}),
    ],
    ids=["an older file", "a new source", "a new tier", "another key", "a renamed source"],
)
def test_published_ids_survive(project, edit):
    project.feed("a", 2, "V1,,01", "V2,,02")
    project.run(2)
    published = project.ids(2)
    edit(project)
    project.run(3, 2)
    assert project.ids(2) == project.ids(3) == published


def test_an_id_merged_away_by_a_changed_rule_still_resolves(project):
    project.define(merge={"match_on": [["vin"]]}).feed("a", 1, "V1,O1,", ",O1,")
    project.run(1)
    before = project.ids(1)
    project.define().run(1)
    assert resolve(project, before[None]) == before["V1"] == project.ids(1)["V1"]


def test_a_member_that_leaves_does_not_take_the_id_that_it_once_minted(project):
    project.define("ab").feed("a", 2, ",O1,")
    project.run(2)
    project.feed("b", 1, "V1,O1,")
    project.feed("a", 3, "V2,O1,")
    project.run(2, 3, 4)
    assert project.ids(3)["V1"] == project.ids(2)["V1"] != project.ids(3)["V2"]
    assert project.ids(4) == project.ids(3)


def write_random_history(project, rng, wild):
    """Cars whose keys arrive and vanish, in feeds that miss days. In a `wild` one, keys also change and collide."""
    for source in "abc":
        for day in (day for day in DAYS if (source, day) == ("a", 1) or rng.random() < 0.75):
            rows = []
            for car in rng.sample(range(8), rng.randint(1, 8)):
                vin, von = (rng.randrange(8) if wild and rng.random() < 0.2 else car for _ in range(2))
                has_vin, has_von = rng.random() < 0.2 * day, not wild or rng.random() < 0.7
                price = rng.randrange(3) if wild else car
                rows.append(f"{f'V{vin}' * has_vin},{f'O{von}' * has_von},{price},Mesa")
            project.feed(source, day, *rows, header="vin,von,price,model")


@pytest.mark.parametrize("seed", promise_one_in(3, range(6)))
def test_any_order_of_runs_gives_the_same_tables(tmp_path, seed):
    rng = random.Random(seed)
    forwards = Project(tmp_path / "forwards").define("abc", {"coalesce": {"use_latest": ["price"]}})
    write_random_history(forwards, rng, wild=True)
    shuffled = Project(tmp_path / "shuffled")
    shutil.copytree(forwards.folder, shuffled.folder, dirs_exist_ok=True)
    forwards.run(*DAYS)
    shuffled.run(*rng.sample(DAYS * 2, 10))
    known = set()
    for day in DAYS:
        for table in TABLES:
            assert shuffled.table(day, table) == forwards.table(day, table)
        ids, changed = {row["golden_id"] for row in forwards.table(day)}, changes(forwards, day)
        assert len(ids) == len(forwards.table(day))
        assert {one for one, row in changed.items() if row["change"] in ("added", "split")} == ids - known
        assert {one for one, row in changed.items() if row["change"] in ("merged", "removed")} == known - ids
        assert all(row["merged_into"] in ids for row in changed.values() if row["change"] == "merged")
        known = ids


@pytest.mark.parametrize("seed", promise_one_in(3, range(6)))
def test_an_entity_keeps_its_id_whatever_happens_to_the_history(project, seed):
    rng = random.Random(seed)
    sources = {name: {"forget_after": rng.choice([None, 1]) if name != "a" else None} for name in "abc"}
    project.define({name: sources[name] for name in "ab"})
    write_random_history(project, rng, wild=False)
    late = {file: file.read_bytes() for file in sorted(project.folder.glob("[ab]/*.csv"))[1:] if rng.random() < 0.3}
    for file in late:
        file.unlink()
    project.run(*DAYS)
    published = {day: project.ids(day, "von") for day in DAYS}
    for file, content in late.items():
        file.write_bytes(content)
    project.define({name: sources[name] for name in "cba"}).run(*rng.sample(DAYS * 2, 10))
    owners = {}
    for day in DAYS:
        assert project.ids(day, "von").items() >= published[day].items()
        assert all(owners.setdefault(golden_id, von) == von for von, golden_id in project.ids(day, "von").items())
        assert day == 1 or all(published[day].get(von, one) == one for von, one in published[day - 1].items())


def test_correcting_a_key_in_the_file_keeps_the_id(project):
    project.feed("a", 1, "TYPO,O1,", "V2,O7,", "V3,O7,")
    project.run(1)
    before = project.ids(1)
    project.feed("a", 1, "V3,O7,", "V1,O1,")
    project.run(1)
    assert project.ids(1) == {"V1": before["TYPO"], "V3": before["V3"]}
    assert resolve(project, before["V2"]) is None


def test_a_reused_order_number_does_not_pass_on_the_id(project):
    project.define({"a": {"forget_after": 1}})
    project.feed("a", 1, "V1,O1,")
    project.feed("a", 4, "V2,O1,")
    project.run(1, 4)
    assert project.ids(4)["V2"] != project.ids(1)["V1"]


@pytest.mark.parametrize("settings", [{"static": True}, {"last_seen": "seen"}])
def test_a_live_sources_ids_do_not_depend_on_the_order(tmp_path, monkeypatch, settings):
    monkeypatch.setattr(Spec, "today", lambda self: date(3))
    tables = []
    for order in ((2, 3), (3, 2)):
        project = Project(tmp_path / str(order[0])).define({"a": {"path": "a.csv"} | settings})
        project.write("a.csv", "vin,von,seen\nV1,,2026-03-01\n")
        project.run(*order)
        tables += [project.values(day, "golden_id", "first_seen") for day in order]
    assert tables == [tables[0]] * 4


def test_an_id_does_not_depend_on_the_rows_beside_it():
    spec, keys = {"merge": {"match_on": [["k"]]}}, ["a", "exactly8", "1C4HJXDG0MW500001", "Zoë " * 9]
    together = merge(spec, a=[{"k": key} for key in keys]).golden["golden_id"].tolist()
    assert together == [merge(spec, a=[{"k": key}]).golden["golden_id"][0] for key in keys]


def test_a_car_that_a_late_file_shows_days_sooner_has_its_published_id_on_those_days_too(project):
    for day in (1, 3, 4):
        project.feed("a", day, "V1,,1")
    project.feed("a", 5, "V1,,1", "V7,,2")
    project.run(1, 2, 3, 4, 5)
    published = project.ids(5)["V7"]
    project.feed("a", 2, "V1,,1", "V7,,2")
    project.run(2, 3, 4, 5)
    assert [project.ids(day)["V7"] for day in (2, 3, 4, 5)] == [published] * 4
