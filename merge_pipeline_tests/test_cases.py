from pathlib import Path

import pytest
import yaml

from merge_pipeline import MergeError
from merge_pipeline_tests.helpers import by_members, merge
from merge_pipeline_tests.project import date

FOLDER = Path(__file__).parent / "cases"
CASES = [
    case
    for name in ("matching", "coalesce", "preferred")
    for case in yaml.safe_load((FOLDER / f"{name}.yaml").read_text())
]
DAY_CASES = [
    case
    for name in ("days", "shaping", "lasting", "types")
    for case in yaml.safe_load((FOLDER / f"{name}.yaml").read_text())
]


@pytest.mark.parametrize("case", CASES, ids=[case["name"] for case in CASES])
def test_case(case):
    golden = by_members(merge(case["spec"], **case["sources"]))
    expected = {tuple(row["members"]): row for row in case["expect"]}
    assert golden.keys() == expected.keys()
    for members, row in expected.items():
        for field in row.keys() - {"members"}:
            value = golden[members][field]
            assert (value if value is None or isinstance(value, list) else str(value)) == row[field], field


def assert_days_hold(project, case, backwards, **settings):
    spec = dict(case["spec"])
    project.define({source["name"]: source for source in spec.pop("sources")}, **spec, **settings)
    for name, lines in case.get("beside", {}).items():
        project.write(name, lines.replace("/", "\n") + "\n")
    days = list(enumerate(case["days"], 1))
    for day, entry in days:
        for source, lines in entry["files"].items():
            project.write(f"{source}/{date(day)}.csv", lines.replace("/", "\n") + "\n")
    for day, entry in reversed(days) if backwards else days:
        if "fails" in entry:
            with pytest.raises(MergeError, match=entry["fails"]):
                project.run(day)
        else:
            project.run(day)

    owners = set()
    for day, entry in (one for one in days if "expect" in one[1]):
        golden = project.table(day)
        assert len(golden) == len(entry["expect"]), day
        for expected in entry["expect"]:
            values = {field: str(value) for field, value in expected.items() if field != "is"}
            [row] = [row for row in golden if all(str(row[field]) == value for field, value in values.items())]
            owners |= {(expected["is"], row["golden_id"])} if "is" in expected else set()
        assert {item["kind"] for item in project.table(day, "review")} >= set(entry.get("review", ()))
    assert len(owners) == len({name for name, _ in owners}) == len({golden_id for _, golden_id in owners})


@pytest.mark.parametrize("backwards", [False, True], ids=["forwards", "backwards"])
@pytest.mark.parametrize("case", DAY_CASES, ids=[case["name"] for case in DAY_CASES])
def test_days(project, case, backwards):
    assert_days_hold(project, case, backwards)
