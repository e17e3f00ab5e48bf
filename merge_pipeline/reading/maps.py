"""A source's `maps`, which may be files."""

import functools
from collections.abc import Mapping

from merge_pipeline.columns.text import texts
from merge_pipeline.errors import MergeError
from merge_pipeline.reading.raw import RawTable
from merge_pipeline.reading.read import format_of, read_file
from merge_pipeline.spec import Source, Spec

Replacements = Mapping[str, str | None]
_SHAPE = "A map is a plain table of two columns, the value and what it becomes, in a UTF-8 CSV or on one sheet."


def replacements(spec: Spec, source: Source, field: str) -> Replacements:
    written = source.maps.get(field, {})
    return _read(written, spec.map_file(written)) if isinstance(written, str) else written


@functools.lru_cache(64)
def _read(name: str, content: bytes) -> Replacements:
    """A header cannot be told from an entry. Taken for one it does no harm, so the file may have one or not."""
    found: dict[str, str | None] = {}
    for raw in _tables(name, content):
        columns = [[(text or "").strip() for text in texts(column)] for column in raw.table.columns]
        if len(columns) < 2 or any(map(any, columns[2:])):
            raise MergeError(f"{name}: {_SHAPE}")
        for row, (value, becomes) in enumerate(zip(*columns[:2], strict=True)):
            if value and (found.setdefault(value, becomes or None) or "") != becomes:
                raise MergeError(f"{raw.at_row(row)}: an earlier line maps the same value to another. Keep one.")
    return found


def _tables(name: str, content: bytes) -> list[RawTable]:
    source = Source(name="map", header_row=0)
    if format_of(source, name) == "json":
        raise MergeError(f"{name}: {_SHAPE}")
    try:
        tables = list(read_file(source, name, content))
        # With no header to go by, `US;Korea, Republic of` may have been split at its comma.
        for separator in ";\t":
            keys = [text for raw in tables for column in raw.table.columns[:1] for text in texts(column) if text]
            if keys and all(separator in key for key in keys):
                return list(read_file(source.model_copy(update={"separator": separator}), name, content))
    except MergeError as error:  # whose advice is about settings that a map does not have
        raise MergeError(f"{str(error).partition('. ')[0]}. {_SHAPE}") from None
    return tables
