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
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from rapidfuzz.distance import OSA

from merge_pipeline.columns import arrays, encoding, groups
from merge_pipeline.columns.arrays import Ints, Mask
from merge_pipeline.columns.text import as_text, join, matching
from merge_pipeline.columns.widen import stack
from merge_pipeline.fields.comparing import each_pair
from merge_pipeline.fields.normalize import bare_words, in_latin, without_variants
from merge_pipeline.fields.placeholders import is_placeholder
from merge_pipeline.fields.words import are_alike, contradict

_TITLES = "mrs?|ms|miss|mx|dr|dra|prof|rev|sir|dame|herr|frau|ing|mag|mme|mlle|sra?|srta|lic|sig|dott|say[i\u0131]n"
_TITLE = rf"(?i)^(?:(?:{_TITLES})\.? +)+(\S)"
_SEXES = {1: r"(?i)^(mr|sir|herr|sr)\.? \S", 2: r"(?i)^(mrs|ms|miss|dame|frau|mme|mlle|sra|srta)\.? \S"}
_GENERATIONS = {"SR": 1, "SENIOR": 1, "JR": 2, "JUNIOR": 2, "II": 2, "III": 3, "IV": 4}
# Spellings that sound alike, above all in names that come from another script.
_SOUNDS = {"PH": "F", "KH": "H", "SCH": "SH", "SZ": "SH", "CK": "K", "CH": "CH", "OO": "U", "OU": "U"}
_SOUNDS |= {"C": "K", "Q": "K", "X": "KS", "W": "V", "J": "I", "Y": "I", "Z": "S"}
_SPELLING = re.compile("|".join(_SOUNDS))
_DOUBLE_LETTER = re.compile(r"(\w)\1")
_SHORTEST_NAME = 3  # letters. Fewer are initials
_ALIKE_ACROSS_SCRIPTS = 0.5  # a transcription keeps about half of a name's letters
_EAST_ASIAN = r"[\p{Han}\p{Hangul}\p{Hiragana}\p{Katakana}]"
# Each has the family name, and then the rest.
_FAMILY_NAME_FIRST = (
    r"([^,]+), *(\pL.*)",
    r"(\p{Lu}{3,}(?:[ -]\p{Lu}{2,})*) +(\p{Lu}\p{Ll}.*)",
    rf"({_EAST_ASIAN}+)\s+({_EAST_ASIAN}.*)",
    rf"({_EAST_ASIAN}{{2}})({_EAST_ASIAN}{{2,}})",
    rf"({_EAST_ASIAN})({_EAST_ASIAN}+)",
    r"(?i)(wang|li|zhang|liu|chen|yang|huang|zhao|wu|zhou|xu|nguyen|tran|pham|park|choi) +(\pL.*)",
    r"(?i)(kim|lee|le) +(\pL+[ -]\pL+)",
)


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
    if one == other or other in _nicknames().get(one, ()):
        return True
    return are_alike(one, other) and not are_two_names(one, other)


def are_two_names(one: str, other: str) -> bool:
    """Mark and Mary, Mario and Maria, or Paul and Paula differ as by a typo. Katherine and Katharine are one name."""
    shorter, longer = sorted((one, other), key=len)
    if len(shorter) < _SHORTEST_NAME:
        return False
    if longer.startswith(shorter):
        ending = longer.removeprefix(shorter)
        return is_a_known_given_name(shorter) and ending in ("A", "LE")
    if one[:-1] == other[:-1] and {one[-1], other[-1]} == {"A", "O"}:
        return True
    return is_a_known_given_name(one) and is_a_known_given_name(other) and _outline(one) != _outline(other)


def _outline(name: str) -> str:
    """Its consonants, and the vowels at its ends."""
    return re.sub(r"(?<=.)[AEIOU]+(?=[^AEIOU])", "", sound_of(name).removesuffix("H")).replace("V", "F")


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


def whole_name(whole: pa.Array, given: pa.Array, family: pa.Array) -> pa.Array:
    """One source may have a name in one field, and another in two."""
    whole, given, family = (as_text(arrays.plain(column)) for column in (whole, given, family))
    return pc.coalesce(whole, join(family, given, separator=", "), given)


