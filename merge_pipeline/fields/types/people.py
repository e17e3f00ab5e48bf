"""People's names, whole or in two fields.

Robert Birch    BIRCH, Bob       close: a nickname, and another order
Robert Birch    R. Birch         close: an initial
Robert Birch    Robert Holm      differ, but may be one person who has married
Robert Birch    Nicola Birch     differ: relatives
Omar Said Jr    Omar Said Sr     two people, whatever else agrees
"""

from merge_pipeline.fields.normalize import in_latin
import dataclasses
import functools
import re
from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns.arrays import Floats, Ints, Mask
from merge_pipeline.columns.text import rewrite
from merge_pipeline.fields.base import FieldType
from merge_pipeline.fields.comparing import CLOSE, Values, each_pair
from merge_pipeline.fields.normalize import bare_words
from merge_pipeline.fields.words import are_alike, contradict

_GENERATIONS = {"JR": 2, "JUNIOR": 2, "II": 2, "SR": 1, "SENIOR": 1, "III": 3, "IV": 4}
# Spellings that sound alike, above all in names that come from another script.
_SOUNDS = {
    "PH": "F",
    "KH": "H",
    "SCH|SZ": "SH",
    "CK|Q": "K",
    "X": "KS",
    "W": "V",
    "OO|OU": "U",
    "DZH|[JY]": "I",
    "C([^H]|$)": r"K\1",
    "Z": "S",
}


class Name(FieldType):
    is_free_text = True

    def key_form(self, text: pa.Array, composed: bool) -> pa.Array:
        return rewrite(bare_words(text), lambda name: " ".join(sorted(name.split())) or None)

    def compared(self, written: pa.Array, keys: pa.Array) -> pa.Array:
        return in_latin(bare_words(written))

    def similarity(self, values: Values, ours: Ints, theirs: Ints, measure: str) -> Floats:
        spelled_alike = values.spelled_alike(ours, theirs, measure)
        similarity = np.maximum(spelled_alike, 0.9 * self._fit(values, ours, theirs))
        return similarity * ~self.rule_out(values, ours, theirs)

    def levels(self, values: Values, ours: Ints, theirs: Ints) -> Ints:
        by_sound = values.cached("sounds", lambda: dataclasses.replace(values, spellings=_as_sounds(values.spellings)))
        levels = np.maximum(values.levels_of_words(ours, theirs), by_sound.levels_of_words(ours, theirs))
        asked = np.flatnonzero((levels < CLOSE) & ((levels > 0) | (not values.has_several_words)))
        levels[asked[self._fit(values, ours[asked], theirs[asked])]] = CLOSE
        return levels

    def rule_out(self, values: Values, ours: Ints, theirs: Ints) -> Mask:
        generation = values.cached("generations", lambda: np.array(list(map(_generation, values.words)), np.int8))
        return (generation[ours] != generation[theirs]) & (generation[ours] > 0) & (generation[theirs] > 0)

    def _fit(self, values: Values, ours: Ints, theirs: Ints) -> Mask:
        return each_pair(self.fits, values.words, ours, theirs, bool)

    def fits(self, ours: list[str], theirs: list[str]) -> bool:
        """Whether each word of the shorter name may be a word of the other."""
        shorter, longer = sorted((ours, theirs), key=len)
        return bool(shorter) and _words_in_common(shorter, longer) == len(shorter)


class GivenName(Name):
    name = "given_name"
    commonness = 1e-3
    change_rate = 0.15

    def agree(self, values: Values, ours: Ints, theirs: Ints) -> Mask:
        return np.ones(len(ours), bool)


class FamilyName(Name):
    name = "family_name"
    commonness = 1e-4

    def fits(self, ours: list[str], theirs: list[str]) -> bool:
        """As a double name and its half do."""
        return set(ours) <= set(theirs) or set(theirs) <= set(ours)


class PersonName(Name):
    name = "person_name"
    commonness = 1e-4
    change_rate = 0.15

    def fits(self, ours: list[str], theirs: list[str]) -> bool:
        return min(len(ours), len(theirs)) > 1 and super().fits(ours, theirs)

    def agree(self, values: Values, ours: Ints, theirs: Ints) -> Mask:
        by_sound = values.cached("sounds", lambda: dataclasses.replace(values, spellings=_as_sounds(values.spellings)))
        return self._fit(values, ours, theirs) | ~each_pair(contradict, by_sound.words, ours, theirs, bool)


def may_be_one_name(one: str, other: str) -> bool:
    """For two words: whether one is an initial, a short form, a nickname or a typo of the other."""
    return one == other or other in _nicknames(one) or are_alike(one, other)


def _words_in_common(shorter: list[str], longer: list[str]) -> int:
    left = list(longer)
    for word in sorted(shorter, key=len, reverse=True):
        if found := word if word in left else next((other for other in left if may_be_one_name(word, other)), None):
            left.remove(found)
    return len(longer) - len(left)


def _generation(words: list[str]) -> int:
    return max((_GENERATIONS.get(word, 0) for word in words), default=0)


def _as_sounds(names: pa.Array) -> pa.Array:
    for letters, sound in _SOUNDS.items():
        names = pc.replace_substring_regex(names, letters, sound)
    return rewrite(names, functools.partial(re.sub, r"(\w)\1", r"\1"))


@functools.cache
def _nickname_table() -> dict[str, set[str]]:
    from nicknames import NickNamer

    table: dict[str, set[str]] = {}
    for name, nicknames in NickNamer().nickname_lookup.items():
        for nickname in nicknames:
            table.setdefault(name.upper(), set()).add(nickname.upper())
            table.setdefault(nickname.upper(), set()).add(name.upper())
    return table


def _nicknames(name: str) -> Collection[str]:
    return _nickname_table().get(name, ())
