"""What a column looks like: its likely type, and whether it could be a key."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns import arrays
from merge_pipeline.columns.arrays import is_number, is_text, plain
from merge_pipeline.columns.text import as_text, fold_case, matching
from merge_pipeline.errors import AmbiguousError
from merge_pipeline.fields.base import TYPES
from merge_pipeline.fields.spelling import Spelling
from merge_pipeline.sources.cleaning.column import clean_column
from merge_pipeline.spec import Field
from merge_pipeline.spec.consistency import GOLDEN_ID_FORM
from merge_pipeline.spec.scalars import snake_case

_KEY_NAME = re.compile(
    r"(^|_)([a-z]?id|ident|uuid|key|code|no|nr|num|number|ref|account|vin|von|sku|ean|gtin|upc|isbn|cik|isin|lei|ticker|symbol"
    r"|icao|iata|e_?mails?|phones?|mobile|ssn|licen[cs]e|passport|plate|vat)($|_)|[a-z]{4}(nr|nummer)$"
)
_CODE_NAME = re.compile(r"zip|post_?code|postal|version|(^|_)(state|country|region|type|status)(_code)?$")
_COUNTER_NAME = re.compile(r"(column|unnamed)_\d+|index|row(_?(no|num|number|id))?|line|no|nr|num|number|n|rank|seq")
# With a country code, in the American way, or with an area code that starts with 0.
_PHONE_FORMS = (r"\+\d[\d ()./-]{7,}", r"(1[ .-])?\(?\d{3}\)?[ .-]\d{3}[ .-]\d{4}", r"\(?0\d{1,4}\)? \d{3,4} ?\d{3,4}")
_PHONE = rf"^({'|'.join(_PHONE_FORMS)})( ?(x|ext\.?) ?\d+)?$"
_STATE_OR_DATE = r"^(\pL{1,2}|(19|20)\d\d[01]\d[0-3]\d)$"
_GOLDEN_ID = f"^{GOLDEN_ID_FORM}$"  # which would pass for a VIN
_FIRST_LOOK = 200  # values. Most columns are ruled out for most types by these
_CLOSER_LOOK = 5000
_MOST_ROWS_PER_KEY = 100
_DIGITS_OF_A_PHONE = 9  # its last, which are the same with a country code and without


@dataclass(eq=False)
class Column:
    header: str
    field: str
    raw: pa.ChunkedArray
    spelling: Spelling
    subject: str | None = None  # the type that knows what it is about, such as an address. See subjects.py

    @cached_property
    def cells(self) -> pa.Array:
        return plain(clean_column(self.raw, Field(), True, self.spelling).values)

    @cached_property
    def values(self) -> pa.Array:
        return self.cells.drop_null()

    @cached_property
    def sample(self) -> pa.Array:
        """As text, from all over the file."""
        return as_text(self.values.take(spread_over(len(self.values), _CLOSER_LOOK)))

    def share_like(self, pattern: str) -> float:
        return pc.match_substring_regex(self.sample, pattern).true_count / max(len(self.sample), 1)

    @cached_property
    def is_email(self) -> bool:
        return self.share_like(r"^\S+@\S+\.\w+$") >= 0.8

    @cached_property
    def is_phone(self) -> bool:
        is_named_so = (
            re.search(r"phone|mobile|telefon|(^|_)tel($|_)", snake_case(self.header))
            and self.share_like(r"\d{2}") > 0.5
        )
        return bool(is_named_so) or self.share_like(_PHONE) >= 0.6

    @property
    def is_named_as_key(self) -> bool:
        return bool(_KEY_NAME.search(self.field)) and not _CODE_NAME.search(self.field)

    @property
    def is_plainly_a_key(self) -> bool:
        """By its name or its form."""
        return self.is_named_as_key or self.is_email or self.is_phone or self.is_permanent

    @property
    def is_permanent(self) -> bool:
        return Field(type=self.reading[0]).is_permanent

    @cached_property
    def reading(self) -> tuple[str | None, str]:
        """The type that nearly all values fit, and what stops it from being declared, if anything."""
        if not len(self.values) or not is_text(self.values.type) or self.share_like(_GOLDEN_ID) == 1:
            return None, ""
        for kind in self._kinds_to_try():
            try:
                few = self.sample[:: max(len(self.sample) // _FIRST_LOOK, 1)]
                if self._fits(kind, few, leeway=3, is_sure=False) and self._fits(kind, self.sample):
                    return kind, ""
            except AmbiguousError as error:
                return kind, str(error)
        return None, ""

    def _fits(self, kind: str, texts: pa.Array, leeway: int = 1, is_sure: bool = True) -> bool:
        try:
            typed = clean_column(texts, Field.model_validate(kind), False, self.spelling).values
        except AmbiguousError:
            if is_sure:
                raise
            return True  # more values may settle it
        return bool(typed.null_count <= len(texts) * leeway * (0.2 if TYPES[kind].is_permanent else 0.01))

    def _kinds_to_try(self) -> Iterator[str]:
        if self.share_like(r"\D") or re.search("date|birth|born|dob", self.field):
            yield from (name for name, kind in TYPES.items() if kind.is_permanent)
            if self.share_like(r"\d") > 0.9:
                yield "timestamp" if self.share_like(r"\d:\d\d") else "date"
        if not (self.share_like(r"^(0\d+|\+\d+)$") or self.is_named_as_key or _CODE_NAME.search(self.field)):
            yield "decimal" if self.share_like(r",\d\d?\b|\.\d") else "integer"
            yield "boolean"

    @cached_property
    def keys(self) -> pa.Array:
        """For each row, without case, punctuation or leading zeros, so that another file's spelling is found too."""
        text = as_text(self.cells)
        keys = bare(arrays.only(text, pc.invert(pc.is_in(text, pa.array(self.stand_ins, text.type)))))
        return pc.utf8_slice_codeunits(keys, -_DIGITS_OF_A_PHONE) if self.is_phone else keys

    @cached_property
    def distinct_keys(self) -> pa.Array:
        return pc.unique(self.keys).drop_null()

    @property
    def distinctness(self) -> float:
        return len(self.distinct_keys) / max(len(self.keys) - self.keys.null_count, 1)

    @property
    def is_words(self) -> bool:
        return self.share_like(r"\s|^\p{Lu}?\p{Ll}+$") > 0.2 or "name" in self.field

    @cached_property
    def could_be_key(self) -> bool:
        """Amounts, dates and names that two rows share do not make them one thing."""
        if not (is_text(self.values.type) or pa.types.is_integer(self.values.type)):
            return False
        is_code = self.reading[0] in (None, "integer") and not self.is_words and not _CODE_NAME.search(self.field)
        is_code &= not self.subject and self.share_like(_STATE_OR_DATE) < 0.8
        if not (self.is_plainly_a_key or is_code):
            return False
        counts = pc.value_counts(self.keys.drop_null()).field("counts")
        return self.distinctness >= 0.5 and pc.max(counts).as_py() <= _MOST_ROWS_PER_KEY

    @property
    def is_a_measurement(self) -> bool:
        """Two airports may be as high, and two cars may have gone as far. Codes count up, or are all as long."""
        lengths = pc.utf8_length(self.sample)
        is_one_length = pc.min(lengths).as_py() == pc.max(lengths).as_py()
        return self.is_amount and not (self.distinctness > 0.99 and (self.is_counter or is_one_length))

    @cached_property
    def stand_ins(self) -> list[str]:
        """Of an email or a phone, the values that many rows have in place of their own."""
        if not (self.is_email or self.is_phone):
            return []
        counts = pc.value_counts(as_text(self.values))
        is_common = pc.greater(counts.field("counts"), max(10, len(self.values) // 20))
        common = counts.field("values").filter(is_common).to_pylist()
        return common if len(counts) > 10 * len(common) else []

    @property
    def may_be_a_birth_date(self) -> bool:
        """By its header, or by years that lie further apart than those of signing up would."""
        years = pc.extract_regex(self.sample, r"(?P<year>(?:19|20)\d\d)").drop_null().field("year").cast(pa.int32())
        is_spread = len(years) > 0 and np.ptp(np.percentile(years, [10, 90])) >= 20
        return bool(is_spread or re.search("birth|born|dob", self.field))

    @property
    def is_amount(self) -> bool:
        return (self.reading[0] in ("integer", "decimal") or is_number(self.values.type)) and not self.is_named_as_key

    @cached_property
    def is_counter(self) -> bool:
        """Whole numbers with few gaps, as a database gives out. Any two such columns overlap."""
        numbers = matching(self.distinct_keys, r"\d{1,18}")
        if numbers.null_count or not len(numbers):
            return False
        lowest, highest = pc.min_max(numbers.cast(pa.int64())).as_py().values()
        return bool(highest - lowest < 3 * len(numbers))

    @property
    def is_serial(self) -> bool:
        """A whole number in every row, and never the same twice. So a year or an age is none."""
        is_a_number = self.share_like(r"^\d+$") == 1 and self.share_like(_STATE_OR_DATE) < 0.8 and not self.subject
        return is_a_number and len(self.distinct_keys) >= len(self.cells) - 1

    @property
    def is_telling(self) -> bool:
        """Whether two rows seldom have the same value, unless they describe the same thing."""
        return len(self.distinct_keys) >= min(len(self.values) / 5, 500)

    @property
    def is_row_number(self) -> bool:
        return (
            self.is_serial
            and self.is_counter
            and (bool(_COUNTER_NAME.fullmatch(self.field)) or not self.is_named_as_key)
        )

    def amounts(self, rows: arrays.Ints) -> np.ndarray:
        """NaN where there is none."""
        text = pc.replace_substring_regex(as_text(self.cells.take(rows)), r"[^\d.-]", "")
        numbers = matching(text, r"-?\d*\.?\d+") if self.is_amount else pa.nulls(len(rows))
        return numbers.cast(pa.float64()).to_numpy(zero_copy_only=False)

    def gist(self, rows: arrays.Ints) -> pa.Array:
        """So little of each value that two systems mostly agree on it, such as the first six letters of a name."""
        text = as_text(self.cells.take(rows))
        is_words = self.share_like(r"\pL \pL") > 0.2
        return pc.utf8_slice_codeunits(bare(text), 0, 6 if is_words else 8 if self.share_like(r"\d:\d\d") else 100)


def bare(text: pa.Array) -> pa.Array:
    text = pc.replace_substring_regex(fold_case(text), r"^0+([1-9]\d*$)|[^\pL\pN]+", r"\1")
    return arrays.only(text, pc.not_equal(text, ""))


def spread_over(count: int, most: int) -> arrays.Ints:
    return np.linspace(0, count - 1, min(count, most)).astype(np.int64)
