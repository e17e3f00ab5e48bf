"""What we know of people's names: nicknames, titles, generations, and which word is the given name.

Two names are *plainly different* if their given names are no initial, nickname or typo of each other.

    Robert Birch    BIRCH Bob       no: a nickname
    Ida Berg        Ida Holm        no: she may have married
    Robert Birch    Birch           no: it does not say which Birch
    Robert Birch    Nicola Birch    yes
"""

import functools
import re
from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from nicknames import NickNamer
from rapidfuzz.distance import OSA

from merge_pipeline.columns import arrays, encoding, groups
from merge_pipeline.columns.arrays import Mask
from merge_pipeline.columns.text import as_text
from merge_pipeline.columns.widen import stack
from merge_pipeline.fields.comparing import each_pair
from merge_pipeline.fields.normalize import bare_words, in_latin
from merge_pipeline.fields.placeholders import is_placeholder
from merge_pipeline.fields.words import are_alike

_TITLE = r"(?i)^(?:(?:mrs?|ms|miss|mx|dr|prof|rev|herr|frau|mme)\.? +)+(\S)"
_GENERATIONS = {"SR": 1, "SENIOR": 1, "JR": 2, "JUNIOR": 2, "II": 2, "III": 3, "IV": 4}
# Spellings that sound alike, above all in names that come from another script.
_SOUNDS = {"PH": "F", "KH": "H", "SCH": "SH", "SZ": "SH", "CK": "K", "CH": "CH", "OO": "U", "OU": "U"}
_SOUNDS |= {"C": "K", "Q": "K", "X": "KS", "W": "V", "J": "I", "Y": "I", "Z": "S"}
_SPELLING = re.compile("|".join(_SOUNDS))
_DOUBLE_LETTER = re.compile(r"(\w)\1")
_ALIKE_ACROSS_SCRIPTS = 0.5  # a transcription keeps about half of a name's letters


def spelled(names: pa.Array) -> pa.Array:
    """In Latin capitals, without punctuation or a title."""
    return in_latin(bare_words(pc.replace_substring_regex(names, _TITLE, r"\1")))


def sound_of(name: str) -> str:
    return _DOUBLE_LETTER.sub(r"\1", _SPELLING.sub(lambda letters: _SOUNDS[letters[0]], name))


def generation(words: list[str]) -> int:
    """1 for Sr, 2 for Jr, and 0 for a name that does not say."""
    return max((_GENERATIONS.get(word, 0) for word in words), default=0)


def may_be_one_name(one: str, other: str) -> bool:
    """For two words: whether one is an initial, a short form, a nickname or a typo of the other."""
    return one == other or other in _nicknames().get(one, ()) or are_alike(one, other)


def fit(ours: list[str], theirs: list[str]) -> bool:
    """Whether each word of the shorter name may be a word of the other."""
    shorter, longer = sorted((ours, theirs), key=len)
    left = list(longer)
    for word in sorted(shorter, key=len, reverse=True):  # so that an initial does not take a whole word's partner
        found = word if word in left else next((other for other in left if may_be_one_name(word, other)), None)
        if not found:
            return False
        left.remove(found)
    return bool(shorter)


def is_a_known_given_name(word: str) -> bool:
    """The table has English names only."""
    return word in _nicknames()


def plainly_differ(ours: pa.Array, theirs: pa.Array) -> Mask:
    """For pairs of whole names, as they were written. An empty one differs from none."""
    both = stack([as_text(arrays.plain(ours)), as_text(arrays.plain(theirs))])
    codes = encoding.encode(both).reshape(2, -1)
    differ = (codes[0] != codes[1]) & (codes >= 0).all(axis=0)
    if differ.any():
        asked, first = groups.renumber(codes[:, differ].ravel())
        names = _parsed(both.filter(np.tile(differ, 2)).take(first))
        one, other = asked.reshape(2, -1)
        differ[differ] = each_pair(_WholeName.plainly_differs_from, names, one, other, bool)
    return differ


class _WholeName:
    def __init__(self, spelling: str, states_its_order: bool, is_transcribed: bool) -> None:
        words = spelling.split()
        self.generation = generation(words)
        self.words = [word for word in words if word not in _GENERATIONS]
        self.is_transcribed = is_transcribed
        self.given = self.words[0] if self.words else ""
        if not states_its_order and len(self.words) == 2 and not is_a_known_given_name(self.given):
            self.given = self.words[1] if is_a_known_given_name(self.words[1]) else self.given

    def plainly_differs_from(self, other: "_WholeName") -> bool:
        if not (self.words and other.words):
            return False
        if self.generation and other.generation and self.generation != other.generation:
            return True
        return not (self._may_have_the_given_name_of(other) or fit(self.words, other.words))

    def _may_have_the_given_name_of(self, other: "_WholeName") -> bool:
        ours, theirs = sound_of(self.given), sound_of(other.given)
        if self.is_transcribed != other.is_transcribed:
            likeness = (OSA.normalized_similarity(sound_of(a), sound_of(b)) for a in self.words for b in other.words)
            return sum(one >= _ALIKE_ACROSS_SCRIPTS for one in likeness) >= min(len(self.words), len(other.words), 2)
        return (
            may_be_one_name(self.given, other.given)
            or are_alike(ours, theirs)
            or not _full_names(self.given).isdisjoint(_full_names(other.given))
        )


def _parsed(written: pa.Array) -> list[_WholeName]:
    names = pc.replace_substring_regex(arrays.only(written, ~is_placeholder(written)).fill_null(""), _TITLE, r"\1")
    # A family name that comes first shows by a comma, by its capitals, or by its script.
    family_first = (
        r"^(?:([^,]+), *(\pL.*)|(\p{Lu}{3,}(?:[ -]\p{Lu}{2,})*) +(\p{Lu}\p{Ll}.*)|([\p{Han}\p{Hangul}]) ?(.+))$"
    )
    names = pc.replace_substring_regex(names, rf"(?i), *((?:{'|'.join(_GENERATIONS)})\.?)$", r" \1")
    states_its_order = pc.match_substring_regex(names, family_first)
    given_first = pc.replace_substring_regex(names, family_first, r"\2\4\6 \1\3\5")
    is_transcribed = pc.match_substring_regex(names, r"[^\P{L}\p{Latin}]")
    columns = (spelled(given_first), states_its_order, is_transcribed)
    return list(map(_WholeName, *(column.to_pylist() for column in columns)))


def _full_names(name: str) -> set[str]:
    """Those that it may be short for. Bob and Rob have Robert in common."""
    return _nicknamer().canonicals_of(name.lower())


@functools.cache
def _nicknames() -> dict[str, Collection[str]]:
    """Both ways, and in capitals."""
    namer = _nicknamer()
    names = {*namer.nickname_lookup, *namer.canonical_lookup}
    return {
        name.upper(): {one.upper() for one in namer.nicknames_of(name) | namer.canonicals_of(name)} for name in names
    }


@functools.cache
def _nicknamer() -> NickNamer:
    return NickNamer()
