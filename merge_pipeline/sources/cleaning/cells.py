"""The cell of a reference, as a value of the field that it is looked for in."""

import contextlib

import pyarrow as pa

from merge_pipeline.errors import AmbiguousError
from merge_pipeline.fields.spelling import Spelling
from merge_pipeline.sources.cleaning.column import clean_column
from merge_pipeline.spec import Spec


def as_key_of(spec: Spec, field: str, cells: pa.Array) -> pa.Table:
    """A table with that one field. Where it is an integer, the cell `007` is 7."""
    settings = spec.field(field)
    if not settings.kind.is_free_text:
        with contextlib.suppress(AmbiguousError):  # then only a cell in the type's usual form is found
            cells = clean_column(cells, settings, False, Spelling(spec.timezone, ".")).values
    return pa.table({field: cells})
