"""Forms of a value that are only compared. The golden record keeps what was written."""

import re
from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns.arrays import by_distinct, only
from merge_pipeline.columns.text import is_ascii, rewrite
from merge_pipeline.sources.values import PLACEHOLDER
from merge_pipeline.spec import Field

SHORTEST_PHONE = 4


def normalize(text: pa.Array, field: Field) -> pa.Array:
    """A value of which nothing but a placeholder is left is no key."""
    for name, step in _STEPS.items():
        if name in field.normalize:
            text = step(text, field)
    return only(
        text, pc.invert(pc.match_substring_regex(text, "^$" if field.placeholders is not None else f"^$|{PLACEHOLDER}"))
    )


def _each_distinct(text: pa.Array, spell: Callable[[str], str]) -> pa.Array:
    return by_distinct(pc.dictionary_encode(text), lambda distinct: rewrite(distinct, spell))


def _email(text: pa.Array, field: Field) -> pa.Array:
    """The mailbox: no display name and no +tag, and at Gmail no dots."""
    address = pc.utf8_lower(
        pc.replace_substring_regex(text, r"(?i)^.*<\s*(?:mailto:)?(\S+@\S+?)\s*>$|^mailto:(.*)", r"\1\2")
    )
    address = pc.replace_substring_regex(address, r"^([^+@]+)\+[^@]*@", r"\1@")
    at_gmail = pc.replace_substring_regex(pc.replace_substring(address, ".", ""), "@g(oogle)?mailcom$", "@gmail.com")
    return pc.if_else(pc.match_substring_regex(address, r"@g(oogle)?mail\.com$"), at_gmail, address)


def _phone(text: pa.Array, field: Field) -> pa.Array:
    import phonenumbers

    def international(written: str) -> str:
        if len(digits := phonenumbers.normalize_digits_only(written)) < SHORTEST_PHONE:
            return ""
        try:
            number = phonenumbers.parse(written, field.phone_region)
        except phonenumbers.NumberParseException:
            return digits
        extension = f"x{number.extension}" if number.extension else ""
        return (
            phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.E164) + extension
            if number.national_number
            else ""
        )

    return _each_distinct(text, international)


def _accents(text: pa.Array, field: Field) -> pa.Array:
    """Latin letters only: spelling other scripts in ASCII would make different names equal."""
    from anyascii import anyascii

    if is_ascii(text):
        return text
    bare = pc.replace_substring_regex(pc.utf8_normalize(text, "NFKD"), r"(\p{Latin}|\p{Greek})\p{Mn}+", r"\1")
    return (
        bare if is_ascii(bare) else _each_distinct(bare, lambda v: re.sub("[\xc0-\u024f]", lambda c: anyascii(c[0]), v))
    )


_STEPS: dict[str, Callable[[pa.Array, Field], pa.Array]] = {
    "email": _email,
    "phone": _phone,
    "accents": _accents,
    "alphanumeric": lambda text, field: pc.replace_substring_regex(text, r"[^\pL\pN\pM]+", ""),
    "leading_zeros": lambda text, field: pc.replace_substring_regex(text, r"^0+(.)", r"\1"),
}
