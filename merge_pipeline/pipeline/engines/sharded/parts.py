"""The shards' results, in scratch files of the store, and how they are read as one table."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns import groups
from merge_pipeline.columns.arrays import TEXT, Ints, is_text, negative_where_null, plain, whole, without_unused_values
from merge_pipeline.columns.taking import inverse, take, take_table
from merge_pipeline.columns.widen import Column, as_type, column_or_nulls, stack_tables
from merge_pipeline.pipeline.engines.sharded.blocks import Block, Stacked
from merge_pipeline.store.arrow_files import BATCH_ROWS, ArrowRows, write_arrow
from merge_pipeline.store.folder import Folder

_SCRATCH_BATCH_ROWS = 1 << 15  # few, since a reader wants only a short run of each file
_GATHERED_ROWS = 4 * BATCH_ROWS
_MOST_DISTINCT_VALUES = 100_000


@dataclass(frozen=True)
class Part:
    """One shard's result."""

    rows: ArrowRows
    extremes: pa.Table  # enough of its values to choose types that hold them all
    dictionaries: dict[str, pa.Array]  # of its repetitive columns


def write_scratch(folder: Folder, name: str, table: pa.Table) -> ArrowRows:
    """Compressing repays its time only over a network."""
    with folder.create(name) as file:
        write_arrow(file, [table], None if folder.is_local else "lz4", _SCRATCH_BATCH_ROWS)
    return ArrowRows(folder, name, _SCRATCH_BATCH_ROWS)


def write_part(folder: Folder, name: str, table: pa.Table) -> Part:
    columns = {name: without_unused_values(whole(table[name])) for name in table.column_names}
    dictionaries = {
        name: column.dictionary
        for name, column in columns.items()
        if pa.types.is_dictionary(column.type) and len(column.dictionary) <= _MOST_DISTINCT_VALUES
    }
    extremes = pa.table({name: _extremes(column) for name, column in columns.items()})
    return Part(write_scratch(folder, name, pa.table(columns)), extremes, dictionaries)


def schema_of(parts: Sequence[Part]) -> pa.Schema:
    """With types that hold the values of all the parts."""
    return stack_tables([part.extremes for part in parts]).schema


def stacked(parts: Sequence[Part]) -> Stacked:
    schema = schema_of(parts)
    repetitive = _shared_dictionaries(parts)
    types = dict(zip(schema.names, schema.types, strict=True))
    blocks = [Block("", part.rows, 0, part.rows.num_rows, 0, types=types) for part in parts]
    return Stacked(blocks, pa.schema(types | dict.fromkeys(repetitive, pa.dictionary(pa.int32(), TEXT))))


def gather(parts: Sequence[Part], owner: Ints) -> Iterator[pa.Table]:
    """The parts' rows as one stream, in which row i is the next of part `owner[i]`."""
    schema = schema_of(parts)
    dictionaries = _shared_dictionaries(parts)
    taken = np.zeros(len(parts), np.int64)

    def conformed(column: Column, field: pa.Field) -> Column:
        if field.name not in dictionaries:
            return as_type(column, field.type)
        column = whole(column)
        shared = dictionaries[field.name]
        indices = take(pc.index_in(column.dictionary, shared), negative_where_null(column.indices))
        return pa.DictionaryArray.from_arrays(indices, shared, safe=False)

    def next_rows(part: int, count: int) -> pa.Table:
        table = parts[part].rows.slice(int(taken[part]), int(taken[part] + count))
        return pa.table({field.name: conformed(column_or_nulls(table, field.name), field) for field in schema})

    for start in range(0, len(owner), _GATHERED_ROWS):
        owners = owner[start : start + _GATHERED_ROWS]
        counts = np.bincount(owners, minlength=len(parts))
        by_part = pa.concat_tables(next_rows(part, count) for part, count in enumerate(counts) if count)
        taken += counts
        yield take_table(by_part, inverse(groups.sort_by(owners)[0]))


def end_to_end(parts: Sequence[Part]) -> Iterator[pa.Table]:
    return gather(parts, np.repeat(np.arange(len(parts), dtype=np.uint16), [part.rows.num_rows for part in parts]))


def _shared_dictionaries(parts: Sequence[Part]) -> dict[str, pa.Array]:
    """For the columns of text that are repetitive in every part. A file has one dictionary for all its batches."""
    names = [field.name for field in schema_of(parts) if field.type == TEXT]
    return {
        name: pc.unique(pa.chunked_array([part.dictionaries[name] for part in parts]).drop_null())
        for name in names
        if all(name in part.dictionaries for part in parts)
    }


def _extremes(column: pa.Array) -> pa.Array:
    if column.null_count == len(column):
        return plain(pa.nulls(2, column.type))
    if is_text(column.type) or pa.types.is_nested(column.type):
        return plain(column.take([pc.index(column.is_valid(), True).as_py()] * 2))
    return pa.array(pc.min_max(column).values(), column.type)
