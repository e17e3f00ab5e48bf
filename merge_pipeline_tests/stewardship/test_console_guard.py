"""Who is answered. Every request here goes to the test's own console on loopback."""

import pytest

from merge_pipeline_tests.project import cli
from merge_pipeline_tests.steward import SIGNED, at_the_console

SECRET = "correct horse battery"
DECISION = SIGNED | {"item": 0, "choice": "same"}


@pytest.fixture(autouse=True)
def conflict(project):
    project.write("overrides.yaml", "")
    project.define(overrides="overrides.yaml").feed("a", 1, "V1,O1,1", "V2,O1,2")
    project.run(1)
    yield
    assert not project.spec.all_overrides


def test_another_sites_requests_and_host_names_are_refused(steward):
    for headers in [
        {"Host": "other.example"},
        {"Host": "127.0.0.1.other.example"},
        {"Origin": "http://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ]:
        steward.ask("GET", "/latest/review", 403, headers=headers)
        steward.ask("POST", "/latest/decisions", 403, headers=headers, json=DECISION)
    steward.ask("POST", "/latest/decisions", 415, data=DECISION)
    steward.ask("POST", "/latest/decisions", 400, json=[DECISION])


def test_a_link_from_dagster_is_followed(steward):
    headers = {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "document"}
    assert steward.send("GET", "/specs/cars/latest/review", headers=headers).status_code == 200


def test_with_a_secret_and_read_only(project):
    with at_the_console(project.spec_file, project.store_location, secret=SECRET, is_read_only=True) as steward:
        for auth in (None, ("anyone", SECRET[:-1])):
            steward.ask("GET", "/latest", 401, auth=auth)
        steward.ask("GET", "/latest", auth=("anyone", SECRET), headers={"Host": "console.example"})
        steward.session.headers["Authorization"] = f"Bearer {SECRET}"
        assert steward.post("/match", {"record": {"vin": "V1"}})["outcome"] == "joins"
        assert "data-decide" not in steward.send("GET", "/specs/cars/latest/review").text
        steward.post("/decisions", DECISION, 403)
        steward.undo("any", 403)
        steward.ask("POST", "/rebuild", 403, json={})


@pytest.mark.parametrize("secret", ["", "short"])
def test_another_address_needs_a_secret(project, monkeypatch, secret):
    monkeypatch.setenv("MERGE_PIPELINE_CONSOLE_SECRET", secret)
    result = cli("console", project.spec_file, "--host", "0.0.0.0")
    assert (result.exit_code, "set MERGE_PIPELINE_CONSOLE_SECRET" in result.output) == (1, True)
