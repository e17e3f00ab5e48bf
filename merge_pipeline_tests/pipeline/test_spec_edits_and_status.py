"""Which edits of a spec, and of the files that it names, put a published day out of date."""

import json
import shutil

import pytest

from merge_pipeline_tests.pipeline.test_edits import laid_over
from merge_pipeline_tests.pipeline.test_upkeep import status
from merge_pipeline_tests.project import Project

RULE = "def dearest(candidates):\n    return candidates.values\n"
LINK = "- {link: [{vin: V1}, {vin: V2}], reason: one car"


def on_a(**settings):
    return {"sources": {"a": settings}}


def on_merge(**settings):
    return {"merge": settings}


OUTDATING = {
    "a source's setting": on_a(forget_after=3),
    "a setting for older files": on_a(before={"2026-02-01": {"separator": ";"}}),
    "a default for older files": on_a(before={"2026-02-01": {"footer_rows": 0}}),
    "a required file": on_a(required=True),
    "a unique source": on_a(unique=True),
    "a live path for a dated one": on_a(path="a.csv"),
    "the start of a static source": {"start_date": "2026-02-28"},
    "a field's type": {"fields": {"price": "decimal"}},
    "a private field": {"fields": {"von": {"private": True}}},
    "a tier": on_merge(match_on=[["vin"]]),
    "a setting of matching": on_merge(max_rows_per_key=5),
    "a rule": on_merge(default_rules=["latest"]),
    "an option": on_merge(options=["audit_preferred"]),
    "a computed golden field": {"compute": {"twice": "price * 2"}},
    "a source's warning": {"checks": {"a": [{"not_null": "von"}]}},
    "a golden check": {"checks": {"golden": [{"not_null": "von"}]}},
}
HARMLESS = {
    "the folder of the files": on_a(path="moved/{date}.csv"),
    "a source's default, written out": on_a(mode="full", footer_rows=0),
    "a default of matching, written out": on_merge(fall_through=True),
    "a key's default, written out": {"fields": {"vin": {"sticky": False}}},
    "the last day": {"end_date": "2026-03-09"},
    "the schedule": {"schedule": {"at": "09:30", "days_back": 1}},
    "the engine": {"engine": {"shard_rows": 10}},
    "how many days are kept": {"retain": 30},
}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("built"))
    project.define(
        {
            "a": {"maps": {"von": "orders.csv"}, "before": {"2026-02-01": {"encoding": "latin-1"}}},
            "list": {"path": "list.csv", "static": True},
        },
        {"column_selection": {"price": [{"python": "rules:dearest"}]}},
        fields={"price": "integer"},
        overrides="overrides.yaml",
        end_date="2026-03-02",
    )
    project.write("orders.csv", "old,O1\n")
    project.write("rules.py", RULE)
    project.write("overrides.yaml", LINK + "}")
    project.write("list.csv", "vin,von\nV2,\n")
    project.feed("a", 1, "V1,old,1")
    project.run(1, 2)
    return project


@pytest.fixture
def published(built, project):
    shutil.copytree(built.folder, project.folder, dirs_exist_ok=True)
    return project


def edited(project, edit):
    project.spec_file.write_text(json.dumps(laid_over(json.loads(project.spec_file.read_text()), edit)))
    return project


@pytest.mark.parametrize("edit", OUTDATING)
def test_an_edit_that_could_change_a_day_puts_it_out_of_date(published, edit):
    last_day = status(edited(published, OUTDATING[edit]))[-1]
    assert last_day.startswith("out of date")
    assert "the spec changed" in last_day


@pytest.mark.parametrize("edit", HARMLESS)
def test_an_edit_that_cannot_change_a_day_leaves_it_current(published, edit):
    assert status(edited(published, HARMLESS[edit]))[:2] == ["current"] * 2


@pytest.mark.parametrize(
    ("file", "content"), [("orders.csv", "old,O2\n"), ("rules.py", RULE + "LIMIT = 3\n")], ids=["a map", "a rule"]
)
def test_a_file_that_the_spec_names_counts_as_part_of_it(published, file, content):
    published.write(file, content)
    part = "rules:dearest" if file == "rules.py" else file
    assert status(published) == [f"out of date the spec changed in {part}"] * 2


@pytest.mark.parametrize(
    ("limit", "expected"),
    [
        ("from: 2026-03-02", ["out of date the overrides changed", "current"]),
        ("until: 2026-03-01", ["current", "out of date the overrides changed"]),
    ],
)
def test_limiting_an_override_outdates_only_the_days_that_it_no_longer_covers(published, limit, expected):
    published.write("overrides.yaml", f"{LINK}, {limit}}}")
    assert status(published) == expected


def test_a_static_source_that_changes_outdates_the_days_for_which_it_stood_in(published):
    published.write("list.csv", "vin,von\nV2,O2\n")
    assert status(published) == ["out of date list.csv changed"] * 2


def test_a_frozen_model_counts_as_part_of_the_spec(project):
    tiers = [["vin"], {"similar": ["von"], "model": "weights.yaml"}]
    project.define(merge={"match_on": tiers}, end_date="2026-03-01").feed("a", 1, "V1,O1,1")
    project.write("weights.yaml", "- {similar: [von], by_text: {cut: 1}}")
    project.run(1)
    project.write("weights.yaml", "- {similar: [von], by_text: {cut: 2}}")
    assert status(project) == ["out of date the spec changed in a tier's model"]


def test_rows_are_carried_anew_when_the_tiers_change_places(project):
    project.feed("a", 1, "V1,O1,1")
    project.feed("a", 2, "V2,O1,2")
    assert project.run(2).clusters.member_count == 2
    assert project.define(merge={"match_on": [["von"], ["vin"]]}).run(2).clusters.member_count == 1
