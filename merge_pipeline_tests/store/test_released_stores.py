"""What a released version stored opens whole. The scripts in released/ wrote the fixtures, without their inputs."""

import json
import shutil
from pathlib import Path

import pytest

import merge_pipeline
from merge_pipeline_tests.helpers import records
from merge_pipeline_tests.project import cli
from merge_pipeline_tests.unpacking import files_with

V1, V2, V3, V4, V5 = (f"1ZZMP4AB7TD10000{n}" for n in range(1, 6))


def unpack(name, folder):
    shutil.unpack_archive(Path(__file__).parent / "released" / f"{name}.zip", folder)
    return folder


@pytest.fixture
def released(tmp_path):
    return unpack("format1", tmp_path)


def as_json(rows):
    return json.loads(json.dumps(rows, default=lambda value: getattr(value, "tolist", value.__str__)()))


def assert_opens_whole(folder, only=None, owner="cars"):
    """Every table has the rows and columns that it had. It may have gained columns."""
    expected = json.loads((folder / "expected.json").read_text())
    for name, rows in expected["tables"].items():
        if only and name not in only:
            continue
        spec, day, table = name.split()
        found = merge_pipeline.read_table(folder / f"{spec}.yaml", table, day)
        assert as_json(records(found[list(rows[0])] if rows else found)) == rows, name
    for golden_id, survivor in expected["resolved"].items():
        assert merge_pipeline.resolve_id(folder / f"{owner}.yaml", golden_id) == survivor


def ids_on(spec, day):
    golden = merge_pipeline.read_table(spec, date=day)
    return {(row["vin"], row["stock"]): row["golden_id"] for row in records(golden)}


def test_it_opens_whole(released):
    assert_opens_whole(released)


@pytest.mark.parametrize("name", ["cars", "whole"])
def test_its_next_day_keeps_its_ids(released, name):
    spec = released / f"{name}.yaml"
    before = ids_on(spec, "2026-03-05")
    (released / "lot").mkdir()
    (released / "lot/2026-03-06.csv").write_text(f"vin,stock,model,price,views\n{V5},S4,Vela,51000,2\n")
    assert cli("run", spec, "--date", "2026-03-06").exit_code == 0
    assert ids_on(spec, "2026-03-06").items() >= before.items()


def test_its_golden_files_stay_where_they_are_and_nothing_else_of_format_1_does(released):
    store = released / "merge-store" / "cars"
    golden = {file: (file.stat().st_ino, file.read_bytes()) for file in store.glob("golden/*/*")}
    status = cli("status", released / "cars.yaml", "--verify").stdout
    assert status.count("out of date  it was built by an earlier version") == 4
    assert {file: (file.stat().st_ino, file.read_bytes()) for file in store.glob("golden/*/*")} == golden
    assert not list(store.glob("publications/2026*"))
    assert json.loads((store / "format.json").read_text())["format"] == 2


def test_its_days_rebuild_from_its_snapshots_and_a_stolen_id_stays_with_its_holder(released):
    spec = released / "cars.yaml"
    before = ids_on(spec, "2026-03-05")
    assert cli("run", spec, "--outdated").exit_code == 0
    after = ids_on(spec, "2026-03-05")
    assert after.items() >= before.items()
    assert after.keys() - before.keys() == {(V4, "S4")}
    assert "Withdrawn" not in set(merge_pipeline.read_table(spec)["model"])

    assert "stood for another entity" in cli("erase", spec, f"vin={V5}", "--yes").stderr
    assert cli("run", spec, "--date", "2026-03-01", "--to", "2026-03-03").exit_code == 0
    assert cli("erase", spec, f"vin={V5}", "--yes").exit_code == 0
    assert {ids_on(spec, f"2026-03-0{day}")[V4, "S4"] for day in range(1, 6)} == {after[V4, "S4"]}


def test_it_opens_without_its_spec_and_can_be_erased_from(released):
    assert len(merge_pipeline.open_publication(released / "merge-store" / "cars").table()) == 5
    assert cli("erase", released / "cars.yaml", f"vin={V2}", "--yes").exit_code == 0
    assert files_with(released / "merge-store" / "cars", V2, "Brio", "Crème", "soon") == []
    assert len(merge_pipeline.read_table(released / "cars.yaml")) == 4


@pytest.fixture
def people(tmp_path):
    return unpack("format2", tmp_path) / "people.yaml"


def test_format_2_opens_whole(people):
    assert_opens_whole(people.parent, owner="people")


def people_on(spec, day):
    golden = merge_pipeline.read_table(spec, date=f"2026-03-0{day}")
    return {(row["name"], row["email"]): row for row in records(golden)}


@pytest.mark.parametrize("days", [[6], [3, 4, 5, 6], [6, 5, 4, 3, 2]], ids=["the next day", "forwards", "backwards"])
def test_format_2_keeps_its_ids_decisions_and_erasure(people, days):
    published = {day: people_on(people, day) for day in (2, 3, 4, 5)}
    (people.parent / "mail").mkdir()
    (people.parent / "mail/2026-03-06.csv").write_text("email,list\neve@example.org,news\ndee@example.org,offers\n")
    for day in days:
        assert cli("run", people, "--date", f"2026-03-0{day}").exit_code == 0
    assert {day: people_on(people, day) for day in published} == published
    latest = people_on(people, 6)
    assert {key: row["golden_id"] for key, row in latest.items()} == {
        key: row["golden_id"] for key, row in published[5].items()
    }
    assert latest["Ann Alder", "ann@example.org"]["consent"] == "no"


def test_an_override_that_format_2s_console_wrote_still_goes_by_values(people):
    (people.parent / "crm").mkdir()
    rows = ["cid,email,name,consent,updated,gone", "1,ann@example.net,Ann,yes,2026-03-06 09:00,"]
    (people.parent / "crm/2026-03-06.csv").write_text("\n".join([*rows, "11,ann@example.org,Kit,maybe,2026-03-06,\n"]))
    people.write_text(people.read_text().replace("mode: changes", "optional: [phone], mode: changes"))
    (people.parent / "shop").mkdir()
    (people.parent / "shop/2026-03-06.csv").write_text("account,email,phone\nS1,ann@example.net,\n")
    (people.parent / "mail").mkdir()
    (people.parent / "mail/2026-03-06.csv").write_text("email\nann@example.org\n")
    assert cli("run", people, "--date", "2026-03-06").exit_code == 0
    assert people_on(people, 6)["Kit", "ann@example.org"]["consent"] == "no"
