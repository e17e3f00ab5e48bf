"""Following clusters from one merge to another: another day, or the same day under another spec."""

import contextlib
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from merge_pipeline.columns import groups
from merge_pipeline.columns.arrays import Hashes, Ints
from merge_pipeline.columns.hashing import hash_values, hash_word, mix
from merge_pipeline.columns.widen import stack
from merge_pipeline.matching.clusters import Clusters
from merge_pipeline.sources import keys
from merge_pipeline.sources.convert import AmbiguousError, Spelling
from merge_pipeline.sources.layout import ORIGIN, ROW, SNAPSHOT
from merge_pipeline.sources.members import Members
from merge_pipeline.sources.values import clean_column
from merge_pipeline.spec import Spec

_AFTER_ANY_AGE = 1 << 61


@dataclass(frozen=True)
class Succession:
    destination: Ints  # for each old member, its new cluster, or -1
    heir: Ints  # for each old cluster, the new cluster of its oldest remaining member, or -1
    seniority: Ints  # for each old cluster: the lowest has the first claim on a shared heir


def succession(spec: Spec, old: Clusters, new: Clusters) -> Succession:
    same_row = _same_rows(old.members, new.members)
    destination = np.append(new.cluster, np.int32(-1))[same_row]
    age = old.members.age()
    # Where no row of a cluster is found again, its keys still say who it is.
    is_traced = np.zeros(old.count, bool)
    is_traced[old.cluster[same_row >= 0]] = True
    if len(lost := np.flatnonzero(~is_traced[old.cluster])):
        destination[lost] = _by_key(spec, old, lost, new, destination)
        age[lost] += _AFTER_ANY_AGE
    remaining = np.flatnonzero(destination >= 0)
    oldest = np.append(remaining, -1)[groups.argmin(old.cluster[remaining], age[remaining], old.count)]
    return Succession(destination, np.append(destination, -1)[oldest], np.append(age, 0)[oldest])


def _same_rows(old: Members, new: Members) -> Ints:
    """A late file or an edited spec changes a row's origin, but not where it stands in its snapshot."""
    same = groups.index_in(old.numbers(ORIGIN), new.numbers(ORIGIN)).copy()
    if not len(ours := np.flatnonzero(same < 0)):
        return same
    theirs = np.flatnonzero(~groups.among(np.arange(new.count), same))
    fields = [field for field in old.fields if old.stored_types(field) == new.stored_types(field)]
    # On too few fields, rows that differ could look alike.
    fields = fields if len(fields) * 2 > len(old.fields) else []

    def places(members: Members, rows: Ints) -> Hashes:
        hashes = mix(_file_hashes(members)[rows], members.numbers(ROW)[rows])
        for field in fields:  # so that a row does not pass for another that a corrected file has in its place
            hashes = mix(hashes, hash_values(members.column(field).take(rows)))
        return hashes

    if fields and len(theirs):
        same[ours] = np.append(theirs, -1)[groups.index_in(places(old, ours), places(new, theirs))]
    return same


def _by_key(spec: Spec, old: Clusters, lost: Ints, new: Clusters, traced: Ints) -> Ints:
    """For each lost member, the one new cluster that holds its key.

    It must differ on no higher key, unless the member's own file was corrected and the cluster is otherwise unknown.
    """
    members = old.members.take(lost)

    def both(name: str) -> pa.Array:
        values = members.column(name)
        with contextlib.suppress(AmbiguousError):  # the field may have been given a type since
            values = clean_column(values, spec.field(name), True, Spelling(spec.timezone)).values
        return stack([values, new.members.column(name)])

    destination, cluster = np.full(len(lost), -1, np.int32), old.cluster[lost]
    is_unknown = ~groups.among(np.arange(new.count), traced)
    our_file, their_file = (_file_hashes(some) for some in (members, new.members))
    is_found = np.zeros(old.count, bool)
    higher: list[tuple[Ints, Ints]] = []
    for codes in keys.tier_codes(spec, keys.field_codes(spec, both)):
        ours, theirs, size = codes[: len(lost)], codes[len(lost) :], groups.size(codes) + 1
        held = np.flatnonzero(theirs >= 0)
        owner = groups.first(theirs[held], new.cluster[held], size)
        owner[groups.varies(theirs[held], new.cluster[held], size)] = -1
        fits = (owner[ours] >= 0) & ~is_found[cluster]
        rivals = np.flatnonzero(groups.among(theirs, ours))
        in_same_file = groups.index_in(mix(our_file, ours), mix(their_file[rivals], theirs[rivals])) >= 0
        is_corrected = in_same_file & is_unknown[owner[ours]]
        for our_key, their_key in higher:
            fits &= (our_key[cluster] < 0) | (their_key[owner[ours]] < 0) | is_corrected
        destination[fits] = owner[ours[fits]]
        is_found[cluster[fits]] = True
        higher.append(
            (groups.greatest(cluster, ours, old.count, -1), groups.greatest(new.cluster, theirs, new.count, -1))
        )
    return destination


def _file_hashes(members: Members) -> Hashes:
    names = np.array([hash_word(name) for name in members.sources], np.uint64)
    return mix(names[members.source], members.numbers(SNAPSHOT))
