"""Tables that change little from day to day, stored so that a day costs what changed.

A row's values lie in a *segment*, which later days share. A day's *index* has each row's *slot*, which counts
through the segments end to end, beside where and when the row was last seen.

    segment 1    segment 2    index of day 1    index of day 2
    0  V1  500   2  V2  650   0                 0
    1  V2  700                1                 2                 only V2's new price was written
"""

import functools
import itertools
from collections.abc import Callable, Collection
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns import arrays
from merge_pipeline.columns.arrays import Ints
from merge_pipeline.columns.taking import take, take_from_parts
from merge_pipeline.columns.widen import stack_chunks
from merge_pipeline.records.tables import ROW, WHERE_SEEN, RowSet
from merge_pipeline.store.arrow_files import BATCH_ROWS, ArrowRows
from merge_pipeline.store.folder import Folder

SLOT = "_place"  # as the files call it
AS_STEPS = (SLOT, ROW)  # these mostly rise by one, so their differences compress to nearly nothing


class StoredRows:
    """A row set, read a column or a few rows at a time. Repetitive text may come as a dictionary."""

    def __init__(self, folder: Folder, rows: RowSet) -> None:
        self.folder = folder
        self.schema = rows.columns.load()
        self.num_rows = rows.count
        self._index = ArrowRows(folder, rows.index_file or "")
        self._segments = [ArrowRows(folder, segment.file) for segment in rows.segments]
        self._starts = np.cumsum([0, *(segment.rows for segment in rows.segments)])
        self._sums: dict[str, list[int]] = {}

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "_slots"}

    @cached_property
    def _slots(self) -> Ints | None:
        """None where the rows lie just as they are read, as on a first day."""
        slots = self._summed(SLOT)
        return None if len(slots) == self._starts[-1] and (slots[1:] > slots[:-1]).all() else slots

    def column(self, name: str) -> pa.ChunkedArray:
        if not self.num_rows:
            return pa.chunked_array([], self.schema.field(name).type)
        if name in WHERE_SEEN:
            return pa.chunked_array([self._summed(name)]) if name in AS_STEPS else self._index.column(name)
        values = stack_chunks([self._conformed(segment, name) for segment in self._segments])
        return values if self._slots is None else pa.chunked_array([take(values, self._slots)])

    def select(self, names: list[str]) -> "StoredRows":
        view = object.__new__(StoredRows)
        vars(view).update(vars(self), schema=pa.schema(map(self.schema.field, names)))
        return view

    def take(self, rows: Ints, columns: Collection[str] | None = None) -> pa.Table:
        slots = rows if not len(rows) or self._slots is None else self._slots[rows]
        return self._table(
            columns, slots, lambda name: self._summed(name)[rows], functools.partial(self._index.take, rows)
        )

    def slice(self, start: int, stop: int, columns: Collection[str] | None = None) -> pa.Table:
        """Of the index, only the batches with these rows are read."""

        def summed(name: str) -> Ints:
            batch, skipped = divmod(start, BATCH_ROWS)
            steps = self._index.slice(start - skipped, stop, [name]).column(name).to_numpy()
            return np.cumsum(steps, dtype=np.int32)[skipped:] + np.int32(self.sums_before_batches()[name][batch])

        slots = summed(SLOT) if stop > start else np.zeros(0, np.int32)
        return self._table(columns, slots, summed, functools.partial(self._index.slice, start, stop))

    def sums_before_batches(self) -> dict[str, list[int]]:
        """Of the columns that are stored as steps. They are worked out once, and go with a copy to a worker."""
        if not self._sums and self.num_rows:
            starts = range(0, self.num_rows, BATCH_ROWS)
            for name in set(AS_STEPS) & set(self._index.schema.names):
                sums = (
                    pc.sum(self._index.slice(at, min(at + BATCH_ROWS, self.num_rows), [name])[name]) for at in starts
                )
                self._sums[name] = list(itertools.accumulate((one.as_py() for one in sums), initial=0))
        return self._sums

    def _table(
        self,
        columns: Collection[str] | None,
        slots: Ints,
        summed: Callable[[str], Ints],
        from_index: Callable[[list[str]], pa.Table],
    ) -> pa.Table:
        names = [name for name in self.schema.names if columns is None or name in columns] or self.schema.names[:1]
        if not len(slots):
            return self.schema.empty_table().select(names)
        values = [name for name in names if name not in WHERE_SEEN]

        def from_segment(segment: int, some: Ints) -> pa.Table:
            table = self._segments[segment].take(some, values)
            return pa.table({name: self._conformed(table, name) for name in values})

        stored = take_from_parts(slots, self._starts, from_segment) if values else pa.table({})
        in_the_index = [name for name in names if name in WHERE_SEEN and name not in AS_STEPS]
        index = from_index(in_the_index) if in_the_index else pa.table({})

        def column(name: str) -> pa.ChunkedArray | Ints:
            return summed(name) if name in AS_STEPS else index[name] if name in WHERE_SEEN else stored[name]

        return pa.table(list(map(column, names)), names)

    def _summed(self, name: str) -> Ints:
        return np.cumsum(self._index.column(name).to_numpy(), dtype=np.int32)

    def _conformed(self, segment: arrays.Rows, name: str) -> pa.Array | pa.ChunkedArray:
        """A row's hash covers its types. So where a segment's type is another, no row of this day has a value in it."""
        wanted = self.schema.field(name).type
        stored = segment.schema.field(name).type if arrays.has_column(segment, name) else None
        if stored is not None and arrays.value_type(stored) == wanted:
            return segment.column(name)
        if stored is not None and pa.types.is_decimal(stored) and pa.types.is_decimal(wanted):
            return segment.column(name).cast(wanted, safe=False)
        return pa.nulls(segment.num_rows, wanted)
