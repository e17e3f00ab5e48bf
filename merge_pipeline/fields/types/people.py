"""People's names, whole or in two fields.

Robert Birch    BIRCH, Bob       close: a nickname, and another order
Robert Birch    R. Birch         close: an initial
Robert Birch    Robert Holm      differ, but may be one person who has married
Robert Birch    Nicola Birch     plainly different: their given names have nothing in common
Omar Said Jr    Omar Said Sr     two people, whatever else agrees
"""

import numpy as np
import pyarrow as pa

from merge_pipeline.columns.arrays import Floats, Ints, Mask
from merge_pipeline.columns.text import as_text, rewrite
from merge_pipeline.fields import names
from merge_pipeline.fields.base import FieldType
from merge_pipeline.fields.comparing import CLOSE, Values, each_pair
from merge_pipeline.fields.normalize import bare_words
from merge_pipeline.fields.words import contradict

_SIMILARITY_OF_A_FIT = 0.9  # in a tier with a threshold


def _as_sounds(values: Values) -> pa.Array:
    return rewrite(values.spellings, names.sound_of)


class Name(FieldType):
    is_free_text = True
    respellings = (_as_sounds,)

    def key_form(self, text: pa.Array, composed: bool) -> pa.Array:
        return rewrite(bare_words(text), lambda name: " ".join(sorted(name.split())) or None)

    def compared(self, written: pa.Array, keys: pa.Array) -> pa.Array:
        return names.spelled(written)

    def similarity(self, values: Values, ours: Ints, theirs: Ints, measure: str) -> Floats:
        spelled_alike = values.spelled_alike(ours, theirs, measure)
        similarity = np.maximum(spelled_alike, _SIMILARITY_OF_A_FIT * self._fit(values, ours, theirs))
        return similarity * ~self.rule_out(values, ours, theirs)

    def levels(self, values: Values, ours: Ints, theirs: Ints) -> Ints:
        by_sound = values.respelled(_as_sounds)
        levels = np.maximum(values.levels_of_words(ours, theirs), by_sound.levels_of_words(ours, theirs))
        # Bill and William have no letter in common, but two whole names that fit share most of one word.
        asked = np.flatnonzero((levels < CLOSE) & ((levels > 0) | (not values.has_several_words)))
        levels[asked[self._fit(values, ours[asked], theirs[asked])]] = CLOSE
        return levels

    def rule_out(self, values: Values, ours: Ints, theirs: Ints) -> Mask:
        """A Jr is no Sr, and a Mr no Mrs."""
        marks = values.derived(_generations_and_sexes)
        return ((marks[ours] != marks[theirs]) & (marks[ours] > 0) & (marks[theirs] > 0)).any(axis=1)

    def fits(self, ours: list[str], theirs: list[str]) -> bool:
        """Whether two names that are spelled differently may be one."""
        return names.fit(ours, theirs)

    def _fit(self, values: Values, ours: Ints, theirs: Ints) -> Mask:
        return each_pair(self.fits, values.words, ours, theirs)


class GivenName(Name):
    name = "given_name"
    commonness = 1e-3
    change_rate = 0.25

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
    change_rate = 0.25

    def fits(self, ours: list[str], theirs: list[str]) -> bool:
        return min(len(ours), len(theirs)) > 1 and names.fit(ours, theirs)

    def agree(self, values: Values, ours: Ints, theirs: Ints) -> Mask:
        sounds = values.respelled(_as_sounds).words
        return self._fit(values, ours, theirs) | ~each_pair(contradict, sounds, ours, theirs)


def _generations_and_sexes(values: Values) -> Ints:
    generations = np.array(list(map(names.generation, values.words)), np.int8)
    return np.stack([generations, names.sexes(as_text(values.values))], axis=1)
