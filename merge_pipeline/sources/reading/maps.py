"""A source's `maps`, which may be files."""

import contextlib
import functools
from collections.abc import Mapping

from merge_pipeline.columns.text import texts
from merge_pipeline.errors import MergeError
from merge_pipeline.sources.reading.raw import RawTable
from merge_pipeline.sources.reading.read import format_of, read_file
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
        values, results = ([(text or "").strip() for text in texts(column)] for column in raw.table.columns[:2])
        header = [text.strip() for text in raw.table.column_names[:2]] if raw.header_line else ["", ""]
        for row, (value, becomes) in enumerate([header, *zip(values, results, strict=True)], start=-1):
            if value and (found.setdefault(value, becomes or None) or "") != becomes:
                raise MergeError(
                    f"{raw.at_row(row)}: an earlier line maps the same value to another. Keep one. If the columns "
                    "are the other way round, swap them: the value comes first, and what it becomes second."
                )
    return found


def _tables(name: str, content: bytes) -> list[RawTable]:
    source = Source(name="map")
    if format_of(source, name) == "json":
        raise MergeError(f"{name}: {_SHAPE}")
    with contextlib.suppress(MergeError):
        if all(map(_has_two_columns, tables := _from_the_first_line(source, name, content))):
            return tables
    try:  # There may be notes above it, as above a feed's header.
        tables = list(read_file(source, name, content))
    except MergeError as error:  # whose advice is about settings that a map does not have
        raise MergeError(f"{str(error).partition('. ')[0]}. {_SHAPE}") from None
    if not all(map(_has_two_columns, tables)):
        raise MergeError(f"{name}: {_SHAPE}")
    return tables


def _has_two_columns(raw: RawTable) -> bool:
    others = (text for column in raw.table.columns[2:] for text in texts(column))
    return raw.table.num_columns >= 2 and not any(text and text.strip() for text in others)


def _from_the_first_line(source: Source, name: str, content: bytes) -> list[RawTable]:
    source = source.model_copy(update={"header_row": 0})
    tables = list(read_file(source, name, content))
    # With no header to go by, `US;Korea, Republic of` may have been split at its comma.
    for separator in ";\t":
        keys = [text for raw in tables for column in raw.table.columns[:1] for text in texts(column) if text]
        if keys and all(separator in key for key in keys):
            return list(read_file(source.model_copy(update={"separator": separator}), name, content))
    return tables
