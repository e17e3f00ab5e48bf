"""Places: their names, addresses, localities and coordinates.

12 North Main Street Apt 3    12 N. Main St #3    the same key
12 N Main St #3               12 N Main St #4     differ: another flat
Armonk                        Armonk, New York    nearly equal
"""

import dataclasses
import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns.arrays import Floats, Ints, Mask, only
from merge_pipeline.fields.base import FieldType
from merge_pipeline.fields.comparing import ALIKE, Values, each_pair, edit_similarity
from merge_pipeline.fields.normalize import bare_words, in_latin, replace_words
from merge_pipeline.fields.spelling import Spelling
from merge_pipeline.fields.types.numbers import Float

_STREET_WORDS = {
    "STREET|STR|STRASSE": "ST",
    "AVENUE|AV": "AVE",
    "ROAD": "RD",
    "LANE": "LN",
    "DRIVE": "DR",
    "BOULEVARD": "BLVD",
    "COURT": "CT",
    "PLACE": "PL",
    "SQUARE": "SQ",
    "TERRACE": "TER",
    "CIRCLE": "CIR",
    "CRESCENT": "CRES",
    "PARKWAY": "PKWY",
    "HIGHWAY": "HWY",
    "TRAIL": "TRL",
    "WY": "WAY",
    "SAINT": "ST",
    "MOUNT": "MT",
    "NORTH": "N",
    "SOUTH": "S",
    "EAST": "E",
    "WEST": "W",
    "NORTHEAST": "NE",
    "NORTHWEST": "NW",
    "SOUTHEAST": "SE",
    "SOUTHWEST": "SW",
    "P O": "PO",
    "BUILDING": "BLDG",
    "FLOOR": "FL",
    "APARTMENT|APT|FLAT|UNIT|SUITE|STE": "",
}
_EARTH_KM = 6371.0
# Where each level of two points after the first begins, in kilometres.
_BY_DISTANCE = np.array([300, 100, 30, 10, 3, 1])


class Locality(FieldType):
    """A city, a postcode or a region."""

    name = "locality"
    is_free_text = True
    is_whereabouts = True
    change_rate = 1.0

    def key_form(self, text: pa.Array, composed: bool) -> pa.Array:
        return only(words := bare_words(text), pc.not_equal(words, ""))

    def levels(self, values: Values, ours: Ints, theirs: Ints) -> Ints:
        return values.levels_of_words(ours, theirs)


class PlaceName(Locality):
    name = "place_name"
    is_whereabouts = False
    change_rate = FieldType.change_rate

    def compared(self, written: pa.Array, keys: pa.Array) -> pa.Array:
        head = bare_words(pc.replace_substring_regex(written, r"[,(\[].*", ""))
        return in_latin(pc.if_else(pc.equal(head, ""), keys, head))

    def similarity(self, values: Values, ours: Ints, theirs: Ints, measure: str) -> Floats:
        of_heads = edit_similarity(values.strings[ours], values.strings[theirs], measure)
        return np.maximum(values.spelled_alike(ours, theirs, measure), 0.95 * of_heads)

    def levels(self, values: Values, ours: Ints, theirs: Ints) -> Ints:
        whole = values.cached("whole", lambda: dataclasses.replace(values, spellings=in_latin(values.texts)))
        return np.maximum(values.levels_of_words(ours, theirs), whole.levels_of_words(ours, theirs))


class Address(Locality):
    name = "address"
    commonness = 1e-4

    def key_form(self, text: pa.Array, composed: bool) -> pa.Array:
        return only(words := replace_words(bare_words(text), _STREET_WORDS), pc.not_equal(words, ""))

    def similarity(self, values: Values, ours: Ints, theirs: Ints, measure: str) -> Floats:
        return values.spelled_alike(ours, theirs, measure) * np.where(self._other_door(values, ours, theirs), 0.5, 1)

    def levels(self, values: Values, ours: Ints, theirs: Ints) -> Ints:
        levels = values.levels_of_words(ours, theirs)
        asked = np.flatnonzero(levels >= ALIKE - 1)
        levels[asked[self._other_door(values, ours[asked], theirs[asked])]] = ALIKE - 2
        return levels

    def _other_door(self, values: Values, ours: Ints, theirs: Ints) -> Mask:
        """Whether each has a number that the other lacks."""
        numbers = values.cached("numbers", lambda: [set(re.findall(r"\d+[A-Z]?\b", text)) for text in values.strings])
        return each_pair(lambda one, other: bool(one - other and other - one), numbers, ours, theirs, bool)


class Latitude(Float):
    """Beside a longitude, the two are compared as one `Point`."""

    name = "latitude"
    limit = 90

    def parse(self, values: pa.Array, spelling: Spelling) -> pa.Array:
        degrees = super().parse(values, spelling)
        return only(degrees, pc.less_equal(pc.abs(degrees), self.limit))


class Longitude(Latitude):
    name = "longitude"
    limit = 180


class Point(FieldType):
    """Its values are the texts of a latitude and a longitude, with a space between."""

    is_whereabouts = True

    def similarity(self, values: Values, ours: Ints, theirs: Ints, measure: str) -> Floats:
        """A half at 3 km."""
        return 3 / (3 + self._km(values, ours, theirs))

    def levels(self, values: Values, ours: Ints, theirs: Ints) -> Ints:
        return np.searchsorted(-_BY_DISTANCE, -self._km(values, ours, theirs), "right")

    def agree(self, values: Values, ours: Ints, theirs: Ints) -> Mask:
        return np.ones(len(ours), bool)

    def _km(self, values: Values, ours: Ints, theirs: Ints) -> Floats:
        def radians() -> Floats:
            return np.radians(pc.split_pattern(values.values, " ").flatten().cast(pa.float64()).to_numpy()).reshape(
                -1, 2
            )

        (lat, lon), (other_lat, other_lon) = (values.cached("radians", radians)[side].T for side in (ours, theirs))
        chord = (
            np.sin((lat - other_lat) / 2) ** 2 + np.cos(lat) * np.cos(other_lat) * np.sin((lon - other_lon) / 2) ** 2
        )
        return 2 * _EARTH_KM * np.arcsin(np.sqrt(np.minimum(chord, 1)))
