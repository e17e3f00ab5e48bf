"""What a released version stored opens whole. stores/make.py wrote the fixture, with the old inputs deleted."""

import json
import shutil
from pathlib import Path

import pytest

import merge_pipeline
from merge_pipeline_tests.helpers import records
from merge_pipeline_tests.project import cli

V1, V2, V3, V4, V5 = (f"1ZZMP4AB7TD10000{n}" for n in range(1, 6))


def unpack_format1(folder):
    shutil.unpack_archive(Path(__file__).parent / "stores" / "format1.zip", folder)
    return folder


@pytest.fixture
def released(tmp_path):
    return unpack_format1(tmp_path)


def as_json(rows):
    return json.loads(json.dumps(rows, default=lambda value: getattr(value, "tolist", value.__str__)()))


def assert_opens_whole(folder):
    """Every table has the rows and columns that it had. It may have gained columns."""
    expected = json.loads((folder / "expected.json").read_text())
    for name, rows in expected["tables"].items():
        spec, day, table = name.split()
        found = merge_pipeline.read_table(folder / f"{spec}.yaml", table, day)
        assert as_json(records(found[list(rows[0])] if rows else found)) == rows, name
    for golden_id, survivor in expected["resolved"].items():
        assert merge_pipeline.resolve_id(folder / "cars.yaml", golden_id) == survivor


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
