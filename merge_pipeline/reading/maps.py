"""A source's `maps`, which may be files."""

import functools
from collections.abc import Mapping

from merge_pipeline.columns.text import texts
from merge_pipeline.errors import MergeError
from merge_pipeline.reading.read import read_file
from merge_pipeline.spec import Source, Spec

Replacements = Mapping[str, str | None]


def replacements(spec: Spec, source: Source, field: str) -> Replacements:
    written = source.maps.get(field, {})
    return _read(written, spec.map_file(written)) if isinstance(written, str) else written


@functools.lru_cache(64)
def _read(name: str, content: bytes) -> Replacements:
    """A header cannot be told from an entry. Taken for one it does no harm, so the file may have one or not."""
    found: dict[str, str | None] = {}
    try:
        tables = list(read_file(Source(name="map", header_row=0), name, content))
    except MergeError as error:
        raise MergeError(str(error).replace("set `encoding`", "save it as UTF-8")) from None
    for raw in tables:
        columns = [[(text or "").strip() for text in texts(column)] for column in raw.table.columns]
        if len(columns) < 2 or any(map(any, columns[2:])):
            raise MergeError(f"{name}: a map has two columns: the value, and what it becomes.")
        for row, (value, becomes) in enumerate(zip(*columns[:2], strict=True)):
            if value and (found.setdefault(value, becomes or None) or "") != becomes:
                raise MergeError(f"{raw.at_row(row)}: an earlier line maps the same value to another. Keep one.")
    return found
