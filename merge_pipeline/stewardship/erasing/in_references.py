"""Taking an entity out of the rows that stay: those that refer to it, and golden rows of other specs that quote it."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns import arrays
from merge_pipeline.columns.arrays import Hashes
from merge_pipeline.columns.text import as_text
from merge_pipeline.records.erasures import ERASED_CELL, Erasure
from merge_pipeline.records.tables import CORRECTED, SENT, Resolution, fields_in
from merge_pipeline.references.rows import resolutions_table
from merge_pipeline.sources.cleaning.erased import emptied, replaced_cells
from merge_pipeline.spec import Spec
from merge_pipeline.stewardship.erasing.mentions import Mentions


def without_cells(spec: Spec, source: str, rows: pa.Table, erasures: list[Erasure], mentions: Mentions) -> pa.Table:
    """As the rows would be if their files were read again."""
    if not rows.num_rows or not any(one.name == source for one in spec.sources):
        return rows
    columns = {}
    for field, replacement in replaced_cells(spec, spec.source(source), rows, erasures).items():
        for name in {field, SENT + field}.intersection(rows.column_names):
            if arrays.is_text(rows[name].type):
                columns[name] = pc.coalesce(replacement, as_text(rows[name]))
            else:
                columns[name] = emptied(rows[name], arrays.filled(replacement))
    if any(erasure.cells for erasure in erasures) and CORRECTED in rows.column_names:
        former_keys = as_text(rows[CORRECTED]).to_pylist()
        columns[CORRECTED] = pa.array([one and mentions.masked(one) for one in former_keys], arrays.TEXT)
    return arrays.with_columns(rows, columns)


def without_quotes(rows: pa.Table, quoted: Mentions) -> pa.Table:
    """Of a golden source. Its other rows may have the entity's id, or a value that the entity's row gave them."""
    fields = (name for name in fields_in(rows.column_names) if arrays.is_text(rows[name].type))
    found = {name: quoted.are_among(rows[name], name) for name in fields}
    return arrays.with_columns(rows, {name: emptied(rows[name], one) for name, one in found.items() if one.any()})


def without_ids(resolutions: pa.Table, cells: pa.ChunkedArray, gone: Hashes) -> pa.Table:
    ids = resolutions["id"].to_numpy()
    is_erased = np.isin(ids, gone) | arrays.mask(pc.match_substring_regex(as_text(cells), ERASED_CELL))
    return resolutions_table(ids * ~is_erased, np.where(is_erased, Resolution.ERASED, resolutions["how"].to_numpy()))
