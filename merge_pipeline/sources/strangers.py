"""An email or a phone does not make two rows one person if their names are plainly different.

    email              name
    info@example.org   Cleo Cedar
    info@example.org   Omar Haddad     a stranger to the first: matching vetoes them, and neither replaces the other

This needs a field of the type `person_name` or `given_name`. fields/names.py says which names are plainly different.
"""

import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns import arrays
from merge_pipeline.columns.arrays import Ints, Mask, Rows
from merge_pipeline.columns.taking import take
from merge_pipeline.columns.text import as_text
from merge_pipeline.columns.widen import column_or_nulls
from merge_pipeline.fields.names import plainly_differ, whole_name
from merge_pipeline.fields.types.people import FamilyName, GivenName, PersonName
from merge_pipeline.records.tables import KNOWN_AS
from merge_pipeline.sources.keys import ColumnOf
from merge_pipeline.spec import Spec


def whole_names(spec: Spec, column_of: ColumnOf) -> pa.Array:
    """Each row's. One that has lost its name goes by the last that it had."""
    parts = (column_of(spec.first_field_of(kind) or "") for kind in (PersonName, GivenName, FamilyName))
    return pc.coalesce(whole_name(*parts), as_text(arrays.plain(column_of(KNOWN_AS))))


def names_of(spec: Spec, rows: Rows, chosen: Ints) -> pa.Array:
    return whole_names(spec, lambda field: take(arrays.whole(column_or_nulls(rows, field)), chosen))


def are_strangers(spec: Spec, ours: Rows, our_rows: Ints, theirs: Rows, their_rows: Ints) -> Mask:
    """For pairs of rows of two tables."""
    return plainly_differ(names_of(spec, ours, our_rows), names_of(spec, theirs, their_rows))
