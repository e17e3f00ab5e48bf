"""Input past a limit is refused, with little memory and before it is copied."""

import gzip
import json
import subprocess
import sys

import pytest

from merge_pipeline import MergeError
from merge_pipeline_tests.helpers import ROOT
from merge_pipeline_tests.saving import edited, workbook

CAPPED_RUN = """
import pathlib, resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))
from merge_pipeline_tests.project import Project
project = Project.__new__(Project)
project.spec_file, project.store_location = map(pathlib.Path, sys.argv[1:])
project.run(1)
"""
STRAY_CELL = b'<row r="1000000"><c r="CU1000000" t="inlineStr"><is><t> </t></is></c></row></sheetData>'
TOO_LARGE = {
    "reaches to CU1000000": ("xlsx", lambda: edited(workbook(Cars=[["vin"], ["V1"]]), b"</sheetData>", STRAY_CELL)),
    "over 20,000 columns or different keys": (
        "jsonl",
        lambda: "\n".join(json.dumps({"vin": i, f"k{i}": 1}) for i in range(40_000)),
    ),
    "15,000 rows have 15,001 different keys": (
        "jsonl",
        lambda: "\n".join(json.dumps({"vin": i, f"k{i}": 1}) for i in range(15_000)),
    ),
    "over 20,000 columns": ("csv", lambda: ",".join(["vin", *(f"c{i}" for i in range(20_000))])),
    "csv:2: this row is longer than the limit of 16 MB": ("csv", lambda: f'vin,note\nV1,"{"x" * (33 << 20)}"\n'),
    "csv:3: this row is longer than the limit of 16 MB": (
        "csv",
        lambda: 'vin,note\nV0,\nV1,"' + ("x" * 1023 + "\n") * (33 << 10) + '"\n',
    ),
    "unpacks to over 500 times": ("csv.gz", lambda: gzip.compress(b"0" * 10**7) * 400),
}


def assert_refused(project, message):
    command = [sys.executable, "-c", CAPPED_RUN, project.spec_file, project.store_location]
    assert message in subprocess.run(command, capture_output=True, text=True, cwd=ROOT, check=False).stderr


@pytest.mark.parametrize("message", TOO_LARGE)
def test_a_file_past_a_limit(project, message):
    extension, content = TOO_LARGE[message]
    project.define({"a": {"path": f"a/{{date}}.{extension}"}}).write(f"a/2026-03-01.{extension}", content())
    assert_refused(project, message)


def test_a_huge_file_is_not_copied(project):
    with project.feed("a", 1, "V1,O1,1").open("r+b") as file:
        file.truncate(9 << 30)
    assert_refused(project, "is over the limit of 8 GB")
    assert sum(file.stat().st_size for file in project.store_location.rglob("*") if file.is_file()) < 10_000


@pytest.mark.parametrize(
    "spec",
    [
        {"merge": {"match_on": [[f"k{i}"] for i in range(5000)]}},
        {"sources": {f"s{i}": {} for i in range(5000)}},
        {"merge": {"column_selection": {"price": ["latest"] * 5000}}},
    ],
    ids=["tiers", "sources", "rules"],
)
def test_a_spec_past_a_limit(project, spec):
    with pytest.raises(MergeError, match=r"has 5,000 entries, and the limit is [\d,]+\. Remove some"):
        project.define(**spec).run(1)
