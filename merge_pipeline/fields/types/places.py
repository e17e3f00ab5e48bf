"""Places: their names, addresses and localities.

12 North Main Street Apt 3    12 N. Main St #3    the same key
12 N Main St #3               12 N Main St #4     differ: another flat
Armonk                        Armonk, New York    nearly equal
"""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from rapidfuzz.distance import LCSseq

from merge_pipeline.columns.arrays import Floats, Ints, Mask, only
from merge_pipeline.fields.base import FieldType
from merge_pipeline.fields.comparing import LEVELS, Values, each_pair, edit_similarity
from merge_pipeline.fields.normalize import Abbreviations, bare_words, in_latin

STREETS = {
    "ST": ["STREET", "STR", "STRASSE", "SAINT"],
    "AVE": ["AVENUE", "AV"],
    "RD": ["ROAD"],
    "LN": ["LANE"],
    "DR": ["DRIVE"],
    "BLVD": ["BOULEVARD"],
    "CT": ["COURT"],
    "PL": ["PLACE"],
    "SQ": ["SQUARE"],
    "TER": ["TERRACE"],
    "CIR": ["CIRCLE"],
    "CRES": ["CRESCENT"],
    "PKWY": ["PARKWAY"],
    "HWY": ["HIGHWAY"],
    "TRL": ["TRAIL"],
    "WAY": ["WY"],
}
_FLAT = ["APARTMENT", "APT", "FLAT", "UNIT", "SUITE", "STE"]
_ADDRESS_WORDS = Abbreviations(
    **STREETS,
    N=["NORTH"],
    S=["SOUTH"],
    E=["EAST"],
    W=["WEST"],
    NE=["NORTHEAST", "N E"],
    NW=["NORTHWEST", "N W"],
    SE=["SOUTHEAST", "S E"],
    SW=["SOUTHWEST", "S W"],
    MT=["MOUNT"],
    PO=["P O", "POST OFFICE"],
    BLDG=["BUILDING"],
    FL=["FLOOR"],
    **{"": _FLAT},  # as good as a #
)
_DOOR = re.compile(r"\d+[A-Z]?\b|\b[A-Z]\b")
_ANOTHER_DOOR = LEVELS.index("distant")
# In a tier with a threshold:
_SIMILARITY_OF_ANOTHER_DOOR = 0.5
_SIMILARITY_WITHOUT_THE_REGION = 0.95


def _whole_names(values: Values) -> pa.Array:
    return in_latin(values.texts)


class Locality(FieldType):
    """A city, a postcode or a region."""

    name = "locality"
    is_free_text = True
    is_whereabouts = True
    change_rate = 1.0

    def key_form(self, text: pa.Array, composed: bool) -> pa.Array:
        words = bare_words(text)
        # A postcode is written with its space and without.
        words = pc.if_else(pc.match_substring_regex(words, r"\d"), pc.replace_substring(words, " ", ""), words)
        return only(words, pc.not_equal(words, ""))

    def levels(self, values: Values, ours: Ints, theirs: Ints) -> Ints:
        return values.levels_of_words(ours, theirs)


class PlaceName(FieldType):
    name = "place_name"
    respellings = (_whole_names,)
    is_free_text = True

    def key_form(self, text: pa.Array, composed: bool) -> pa.Array:
        words = bare_words(text)
        return only(words, pc.not_equal(words, ""))

    def compared(self, written: pa.Array, keys: pa.Array) -> pa.Array:
        head = bare_words(pc.replace_substring_regex(written, r"[,(\[].*", ""))
        return in_latin(pc.if_else(pc.equal(head, ""), keys, head))

    def similarity(self, values: Values, ours: Ints, theirs: Ints, measure: str) -> Floats:
        of_heads = edit_similarity(values.strings[ours], values.strings[theirs], measure)
        return np.maximum(values.spelled_alike(ours, theirs, measure), _SIMILARITY_WITHOUT_THE_REGION * of_heads)

    def levels(self, values: Values, ours: Ints, theirs: Ints) -> Ints:
        whole = values.respelled(_whole_names)
        return np.maximum(values.levels_of_words(ours, theirs), whole.levels_of_words(ours, theirs))


class Address(Locality):
    name = "address"
    commonness = 1e-4

    def key_form(self, text: pa.Array, composed: bool) -> pa.Array:
        words = pc.replace_substring_regex(bare_words(text), rf"^(?:{'|'.join(_FLAT)}) (\w+) (.+)", r"\2 \1")
        # German joins the word for a street to its name.
        return _ADDRESS_WORDS.shorten(pc.replace_substring_regex(words, r"STR(ASSE)?\b", " STR"))

    def similarity(self, values: Values, ours: Ints, theirs: Ints, measure: str) -> Floats:
        spelled_alike = values.spelled_alike(ours, theirs, measure)
        return spelled_alike * np.where(_are_other_doors(values, ours, theirs), _SIMILARITY_OF_ANOTHER_DOOR, 1)

    def levels(self, values: Values, ours: Ints, theirs: Ints) -> Ints:
        levels = values.levels_of_words(ours, theirs)
        asked = np.flatnonzero(levels > _ANOTHER_DOOR)
        levels[asked[_are_other_doors(values, ours[asked], theirs[asked])]] = _ANOTHER_DOOR
        return levels


def _are_other_doors(values: Values, ours: Ints, theirs: Ints) -> Mask:
    """Whether each address has a number or a letter that the other lacks, or two have changed places."""

    def differ(one: list[str], other: list[str]) -> bool:
        return LCSseq.similarity(one, other) < min(len(one), len(other))

    return each_pair(differ, values.derived(_doors), ours, theirs)


def _doors(values: Values) -> list[list[str]]:
    return [_DOOR.findall(text) for text in values.strings]
