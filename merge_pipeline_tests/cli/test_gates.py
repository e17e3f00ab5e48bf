"""The commands whose exit status CI goes by."""

import json

import pytest
import s3fs

from merge_pipeline_tests.project import cli, date


@pytest.fixture
def published(project):
    project.define(merge={"match_on": [["vin"]]}, end_date="2026-03-01")
    project.feed("a", 1, "V1,O1,1", ",O1,2", "V2,O2,", "V3,O3,3")
    project.run(1)
    return project


@pytest.mark.parametrize(
    ("limit", "passes"),
    [
        ((), True),
        (("--max-merged", "1"), True),
        (("--max-merged", "0"), False),
        (("--max-retired", "25%"), True),
        (("--max-retired", "24.9%"), False),
        (("--max-split", "0"), True),
    ],
)
def test_plan_fails_past_a_limit(published, limit, passes):
    result = published.define().cli("plan", "--json", *limit)
    said = json.loads(result.stdout)
    assert (result.exit_code, said["passed"]) == (int(not passes), passes)
    assert said["specs"][0]["ids"] == {"merged": 1, "split": 0, "retired": 1, "new": 0}


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        ({"checks": {"golden": [{"not_null": "price", "blocking": True}]}}, "blocks"),
        ({"checks": {"a": [{"not_null": "price", "blocking": True}]}}, "not_null"),
        ({"merge": {"match_on": [["vim"]]}}, "vim"),
        ({"merg": {}}, "unknown key"),
    ],
)
def test_plan_fails_where_a_run_would(published, edit, message):
    published.define(**edit)
    plain, as_json = published.cli("plan"), published.cli("plan", "--json")
    assert (plain.exit_code, as_json.exit_code) == (1, 1)
    assert message in plain.stderr
    assert message in json.loads(as_json.stdout)["error"]


def test_plans_json_has_no_private_value(published):
    published.feed("a", 1, "V1,O1,Zebulon")
    said = published.define(fields={"price": {"private": True}}).cli("plan", "--json").stdout
    assert ("price" in said, "Zebulon" in said) == (True, False)


def test_status_fails_unless_every_due_day_is_current(published):
    assert published.cli("status", "--check").exit_code == 0
    published.feed("a", 1, "V1,,9")
    assert [published.cli("status", *option).exit_code for option in ((), ("--check",))] == [0, 1]
    published.run(1)
    published.define(merge={"match_on": [["vin"]]}, end_date="2026-03-02")
    assert published.cli("status", "--check").exit_code == 1


def test_a_day_is_not_due_before_its_schedule(project):
    yesterday = project.spec.today() - (date(2) - date(1))
    project.define(start_date=str(yesterday), schedule={"at": "00:00", "days_back": 1}).feed("a", yesterday, "V1,,1")
    assert project.cli("status", "--check").exit_code == 1
    project.run(yesterday)
    assert project.cli("status", "--check").exit_code == 0


def test_evaluate_takes_a_pass_mark(published):
    truth = published.write("truth.csv", "vin,price\nV1,1\nV3,4\n")
    assert [published.cli("evaluate", "--truth", truth, "--pass-mark", mark).exit_code for mark in (0.5, 0.6)] == [0, 1]


def test_lost_entities_do_not_pass_the_mark(published):
    truth = published.write("truth.csv", "vin,price\nV1,1\nV9,4\n")
    assert [published.cli("evaluate", "--truth", truth, "--pass-mark", mark).exit_code for mark in (0.5, 0.6)] == [0, 1]


def test_plan_on_a_folder_passes_a_new_spec_but_no_renamed_one_and_no_wrong_store(published):
    def plan(store=published.store_location):
        return cli("plan", published.folder, "--store", store)

    cars = published.spec_file.read_text()
    published.write("vans.yaml", cars.replace("cars", "vans"))
    assert plan().exit_code == 0
    assert "nothing was compared" in plan(published.folder / "elsewhere").stderr
    published.write("spec.yaml", cars.replace("cars", "autos"))
    assert "it was published as 'cars'" in plan().stderr


def test_plan_needs_no_right_to_write_to_the_store(published):
    """A file in place of the scratch folder stops even root from writing there."""
    (scratch := published.store_location / "cars" / "tmp").rmdir()
    scratch.touch()
    assert "Entities merged: 1" in published.define().cli("plan").stdout


def test_nor_to_a_bucket(project, bucket, monkeypatch):
    call = s3fs.S3FileSystem._call_s3

    async def only_reading(self, method, *arguments, **named):
        if not method.startswith(("get_", "head_", "list_")):
            raise PermissionError("Access Denied")
        return await call(self, method, *arguments, **named)

    project.store_location = bucket
    project.define(merge={"match_on": [["vin"]]}).feed("a", 1, "V1,O1,1", ",O1,2")
    project.run(1)
    monkeypatch.setattr(s3fs.S3FileSystem, "_call_s3", only_reading)
    assert "Entities merged: 1" in project.define().cli("plan").stdout
