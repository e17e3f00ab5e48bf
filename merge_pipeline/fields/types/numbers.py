"""Numbers as people write them: thousands marks, decimal commas, currency signs, brackets for minus."""

from abc import ABC, abstractmethod

import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns.arrays import is_text, only
from merge_pipeline.columns.text import as_text, is_ascii, matching, without_exponent
from merge_pipeline.columns.widen import decimal_type
from merge_pipeline.fields.base import Amount
from merge_pipeline.fields.spelling import Spelling, settle

# Any currency sign but the cent's, whose amounts are a hundredth of the others.
CURRENCY = r"(?:[A-Z]{0,2}[^\P{Sc}¢]|USD|EUR|GBP|CHF|JPY|CAD|AUD|CNY|INR|SEK|NOK|DKK|PLN|kr\.?|zł)"
_SPACE = r"[ \x{a0}\x{202f}\x{2009}]"
_EXPONENT = r"(?:[eE][+-]?\d{1,3})?"
PLAIN = rf"-?(?:\d+\.?\d*|\.\d+){_EXPONENT}"


class Number(Amount, ABC):
    is_numeric = True

    @staticmethod
    @abstractmethod
    def from_plain(numbers: pa.Array) -> pa.Array:
        """From text that matches PLAIN."""

    def parse(self, values: pa.Array, spelling: Spelling) -> pa.Array:
        if values.type == self.arrow_type:
            return values
        text = as_text(values)
        if not is_text(values.type):
            return self.from_plain(matching(text, PLAIN))
        if not pc.ascii_is_decimal(text).false_count and (pc.max(pc.binary_length(text)).as_py() or 0) < 19:
            return text.cast(self.arrow_type)

        mark = self.settings.decimal_mark or spelling.decimal_mark
        is_plain = matching(text, PLAIN).null_count == text.null_count
        has_fractions = not pa.types.is_integer(self.arrow_type)
        if is_plain and (mark == "." or (not mark and spelling.plain_is_point and has_fractions)):
            return self.from_plain(text)

        read = {mark: self.from_plain(plain) for mark, plain in by_mark(text).items()}
        if not mark and is_plain and spelling.plain_is_point and read["."].null_count <= read[","].null_count:
            mark = "."
        return read[mark] if mark else settle(text, read, map(by_mark, spelling.columns_of(Number)), "decimal_mark")

    def readings(self, text: pa.Array) -> dict[str, pa.Array]:
        with_marks = only(text, matching(text, r"\d*").is_null())
        return {mark: self.from_plain(plain) for mark, plain in by_mark(with_marks).items()}


class Integer(Number):
    name = "integer"
    arrow_type = pa.int64()

    @staticmethod
    def from_plain(numbers: pa.Array) -> pa.Array:
        digits = matching(without_exponent(numbers), r"-?0*\d{1,19}(?:\.0*)?")
        wide = pc.replace_substring_regex(digits, r"^(-?)0*(\d+).*", r"\1\2").cast(pa.decimal128(20, 0))
        return only(wide, pc.less(pc.abs(wide), pa.scalar(2**63, wide.type))).cast(pa.int64())


class Decimal(Number):
    name = "decimal"
    arrow_type = pa.decimal128(38, 0)

    @staticmethod
    def from_plain(numbers: pa.Array) -> pa.Array:
        """With as many places as the longest fraction, so that nothing is rounded."""
        numbers = matching(without_exponent(numbers), r"-?\d{0,38}(?:\.\d{0,38})?")
        length = pc.binary_length(numbers)
        point = pc.find_substring(numbers, ".")
        point = pc.if_else(pc.less(point, 0), length, point)
        places = max((pc.max(pc.subtract(length, point)).as_py() or 0) - 1, 0)
        return numbers.cast(decimal_type(pc.max(point).as_py() or 0, places))


class Float(Number):
    name = "float"
    arrow_type = pa.float64()
    is_exact = False

    @staticmethod
    def from_plain(numbers: pa.Array) -> pa.Array:
        floats = numbers.cast(pa.float64())
        return only(floats, pc.is_finite(floats))


def by_mark(text: pa.Array) -> dict[str, pa.Array]:
    """For each decimal mark, the values in plain form, and null where they cannot be read with it."""
    text = text if is_ascii(text) else pc.utf8_normalize(text, "NFKC")
    for pattern, replacement in (
        (rf"^([-+(\x{{2212}}]?){CURRENCY}{_SPACE}*|{_SPACE}*{CURRENCY}(\)?)$", r"\1\2"),
        (r"^\((.*)\)$|^(.*\d)-$|^\x{2212}(.*)$", r"-\1\2\3"),
        (r"^\+([\d.,])", r"\1"),
    ):
        text = pc.replace_substring_regex(text, pattern, replacement)
    return {".": _read(text, ".", ","), ",": _read(text, ",", ".")}


def _read(text: pa.Array, mark: str, other: str) -> pa.Array:
    gap = rf"(?:[{other}'\x{{2019}}]|{_SPACE})"
    grouped = (
        rf"[1-9]\d{{0,2}}(?:{gap}\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}}"
        if mark == "."
        else rf"[1-9]\d{{0,2}}(?:{gap}\d{{3}})+"
    )
    text = matching(text, rf"-?(?:(?:{grouped}|\d+)(?:[{mark}]\d*)?|[{mark}]\d+){_EXPONENT}")
    return pc.replace_substring(pc.replace_substring_regex(text, gap, ""), mark, ".")