def plainly_differ(ours: pa.Array, theirs: pa.Array) -> Mask:
    """For pairs of whole names, as they were written. An empty one differs from none."""
    both = stack([as_text(arrays.plain(ours)), as_text(arrays.plain(theirs))])
    codes = encoding.encode(both).reshape(2, -1)
    differ = (codes[0] != codes[1]) & (codes >= 0).all(axis=0)
    if differ.any():
        asked, first = groups.renumber(codes[:, differ].ravel())
        names = _parsed(both.filter(np.tile(differ, 2)).take(first))
        one, other = asked.reshape(2, -1)
        differ[differ] = each_pair(_WholeName.plainly_differs_from, names, one, other)
    return differ


@dataclass(frozen=True)
class _WholeName:
    words: list[str]  # in Latin letters, with the given name first
    given_characters: str  # for a name in Chinese, Japanese or Korean, where many sound alike
    is_transcribed: bool
    generation: int
    sex: int  # as far as a title says

    def plainly_differs_from(self, other: "_WholeName") -> bool:
        if not (self.words and other.words):
            return False
        if any(0 != a != b != 0 for a, b in ((self.generation, other.generation), (self.sex, other.sex))):
            return True
        if self.given_characters and other.given_characters:
            return self.given_characters != other.given_characters
        if self.is_transcribed != other.is_transcribed:
            return not self._sounds_like(other)
        return not (fit(self.words, other.words) or self._may_have_the_given_name_of(other))

    def _may_have_the_given_name_of(self, other: "_WholeName") -> bool:
        ours, theirs = self.words[0], other.words[0]
        if ours == theirs or theirs in _nicknames().get(ours, ()) or _full_names(ours) & _full_names(theirs):
            return True
        if self.words[1:] and other.words[1:] and contradict(self.words[1:], other.words[1:]):
            # Few people have both a new family name and a typo in their given name.
            is_alike = ours.startswith(theirs) or theirs.startswith(ours) or sound_of(ours) == sound_of(theirs)
            return is_alike and not are_two_names(ours, theirs)
        is_a_typo = OSA.distance(ours, theirs) == 1 and is_a_known_given_name(ours) != is_a_known_given_name(theirs)
        is_alike = is_a_typo or are_alike(ours, theirs) or are_alike(sound_of(ours), sound_of(theirs))
        return is_alike and not are_two_names(ours, theirs)

    def _sounds_like(self, other: "_WholeName") -> bool:
        if self.given_characters or other.given_characters:  # a character may be read in many ways
            return True
        likeness = (OSA.normalized_similarity(sound_of(a), sound_of(b)) for a in self.words for b in other.words)
        return sum(one >= _ALIKE_ACROSS_SCRIPTS for one in likeness) >= min(len(self.words), len(other.words), 2)


def sexes(names: pa.Array) -> Ints:
    """1 for a Mr, 2 for a Mrs, and 0 for a name that does not say."""
    return np.sum([sex * arrays.mask(pc.match_substring_regex(names, title)) for sex, title in _SEXES.items()], axis=0)


def _parsed(written: pa.Array) -> list[_WholeName]:
    written = without_variants(arrays.only(written, ~is_placeholder(written)).fill_null(""))
    names = pc.replace_substring_regex(written, _TITLE, r"\1")
    names = pc.replace_substring_regex(names, rf"(?i), *((?:{'|'.join(_GENERATIONS)})\.?)$", r" \1")
    given_first = pa.nulls(len(names), names.type)
    for form in _FAMILY_NAME_FIRST:
        given_first = pc.coalesce(given_first, pc.replace_substring_regex(matching(names, form), form, r"\2 \1"))
    states_its_order = given_first.is_valid().to_pylist()
    given_first = pc.coalesce(given_first, names)
    characters = pc.extract_regex(given_first, rf"^(?P<given>{_EAST_ASIAN}*)").field("given").to_pylist()
    is_transcribed = pc.match_substring_regex(names, r"[^\P{L}\p{Latin}]").to_pylist()

    def parsed(i: int, spelling: str, sex: int) -> _WholeName:
        words = [word for word in spelling.split() if word not in _GENERATIONS]
        if not states_its_order[i] and list(map(is_a_known_given_name, words)) == [False, True]:
            words.reverse()
        return _WholeName(words, characters[i], is_transcribed[i], generation(spelling.split()), sex)

    return list(map(parsed, range(len(names)), spelled(given_first).to_pylist(), sexes(written).tolist()))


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
def _nicknamer() -> Any:
    from nicknames import NickNamer

    return NickNamer()
