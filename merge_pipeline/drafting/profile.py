"""What a file's columns look like: their likely types, and which could be keys."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns.arrays import is_text, plain
from merge_pipeline.columns.text import as_text, fold_case, matching
from merge_pipeline.errors import AmbiguousError
from merge_pipeline.spec import Field
from merge_pipeline.values.column import clean_column
from merge_pipeline.values.convert import Spelling

_KEY_NAME = re.compile(
    r"(^|_)(id|key|code|no|nr|num|number|ref|vin|von|sku|cik|isin|ticker|symbol|e_?mail|phone|ssn)($|_)"
)
_CODE_NAME = re.compile(r"zip|post_?code|postal|version")
_SAMPLE = 20_000


@dataclass
class Column:
    header: str
    field: str
    raw: pa.ChunkedArray
    spelling: Spelling

    @cached_property
    def values(self) -> pa.Array:
        return plain(clean_column(self.raw, Field(), True, self.spelling).values).drop_null()

    @cached_property
    def _is_code(self) -> bool:
        has_zeros = pc.any(pc.match_substring_regex(as_text(self.values), r"^(0\d+|\+\d+)$")).as_py()
        return bool(has_zeros or _KEY_NAME.search(self.field) or _CODE_NAME.search(self.field))

    @cached_property
    def reading(self) -> tuple[str | None, str]:
        """The type that nearly all values fit, and what stops it from being declared, if anything."""
        sample = self.values[:_SAMPLE]
        if not len(sample) or not is_text(sample.type):
            return None, ""
        for kind in self._kinds_to_try(sample):
            try:
                typed = clean_column(sample, Field.model_validate(kind), False, self.spelling).values
            except AmbiguousError as error:
                return kind, str(error)
            if typed.null_count <= len(sample) * (0.2 if kind == "vin" else 0.01):
                return kind, ""
        return None, ""

    def _kinds_to_try(self, sample: pa.Array) -> Iterator[str]:
        def some(pattern: str) -> bool:
            return bool(pc.any(pc.match_substring_regex(sample, pattern)).as_py())

        if some(r"\D") or re.search("date|birth|dob", self.field):
            yield from ("vin", "timestamp" if some(r"\d:\d\d") else "date")
        if not self._is_code:
            yield from ("decimal" if some(r",\d\d?\b|\.\d") else "integer", "boolean")

    @cached_property
    def keys(self) -> pa.Array:
        """Distinct values, without leading zeros, for finding the same key in another file."""
        return pc.unique(pc.replace_substring_regex(fold_case(as_text(self.values)), r"^0+(\d+)$", r"\1"))

    @cached_property
    def strength(self) -> float:
        """How much it looks like a key: 0 for not at all, above 1 for a name or form that says so."""
        if not len(self.values) or pc.max(pc.value_counts(self.values).field("counts")).as_py() > 100:
            return 0
        if self.reading[0] == "vin" or _KEY_NAME.search(self.field):
            hint = 2 if self.reading[0] == "vin" else 1
        elif self.reading[0] or _CODE_NAME.search(self.field) or not is_text(self.values.type):
            return 0
        else:
            hint = 0
        distinct = len(self.keys) / len(self.values)
        return hint + distinct if distinct >= 0.6 else 0

    @property
    def is_row_number(self) -> bool:
        numbers = matching(self.keys, r"\d{1,9}")
        return not numbers.null_count and pc.max(numbers.cast(pa.int64())).as_py() <= len(self.raw)

    def overlap(self, other: "Column") -> float:
        return float(pc.is_in(self.keys, other.keys).true_count / min(len(self.keys), len(other.keys)))
