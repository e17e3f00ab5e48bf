"""The crosswalk and the history, from the store and in SQL."""

import random

import pytest
import sqlalchemy as sa

from merge_pipeline import MergeError
from merge_pipeline_tests.destinations.test_sql import URL, execute, send
from merge_pipeline_tests.project import date

ALL_THREE = {"url": URL, "table": "cars", "crosswalk": "ids", "history": "versions"}
COLUMNS = ("golden_id", "price", "valid_from", "valid_to")


def as_text(rows):
    return sorted(tuple(map(str, row)) for row in rows)


def in_sql(database):
    return as_text(execute(database, f"select {', '.join(COLUMNS)} from versions"))


def test_the_crosswalk_names_each_row_by_its_id_or_its_best_key(project):
    project.define({"a": {"id": "price"}, "b": {}}, {"match_on": [["vin"], ["von", "price"]]})
    project.feed("a", 1, "V1,O1,007")
    project.feed("b", 1, "V1,,", "V1,,", ",O1,007", ",O9,")
    project.run(1)
    assert project.values(1, "source", "source_id", "key", "golden_id", table="crosswalk") == [
        (*names, project.ids(1)["V1"])
        for names in [("a", "007", "price"), ("b", "O1|007", "von|price"), ("b", "V1", "vin")]
    ]
    for table in ("clusters", "lineage"):
        assert {*project.values(1, "source", "source_id", table=table)} == {("a", "007"), ("b", None)}


def test_a_version_lasts_until_the_next_published_day_on_which_it_differs_or_is_gone(project):
    project.define({"a": {"forget_after": 0}})
    for day, rows in {1: ["V1,,1", "V2,,1"], 2: ["V1,,1"], 4: ["V1,,2", "V2,,1"]}.items():
        project.feed("a", day, *rows)
    project.run(4, 1, 2)
    assert project.values(4, "vin", *COLUMNS[1:], table="history") == [
        ("V1", "1", date(1), date(4)),
        ("V1", "2", date(4), None),
        ("V2", "1", date(1), date(2)),
        ("V2", "1", date(4), None),
    ]


def test_sql_history_is_the_stores_in_any_order_and_after_corrections(project, database):
    rng = random.Random(database.name)
    project.define({"a": {"forget_after": 0}}, publish=ALL_THREE)

    def write(day):
        project.feed("a", day, "V99,,0", *(f"V{n},,{rng.choice('112')}" for n in range(30) if rng.random() < 0.8))

    for day in range(1, 5):
        write(day)
    for day in [*rng.sample(range(1, 5), 4), 2, 4, 1, 3]:
        if project.store.manifest(date(day)):
            write(day)
        project.run(day)
        send(project, day)
        last = project.store.published_days()[-1]
        assert in_sql(database) == as_text(project.values(last, *COLUMNS, table="history"))
    crosswalk = execute(database, "select source_id, golden_id from ids where partition_date = '2026-03-03'")
    assert dict(crosswalk) == project.ids(3)


@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
def test_a_new_day_writes_only_what_changed_and_pruning_loses_nothing(project, database):
    project.define(publish={"url": URL, "history": "versions"}, retain=1)
    for day, price in enumerate("1123", 1):
        project.feed("a", day, f"V1,,{price}", "V2,,1")
        project.run(day)
        send(project, day)
        if day == 1:
            triggers = (
                f"create trigger on_{one} after {one} on versions begin insert into log values (1); end"
                for one in ("insert", "update", "delete")
            )
            execute(database, "create table log (written)", *triggers)
    assert execute(database, "select count(*) from log") == [(4,)]
    before = in_sql(database)
    project.run(1)
    send(project, 1)
    assert in_sql(database) == before
    assert sa.inspect(database).get_table_names() == ["log", "versions"]


def test_the_three_tables_change_together_and_are_erased_together(project, database):
    project.define(publish=ALL_THREE)
    project.feed("a", 1, "V1,,1", "V2,,1")
    project.feed("a", 2, "V1,,2", "V2,,1")
    project.run(1, 2)
    send(project, 1)
    execute(database, "alter table versions add note integer")
    project.define(publish=ALL_THREE).feed("a", 2, "V1,,2,text", header="vin,von,price,note")
    project.run(2)
    with pytest.raises(MergeError, match="the column note is"):
        send(project, 2)
    counts = "select (select count(*) from cars), (select count(*) from ids), (select count(*) from versions)"
    assert execute(database, counts) == [(2, 2, 2)]
    assert project.cli("erase", "vin=V1", "--yes").exit_code == 0
    assert execute(database, counts) == [(1, 1, 1)]
