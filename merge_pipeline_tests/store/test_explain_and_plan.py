import json
import re
import shutil

import pytest

import merge_pipeline
from merge_pipeline_tests.helpers import ROOT
from merge_pipeline_tests.project import cli, date

RULES = {"coalesce": {"use_latest": ["price"], "evict_stale": ["offer"]}}


@pytest.fixture
def car(project):
    project.define("abc", RULES)
    project.feed("a", 1, "V0,O0,0,,", "V1,O1,1,old,[red]", header="vin,von,price,offer,color")
    project.feed("b", 2, ",O1,2,new,blue", header="vin,von,price,offer,color")
    project.feed("c", 2, "V1,,")
    project.run(1, 2)
    return project


def test_explain_says_how_members_joined_and_why_values_lost(car):
    [entity] = json.loads(car.cli("explain", "vin=v1", "--json").stdout)
    assert [(m["source"], m["outcome"], m["tier"], m["key"]) for m in entity["members"]] == [
        ("a", "founded", 1, "vin=V1"),
        ("b", "joined", 2, "von=O1"),
        ("c", "joined", 1, "vin=V1"),
    ]
    fields = {
        name: (f["value"], f["rule"], [c["outcome"] for c in f["candidates"]]) for name, f in entity["fields"].items()
    }
    assert fields["price"] == ("2", "latest", ["older", "won", "empty"])
    assert fields["offer"] == ("new", "evict_stale", ["stale", "won", "empty"])
    assert fields["color"] == ("[red]", "priority", ["won", "lower priority", "empty"])
    assert merge_pipeline.explain(car.spec_file, entity["golden_id"], store=car.store_location) == [entity]


def test_explain_in_the_terminal_with_history(car):
    shown = car.cli("explain", "von=O1", "--history").stdout
    assert re.search(r"color +\[red\] +priority +\[red\] \(won\) +blue \(later in the order\)", shown)
    assert "2026-03-02  price=2, offer=new\n" in shown


@pytest.mark.parametrize(
    ("query", "message"), [("vin=V9", "no entity of"), ("vim=V1", "Did you mean 'vin'"), ("V1", "neither")]
)
def test_explain_with_a_bad_query(car, query, message):
    result = car.cli("explain", query)
    assert (result.exit_code, message in result.stderr) == (1, True)


def test_plan_shows_the_difference_and_leaves_the_store_alone(car):
    def files():
        return {file: file.read_bytes() for file in car.store_location.rglob("*") if file.is_file()}

    assert "Nothing would change" in car.cli("plan").stdout
    before, old_id = files(), car.ids(2)["V1"]
    car.feed("c", 1, "V7,,")
    shown = car.define("abc", {"match_on": [["vin"]]}).cli("plan").stdout
    assert "2 golden rows are published, and this spec gives 4" in shown
    assert re.search(rf"Entities split: 1\n  g\w+ \(no key\) from {old_id} \(vin=V1, von=O1\)", shown)
    assert "Entities added: 1" in shown
    assert f"{old_id} (vin=V1): 2 -> 1" in shown
    assert files() == before


def test_the_walk_through_in_the_docs(tmp_path):
    shutil.copytree(ROOT / "specs", tmp_path / "specs", ignore=shutil.ignore_patterns("merge-store"))
    spec, page = tmp_path / "specs/vehicles.yaml", (ROOT / "docs/stewardship.md").read_text()
    assert "1 conflict" in cli("run", spec, "--date", date(14)).stdout
    assert len(merge_pipeline.explain(spec, "von=04211")) == 2
    with (tmp_path / "specs/vehicles/overrides.yaml").open("a") as file:
        file.write(re.search(r"```yaml\n(- link:.*?)```", page, re.DOTALL)[1])
    planned = cli("plan", spec).stdout
    assert re.search(r"plan specs/vehicles.yaml\n(.*?)\.\.\.", page, re.DOTALL)[1] in planned
    assert "warning" not in cli("run", spec, "--date", date(14)).stdout
    assert len(merge_pipeline.explain(spec, "von=04211")) == 1
