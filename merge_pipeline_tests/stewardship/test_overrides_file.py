"""Decisions go into a file that people also edit."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from merge_pipeline_tests.helpers import HOSTILE
from merge_pipeline_tests.steward import at_the_console

BY_HAND = """\
# Ask sales before you change these.
- set: {price: "9"}   # agreed in March
  where: {vin: V0}
  reason: |
    a list price,
    - not an offer

# The end.
"""


@pytest.fixture
def conflicts(project, steward):
    project.define(overrides="overrides.yaml").feed("a", 1, *(f"V{n},O{n // 2},1" for n in range(24)))
    project.run(1)
    return steward.items()


@pytest.mark.parametrize(
    "text",
    [
        BY_HAND,
        BY_HAND.replace("\n", "\r\n"),
        "\ufeff" + BY_HAND,
        "".join(f"  {line}" for line in BY_HAND.splitlines(keepends=True)),
        "---\n" + BY_HAND,
        "# Nothing yet.\n",
    ],
    ids=["plain", "crlf", "bom", "indented", "document", "comments"],
)
def test_a_decision_only_adds_lines_and_its_undo_takes_just_those(project, steward, conflicts, text):
    file = project.write("overrides.yaml", text)
    first = steward.choose(conflicts[0], "Same", reason=f"{HOSTILE}\n- yes: #no\u2028ü")
    second = steward.choose(conflicts[1], "Different")
    assert file.read_bytes().startswith(text.encode())
    assert project.spec.all_overrides[-2].reason == f"{HOSTILE}\n- yes: #no\u2028ü"
    steward.undo(first)
    assert steward.get("/decisions")["decisions"][0]["id"] == second
    steward.undo(second)
    assert file.read_bytes() == text.encode()
    assert "no longer in the file" in steward.undo(second, 400)["error"]


def test_an_override_that_was_written_by_hand_can_be_undone(project, steward, conflicts):
    other = "- {separate: {vin: V2}, reason: sold}\n"
    file = project.write("overrides.yaml", BY_HAND + other)
    steward.undo(steward.get("/decisions")["decisions"][-1]["id"])
    assert file.read_text().replace("\n\n", "\n") == f"# Ask sales before you change these.\n# The end.\n{other}"


def test_two_consoles_at_once_lose_nothing(project, steward, conflicts):
    with at_the_console(project.spec_file, project.store_location) as other, ThreadPoolExecutor(6) as threads:
        decisions = set(threads.map(lambda n: (steward, other)[n % 2].choose(conflicts[n], "Same"), range(12)))
        assert "a steward has just decided this item" in other.choose(conflicts[0], "Different", status=409)
    assert len(decisions) == 12
    assert project.run(1).golden_rows == 12


def test_a_decision_on_a_day_that_was_built_again_is_refused(project, steward, conflicts):
    seen = steward.get()["publication"]
    project.feed("a", 1, "V8,O1,1", "V9,O1,1")
    project.run(1)
    assert "built again" in steward.decide(409, item=0, choice="same", publication=seen)


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        ({"reason": " "}, "reason"),
        ({"reason": "say why"}, "still to be written"),
        ({"author": None}, "author"),
        ({"choice": "sane"}, "Did you mean 'same'"),
        ({"from": "soon"}, "from"),
    ],
)
def test_a_faulty_decision_leaves_the_file_alone(project, steward, conflicts, request_, message):
    file = project.write("overrides.yaml", BY_HAND)
    assert message in steward.decide(400, **{"item": 0, "choice": "same"} | request_)
    assert file.read_text() == BY_HAND
    assert sorted(path.name for path in project.folder.glob("*.yaml")) == ["overrides.yaml", "spec.yaml"]


def test_a_broken_file_stops_decisions_and_not_reading(project, steward, conflicts):
    project.write("overrides.yaml", "- {link: [")
    assert len(steward.items()) == 12
    assert "overrides.yaml:" in steward.choose(conflicts[0], "Same", status=400)


def test_the_first_decision_gives_a_spec_its_overrides_file(project):
    spec = "name: cars\nstart_date: 2026-03-01\nsources: [{name: a, path: 'a/{date}.csv'}]\n"
    spec += "merge: {match_on: [vin, von]} # no line end"
    project.write("spec.yaml", spec)
    project.feed("a", 1, "V1,O1,1", "V2,O1,1")
    project.run(1)
    with at_the_console(project.folder, project.store_location) as steward:
        steward.choose(*steward.items(), "Same")
    assert project.spec_file.read_text() == spec
    assert "link" in (project.folder / "cars_overrides.yaml").read_text()
    assert project.run(1).golden_rows == 1
