"""One spec in several environments, and a day that is refreshed several times."""

import sqlite3

import pytest

from merge_pipeline import MergeError, read_table
from merge_pipeline_tests.orchestration.launching import definitions
from merge_pipeline_tests.project import cli, date


@pytest.mark.parametrize("where", ["dev", "prod"])
def test_every_place_takes_a_variable_with_a_default(project, monkeypatch, where):
    if where == "prod":
        monkeypatch.setenv("STAGE", "prod")
    stage = "${STAGE:-dev}"
    file = {"path": f"{stage}/{{date}}.csv", "maps": {"von": f"{stage}/map.csv"}}
    query = {
        "path": None,
        "url": f"sqlite:///{stage}/in.db",
        "query": f"select * from {stage}_cars where :date = :date",
    }
    publish = {"url": f"sqlite:///{stage}/out.db", "table": f"{stage}_golden"}
    project.define({"a": file, "b": query}, overrides=f"{stage}/fixes.yaml", publish=publish)
    project.feed(where, 1, "V1,old,1")
    project.write(f"{where}/map.csv", "old,new\n")
    project.write(f"{where}/fixes.yaml", "- {set: {price: 5}, where: {vin: V1}, reason: I asked}")
    with sqlite3.connect(project.folder / where / "in.db") as database:
        database.execute(f"create table {where}_cars as select 'V1' as vin, 'red' as colour")

    store = f"{project.folder}/{stage}/store"
    assert cli("run", project.spec_file, "--date", date(1), "--store", store).exit_code == 0
    with sqlite3.connect(project.folder / where / "out.db") as database:
        assert database.execute(f"select von, price, colour from {where}_golden").fetchall() == [("new", "5", "red")]
    assert len(read_table(project.spec_file, store=project.folder / where / "store")) == 1


def test_a_variable_that_is_not_set_is_named(project):
    with pytest.raises(MergeError, match="NO_FEEDS is not set"):
        project.define({"a": {"path": "${NO_FEEDS}/{date}.csv"}}).run(1)


def test_a_password_is_refused_as_a_default_too(project):
    project.define(publish={"url": "postgresql://me:${PASSWORD:-s3cret}@127.0.0.1/db", "table": "cars"})
    said = project.cli("validate").stderr
    assert ("holds a password" in said, "s3cret" in said) == (True, False)


def test_a_schedule_with_several_times_refreshes_the_day_from_a_feed_of_changes(project):
    changes = {"path": "changes.csv", "mode": "changes", "id": "vin"}
    project.define({"a": changes}, {"match_on": [["vin"]]}, schedule=["12:30", "06:00"])
    assert definitions(project).resolve_schedule_def("cars_schedule").cron_schedule == ["0 6 * * *", "30 12 * * *"]
    today = project.spec.today()
    for rows in ("V1,1\nV2,1", "V2,2", "V2,2", "V3,3"):
        project.write("changes.csv", f"vin,price\n{rows}\n")
        project.run(today)
    assert project.values(today, "vin", "price") == [("V1", "1"), ("V2", "2"), ("V3", "3")]


@pytest.mark.parametrize("path", ["${FEEDS-samples}/a.csv", "${FEEDS:-${OTHER:-samples}}/a.csv"])
def test_a_malformed_variable_is_refused(project, path):
    assert "write a variable as" in project.define({"a": {"path": path}}).cli("validate").stderr
