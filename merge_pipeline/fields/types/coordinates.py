"""Latitudes and longitudes, in degrees. A similarity tier that has both compares them as one point."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns.arrays import Floats, Ints, Mask, only
from merge_pipeline.fields.base import FieldType
from merge_pipeline.fields.comparing import Values
from merge_pipeline.fields.spelling import Spelling
from merge_pipeline.fields.types.numbers import Float

_EARTH_KM = 6371.0
_BY_DISTANCE = np.array([300, 100, 30, 10, 3, 1])  # km. Where each level after the first begins
_HALF_ALIKE_KM = 3  # in a tier with a threshold


class Latitude(Float):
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
        return _HALF_ALIKE_KM / (_HALF_ALIKE_KM + _km(values, ours, theirs))

    def levels(self, values: Values, ours: Ints, theirs: Ints) -> Ints:
        return np.searchsorted(-_BY_DISTANCE, -_km(values, ours, theirs), "right")

    def agree(self, values: Values, ours: Ints, theirs: Ints) -> Mask:
        return np.ones(len(ours), bool)


def _km(values: Values, ours: Ints, theirs: Ints) -> Floats:
    return distance_km(values.derived(_radians)[ours], values.derived(_radians)[theirs])


def distance_km(ours: Floats, theirs: Floats) -> Floats:
    """Between pairs of points, each a latitude and a longitude in radians, by the haversine formula."""
    lat, lon = ours.T
    other_lat, other_lon = theirs.T
    north = np.sin((lat - other_lat) / 2) ** 2
    east = np.cos(lat) * np.cos(other_lat) * np.sin((lon - other_lon) / 2) ** 2
    return 2 * _EARTH_KM * np.arcsin(np.sqrt(np.minimum(north + east, 1)))


def _radians(values: Values) -> Floats:
    degrees = pc.split_pattern(values.values, " ").flatten().cast(pa.float64())
    return np.radians(degrees.to_numpy()).reshape(-1, 2)
