"""Text, and the field that has no type."""

import pyarrow as pa

from merge_pipeline.columns.arrays import Ints
from merge_pipeline.fields.base import Amount, FieldType
from merge_pipeline.fields.comparing import Values
from merge_pipeline.fields.spelling import Spelling


class Text(FieldType):
    name = "text"
    is_free_text = True

    def levels(self, values: Values, ours: Ints, theirs: Ints) -> Ints:
        return values.levels_of_words(ours, theirs)


class Untyped(Amount):
    """A column of a text file stays text. One of a typed source keeps its type, and so may be an amount."""

    is_free_text = True

    def parse(self, values: pa.Array, spelling: Spelling) -> pa.Array:
        return values
