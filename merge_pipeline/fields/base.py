"""What a type of field knows. Each method takes a whole column, and a type overrides only those that it must.

written    parse    key_form    display
" v1 "     "v1"     "V1"        "v1"        as text
"1,200"    1200     "1200"      "1200"      as an integer
"""

import functools
import unicodedata
from typing import ClassVar, Literal, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns.arrays import TEXT, Floats, Ints, Mask, is_number
from merge_pipeline.columns.text import as_text, fold_case, is_ascii, rewrite, texts
from merge_pipeline.fields.comparing import TYPOS, Respelling, Values, each_pair, level_of
from merge_pipeline.fields.normalize import in_latin
from merge_pipeline.fields.placeholders import is_placeholder
from merge_pipeline.fields.spelling import Spelling
from merge_pipeline.fields.words import may_be_the_same

TYPES: dict[str, type["FieldType"]] = {}  # by name
_TYPE_NAMES = {
    "float": pa.types.is_floating,
    "decimal": is_number,
    "boolean": pa.types.is_boolean,
    "date": pa.types.is_date,
    "timestamp": pa.types.is_timestamp,
}


class Settings(Protocol):
    """What a spec says of one field, as far as a type may need it. `spec.Field` is this."""

    case_sensitive: bool | None
    phone_region: str | None
    check_digit: bool
    date_format: str | None
    century_start: int | None
    decimal_mark: Literal[".", ","] | None


class FieldType:
    name: ClassVar[str]  # as a spec writes it
    arrow_type: ClassVar[pa.DataType] = TEXT
    is_permanent = False  # whether a value names one entity for life, unless the spec says otherwise
    is_free_text = False  # whether any value fits, and keeps its invisible characters
    is_numeric = False
    is_exact = True  # whether a key such as 1.23E+15 must have lost digits
    has_check_digit = False
    # For a tier that learns:
    is_whereabouts = False  # whether it says where to find the entity. All such fields are one piece of evidence
    commonness = 1.0  # at most, the chance that a stranger has a value that is rare in the file
    change_rate = 0.5  # the most duplicates that may differ on it, for each one that differs on nothing
    respellings: tuple[Respelling, ...] = ()  # those that its methods pass to `Values.respelled`

    def __init_subclass__(cls) -> None:
        # A user's own type goes by its module and class, so that it cannot take the place of one of ours.
        if "name" in vars(cls) and cls.__module__.startswith(f"{__package__}."):
            TYPES[cls.name] = cls

    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    @property
    def is_text(self) -> bool:
        return self.arrow_type == TEXT

    @property
    def has_own_key_form(self) -> bool:
        return type(self).key_form is not FieldType.key_form

    def parse(self, values: pa.Array, spelling: Spelling) -> pa.Array:
        """From trimmed text, or a typed source's own values. One that does not fit becomes null, and is rejected."""
        return self.tidy(as_text(values))

    def tidy(self, text: pa.Array) -> pa.Array:
        """Text in the type's usual form, whether it fits or not. A value that a person searches for gets this too."""
        return text

    def readings(self, text: pa.Array) -> dict[str, pa.Array]:
        """For a type that is written in several ways: each way's reading of the values that depend on it."""
        return {}

    def is_placeholder(self, values: pa.Array) -> Mask:
        """Whether each is what people type where they have no key. A spec's `placeholders` replace this."""
        return is_placeholder(values)

    def key_form(self, text: pa.Array, composed: bool) -> pa.Array:
        """The form in which keys are equal, or null for no key.

        `composed` asks that an accented letter stay one character, since edits will be counted.
        """
        if not is_ascii(text):
            text = pc.utf8_normalize(text, "NFD")
            text = rewrite(text, functools.partial(unicodedata.normalize, "NFC")) if composed else text
        return text if self.settings.case_sensitive else fold_case(text)

    def compared(self, written: pa.Array, keys: pa.Array) -> pa.Array:
        """The form in which a tier that learns looks for likeness, from the values as written or from their keys."""
        return in_latin(keys)

    def similarity(self, values: Values, ours: Ints, theirs: Ints, measure: str) -> Floats:
        """For pairs of different values, from 0 to 1. `measure` is how the tier wants spellings compared."""
        return values.spelled_alike(ours, theirs, measure)

    def levels(self, values: Values, ours: Ints, theirs: Ints) -> Ints:
        """The same in a few steps, for a tier that learns a weight for each. It is an index into LEVELS."""
        return level_of(self.similarity(values, ours, theirs, TYPOS))

    def agree(self, values: Values, ours: Ints, theirs: Ints) -> Mask:
        """For pairs of values that are alike, whether they may be the same. `Tripod T505` and `Tripod T305` are not."""
        return each_pair(may_be_the_same, values.strings, ours, theirs)

    def rule_out(self, values: Values, ours: Ints, theirs: Ints) -> Mask:
        """For pairs of different values, whether they show two entities, however well all other fields agree."""
        return np.zeros(len(ours), bool)

    def display(self, values: pa.Array | pa.ChunkedArray) -> list[str | None]:
        """As `explain`, the report and the console show them."""
        return texts(values)


class Amount(FieldType):
    """Numbers and times, which are alike when they are near."""

    def similarity(self, values: Values, ours: Ints, theirs: Ints, measure: str) -> Floats:
        return values.spelled_alike(ours, theirs, measure) if values.amounts is None else values.near(ours, theirs)

    def levels(self, values: Values, ours: Ints, theirs: Ints) -> Ints:
        if values.amounts is None:
            return values.levels_of_words(ours, theirs)
        levels = values.levels_of_amounts(ours, theirs)
        return np.maximum(levels, values.levels_of_words(ours, theirs)) if values.may_be_mistyped else levels

    def agree(self, values: Values, ours: Ints, theirs: Ints) -> Mask:
        """Two dates or two long numbers that are only near are two."""
        is_measured = values.amounts is not None and not values.may_be_mistyped
        return np.ones(len(ours), bool) if is_measured else super().agree(values, ours, theirs)


def type_name(kind: pa.DataType) -> str | None:
    """The type in which to read a value that is compared with a column of this kind. None for text."""
    return next((name for name, test in _TYPE_NAMES.items() if test(kind)), None)
