"""Rows of a table that was laid out for people, and that are not data."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns.arrays import is_text, mask
from merge_pipeline.columns.text import as_text

NotData = dict[int, tuple[str, str]]


def rows_that_are_not_data(table: pa.Table) -> NotData:
    """Each with its first text, and what it is."""
    return _repeated_headers(table) | _totals(table) if table.num_columns > 1 else {}


def _repeated_headers(table: pa.Table) -> NotData:
    """As where files were joined end to end."""
    names = table.column_names
    if not names[0] or not is_text(table.column(0).type):
        return {}
    rows = np.flatnonzero(mask(pc.ends_with(table.column(0), names[0])))
    for i, name in list(enumerate(names))[1:] if len(rows) else ():
        rows = rows[mask(pc.equal(as_text(table.column(i).take(rows)).fill_null(""), name))]
    return dict.fromkeys(rows.tolist(), (names[0], "header"))


def _totals(table: pa.Table) -> NotData:
    """A row near the end that says Total, and otherwise has only numbers."""
    start = max(table.num_rows - 5, 0)
    found = {}
    for i, row in enumerate(zip(*(column[start:].to_pylist() for column in table.columns), strict=True)):
        label, *others = [text for cell in row if (text := str("" if cell is None else cell).strip())] or [""]
        if re.fullmatch(r"(?i)(grand )?totals?:?", label) and not re.search(r"[^\W\d_]", "".join(others)):
            found[start + i] = label, "totals"
    return found
