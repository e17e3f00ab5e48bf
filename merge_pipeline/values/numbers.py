"""Numbers as people write them: thousands marks, decimal commas, currency signs, brackets for minus."""

import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns.arrays import only
from merge_pipeline.columns.text import is_ascii, matching, without_exponent
from merge_pipeline.columns.widen import decimal_type

# Any currency sign but the cent's, whose amounts are a hundredth of the others.
CURRENCY = r"(?:[A-Z]{0,2}[^\P{Sc}¢]|USD|EUR|GBP|CHF|JPY|CAD|AUD|CNY|INR|SEK|NOK|DKK|PLN|kr\.?|zł)"
_SPACE = r"[ \x{a0}\x{202f}\x{2009}]"
_EXPONENT = r"(?:[eE][+-]?\d{1,3})?"
PLAIN = rf"-?(?:\d+\.?\d*|\.\d+){_EXPONENT}"


def readings(text: pa.Array) -> dict[str, pa.Array]:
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


def to_integer(numbers: pa.Array) -> pa.Array:
    digits = matching(without_exponent(numbers), r"-?0*\d{1,19}(?:\.0*)?")
    wide = pc.replace_substring_regex(digits, r"^(-?)0*(\d+).*", r"\1\2").cast(pa.decimal128(20, 0))
    return only(wide, pc.less(pc.abs(wide), pa.scalar(2**63, wide.type))).cast(pa.int64())


def to_decimal(numbers: pa.Array) -> pa.Array:
    """With as many places as the longest fraction, so that nothing is rounded."""
    numbers = matching(without_exponent(numbers), r"-?\d{0,38}(?:\.\d{0,38})?")
    length = pc.binary_length(numbers)
    point = pc.find_substring(numbers, ".")
    point = pc.if_else(pc.less(point, 0), length, point)
    places = max((pc.max(pc.subtract(length, point)).as_py() or 0) - 1, 0)
    return numbers.cast(decimal_type(pc.max(point).as_py() or 0, places))


def to_float(numbers: pa.Array) -> pa.Array:
    floats = numbers.cast(pa.float64())
    return only(floats, pc.is_finite(floats))
