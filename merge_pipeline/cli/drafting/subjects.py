"""Which columns hold people's names, companies, addresses and places. Their values show most of it.

    LUKE    MARTINEZ    538 Jackson Dr    Colby    11440
    KYLIE   CHANDLER    73 Ridge Avenue   Garth    12320

Many values of the first column are known given names, and the third has numbers and words for a street. A family name
or a town could be any word, so those are known by what they stand beside, or by their header.
"""

import itertools
import re
from collections.abc import Callable, Sequence

import numpy as np

from merge_pipeline.cli.drafting.profile import Column
from merge_pipeline.fields import names
from merge_pipeline.fields.normalize import bare_words
from merge_pipeline.fields.types.companies import LEGAL_FORMS
from merge_pipeline.fields.types.places import STREETS

NAMES = ("person_name", "given_name", "company_name", "place_name")
_HEADERS = {
    "given_name": r"(first|given|fore|christian)_?names?|vorname|prenom",
    "family_name": r"(last|family|sur)_?name|nachname",
    "person_name": r"(full|contact|person)_?name",
    "company_name": r"(company|organi[sz]ation|employer|business|firm)(_?name)?",
    "address": r"(street_?)?addr(ess)?(_?line)?(_?1)?|street|stra(ss|ß)?e",
    "locality": r"city|town|ort|stadt|suburb|zip(_?code)?|post(al)?_?code|plz|state|province|county|region",
    "latitude": r"lat(itude)?(_deg)?",
    "longitude": r"(lon|lng|long|longitude)(_deg)?",
}
_BY_HEADER_ALONE = ("given_name", "family_name", "locality")  # Mary Ann and Austin would pass for other things
_LOOKED_AT = 500  # values
_KNOWN_SHARE = 0.3  # of a column's values. Our lists of names, legal forms and streets are far from complete
_MOSTLY = 0.8
_ONE_NAME = r"^\pL[\pL'.-]*( \pL[\pL'.-]*)?$"
_WORDS = r"^[\pL\pM][\pL\pM ,.'()-]*$"
_ADDRESS = r"(?i)^\d+\pL? \pL+ \pL|(stra(ss|ß)e|str\.|weg|platz|gasse|allee|ring|straat|laan|gatan?|vej) \d"
_POSTCODE = r"^(\d{4,6}(-\d{3,4})?|[A-Z]\w{1,3} ?\d[A-Z]\w|\d{4} ?[A-Z]{2})$"
_STREET_WORDS = {
    *STREETS,
    *(word for words in STREETS.values() for word in words),
    "RUE",
    "VIA",
    "CALLE",
    "APT",
    "SUITE",
}


def recognise(columns: Sequence[Column]) -> None:
    """Gives each column of a feed its subject, if it has one."""
    filled = [column for column in columns if len(column.values)]
    for column in filled:
        column.subject = _by_values(column) or _by_header(column)
    _find_coordinates(filled)
    for kind in ("given_name", "latitude", "longitude"):  # a middle name looks like a given one
        alike = sorted((one for one in filled if one.subject == kind), key=lambda one: _by_header(one) != kind)
        for column in alike[1:]:
            column.subject = None
    _find_family_name(filled)
    _find_localities(filled)
    _find_place_name(filled)


