"""The store's own tables, as compressed Arrow files."""

import contextlib
import itertools
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from typing import IO

import numpy as np
import pyarrow as pa

from merge_pipeline.columns.arrays import Ints, whole, without_unused_values
from merge_pipeline.columns.taking import take_from_parts, take_table
from merge_pipeline.store.folder import Folder, size_in

BATCH_ROWS = 1 << 18
_READ_ONCE_BYTES = 1 << 20
_SMALL_COLUMN_BYTES = 16 << 10


def put_table(folder: Folder, prefix: str, kind: str, table: pa.Table) -> str:
    """`kind` goes into the file's name, for whoever looks at the store."""
    return put_stream(folder, prefix, kind, [table])


def put_stream(folder: Folder, prefix: str, kind: str, tables: Iterable[pa.Table], compression: str = "zstd") -> str:
    return folder.put(prefix, f"{kind}.arrow", lambda file: write_arrow(file, tables, compression))


def write_arrow(
    file: IO[bytes], tables: Iterable[pa.Table], compression: str | None, batch_rows: int = BATCH_ROWS
) -> None:
    """There is at least one table, and several have the same dictionaries.

    Every batch but the last is full, since readers find a row by division.
    """
    tables = iter(tables)
    first = next(tables)
    second = list(itertools.islice(tables, 1))
    first = first if second else tidied(first)
    options = pa.ipc.IpcWriteOptions(compression=compression)
    with pa.ipc.new_file(file, first.schema, options=options) as writer:
        waiting = first.slice(0, 0)
        for table in itertools.chain([first], second, tables):
            waiting = (pa.concat_tables([waiting, table]) if waiting.num_rows else table).combine_chunks()
            full = waiting.num_rows - waiting.num_rows % batch_rows
            if full:
                writer.write_table(waiting.slice(0, full), batch_rows)
            waiting = waiting.slice(full)
        if waiting.num_rows:
            writer.write_table(waiting)


def tidied(table: pa.Table) -> pa.Table:
    """A dictionary would otherwise keep the values of rows that were left out, or erased."""
    return pa.table([without_unused_values(whole(column)) for column in table.columns], schema=table.schema)


class ArrowRows:
    """An Arrow file, read a column or a few batches at a time."""

    def __init__(self, folder: Folder, name: str, batch_rows: int = BATCH_ROWS) -> None:
        self.folder = folder
        self.name = name
        self.batch_rows = batch_rows

    @contextlib.contextmanager
    def _reader(self, columns: Collection[str] | None = None) -> Iterator[pa.ipc.RecordBatchFileReader]:
        with self.folder.open(self.name) as file:
            is_small = 0 < (size_in(self.name) or 0) < _READ_ONCE_BYTES  # then threads cost more than they save
            options = pa.ipc.IpcReadOptions(included_fields=self._chosen(columns), use_threads=not is_small)
            yield pa.ipc.open_file(file, options=options)

    def _chosen(self, columns: Collection[str] | None) -> list[int] | None:
        """Where none of `columns` is there, the first stands in, so that rows can still be counted."""
        return None if columns is None else sorted(self._positions[c] for c in columns if c in self._positions) or [0]

    @cached_property
    def schema(self) -> pa.Schema:
        is_tiny = 0 < (size_in(self.name) or 0) < _SMALL_COLUMN_BYTES  # then opening it costs more than reading it
        if is_tiny and self._if_small is not None:
            return self._if_small.schema
        with self._reader() as reader:
            return reader.schema

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {name: i for i, name in enumerate(self.schema.names)}

    @cached_property
    def num_rows(self) -> int:
        with self._reader(()) as reader:
            full = reader.num_record_batches - 1
            return full * self.batch_rows + reader.get_batch(full).num_rows if full >= 0 else 0

    @cached_property
    def _if_small(self) -> pa.Table | None:
        """Opening a small or a wide file for each of its columns would cost more than reading it once."""
        size = size_in(self.name)
        if not size or (size >= _READ_ONCE_BYTES and size >= _SMALL_COLUMN_BYTES * len(self.schema)):
            return None
        with self._reader() as reader:
            return reader.read_all() if reader.num_record_batches <= 1 else None

    def read(self) -> pa.Table:
        with self._reader() as reader:
            return reader.read_all()

    def column(self, name: str) -> pa.ChunkedArray:
        if self._if_small is not None:
            return self._if_small.column(name)
        with self._reader([name]) as reader:
            return reader.read_all().column(name)

    def slice(self, start: int, stop: int, columns: Collection[str] | None = None) -> pa.Table:
        with self._reader(columns) as reader:
            batches = (reader.get_batch(n) for n in range(start // self.batch_rows, -(-stop // self.batch_rows)))
            if columns is not None:  # in a file that is not compressed, a column holds on to its whole batch
                batches = (batch.copy_to(pa.default_cpu_memory_manager()) for batch in batches)
            return pa.Table.from_batches(batches, reader.schema).slice(start % self.batch_rows, stop - start)

    def take(self, rows: Ints, columns: Collection[str] | None = None) -> pa.Table:
        if (small := self._if_small) is not None:
            return take_table(small if columns is None else small.select(self._chosen(columns)), rows)
        with self._reader(columns) as reader:

            def from_batch(number: int, some: Ints) -> pa.Table:
                batch = pa.Table.from_batches([reader.get_batch(number)] if len(some) else [], reader.schema)
                # Never a slice: one that is written to a file is padded with the bytes of the rows after it.
                is_whole = np.array_equal(some, np.arange(batch.num_rows))
                return batch if is_whole else take_table(batch, some)

            return take_from_parts(rows, np.arange(reader.num_record_batches + 1) * self.batch_rows, from_batch)
