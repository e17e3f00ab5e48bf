"""A published day's files: the golden one, the history that they give, and damage that is easy to miss."""

import io
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from merge_pipeline import MergeError
from merge_pipeline.records import paths
from merge_pipeline.sources.reading.file_systems import stamp_in
from merge_pipeline.store.golden_file import write_golden
from merge_pipeline_tests.pipeline.test_upkeep import status
from merge_pipeline_tests.project import date
from merge_pipeline_tests.store.test_store import stored, truncate


@pytest.fixture
def one_day(project):
    project.define(end_date="2026-03-01").feed("a", 1, "V1,,1")
    project.run(1)
    return project


@pytest.mark.parametrize(
    ("price", "scale"), [("0.5", 9), ("0." + "1" * 9, 9), ("0." + "1" * 10, 18), ("0." + "1" * 19, 19), ("1" * 30, 0)]
)
def test_the_golden_file_has_a_steady_scale_unless_that_would_lose_digits(price, scale):
    write_golden(file := io.BytesIO(), pa.table({"price": [Decimal(price)]}))
    written = pq.read_table(file)["price"]
    assert (written.to_pylist(), written.type.scale) == ([Decimal(price)], scale)


def test_a_day_that_no_longer_has_a_golden_file_loses_its_old_one(one_day):
    one_day.define(merge={"options": ["member_is_preferred"]}, end_date="2026-03-01").run(1)
    assert (stored(one_day, "golden/*"), status(one_day)) == ([], ["current"])


def test_a_new_field_starts_a_version_only_for_the_entities_that_have_it(project):
    project.feed("a", 1, "V1,", "V2,", header="vin,von")
    project.feed("a", 2, "V1,,", "V2,,red", header="vin,von,color")
    project.run(1, 2)
    assert set(project.values(2, "vin", "color", "valid_from", "valid_to", table="history")) == {
        ("V1", None, date(1), None),
        ("V2", None, date(1), date(2)),
        ("V2", "red", date(2), None),
    }


def test_the_copy_of_a_file_from_before_the_first_day_is_checked_and_mended_with_that_day(project):
    project.define(end_date="2026-03-02").feed("a", 0, "V1,,1")
    project.run(1)
    truncate(*stored(project, "snapshots/a/files/*"))
    first, second = status(project)
    assert first.startswith("damaged the copy of a/2026-02-28.csv is damaged")
    assert second == "missing"
    project.run(1)
    assert status(project)[0] == "current"


def test_only_verify_finds_a_golden_file_that_has_rotted_under_the_same_size_and_time(one_day):
    [file], store = stored(one_day, "golden/*/*"), one_day.store
    file.write_bytes(file.read_bytes()[::-1])
    same_stamp = {"stamp": stamp_in(store.folder.fs.info(str(file)))}
    note = store.golden_note(store.manifest(date(1)))
    store.folder.write(paths.golden_note(date(1)), note.model_copy(update=same_stamp))
    assert status(one_day) == ["current"]
    assert "data.parquet is not as it was written" in one_day.cli("status", "--verify").stdout


def test_damaged_records_that_can_be_made_again_do_not_stop_a_run(one_day):
    for pattern in ("owner.json", "state/a/*.json", "days/*/*.json"):
        for file in stored(one_day, pattern):
            truncate(file)
    one_day.run(1)
    assert status(one_day) == ["current"]


@pytest.mark.parametrize(
    ("record", "remedy"),
    [("manifests/*.json", "delete it and run its day again"), ("snapshots/a/*.json", "delete it instead")],
)
def test_a_damaged_record_is_named_with_a_remedy_that_works(one_day, record, remedy):
    ids, [file] = one_day.ids(1), stored(one_day, record)
    truncate(file)
    [said] = status(one_day)
    assert said.startswith(f"damaged {file} is damaged. Restore it from a backup")
    assert remedy in said
    file.unlink()
    one_day.run(1)
    assert (status(one_day), one_day.ids(1)) == (["current"], ids)


def test_a_damaged_list_of_erasures_stops_a_run_and_needs_a_backup(one_day):
    one_day.write("store/cars/erased.json", '{"erasures": [')
    with pytest.raises(MergeError, match=r"erased\.json is damaged\. Restore it from a backup\.$"):
        one_day.run(1)
