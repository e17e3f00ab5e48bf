"""Row sets of several batches, which no other test's days are large enough to have."""

import numpy as np
import pyarrow as pa

from merge_pipeline.columns.arrays import TEXT
from merge_pipeline.records.tables import ORIGIN, ROW
from merge_pipeline.sources.members import Members
from merge_pipeline.store.arrow_files import BATCH_ROWS
from merge_pipeline.store.folder import Folder
from merge_pipeline.store.row_sets import StoredRows
from merge_pipeline.store.row_writing import put_row_stream, put_rows


def test_any_run_of_a_shuffled_second_day_reads_as_it_was_written(tmp_path):
    rng, folder, count = np.random.default_rng(1), Folder(str(tmp_path)), 2 * BATCH_ROWS + 100

    def day(cars, prices):
        return pa.table({ORIGIN: cars.astype(np.uint64), "price": prices, ROW: rng.permutation(count).astype(np.int32)})

    first = day(np.arange(count), np.arange(count))
    base = put_row_stream(folder, "state", first.schema, lambda: [first[:1000], first[1000:]], None)
    assert base.content == put_rows(folder, "state", first, None).content
    cars = rng.permutation(count)
    second = day(cars, cars + (rng.random(count) < 0.02))
    stored = put_rows(folder, "state", second, base)
    assert 0 < stored.segments[-1].rows < count * 0.03

    rows = StoredRows(folder, stored)
    for start, stop in ((0, 5), (BATCH_ROWS - 3, BATCH_ROWS + 3), (2 * BATCH_ROWS, count), (7, 7)):
        assert rows.slice(start, stop).equals(second[start:stop])


def test_a_value_that_was_replaced_has_no_say_in_its_fields_type(tmp_path):
    def day(last):
        return pa.table({ORIGIN: np.arange(10, dtype=np.uint64), "code": pa.array([None] * 9 + [last], TEXT)})

    folder = Folder(str(tmp_path))
    stored = put_rows(folder, "state", day(None), put_rows(folder, "state", day("seven"), None))
    members = Members({"a": StoredRows(folder, stored), "b": pa.table({"code": [7]})})
    assert members.column("code").to_pylist() == [None] * 10 + [7]
