"""A store that is written today has the paths, the JSON keys and the columns that format 2 was released with.

If one of these fails after a rename under records/, give the attribute `stored_as` with its old name.
"""

import json
import re

import pyarrow as pa
import pytest

from merge_pipeline.pipeline.dependencies import Inputs
from merge_pipeline.pipeline.watching import remember_status
from merge_pipeline.records import days, decisions, erasures, paths, recipe, sources
from merge_pipeline.records.clusters import IdMemory
from merge_pipeline_tests.project import Project, date
from merge_pipeline_tests.store.test_released_stores import unpack

# Mappings whose keys are hashes or the user's own names: those that hold records, and those that do not.
BY_NAME = {"by_basis", "files", "source_ids"}
NOT_RECORDS = (".doubt_counts", ".fields", ".filled", ".flows", ".inputs", ".key_spec", ".preview.rows", ".sample")
NOT_RECORDS += (".types", ".values", ".wins", ".written", "pruned.ids", ".retired", ".spec_parts")
HAVE_FIELDS = r"^state/.*\.rows|\.(table|values|verdicts)\."

# Format 2 has gained these since its release. Each has a default, so that older stores open.
ADDED_KEYS = {
    "erased.erasures.descriptions",
    "erased.erasures.in_doubt",
    *(f"manifests.clusters.corrections.{key}" for key in ("lapse", "lapse_of", "lapsed_on")),
    *(f"erased.erasures.{key}" for key in ("cells", "cause", "parents_ids")),
    *(f"manifests.clusters.sources.{key}" for key in ("golden_of", "references")),
    "manifests.clusters.present_ids",
    "manifests.clusters.spec_parts",
    "manifests.clusters.sources.is_static",
    "manifests.recipe.about_rows",
    *(f"manifests.recipe.{key}" for key in ("references", "master_columns", "decisions.name", "decisions.columns")),
    "manifests.clusters.retired",
    "manifests.clusters.followed",
    "manifests.clusters.following",
    "manifests.clusters.sources.state.previous.filled_before",
    "state.previous.filled_before",
    "pruned.ids",
    "pruned.inputs",
}
ADDED_PATHS = {"pruned/ids/CHECKSUM.index.arrow", "pruned/ids/CHECKSUM.rows.arrow"}
ADDED_PATHS |= {"events/NUMBER.arrow", "events/NUMBER.json", "create.lock"}
ADDED_COLUMNS = {("publications/CHECKSUM.rows.arrow", "survivor")}
OTHER_KEYS = {
    days.Child: "file",
    erasures.ErasedCells: "source field named_by replacement",
    recipe.Lookup: "field source",
    recipe.ReferenceRecipe: "spec lookups",
    sources.Resolved: "file version",
    days.Draft: "clusters publication code",
    days.Failure: "attempt message",
    days.Latest: "manifest erased_ids",
    days.Running: "since",
    days.SqlNote: "id target",
    decisions.Followed: "named keeps_key rows_lapsed_on entity news_on hidden",
    decisions.Logged: "at user event decision action author reason",
    decisions.Named: "found seen doubtful mates key key_since kept",
    erasures.RowsInDoubt: "source named_by tier",
    sources.Checksums: "by_file",
    sources.Refusal: "date message checks",
}


def kind_of(file, store):
    name = re.sub(r"\d{4}-\d\d-\d\d", "DAY", file.relative_to(store).as_posix())
    name = re.sub(r"^(snapshots|state)/\w+", r"\1/SOURCE", name)
    name = re.sub(r"^events/\d{8}", "events/NUMBER", name)
    name = re.sub(r"[0-9a-f]{32}-\d+", "CHECKSUM", name)
    name = re.sub(r"^(state/SOURCE)/.*\.json", r"\1/RESULT.json", name)  # a key that is unknown is worked out again
    return re.sub(r"\d{19}", "TIME", re.sub(r"[0-9a-f]{24}", "HASH", name))


