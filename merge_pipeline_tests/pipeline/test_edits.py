"""The examples go through ordinary edits of their specs. Either ids and carried rows stand, or the run stops."""

import copy
import datetime as dt
import shutil

import pytest
import yaml

from merge_pipeline import MergeError
from merge_pipeline_tests.helpers import ROOT, promise_one_in
from merge_pipeline_tests.project import Project, date

SPECS = {name: yaml.safe_load((ROOT / "specs" / f"{name}.yaml").read_text()) for name in ("vehicles", "customers")}
# For each example: a full source, one of its fields with its column, and its key.
ORDINARY = {
    "vehicles": ("inventory", "status", "status", "vin"),
    "customers": ("mailing", "consent", "Opted In", "email"),
}


def edits(example):
    """By name: the edit, and the remedy that it needs, if any. Both are laid over the spec."""
    source, field, column, key = ORDINARY[example]
    since = SPECS[example]["end_date"] + dt.timedelta(1)

    def on_source(**settings):
        return {"sources": {source: settings}}

    def check(**more):
        return {"checks": {source: [more | {"blocking": True}]}}

    return {
        "map a new column": (on_source(columns={"extra": "Extra"}), on_source(optional=["extra"])),
        "map it from now on": (
            on_source(columns={"extra": "Extra"}),
            on_source(before={since: {"optional": ["extra"]}}),
        ),
        "change the separator": (on_source(separator=";"), on_source(before={since: {"separator": ","}})),
        "change the encoding": (on_source(encoding="utf-16"), on_source(before={since: {"encoding": None}})),
        "add a title line": (on_source(header_row=2), on_source(before={since: {"header_row": None}})),
        "compute from a new column": (on_source(compute={"loud": "upper(extra)"}), on_source(optional=["extra"])),
        "delete by a new flag": (on_source(deleted_when="gone"), on_source(before={since: {"deleted_when": {}}})),
        "add a blocking check": (check(row_count={"min": 999}), check(row_count={"min": 999}, **{"from": since})),
        "map a renamed column": (
            on_source(columns={field: "Renamed"}),
            on_source(before={since: {"columns": {field: column}}}),
        ),
        "add a warning": ({"checks": {source: [{"row_count": {"min": 999}}]}}, None),
        "add a constant": (on_source(constants={"feed": "daily"}), None),
        "add a computed field": (on_source(compute={"loud": f"upper({key})"}), None),
        "add a map": (on_source(maps={field: {"never": "seen"}}), None),
        "give the source a zone": (on_source(timezone="Asia/Tokyo"), None),
        "move the files": (on_source(path="moved/{date}.csv"), None),
        "change the time zone": ({"timezone": "Asia/Tokyo"}, None),
        "start later": ({"start_date": dt.date(2026, 3, 2)}, None),
        "start earlier": ({"start_date": dt.date(2026, 2, 1)}, None),
        "normalize the key": ({"fields": {key: {"normalize": ["email", "accents"]}}}, None),
        "make the key private": ({"fields": {key: {"private": True}}}, None),
        "make the key sticky": ({"fields": {key: {"sticky": True}}}, None),
        "change a rule": ({"merge": {"default_rules": ["earliest"]}}, None),
        "add a source": ({"sources": {"new": {"path": "new/{date}.csv"}}}, None),
        "keep fewer days": ({"retain": 1}, None),
    }


def laid_over(spec, edit):
    both = {"type": spec} if isinstance(spec, str) else copy.deepcopy(spec)
    for key, value in edit.items():
        if key == "sources":
            by_name = laid_over({source["name"]: source for source in spec[key]}, value)
            both[key] = [{"name": name} | source for name, source in by_name.items()]
        else:
            both[key] = laid_over(both[key], value) if isinstance(value, dict) and key in both else value
    return both


def ids_of_members(project, day):
    members = project.table(day, "clusters")
    return {(row["source"], row["file"], row["row"]): row["golden_id"] for row in members}


@pytest.fixture(scope="module", params=SPECS)
def built(request, tmp_path_factory):
    """With the input files gone, as they are from a feed's folder after some weeks."""
    project = Project(tmp_path_factory.mktemp(request.param))
    shutil.copytree(ROOT / "specs" / request.param, project.folder / request.param)
    shutil.copytree(ROOT / "specs" / "accounts", project.folder / "accounts")
    project.write("accounts.yaml", (ROOT / "specs" / "accounts.yaml").read_text().replace("end_date", "# end_date"))
    spec = {key: value for key, value in SPECS[request.param].items() if key != "end_date"}
    project.spec_file.write_text(yaml.safe_dump(spec, sort_keys=False))
    last = SPECS[request.param]["end_date"]
    project.run(*(date(day) for day in range(1, last.day + 1)))
    for feed in (project.folder / request.param).glob("*/*.csv"):
        feed.unlink()
    return project, spec, last


@pytest.mark.parametrize("name", promise_one_in(2, list(edits("vehicles"))))
def test_ids_and_carried_rows_stand(built, tmp_path, name):
    original, spec, last = built
    project = Project(tmp_path)
    shutil.copytree(original.folder, tmp_path, dirs_exist_ok=True)
    edit, remedy = edits(spec["name"])[name]
    project.spec_file.write_text(yaml.safe_dump(spec := laid_over(spec, edit), sort_keys=False))
    if remedy:
        with pytest.raises(MergeError, match=r"(?s)has been accepted.*`optional`.*`before: .*`from: .*withdraw"):
            project.run(last + dt.timedelta(1))
        project.spec_file.write_text(yaml.safe_dump(laid_over(spec, remedy), sort_keys=False))
    for day in (last + dt.timedelta(1), last):
        project.run(day)
        assert ids_of_members(project, day) == ids_of_members(original, last)
