"""Forms of a value that are only compared. The golden record keeps what was written."""

import contextlib
import functools
import re
import unicodedata
from collections.abc import Callable, Collection

import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns.arrays import by_distinct, only
from merge_pipeline.columns.text import fold_case, is_ascii, rewrite, visible
from merge_pipeline.fields.placeholders import PLACEHOLDER

SHORTEST_PHONE = 4
_LABEL = re.compile(r"(?i)(?<![^\W\d])(?!(?:extension|extn?|x)[.:=\s]*\d)[^\W\d]+")
# Latin letters that are not another letter with a mark.
_SPELLED_OUT = {"æ": "ae", "œ": "oe", "ß": "ss", "þ": "th", "ŋ": "ng"} | dict(
    zip("ðɖĸəǝɛɔ\u0131", "ddqeeeoi", strict=True)
)
_VARIANTS = str.maketrans("\u0130\u0131\u06cc\u0649\u06a9\u0451\u0401", "Ii\u064a\u064a\u0643\u0435\u0415")


def normalize(text: pa.Array, steps: Collection[str], phone_region: str | None, has_own_placeholders: bool) -> pa.Array:
    """A value of which nothing but a placeholder is left is no key."""
    known: dict[str, Callable[[pa.Array], pa.Array]] = {
        "email": _email,
        "phone": functools.partial(_phone, region=phone_region),
        "accents": without_accents,
        "alphanumeric": lambda text: pc.replace_substring_regex(text, r"[^\pL\pN\pM]+", ""),
        "leading_zeros": lambda text: pc.replace_substring_regex(text, r"^0+(.)", r"\1"),
    }
    for name, step in known.items():
        if name in steps:
            text = step(text)
    return only(text, pc.invert(pc.match_substring_regex(text, "^$" if has_own_placeholders else f"^$|{PLACEHOLDER}")))


def _each_distinct(text: pa.Array, spell: Callable[[str], str]) -> pa.Array:
    return by_distinct(pc.dictionary_encode(text), lambda distinct: rewrite(distinct, spell))


def _email(text: pa.Array) -> pa.Array:
    """The mailbox: no display name and no +tag, and at Gmail no dots."""
    address = pc.utf8_lower(
        pc.replace_substring_regex(text, r"(?i)^.*<\s*(?:mailto:)?(\S+@\S+?)\s*>$|^mailto:(.*)", r"\1\2")
    )
    address = pc.replace_substring_regex(address, r"^([^+@]+)\+[^@]*@", r"\1@")
    at_gmail = pc.replace_substring_regex(pc.replace_substring(address, ".", ""), "@g(oogle)?mailcom$", "@gmail.com")
    return pc.if_else(pc.match_substring_regex(address, r"@g(oogle)?mail\.com$"), at_gmail, address)


def _phone(text: pa.Array, region: str | None) -> pa.Array:
    import phonenumbers

    def parsed(written: str) -> phonenumbers.PhoneNumber | None:
        with contextlib.suppress(phonenumbers.NumberParseException):
            return phonenumbers.parse(written, region)
        return None

    def international(written: str) -> str:
        if len(digits := phonenumbers.normalize_digits_only(written)) < SHORTEST_PHONE:
            return ""
        # Letters are dialled as digits, which is right for 1-800-FLOWERS and wrong for a label such as "cell".
        numbers = [number for text in (_LABEL.sub(" ", written), written) if (number := parsed(text))]
        if not numbers:
            return digits
        number = max(numbers, key=phonenumbers.is_valid_number)
        extension = f"x{number.extension}" if number.extension else ""
        return (
            phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.E164) + extension
            if number.national_number
            else ""
        )

    return _each_distinct(text, international)


def without_accents(text: pa.Array) -> pa.Array:
    """Latin letters only: spelling other scripts in ASCII would make different names equal."""
    if is_ascii(text):
        return text
    bare = pc.replace_substring_regex(pc.utf8_normalize(text, "NFKD"), r"(\p{Latin}|\p{Greek})\p{Mn}+", r"\1")
    return bare if is_ascii(bare) else _each_distinct(bare, lambda value: "".join(map(_plain_letter, value)))


@functools.cache
def _plain_letter(letter: str) -> str:
    """Unicode does not take ø or ł apart, but its names for them say which letters they are."""
    marked = re.fullmatch(r"LATIN \w+ LETTER (\w) WITH .*", unicodedata.name(letter, ""))
    plain = marked[1].lower() if marked else _SPELLED_OUT.get(letter.lower())
    return letter if not plain else plain.capitalize() if letter.isupper() else plain


def in_latin(text: pa.Array) -> pa.Array:
    """Other scripts by their sound, in capitals. Each Chinese or Japanese character becomes a word."""
    if is_ascii(text):
        return text
    from anyascii import anyascii

    def transcribed(value: str) -> str:
        # Cyrillic has no letter for the J of John, and writes it with two.
        return value if value.isascii() else anyascii(value).replace("'", "").upper().replace("DZH", "J")

    return visible(rewrite(pc.replace_substring_regex(text, r"(\p{Han})", r" \1 "), transcribed))


def without_variants(text: pa.Array) -> pa.Array:
    """One form for each letter that has several: full-width forms, the Turkish i, the Persian yeh, the Russian yo."""
    if is_ascii(text):
        return text
    return rewrite(text, lambda value: unicodedata.normalize("NFKC", value).translate(_VARIANTS))


def bare_words(text: pa.Array) -> pa.Array:
    """Without case, accents, punctuation or a letter's variants."""
    if not is_ascii(text):
        text = pc.utf8_normalize(without_accents(without_variants(text)), "NFD")
    text = pc.replace_substring_regex(fold_case(text), r"['\x{2019}\x{2bc}]", "")
    return pc.utf8_trim_whitespace(pc.replace_substring_regex(text, r"[^\pL\pN\pM]+", " "))


class Abbreviations:
    """Short forms, each with the words that it stands for."""

    def __init__(self, **long_forms: list[str]) -> None:
        self.short = list(long_forms)
        self._short_of = {long: short for short, some in long_forms.items() for long in some}
        self._long = re.compile(rf"\b(?:{'|'.join(sorted(self._short_of, key=len, reverse=True))})\b")

    def shorten(self, words: pa.Array) -> pa.Array:
        """From `bare_words`. A text of which nothing is left becomes null."""

        def shortened(text: str) -> str | None:
            return " ".join(self._long.sub(lambda long: self._short_of[long[0]], text).split()) or None

        return rewrite(words, shortened)
