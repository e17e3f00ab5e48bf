"""A field with `refers_to`. Until it is looked up it holds the cell as written, and afterwards a golden id."""

import numpy as np
import pyarrow as pa

from merge_pipeline.columns.arrays import Floats, Ints, Mask
from merge_pipeline.fields.base import FieldType
from merge_pipeline.fields.comparing import Values


class Reference(FieldType):
    """Two references name the same entity or they do not. Ids that look alike say nothing."""

    def key_form(self, text: pa.Array, composed: bool) -> pa.Array:
        return text  # `a7` and `A7` may be two ids

    def similarity(self, values: Values, ours: Ints, theirs: Ints, measure: str) -> Floats:
        return np.zeros(len(ours))

    def agree(self, values: Values, ours: Ints, theirs: Ints) -> Mask:
        return np.zeros(len(ours), bool)
