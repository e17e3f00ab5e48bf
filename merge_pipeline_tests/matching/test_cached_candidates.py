"""A rebuild takes a similarity tier's candidates from the last run, and gives what a run without them would."""

import shutil

import pytest

from benchmarks.people import FIELDS, make_people
from merge_pipeline.matching.similar import tier
from merge_pipeline_tests.project import date

PEOPLE = make_people(300).drop(columns="entity")
TABLES = ("clusters", "review")


@pytest.fixture
def searches(monkeypatch):
    """An entry for each time that candidates are sought."""
    made, search = [], tier.score_candidates
    monkeypatch.setattr(tier, "ROWS_WORTH_A_CACHE", 0)
    monkeypatch.setattr(tier, "score_candidates", lambda *arguments: made.append(1) or search(*arguments))
    return made


def define(project, people=PEOPLE, fields=FIELDS, **settings):
    project.define({"a": {"id": "unique_id"}}, {"match_on": [{"similar": fields} | settings]})
    project.write(f"a/{date(1)}.csv", people.to_csv(index=False))
    return project


def cache(project):
    return list(project.store_location.glob("cars/cache/*/*"))


def assert_as_without_it(project):
    found = [project.table(1, table) for table in TABLES]
    shutil.rmtree(project.store_location / "cars/cache")
    project.run(1)
    assert [project.table(1, table) for table in TABLES] == found


@pytest.mark.parametrize("settings", [{}, {"block_on": [["postcode"], ["surname"]]}, {"fields": ["street"]}])
def test_decisions_need_no_new_search(project, searches, settings):
    define(project, **settings).run(1)
    rows = [row["source_id"] for row in project.table(1, "clusters") if row["outcome"] == "joined"]
    decisions = [f"separate: {{unique_id: {rows[0]}}}", f"link: [{{unique_id: {rows[1]}}}, {{unique_id: {rows[2]}}}]"]
    project.write("cars_overrides.yaml", "".join(f"- {{{one}, reason: I asked}}\n" for one in decisions))
    assert "Entities split: 1" in project.cli("plan").stdout
    project.run(1)
    assert len(searches) == 1
    assert_as_without_it(project)


@pytest.mark.parametrize(
    "change",
    [
        lambda project: define(project, PEOPLE.assign(surname=PEOPLE["surname"].mask(PEOPLE.index == 7, "x"))),
        lambda project: define(project, review_margin=0.45),
        lambda project: [file.write_bytes(file.read_bytes()[::-1]) for file in cache(project)],
    ],
    ids=["a value", "the tier", "damage"],
)
def test_anything_else_does(project, searches, change):
    define(project).run(1)
    change(project)
    project.run(1)
    assert (len(searches), len(cache(project))) == (2, 1)
    assert_as_without_it(project)


@pytest.mark.parametrize("command", [("erase", "unique_id=3"), ("prune", "--spare-hours", "0")])
def test_erasing_and_pruning_delete_them(project, searches, command):
    define(project).run(1)
    assert project.cli(*command, "--yes").exit_code == 0
    assert cache(project) == []
