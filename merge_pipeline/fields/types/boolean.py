"""True and false, as exports write them."""

import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns.arrays import TEXT
from merge_pipeline.columns.text import as_text
from merge_pipeline.fields.base import FieldType
from merge_pipeline.fields.spelling import Spelling

_TRUE = ["true", "t", "yes", "y", "1"]
_FALSE = ["false", "f", "no", "n", "0"]


class Boolean(FieldType):
    name = "boolean"
    arrow_type = pa.bool_()

    def parse(self, values: pa.Array, spelling: Spelling) -> pa.Array:
        found = pc.index_in(pc.ascii_lower(as_text(values)), pa.array(_TRUE + _FALSE, TEXT))
        return pc.less(found, len(_TRUE))
