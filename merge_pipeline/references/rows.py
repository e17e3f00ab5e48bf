"""A source's rows with golden ids in place of the cells of their references, and the cells that named nothing."""

import copy
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from merge_pipeline.columns import arrays
from merge_pipeline.columns.arrays import TEXT, Hashes, Ints, Rows
from merge_pipeline.columns.taking import only_columns
from merge_pipeline.columns.text import as_text
from merge_pipeline.matching.clusters import id_text
from merge_pipeline.records.tables import FILE, REJECTS, ROW, Resolution, cell_column, resolution_column
from merge_pipeline.sources.members import Members

Resolutions = dict[tuple[str, str], pa.Table]  # by source and field, with a row for each of the source's
_REJECTED = (Resolution.NO_ENTITY, Resolution.SEVERAL_ENTITIES)


def resolutions_table(ids: Hashes, how: Ints) -> pa.Table:
    return pa.table({"id": ids, "how": how.astype(np.int8, copy=False)})


class ResolvedRows:
    """An id takes twice the room as text, so it is spelt out only when its column is asked for."""

    def __init__(self, written: Any, resolutions: Mapping[str, Any]) -> None:
        """`written` is a table or stored rows, and so is each field's part of `resolutions`."""
        self.written = written
        self.num_rows: int = written.num_rows
        self._resolutions = resolutions
        self._field_of_cell = {cell_column(field): field for field in resolutions}
        self._field_of_how = {resolution_column(field): field for field in resolutions}
        types = dict(zip(written.schema.names, written.schema.types, strict=True))
        types |= {cell: types[field] for cell, field in self._field_of_cell.items()}
        self.schema = pa.schema(types | dict.fromkeys(resolutions, TEXT) | dict.fromkeys(self._field_of_how, pa.int8()))

    def column(self, name: str) -> pa.ChunkedArray:
        return self._column(name, self.written, self._resolutions)

    def select(self, names: list[str]) -> "ResolvedRows":
        view = copy.copy(self)
        view.schema = pa.schema(map(self.schema.field, names))
        return view

    def take(self, rows: Ints) -> pa.Table:
        written = only_columns(self.written, self._as_written(self.schema.names)).take(rows)
        resolutions = {field: table.take(rows) for field, table in self._resolutions.items()}
        return pa.table({name: self._column(name, written, resolutions) for name in self.schema.names})

    def slice(self, start: int, stop: int, columns: Collection[str] | None = None) -> pa.Table:
        """Of stored rows, for Dask."""
        names = [name for name in self.schema.names if columns is None or name in columns] or self.schema.names[:1]
        written = self.written.slice(start, stop, self._as_written(names))
        resolutions = {field: table.slice(start, stop) for field, table in self._resolutions.items()}
        return pa.table({name: self._column(name, written, resolutions) for name in names})

    def sums_before_batches(self) -> dict[str, list[int]]:
        return dict(self.written.sums_before_batches())

    def _as_written(self, names: Collection[str]) -> set[str]:
        return {self._field_of_cell.get(name) or self._field_of_how.get(name) or name for name in names}

    def _column(self, name: str, written: Rows, resolutions: Mapping[str, Rows]) -> pa.ChunkedArray:
        if name in resolutions:
            ids = resolutions[name].column("id").to_numpy()
            return pa.chunked_array([id_text(ids, is_filled=ids != 0)])
        if name in self._field_of_how:
            return resolutions[self._field_of_how[name]].column("how")
        return written.column(self._field_of_cell.get(name, name))


def with_resolutions(members: Members, resolutions: Resolutions) -> Members:
    def resolved(source: str, rows: Rows) -> Rows:
        own = {field: table for (name, field), table in resolutions.items() if name == source}
        return ResolvedRows(rows, own) if own else rows

    sources = {name: resolved(name, rows) for name, rows in members.sources.items()}
    return Members(sources, members.moves, members.followed, members.in_doubt) if resolutions else members


def reference_rejects(members: Members, fields: Collection[str]) -> pa.Table:
    """Of carried rows too, since each is looked up again on every day."""
    rejects = [REJECTS.empty_table()]
    for source, rows in members.sources.items():
        for field in (field for field in fields if arrays.has_column(rows, resolution_column(field))):
            how = rows.column(resolution_column(field)).to_numpy()
            rejected = np.flatnonzero(np.isin(how, _REJECTED))
            if len(rejected):
                few = only_columns(rows, [FILE, ROW, cell_column(field)]).take(rejected)
                same = np.zeros(len(rejected), np.int32)
                columns = {
                    "source": arrays.labels([source], same),
                    "file": few[FILE],
                    "row": few[ROW],
                    "field": arrays.labels([field], same),
                    "value": as_text(few[cell_column(field)]),
                    "reason": arrays.labels([one.name.lower() for one in Resolution], how[rejected]),
                }
                rejects.append(arrays.plain_table(pa.table(columns)).cast(REJECTS))
    return pa.concat_tables(rejects)
