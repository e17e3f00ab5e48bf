"""A key that several people share within one source, as colleagues share a mailbox.

    email              name          city
    info@example.org   Cleo Cedar    Oslo
    info@example.org   Omar Haddad   Oslo     joined by the key, and listed as a suspect

suspects.py learns how the rows of one entity differ, and it would learn from these rows that names do. This needs no
learning. It goes by the names, or by all the text if there are none.
"""

import re

import numpy as np
import pyarrow as pa

from merge_pipeline.columns import arrays, groups
from merge_pipeline.columns.arrays import NONE, Ints, Mask
from merge_pipeline.columns.hashing import hash_values
from merge_pipeline.columns.loops import loop
from merge_pipeline.columns.taking import take
from merge_pipeline.fields.comparing import ALIKE
from merge_pipeline.fields.names import plainly_differ
from merge_pipeline.fields.types.people import GivenName, PersonName
from merge_pipeline.matching.clusters import Clusters
from merge_pipeline.matching.similar.compared_field import NO_VALUE, ComparedField
from merge_pipeline.records.clusters import Outcome
from merge_pipeline.sources.keys import ColumnOf
from merge_pipeline.sources.strangers import whole_names
from merge_pipeline.spec import Spec

_A_NAME = re.compile(r"((full|first|given|fore|contact|customer|person)_?)?name|first|given")
_A_BIRTH_DATE = re.compile(r"birth|born|dob")
_FEWEST_FIELDS = 2  # of text, that must all differ where there is no name


def clusters_with_strangers(spec: Spec, clusters: Clusters, fields: list[str]) -> Ints:
    """Those in which keys have joined two rows of one source that look like two people, by these other fields."""
    one, other = _neighbours_in_a_source(clusters)
    if not len(one):
        return one
    chosen, position = np.unique(np.append(one, other), return_inverse=True)
    few = clusters.members.only_columns([*fields, *spec.fields]).take(chosen)

    def column_of(field: str) -> pa.Array:
        """The values of the pairs' first rows, and then those of the others."""
        return take(few.column(field), position)

    names = _names(spec, fields, column_of)
    differ = plainly_differ(names[: len(one)], names[len(one) :])
    if names.null_count == len(names):
        differ = _differ_on_all_text(spec, fields, column_of, len(one))
    born_alike = _born_on_one_day(fields, column_of, len(one))
    # Where other names mostly go with the same birth date, they are the source's mistakes.
    are_mistakes = np.count_nonzero(differ & born_alike) > np.count_nonzero(differ) / 2
    return np.unique(clusters.cluster[one[differ & ~born_alike & (not are_mistakes)]])


def _born_on_one_day(fields: list[str], column_of: ColumnOf, count: int) -> Mask:
    born = hash_values(column_of(next((name for name in fields if _A_BIRTH_DATE.search(name)), "")))
    return (born[:count] == born[count:]) & (born[:count] != 0)


def _names(spec: Spec, fields: list[str], column_of: ColumnOf) -> pa.Array:
    """Without a type, a field's own name may show that it holds people's."""
    if spec.first_field_of(GivenName) or spec.first_field_of(PersonName):
        return whole_names(spec, column_of)
    return column_of(next((name for name in fields if _A_NAME.fullmatch(name) and not spec.field(name).type), ""))


def _differ_on_all_text(spec: Spec, fields: list[str], column_of: ColumnOf, count: int) -> Mask:
    pair = np.arange(count)
    columns = {name: column for name in fields if arrays.is_text(arrays.value_type((column := column_of(name)).type))}
    compared = [ComparedField.of(name, column, spec.field(name)) for name, column in columns.items()]
    levels = [field.levels(pair, pair + count) for field in compared if field.values.has_several_words]
    differing, alike = (np.zeros(count, int) for _ in range(2))
    for of_field in levels:
        differing += of_field < ALIKE
        alike += (of_field >= ALIKE) & (of_field != NO_VALUE)
    return (differing >= _FEWEST_FIELDS) & (alike == 0)


def _neighbours_in_a_source(clusters: Clusters) -> tuple[Ints, Ints]:
    """Each member that a key placed, after the previous one of its cluster, if they have one source."""
    source = clusters.members.source_names.indices.to_numpy().astype(np.int32)
    previous = np.full(len(source), NONE, np.int32)
    _find_previous(clusters.cluster, source, np.full(clusters.count, NONE, np.int32), previous)
    member = np.flatnonzero(previous != NONE)
    member = member[(clusters.score[member] == 0) & (clusters.score[previous[member]] == 0)]
    if len(member):  # a steward has seen the rows of a link
        member = member[~groups.among(clusters.cluster[member], clusters.cluster[Outcome.are_linked(clusters.outcome)])]
    return previous[member], member


@loop
def _find_previous(cluster: Ints, source: Ints, last: Ints, previous: Ints) -> None:
    for member in range(len(cluster)):
        before = last[cluster[member]]
        if before != NONE and source[before] == source[member]:
            previous[member] = before
        last[cluster[member]] = member
