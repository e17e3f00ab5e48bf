"""Which columns of a file become fields, and each field once it is cleaned."""

from collections.abc import Collection, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns import arrays
from merge_pipeline.columns.text import as_text
from merge_pipeline.errors import MergeError
from merge_pipeline.sources import headers
from merge_pipeline.sources.convert import AmbiguousError, Spelling
from merge_pipeline.sources.raw import RawTable
from merge_pipeline.sources.values import Cleaned, clean_column, first_mangled_key
from merge_pipeline.spec import Field, Source, Spec


def clean_fields(
    spec: Spec, source: Source, raw: RawTable, earlier_fields: Collection[str]
) -> tuple[dict[str, pa.ChunkedArray], dict[str, Cleaned]]:
    """Each field as it was read, and as it is once cleaned."""
    names = raw.table.column_names
    positions = headers.assign_fields(spec, source, names, raw.at_header())
    if names:
        headers.require_columns(spec, source, names, positions, earlier_fields, raw.at_header())
    columns = {
        name: raw.numbers(i) if raw.numbers and spec.field(name).is_numeric else raw.table.column(i)
        for name, i in positions.items()
        if names[i].strip() or _has_text(raw.table.column(i))
    }
    constant = np.zeros(raw.table.num_rows, np.int32)
    columns |= {name: arrays.labels([value], constant) for name, value in source.constants.items()}
    fields = {name: spec.field(name) for name in columns}
    if "last_seen" in fields:
        fields["last_seen"] = fields["last_seen"].model_copy(update={"type": "date"})
    spelling = _spelling(spec, source, raw, columns, fields)

    def clean_one(name: str) -> Cleaned:
        column, is_key = columns[name], name in (*spec.merge.key_fields, source.id)
        header = (names[positions[name]] if name in positions else "") or name
        if is_key and fields[name].type != "float" and (row := first_mangled_key(column)) is not None:
            raise MergeError(
                f"{raw.at_row(row)}: column '{header}': the key {column[row]} has lost digits, as when a spreadsheet "
                "takes a long code for a number. Export the file again with that column as text."
            )
        try:
            return clean_column(column, fields[name], is_key, spelling, source.maps.get(name))
        except AmbiguousError as error:
            row = max(pc.index(pc.utf8_trim_whitespace(as_text(column)), error.value).as_py(), 0)
            raise MergeError(f"{raw.at_row(row)}: column '{header}': {error}") from None

    return columns, dict(zip(columns, arrays.in_parallel(clean_one, columns), strict=True))


def _has_text(column: pa.ChunkedArray) -> bool:
    """A spreadsheet often saves empty, nameless columns beside the table."""
    return bool(pc.any(pc.not_equal(pc.utf8_trim_whitespace(as_text(column)), "")).as_py())


def _spelling(
    spec: Spec, source: Source, raw: RawTable, columns: dict[str, pa.ChunkedArray], fields: dict[str, Field]
) -> Spelling:
    def columns_of_type(types: Collection[str]) -> Sequence[pa.Array]:
        chosen = [column for name, column in columns.items() if fields[name].type in types]
        return [pc.utf8_trim_whitespace(as_text(pc.unique(c))) for c in chosen if arrays.is_text(c.type)]

    return Spelling(spec.timezone, source.decimal_mark, source.date_format, raw.plain_is_point, columns_of_type)
