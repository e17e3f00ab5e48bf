"""Someone is told once when a day goes wrong, and once when it is mended."""

import subprocess
import sys

import dagster as dg
import pytest

from merge_pipeline import build_definitions
from merge_pipeline_tests.orchestration.launching import definitions, materialize
from merge_pipeline_tests.project import date
from merge_pipeline_tests.server import free_port
from merge_pipeline_tests.unpacking import files_with

RAGGED = "V1,,1,too,many"


def run(project, day):
    return project.cli("run", "--date", date(day))


def test_a_failed_day_sends_one_message_and_its_mending_another(project, inbox):
    project.define("ab", notify="${HOOK}").feed("a", 1, "V1,,1")
    assert (run(project, 1).exit_code, inbox) == (0, [])
    for source in "ab":
        project.feed(source, 2, RAGGED)
    assert [run(project, 2).exit_code for _ in range(2)] == [1, 1]
    [failed] = inbox
    assert (failed["title"], failed["type"]) == ("cars: 2026-03-02 has failed", "failure")
    assert all(part in failed["message"] for part in ("a/2026-03-02.csv:2", "b/2026-03-02.csv:2", "/cars/2026-03-02"))

    for source in "ab":
        project.feed(source, 2, "V1,,2")
    assert [run(project, 2).exit_code for _ in range(2)] == [0, 0]
    assert [message["title"] for message in inbox[1:]] == ["cars: 2026-03-02 is mended"]


def test_an_overdue_file_and_a_day_with_no_file_at_all(project, instance, inbox):
    sources = {"a": {"required": True}, "b": {"static": True, "path": "b/2026-03-01.csv"}}
    project.define(sources, notify="${HOOK}").feed("a", 1, "V1,,1")
    project.feed("b", 1, "V1,,1")
    assert not materialize(project, instance, 2).success
    project.define(sources | {"a": {}}, notify="${HOOK}")
    without_file = materialize(project, instance, 2)
    project.feed("a", 2, "V1,,2")
    with_file = materialize(project, instance, 2)

    titles = ["2026-03-02 has failed", "no file arrived for 2026-03-02", "2026-03-02 is mended"]
    assert [message["title"] for message in inbox] == [f"cars: {title}" for title in titles]
    assert "No file at a/2026-03-02.csv" in inbox[0]["message"]
    for result, is_bad in ((without_file, True), (with_file, False)):
        checks = result.get_asset_check_evaluations()
        errors = [one.check_name for one in checks if not one.passed and one.severity == dg.AssetCheckSeverity.ERROR]
        assert errors == ["some_file_arrived"] * is_bad
        assert ("warning" in instance.get_run_by_id(result.run_id).tags) == is_bad


@pytest.mark.parametrize("mistake", ["merg: {}", "merge: {match_on: [[vin]"])
def test_a_broken_spec_is_told_of_once_by_the_command_and_the_daemon_together(project, instance, inbox, mistake):
    head = "name: cars\nstart_date: 2026-03-01\nnotify: ['${HOOK}']\nsources: [{name: a, path: 'a/{date}.csv'}]\n"
    project.write("other.yaml", project.define(name="vans").spec_file.read_text())
    project.write("spec.yaml", head + mistake)
    project.feed("a", 1, "V1,,1")
    stand_in = build_definitions(project.folder, project.store_location).resolve_job_def("cars_daily")
    assert not stand_in.execute_in_process(instance=instance, raise_on_error=False).success
    assert run(project, 1).exit_code == 1
    assert [("spec.yaml:" in one["message"], one["title"]) for one in inbox] == [(True, "cars: the spec has errors")]

    project.write("spec.yaml", head + "merge: {match_on: [[vin]]}")
    run(project, 1)
    project.write("spec.yaml", head + mistake)
    run(project, 1)
    assert [message["title"] for message in inbox[1:]] == ["cars: the spec is mended", "cars: the spec has errors"]


@pytest.mark.parametrize(
    ("file", "content"),
    [
        ("a/2026-03-01.csv", "vin,born\nV1,Zebulon,too many\n"),
        ("a/2026-03-01.csv", "V1,Zebulon\nV2,x\n"),
        ("a/2026-03-01.csv", "vin,born\n" + "".join(f"V{n},Zebulon\n" for n in range(20))),
        ("cars_overrides.yaml", "- {set: {born: Zebulon}, where: {vin: V1}, reason: I asked}"),
        ("cars_overrides.yaml", "- {Zebulon: 1}"),
        ("rule.py", "def rule(candidates):\n    raise KeyError('Zebulon')\n"),
    ],
)
def test_a_message_holds_no_private_value(project, inbox, file, content):
    merge = {"match_on": [["vin"]], "master_selection": [{"python": "rule:rule"}]}
    project.define(merge=merge, fields={"born": {"type": "date", "private": True}}, notify="${HOOK}")
    project.write("rule.py", "def rule(candidates):\n    return [1] * len(candidates)\n")
    project.write("a/2026-03-01.csv", "vin,born\nV1,2000-01-01\nV1,2000-01-02\n")
    project.write(file, content)
    assert run(project, 1).exit_code == 1
    assert ["zebulon" in str(message).lower() for message in inbox] == [False]


def test_what_a_file_holds_calls_nobody_in_a_chat(project, inbox):
    project.define(notify="${HOOK}").write("a/2026-03-01.csv", "<!channel>,@everyone\nx,y\n")
    run(project, 1)
    assert "< !channel>, @ everyone" in inbox[0]["message"]


def test_a_message_that_cannot_be_sent_is_logged_and_fails_no_run(project, inbox, monkeypatch):
    project.define(notify="${HOOK}").feed("a", 1, "V1,,1")
    with monkeypatch.context() as meanwhile:
        meanwhile.setenv("HOOK", f"json://127.0.0.1:{free_port()}/s3cret")
        result = run(project, 2)
    assert result.exit_code == 0
    assert "was not sent: ${HOOK} could not be reached" in result.output
    assert "s3cret" not in result.output
    assert files_with(project.store_location, "s3cret") == []
    run(project, 2)
    assert [message["title"] for message in inbox] == ["cars: no file arrived for 2026-03-02"]


def test_validate_tries_the_url_without_quoting_it(project, monkeypatch):
    project.define(notify="${HOOK}")
    assert "nobody would be told" in project.cli("validate").stdout
    monkeypatch.setenv("HOOK", "pigeon://s3cret")
    result = project.cli("validate")
    assert (result.exit_code, result.stderr.startswith("${HOOK} is no URL that Apprise knows")) == (1, True)


def test_a_killed_run_is_told_of_by_a_sensor(project, instance, inbox):
    project.write("fatal.py", "import os\ndef rule(candidates):\n    os.kill(os.getpid(), 9)\n")
    project.define(merge={"master_selection": [{"python": "fatal:rule"}]}, notify="${HOOK}").feed("a", 1, "V1,,1")
    arguments = ["run", project.spec_file, "--date", str(date(1)), "--store", project.store_location]
    subprocess.run([sys.executable, "-m", "merge_pipeline", *arguments])
    [killed] = instance.get_runs()
    event = instance.report_run_failed(killed)
    context = dg.build_run_status_sensor_context("cars_killed_runs", event, instance, killed).for_run_failure()
    for _ in range(2):
        definitions(project).resolve_sensor_def("cars_killed_runs")(context)
    assert ["ended without a word" in message["message"] for message in inbox] == [True]