def _by_values(column: Column) -> str | None:
    if column.is_email or column.is_phone:
        return "email" if column.is_email else "phone"
    if column.reading[0] or column.share_like(r"\pL") < _MOSTLY or _by_header(column) in _BY_HEADER_ALONE:
        return None
    sample = column.sample[:: max(len(column.sample) // _LOOKED_AT, 1)]
    values = [text.split() for text in names.spelled(sample).to_pylist() if text]
    forms = [text.split() for text in LEGAL_FORMS.shorten(bare_words(sample)).to_pylist() if text]

    def many(test: Callable[[list[str]], object], of: list[list[str]] = values) -> bool:
        """Of the distinct values too, or a few makes of car would pass for given names."""
        distinct = set(map(tuple, of))
        shares = (sum(bool(test(list(words))) for words in some) / max(len(some), 1) for some in (of, distinct))
        return min(shares) >= _KNOWN_SHARE

    if column.share_like(r"\d") >= _MOSTLY and many(lambda words: len(words) > 1 and _STREET_WORDS.intersection(words)):
        return "address"
    if column.share_like(_ADDRESS) >= _MOSTLY and column.distinctness > _KNOWN_SHARE:
        return "address"
    if many(lambda words: len(words) > 1 and words[-1] in LEGAL_FORMS.short, forms):
        return "company_name"
    if column.share_like(r"\d") > 1 - _MOSTLY or len(column.distinct_keys) < min(10, len(column.values) / 2):
        return None
    if many(lambda words: len(words) == 1 and names.is_a_known_given_name(words[0])):
        return "given_name"
    if many(lambda words: 2 <= len(words) <= 4 and any(map(names.is_a_known_given_name, words[:2]))):
        return None if _starts_like_towns(values) else "person_name"
    return None


def _starts_like_towns(values: list[list[str]]) -> bool:
    return (
        sum(words[0] in ("NORTH", "SOUTH", "EAST", "WEST", "NEW", "PORT", "LAKE") for words in values) > len(values) / 5
    )


def _by_header(column: Column) -> str | None:
    field = f"{column.field}_name" if column.field in ("first", "given", "last") else column.field
    kind = next((kind for kind, header in _HEADERS.items() if re.fullmatch(rf"(\w+_)?({header})", field)), None)
    if kind in ("latitude", "longitude"):
        return kind if _are_degrees(column, 90 if kind == "latitude" else 180) else None
    return kind if kind == "locality" or column.share_like(r"\pL") >= _MOSTLY else None


def _are_degrees(column: Column, limit: int) -> bool:
    amounts = column.amounts(np.flatnonzero(column.cells.is_valid())[:_LOOKED_AT])
    return bool(np.mean(np.abs(amounts) <= limit) > 0.99)


def _find_coordinates(columns: list[Column]) -> None:
    """Two columns side by side, with more decimals than money has."""
    if any(column.subject == "latitude" for column in columns):
        return
    for lat, lon in itertools.pairwise(columns):
        have_decimals = all(not one.subject and one.share_like(r"\.\d{3}") >= 0.5 for one in (lat, lon))
        if have_decimals and _are_degrees(lat, 90) and _are_degrees(lon, 180) and not _are_degrees(lon, 1):
            lat.subject, lon.subject = "latitude", "longitude"
            return


def _find_family_name(columns: list[Column]) -> None:
    """It is the column beside the given name, or beside a middle name, that has the most names that we do not know."""
    subjects = [column.subject for column in columns]
    if "given_name" in subjects and "family_name" not in subjects:
        given = subjects.index("given_name")
        beside = [*columns[given + 1 : given + 3], *columns[max(given - 1, 0) : given]]
        for column in (one for one in beside if not one.subject and one.share_like(_ONE_NAME) >= _MOSTLY):
            if len(column.distinct_keys) >= len(columns[given].distinct_keys) / 2 and not _by_values(column):
                column.subject = "family_name"
                return


def _find_localities(columns: list[Column]) -> None:
    """The towns and postcodes that follow an address."""
    for before, column in itertools.pairwise(columns):
        if before.subject in ("address", "locality") and not column.subject and not column.is_named_as_key:
            is_town = column.share_like(_WORDS) >= _MOSTLY and column.distinctness < _MOSTLY
            is_after_a_postcode = before.subject == "locality" and before.share_like(_POSTCODE) >= _MOSTLY
            if column.share_like(_POSTCODE) >= _MOSTLY or (is_town and not is_after_a_postcode):
                column.subject = "locality"


def _find_place_name(columns: list[Column]) -> None:
    """Beside coordinates, the first column of words that differ from row to row."""
    subjects = {column.subject for column in columns}
    if "latitude" in subjects and subjects.isdisjoint(("person_name", "given_name", "address")):
        for column in columns:
            is_words = column.share_like(r"\p{Ll}{2}|\pL{5}") >= _MOSTLY and column.share_like(r"\d\d") < _KNOWN_SHARE
            if is_words and column.distinctness >= _KNOWN_SHARE and not column.is_named_as_key:
                column.subject = column.subject or "place_name"
                return
