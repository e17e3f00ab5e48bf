"""A reader who follows the events has the latest golden table, whatever happened in between."""

import random

import pytest

from merge_pipeline import MergeError, read_events, read_table
from merge_pipeline_tests.destinations.test_sql import URL, execute, send
from merge_pipeline_tests.helpers import merge, records, seeds
from merge_pipeline_tests.project import date
from merge_pipeline_tests.store.test_interruptions import stop_at
from merge_pipeline_tests.unpacking import files_with

FIELDS = ("vin", "von", "price")


class Reader:
    def __init__(self, project):
        self.project, self.last, self.rows = project, 0, {}

    def catch_up(self):
        for event in records(read_events(self.project.spec_file, self.last, self.project.store_location)):
            assert event["sequence"] > self.last
            self.last = event["sequence"]
            if event["change"] in ("removed", "merged"):
                self.rows.pop(event["golden_id"], None)
            else:
                self.rows[event["golden_id"]] = tuple(event.get(field) for field in FIELDS)
        return self.rows


def latest(project):
    golden = records(read_table(project.spec_file, store=project.store_location))
    return {row["golden_id"]: tuple(row[field] for field in FIELDS) for row in golden}


def events(project, *columns):
    table = records(read_events(project.spec_file, store=project.store_location))
    return [tuple(row[column] for column in columns) for row in table]


def run_until(project, day, write):
    stop_at(write, "kill")
    project.run(day)


def read_until(project, write):
    stop_at(write, "kill")
    Reader(project).catch_up()


@pytest.mark.parametrize("seed", seeds(2, 8))
def test_replaying_them_gives_the_latest_golden_table(project, processes, seed):
    rng = random.Random(seed)
    project.define({"a": {"forget_after": 1}, "b": {"forget_after": 0}})

    def write(day):
        """A row of `a` with both keys merges two of `b`, which split again when it goes."""
        project.feed("a", day, "V99,,0", *(f"V{n},O{n},{rng.choice('12')}" for n in range(8) if rng.random() < 0.4))
        project.feed("b", day, *(row for n in range(8) for row in (f"V{n},,3", f",O{n},4") if rng.random() < 0.7))

    def killed(target, *arguments):
        (process := processes.Process(target=target, args=(project, *arguments))).start()
        process.join()
        assert process.exitcode in (0, -9)

    actions = {
        "run": project.run,
        "late file": lambda day: (write(day), project.run(day)),
        "killed run": lambda day: (write(day), killed(run_until, day, rng.randrange(32))),
        "killed reader": lambda day: killed(read_until, rng.randrange(3)),
        "prune": lambda day: project.cli("prune", "--before", date(day), "--spare-hours", "0", "--yes"),
        "erase": lambda day: project.cli("erase", f"vin=V{rng.randrange(8)}", "--yes"),
    }
    for day in range(1, 5):
        write(day)
    project.run(rng.randint(1, 2))
    reader = Reader(project)
    for action in rng.choices(list(actions), [4, 4, 3, 1, 1, 1], k=16):
        actions[action](rng.randint(1, 4))
        if rng.random() < 0.4:
            assert reader.catch_up() == latest(project)
    assert reader.catch_up() == Reader(project).catch_up() == latest(project)


def test_a_rerun_adds_events_and_an_earlier_day_adds_none(project):
    project.feed("a", 1, "V1,,1")
    project.feed("a", 2, "V1,,2", ",O1,2")
    project.run(2, 1)
    project.feed("a", 2, "V1,O1,3")
    project.run(2, 2)
    assert events(project, "sequence", "change", "price") == [
        (1, "added", "2"),
        (2, "added", "2"),
        (3, "changed", "3"),
        (4, "merged", "2"),
    ]
    assert events(project, "merged_into")[-1] == (project.ids(2)["V1"],)
    assert (
        "Wrote 1 row" in project.cli("export", "--table", "events", "--after", 3, "-o", project.folder / "e.csv").stdout
    )


def test_they_are_kept_on_object_storage(project, bucket):
    project.store_location = bucket
    for day in (1, 2):
        project.feed("a", day, f"V1,,{day}")
        project.run(day)
        assert events(project, "price")[-1] == (str(day),)
    assert events(project, "sequence", "change") == [(1, "added"), (2, "changed")]


def test_a_lost_publication_is_made_up_for(project):
    project.define({"a": {"forget_after": 0}}).feed("a", 1, "V1,,1", "V2,,1")
    first = project.run(1)
    (reader := Reader(project)).catch_up()
    project.feed("a", 1, "V1,,2", "V3,,1")
    second = project.run(1)
    for name in first.files() - second.files():
        project.store.folder.delete(name)
    assert reader.catch_up() == latest(project)


def test_the_three_tables_in_sql_and_their_erasure(project, database):
    tables = {"events": "events", "corrections": "fixes", "review": "doubts"}
    project.define("ab", publish={"url": URL} | tables)
    project.feed("a", 1, "V1,,1", "V2,Zebulon,Quixley", "V3,Zebulon,1")
    for price in (2, 3):
        project.feed("b", 1, f"V1,,{price}", "V2,,Quixley Jr", "V4,,4" * (price == 3))
        project.run(1)
        for _ in range(2):
            send(project, 1)
    in_sql = "select sequence, golden_id, vin from events order by 1"
    assert execute(database, in_sql) == events(project, "sequence", "golden_id", "vin")
    assert sorted(execute(database, "select value, golden_value from fixes")) == [("3", "1"), ("Quixley Jr", "Quixley")]
    assert execute(database, "select kind from doubts") == [("conflict",)]

    erased = project.ids(1)["V2"]
    assert project.cli("erase", "vin=V2", "--yes").exit_code == 0
    assert [one for one in events(project, "golden_id", "change", *FIELDS) if one[0] == erased] == [
        (erased, "removed", None, None, None)
    ]
    assert execute(database, in_sql) == events(project, "sequence", "golden_id", "vin")
    assert "V2" not in str([execute(database, f"select * from {table}") for table in tables.values()])
    assert files_with(project.folder / "store", "Quixley") == []


def test_a_table_with_another_stores_events_is_refused(project):
    project.define(publish={"url": "sqlite:///out.db", "events": "events"}).feed("a", 1, "V1,,1", "V2,,1")
    project.run(1)
    send(project, 1)
    project.store_location = project.folder / "another"
    project.feed("a", 1, "V1,,2", "V2,,1", "V3,,1")
    project.run(1)
    with pytest.raises(MergeError, match="events that this store never wrote"):
        send(project, 1)


def test_corrections_tell_each_source_what_differs():
    spec = {
        "fields": {"spent": "integer"},
        "sources": [{"name": "a", "id": "no"}, {"name": "b", "id": "no"}],
        "merge": {"match_on": [["vin"]], "column_selection": {"spent": ["sum"]}},
    }
    a = [{"no": "A1", "vin": "V1", "colour": "red", "trim": "base", "spent": "1"}]
    b = [{"no": "B1", "vin": "V1", "colour": "blue", "trim": None, "spent": "2"}]
    result = merge(spec, a=a, b=b)
    [row] = result.corrections[["source", "source_id", "golden_id", "field", "value", "golden_value"]].values.tolist()
    assert row == ["b", "B1", result.golden["golden_id"][0], "colour", "blue", "red"]
