from pathlib import Path

import pytest
import yaml

from merge_pipeline_tests.helpers import by_members, merge

FILES = sorted((Path(__file__).parent / "cases").glob("*.yaml"))
CASES = [case for file in FILES for case in yaml.safe_load(file.read_text())]


@pytest.mark.parametrize("case", CASES, ids=[case["name"] for case in CASES])
def test_case(case):
    golden = by_members(merge(case["spec"], **case["sources"]))
    expected = {tuple(row["members"]): row for row in case["expect"]}
    assert golden.keys() == expected.keys()
    for members, row in expected.items():
        for field in row.keys() - {"members"}:
            value = golden[members][field]
            assert (value if value is None or isinstance(value, list) else str(value)) == row[field], field
