"""A store's folder, and the tables and copies that are put into it."""

import gzip
import io
import os
import stat
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

from merge_pipeline.columns.arrays import TEXT
from merge_pipeline.records.tables import BORN_AT, FILE, ORIGIN
from merge_pipeline.store.arrow_files import ArrowRows, put_table
from merge_pipeline.store.copies import open_whole, put_whole
from merge_pipeline.store.folder import Folder, Overlay
from merge_pipeline.store.row_sets import StoredRows
from merge_pipeline.store.row_writing import put_rows


@pytest.fixture
def folder(tmp_path):
    return Folder(str(tmp_path))


def cars(prices, **more):
    return pa.table({ORIGIN: np.arange(len(prices), dtype=np.uint64), "price": prices, **more})


def two_days(folder, first, second):
    before = put_rows(folder, "state", first, None)
    return before, put_rows(folder, "state", second, before)


@pytest.mark.parametrize(
    ("of_input", "is_our_group", "of_folder"), [(0o644, False, 0o755), (0o640, True, 0o750), (0o640, False, 0o700)]
)
def test_the_folder_shuts_out_whoever_could_not_read_an_input(folder, of_input, is_our_group, of_folder):
    os.chmod(folder.root, 0o755)
    folder.restrict_to_readers_of(of_input, os.stat(folder.root).st_gid + (not is_our_group))
    assert stat.S_IMODE(os.stat(folder.root).st_mode) == of_folder


def test_a_write_that_fails_leaves_the_old_file_and_nothing_else(folder):
    with folder.create("reports/day.html") as file:
        file.write(b"old")
    with pytest.raises(OSError, match="full"), folder.create("reports/day.html") as file:
        file.write(b"half of the n")
        raise OSError("the disk is full")
    assert {name: folder.read_bytes(name) for name in folder.everything()} == {"reports/day.html": b"old"}


def test_a_trial_sees_the_store_beside_its_own_files_and_leaves_none(folder):
    kept = put_table(folder, "state", "", cars([1]))
    trial = Overlay(folder)
    own = put_table(trial, "state", "", cars([2]))
    assert [f"state/{name}" for name in trial.names("state")] == sorted([kept, own])
    assert ArrowRows(trial, kept).read() == cars([1])
    trial.discard()
    assert list(folder.everything()) == [kept]


@pytest.mark.parametrize(
    "content",
    [b"PAR1 of Parquet", b"PK\x03\x04 of Excel", gzip.compress(b"vin", mtime=0)],
    ids=["parquet", "zip", "gzip"],
)
def test_a_file_that_is_packed_already_is_copied_as_it_is(folder, content):
    name = put_whole(folder, "a", io.BytesIO(content))
    assert folder.read_bytes(f"a/{name}") == content


def test_a_text_file_of_many_megabytes_is_compressed_and_comes_back_whole(folder):
    content = b"V1,O1,500\n" * 900_000
    name = put_whole(folder, "a", io.BytesIO(content))
    assert len(folder.read_bytes(f"a/{name}")) < len(content) / 100
    with open_whole(folder, "a", name) as copy:
        assert copy.read() == content


def test_a_stored_table_keeps_no_value_of_a_row_that_was_left_out(folder):
    table = pa.table({"name": pa.array(["Ann", "Eve"]).dictionary_encode()})
    stored = ArrowRows(folder, put_table(folder, "state", "", table[:1])).read()
    assert stored["name"].chunk(0).dictionary.to_pylist() == ["Ann"]


@pytest.mark.parametrize(("unchanged", "segments"), [(2, [8, 6]), (1, [8])])
def test_a_segment_is_given_up_once_less_than_a_quarter_of_it_is_in_use(folder, unchanged, segments):
    second = cars([1] * unchanged + [2] * (8 - unchanged))
    _, stored = two_days(folder, cars([1] * 8), second)
    assert [segment.rows for segment in stored.segments] == segments
    assert StoredRows(folder, stored).take(np.arange(8)) == second


def test_a_row_from_another_file_is_not_stored_again_but_is_other_content(folder):
    before, after = two_days(folder, *(cars([1], **{FILE: pa.array([name], TEXT)}) for name in ("east", "west")))
    assert after.segments == before.segments
    assert after.content != before.content


def test_a_row_that_only_shifted_in_its_first_file_is_stored_again_but_is_the_same_content(folder):
    before, after = two_days(folder, cars([1], **{BORN_AT: [0]}), cars([1], **{BORN_AT: [1]}))
    assert StoredRows(folder, after).column(BORN_AT).to_pylist() == [1]
    assert after.content == before.content


def test_an_unchanged_decimal_is_read_back_when_its_column_gets_wider(folder):
    first, second = (cars([Decimal("1.5"), Decimal(other)]) for other in ("2.5", "1234.5"))
    _, stored = two_days(folder, first, second)
    assert [segment.rows for segment in stored.segments] == [2, 1]
    assert StoredRows(folder, stored).take(np.arange(2)) == second
