"""The pairs that the fields' types show to be two entities, however high they score. It needs no learning.

    given name    born    address
    Omar          1950    9 Quay Road
    Omar          1984    9 Quay Road     a father and his son: the dates differ
    Lina          1984    9 Quay Road     the son's twin: the given names differ

Relatives share a family name, an address, a phone and often an email. So those do not make up for another date or
another given name, and only a field of some other kind can, such as a passport's number.
"""

import numpy as np
import pyarrow as pa

from merge_pipeline.columns.arrays import Ints, Mask
from merge_pipeline.columns.taking import take
from merge_pipeline.fields.names import plainly_differ, whole_name
from merge_pipeline.fields.types.companies import CompanyName
from merge_pipeline.fields.types.contacts import Contact
from merge_pipeline.fields.types.dates import GENERATION_IN_DAYS, Date
from merge_pipeline.fields.types.people import FamilyName, GivenName, Name, PersonName
from merge_pipeline.fields.types.places import Address, Locality
from merge_pipeline.matching.similar.compared_field import AGREE, DIFFER
from merge_pipeline.matching.similar.rows import ENOUGH_ROWS, ComparedRows


def are_ruled_out(rows: ComparedRows, left: Ints, right: Ints, agreements: Ints) -> Mask:
    """`agreements` has a line for each field."""
    return (
        rows.are_ruled_out(left, right)
        | _are_relatives(rows, left, right, agreements)
        | (_share_only_a_name(rows, agreements) & (rows.day_count < ENOUGH_ROWS))
        | _are_neighbours(rows, agreements)
        | (_agree_on_too_little(rows, agreements) & ~rows.are_identical(left, right))
    )


def _are_relatives(rows: ComparedRows, left: Ints, right: Ints, agreements: Ints) -> Mask:
    if not rows.lines_of(GivenName, PersonName):
        return np.zeros(len(left), bool)
    dates_differ = (agreements[_birth_date(rows)] == DIFFER).any(axis=0)
    of_a_household = [field.kind.is_whereabouts or isinstance(field.kind, Contact) for field in rows.fields]
    are_their_own = [
        field.is_telling and not (is_shared or isinstance(field.kind, Name | Date))
        for field, is_shared in zip(rows.fields, of_a_household, strict=True)
    ]
    is_vouched_for = (agreements[are_their_own] == AGREE).any(axis=0)

    are_siblings = (agreements[of_a_household] == AGREE).any(axis=0) & ~is_vouched_for & ~dates_differ
    are_siblings[are_siblings] = plainly_differ(_names(rows, left[are_siblings]), _names(rows, right[are_siblings]))
    return are_siblings | (dates_differ & ~is_vouched_for)


def _birth_date(rows: ComparedRows) -> list[int]:
    """The first field of dates that span a generation, if there is one. Those of signing up seldom do."""
    spans = {line: rows.fields[line].values.statistics.amounts.span for line in rows.lines_of(Date)}
    return [line for line, days in spans.items() if days >= GENERATION_IN_DAYS][:1]


def _names(rows: ComparedRows, chosen: Ints) -> pa.Array:
    def column(kind: type) -> pa.Array:
        fields = (rows.fields[line] for line in rows.lines_of(kind))
        return next((take(one.values.values, one.codes[chosen]) for one in fields), pa.nulls(len(chosen)))

    return whole_name(column(PersonName), column(GivenName), column(FamilyName))


def _share_only_a_name(rows: ComparedRows, agreements: Ints) -> Mask:
    """Two John Smiths at two addresses may be one who has moved. A few rows cannot show how likely that is."""
    is_a_name = np.array([isinstance(field.kind, Name | CompanyName) for field in rows.fields])
    is_telling = np.array([field.is_telling or field.kind.commonness < 1 for field in rows.fields])
    others_differ = (agreements[~is_a_name] == DIFFER).any(axis=0)
    return others_differ & (agreements[is_telling & ~is_a_name] != AGREE).all(axis=0) & is_a_name.any()


def _are_neighbours(rows: ComparedRows, agreements: Ints) -> Mask:
    """Where the rows are nothing but addresses, another address is another entity."""
    are_addresses = len(rows.lines_of(Locality)) == len(rows.fields)
    return (agreements[rows.lines_of(Address)[:1]] == DIFFER).any(axis=0) & are_addresses


def _agree_on_too_little(rows: ComparedRows, agreements: Ints) -> Mask:
    """An office shares a phone and an email, so they are never enough alone."""
    if not rows.lines_of(Contact):
        return np.zeros(agreements.shape[1], bool)
    counts = [
        not isinstance(field.kind, Contact) and (field.is_telling or field.kind.commonness < 1) for field in rows.fields
    ]
    return (agreements[counts] != AGREE).all(axis=0)
