"""`only` and `distinct`."""

import pytest

from merge_pipeline import MergeError

HEADER = "Plant,Unit,Plant MW,Unit MW"
PLANTS = {"only": ["Plant", "plant mw"], "distinct": True}


@pytest.fixture
def plants(project):
    merge = {"match_on": [["plant"]], "column_selection": {"plant_mw": ["sum"]}}
    return lambda **more: project.define({"a": PLANTS | more}, merge, fields={"plant_mw": "decimal"})


def test_each_parent_counts_once_over_all_the_files_of_a_day(project, plants):
    project.write("a/2026-03-01/1.csv", f"{HEADER}\nP1,secret,53,20\nP1,U2,53.0,33\nP2,U3,much,5\nP2,U4,much,5\n")
    project.write("a/2026-03-01/2.csv", f"{HEADER}\n P1 ,U5,53,0\n,U6,,1\n")
    manifest = plants(path="a/{date}/*.csv", id="plant").run(1)
    assert project.values(1, "plant", "plant_mw") == [("P1", 53), ("P2", None)]
    assert "unit" not in project.table(1)[0]
    assert project.values(1, "row", "value", table="rejects") == [(3, "much")]
    assert [check.name for check in manifest.failed_checks()] == ["no_rejected_values"]


def test_a_new_child_changes_nothing(project, plants):
    project.feed("a", 1, "P1,U1,53,20", header=HEADER)
    project.feed("a", 2, "P1,U0,53,33", "P1,U1,53,20", header=HEADER)
    plants().run(1, 2)
    assert project.table(2, "changes") == []


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"only": ["Plant", "Plant MV"]}, "the column 'Plant MV' is missing. Did you mean 'Plant MW'"),
        ({"id": "unit"}, "the spec needs the column 'unit'. Add it to the source's `only`"),
    ],
)
def test_a_column_that_is_not_there(project, plants, settings, words):
    project.feed("a", 1, "P1,U1,53,20", header=HEADER)
    with pytest.raises(MergeError, match=words):
        plants(**settings).run(1)
