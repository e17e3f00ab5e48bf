"""What `match` keeps of a published day, so that a record costs the same however many rows the day has.

It is built for the first record that a process asks about, and stays in memory until the day or the matching changes.
"""

import functools
import threading
from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from merge_pipeline.columns import arrays, lookup
from merge_pipeline.columns.arrays import Ints, Rows, end_to_end
from merge_pipeline.columns.widen import as_type
from merge_pipeline.fields.tokens import Lists
from merge_pipeline.matching.matcher import columns_read
from merge_pipeline.matching.similar.index import TierIndex
from merge_pipeline.pipeline.parent_days import ParentDay
from merge_pipeline.records.clusters import Outcome
from merge_pipeline.records.tables import KEY_HISTORY
from merge_pipeline.references.target import Target
from merge_pipeline.sources import keys
from merge_pipeline.sources.key_history import keys_ever_held
from merge_pipeline.sources.members import Members
from merge_pipeline.spec import Spec
from merge_pipeline.spec.conditions import read_as
from merge_pipeline.spec.weights import TierModel
from merge_pipeline.store.publication import Publication

_SPECS_KEPT = 8


class MatchIndex:
    """Any number of threads may ask it at once."""

    def __init__(self, spec: Spec, publication: Publication) -> None:
        clusters = publication.merged.clusters
        self.cluster = clusters.cluster
        self.ids = clusters.ids
        self.outcome = clusters.outcome
        self.score = clusters.score
        self.models = clusters.models
        self._spec = spec
        self._stored = clusters.members
        self._columns = columns_read(spec, clusters.members, publication.day)
        self._members = _in_memory(clusters.members, self._columns)
        self._has_former_keys = bool(self._members.stored_types(KEY_HISTORY))
        self._of_clusters = Lists.of(self.cluster, np.arange(len(self.cluster)), clusters.count)
        fields = spec.merge.match_fields
        self._keys = dict(zip(fields, arrays.in_parallel(self._index_keys, fields, len(self.cluster)), strict=True))
        self._publication = publication
        self._building = threading.Lock()
        self._tiers: dict[int, TierIndex] = {}
        self._targets: dict[str, tuple[ParentDay, Target]] = {}

    def serves(self, spec: Spec, publication: Publication) -> bool:
        return (
            publication.manifest == self._publication.manifest
            and (spec.fields, spec.merge.match_on) == (self._spec.fields, self._spec.merge.match_on)
            and columns_read(spec, self._stored, publication.day) <= self._columns
        )

    def sharing_a_key(self, record: Members) -> Ints:
        """The members of the clusters that the record could meet at an exact tier.

        A row that was taken out, or that has former keys, may stand in another cluster until the overrides are applied.
        So the clusters that share a key with such a row count too.
        """
        clusters = self._holders(record)
        while True:
            members = self.members_of(clusters)
            has_former_keys = arrays.filled(self.take(members).column(KEY_HISTORY)) if self._has_former_keys else False
            ties = members[Outcome.are_taken_out(self.outcome[members]) | has_former_keys]
            if not len(ties) or not len(more := np.setdiff1d(self._holders(self.take(ties)), clusters)):
                return members
            clusters = np.append(clusters, more)

    def _holders(self, rows: Members) -> Ints:
        """The clusters that have all the fields of one of the rows' keys, in any of their members."""
        former = keys_ever_held(rows.column(KEY_HISTORY))[1]
        of_field = {}
        for name, index in self._keys.items():
            written = keys.all_values(name, rows.column)[1].drop_null()
            typed = read_as(self._spec, name, self._members.type_of(name), written.to_pylist())
            hashes = [keys.hashes_in(self._spec, [name], pa.table({name: values})) for values in (written, typed)]
            of_field[name] = index.find(np.concatenate([*hashes, former]))
        of_tiers = ([of_field[name] for name in tier.fields] for tier in self._spec.merge.tiers)
        return np.unique(end_to_end(functools.reduce(np.intersect1d, of_fields) for of_fields in of_tiers))

    def members_of(self, clusters: Ints) -> Ints:
        return np.sort(self._of_clusters.entries(clusters)[1])

    def take(self, chosen: Ints) -> Members:
        """A dictionary would bring all the day's values along, so the columns are made plain."""
        few = self._members.take(chosen)
        sources = {name: arrays.plain_table(arrays.read_all(rows)) for name, rows in few.sources.items()}
        return Members(sources, few.moves, few.followed)

    def of_tier(self, number: int, model: TierModel | None) -> TierIndex:
        tier = self._spec.merge.similar_tiers[number - len(self._spec.merge.tiers)]
        with self._building:
            if number not in self._tiers:
                self._tiers[number] = TierIndex(self._spec, tier, self._members, model)
            return self._tiers[number]

    def target(self, parent: ParentDay) -> Target:
        """What the references to another spec are looked up in."""
        with self._building:
            then, target = self._targets.get(parent.spec.name, (None, None))
            if not (then and target and (then.manifest, then.spec.fields) == (parent.manifest, parent.spec.fields)):
                target = parent.target()
                self._targets[parent.spec.name] = parent, target
            return target

    def _index_keys(self, name: str) -> lookup.Index:
        """The clusters that hold each value of the field, or have held it."""
        owners, hashes = keys.all_key_hashes(self._spec, [name], self._members.column)
        if any(self._spec.merge.tiers[tier].fields == (name,) for tier in self._spec.contact_tiers):
            former_owners, former = keys_ever_held(self._members.column(KEY_HISTORY))
            owners = np.append(owners, former_owners)
            hashes = np.append(hashes, former)
        return lookup.Index(hashes, self.cluster[owners])


def index_of(spec: Spec, publication: Publication) -> MatchIndex:
    with _finding:
        kept = _kept_for(publication.store.folder.location)
    with kept.lock:
        if not (kept.index and kept.index.serves(spec, publication)):
            kept.index = None  # so that two are not in memory at once
            kept.index = MatchIndex(spec, publication)
        return kept.index


@dataclass
class _Kept:
    index: MatchIndex | None = None
    lock: threading.Lock = field(default_factory=threading.Lock)


_finding = threading.Lock()


@functools.lru_cache(_SPECS_KEPT)
def _kept_for(location: str) -> _Kept:
    return _Kept()


def _in_memory(members: Members, columns: Collection[str]) -> Members:
    types = members.only_columns(columns).widened_types()

    def read(rows: Rows) -> pa.Table:
        table = arrays.read_columns(rows, [name for name in rows.schema.names if name in columns])
        widened = {name: as_type(table[name], kind) for name, kind in types.items() if name in table.column_names}
        return arrays.with_columns(table, widened).combine_chunks()

    return Members({name: read(rows) for name, rows in members.sources.items()}, members.moves, members.followed)
