"""The cell of a reference: what it is as a value of the other spec, and which fields it is made of."""

import contextlib

import pyarrow as pa

from merge_pipeline.errors import AmbiguousError
from merge_pipeline.fields.spelling import Spelling
from merge_pipeline.sources.cleaning.column import clean_column
from merge_pipeline.sources.reading.headers import squash
from merge_pipeline.spec import Source, Spec
from merge_pipeline.spec.references import computed_from


def as_key_of(spec: Spec, field: str, cells: pa.Array) -> pa.Table:
    """A table with that one field. Where it is an integer, the cell `007` is 7."""
    settings = spec.field(field)
    if not settings.kind.is_free_text:
        with contextlib.suppress(AmbiguousError):  # then only a cell in the type's usual form is found
            cells = clean_column(cells, settings, False, Spelling(spec.timezone, ".")).values
    return pa.table({field: cells})


def fields_behind(source: Source, field: str) -> set[str]:
    """The field, those that it is computed from, and any that are read from the same columns."""
    behind = computed_from(source, field)
    columns = {squash(column) for name in behind for column in source.columns.get(name, [name])}
    named = dict.fromkeys(filter(None, [source.id]), ()) | source.columns
    return behind | {name for name, own in named.items() if not columns.isdisjoint(map(squash, own or [name]))}