def files_in(store, pattern="*"):
    return [(kind_of(file, store), file) for file in store.rglob(pattern) if file.is_file()]


def keys_in(value, above):
    if above.endswith(NOT_RECORDS):
        return set()
    if isinstance(value, list):
        return {key for one in value for key in keys_in(one, above)}
    is_by_name = above.rpartition(".")[2] in BY_NAME
    inner = (
        [(f"{above}.{'*' if is_by_name else key}", one) for key, one in value.items()]
        if isinstance(value, dict)
        else []
    )
    return {key for name, one in inner for key in (name, *keys_in(one, name))}


def keys_of(store):
    records = ((re.split("[/.]", kind)[0], json.loads(file.read_text())) for kind, file in files_in(store, "*.json"))
    return {key for folder, record in records if folder != "events" for key in keys_in(record, folder)}


def columns_of(store):
    """Only the store's own, and not those that are named after a field."""
    tables = ((kind, pa.ipc.open_file(file).schema) for kind, file in files_in(store, "*.arrow"))
    return {
        (kind, field.name, str(field.type))
        for kind, schema in tables
        for field in schema
        if kind not in ADDED_PATHS and (field.name.startswith("_") or not re.search(HAVE_FIELDS, kind))
    }


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    return unpack("format2", tmp_path_factory.mktemp("released")) / "merge-store" / "people"


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("written"))
    project.define({"a": {"id": "id"}}, {"options": ["audit_preferred"]}, overrides="o.yaml", end_date="2026-03-03")
    project.write("o.yaml", "- {set: {price: 5}, where: {vin: V1}, reason: I asked}")
    header = "id,vin,von,price"
    project.feed("a", 1, "1,V1,O1,1", "2,,O2,2", "3,V3,,3", "4,V4,,4", header=header)
    project.feed("a", 2, "1,V1,O1,1", "2,V3,O2,2", "5,V5,O5,5", header=header)
    project.feed("a", 3, "1,V1,O9,1", "6,V6,O1,6", header=header)
    project.run(1, 2, 3)
    project.store.keep_report(date(3), "<html>")
    assert project.cli("erase", "vin=V4", "--yes").exit_code == 0
    project.cli("prune", "--before", date(3), "--spare-hours", "0", "--yes")
    remember_status(Inputs(project.spec, project.store, date(3)), date(3))
    return project.store_location / "cars"


def test_its_files_have_the_paths_of_format_2(released, written):
    then, now = ({kind for kind, _ in files_in(store)} for store in (released, written))
    assert now == then | ADDED_PATHS


def test_its_records_have_the_keys_of_format_2(released, written):
    assert keys_of(written) == keys_of(released) | ADDED_KEYS


def test_its_tables_have_the_columns_of_format_2(released, written):
    if_needed = ["former_key", "own_key", "split_on", "split_from", "lost_id"]  # of the ids
    assert list(IdMemory.blank(1).columns()) == if_needed
    differing = columns_of(written) ^ columns_of(released)
    assert {
        (kind, name) for kind, name, _ in differing if ".ids." not in kind or name not in if_needed
    } == ADDED_COLUMNS


def test_the_records_that_the_released_store_lacks_keep_their_keys():
    assert {record: " ".join(record.model_json_schema()["properties"]) for record in OTHER_KEYS} == OTHER_KEYS


def test_the_files_that_the_released_store_lacks_keep_their_paths():
    of_a_day = (paths.draft, paths.running, paths.failure, paths.sql_note, paths.clusters_note)
    assert [*(path(date(1)) for path in of_a_day), paths.source_note(date(1), "a"), paths.checksums("a")] == [
        "drafts/2026-03-01.json",
        "running/2026-03-01.json",
        "days/2026-03-01/failure.json",
        "days/2026-03-01/sent.json",
        "days/2026-03-01/clusters.json",
        "days/2026-03-01/source.a.json",
        "checksums/a.json",
    ]
    assert paths.alert(date(1), "failed") == "alerts/2026-03-01.failed"
    assert paths.logged(12) == "log/12.json"
