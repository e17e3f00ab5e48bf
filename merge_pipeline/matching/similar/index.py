"""A similarity tier's rows, kept so that one record can be set beside them without reading them all again."""

import numpy as np

from merge_pipeline.columns import lookup
from merge_pipeline.columns.arrays import NONE, Ints, end_to_end
from merge_pipeline.columns.hashing import hash_values
from merge_pipeline.columns.taking import inverse
from merge_pipeline.fields.tokens import Lists
from merge_pipeline.matching.similar.excerpt import DayCounts, Excerpt
from merge_pipeline.matching.similar.neighbours import holders_of_tokens, rows_met
from merge_pipeline.matching.similar.rows import ComparedRows
from merge_pipeline.sources.keys import key_hashes
from merge_pipeline.sources.members import Members
from merge_pipeline.spec import Spec
from merge_pipeline.spec.merge import SimilarTier
from merge_pipeline.spec.weights import TierModel

_FEWEST_ROWS_MET = 10_000  # more than in a large day's run, which also pairs rows that agree on two fields
_NEAREST = 20  # rows
_SHORTLIST = 100  # of the rows that share most of the record's rare tokens, which are then compared on all


class TierIndex:
    def __init__(self, spec: Spec, tier: SimilarTier, members: Members, model: TierModel | None) -> None:
        self._spec = spec
        self._tier = tier
        self._rows = rows = ComparedRows.of(spec, tier, members)
        self._counts = DayCounts.of(rows, model)
        self._row_of_member = rows.row[inverse(rows.member)]
        places = np.arange(members.count, dtype=np.int32)
        self._places_of_rows = Lists(np.append(rows.first_place, members.count), places)

        vectors = rows.vectors
        self._budget = max(rows_met(rows.count), _FEWEST_ROWS_MET)
        self._tokens = lookup.Index(hash_values(vectors.vocabulary), np.arange(len(vectors.vocabulary)))
        self._holders = holders_of_tokens(vectors, (vectors.holders <= self._budget) & (not tier.block_on))
        self._shortness = 1 / vectors.length
        self._values = [lookup.Index(hash_values(one.values.texts), one.values.counts) for one in rows.fields]
        self._blocks = {
            fields: lookup.Index(key_hashes(spec, fields, members.column)[rows.member], places)
            for fields in tier.block_on
        }

    def nearest_clusters(self, record: Members, compared: ComparedRows, cluster: Ints) -> Ints:
        """Those of the rows that are most like the record, which `compared` has alone. `cluster` has each member's."""
        tokens = np.sort(self._tokens.find(hash_values(compared.vectors.vocabulary)))
        places = self._in_its_blocks(record) if self._blocks else self._sharing_rare_tokens(tokens)
        rows, row = np.unique(self._rows.row[places], return_inverse=True)
        which, held = self._rows.vectors.tokens.entries(rows)
        is_shared = lookup.index_in(held, tokens) != NONE
        shared = np.bincount(which[is_shared], self._rows.vectors.squared_weight[held[is_shared]], len(rows))
        nearest = np.argsort(-shared * self._shortness[rows], kind="stable")[:_NEAREST]
        is_near = np.isin(row, nearest) & (shared[row] > 0)
        # As in a run, two of a row's clusters are enough to show a tie.
        row, of_row = np.unique([row[is_near], cluster[self._rows.member[places[is_near]]]], axis=1)
        return np.unique(of_row[lookup.place_among_equals(row) < 2])

    def excerpt(self, chosen: Ints, with_the_record: Members, compared: ComparedRows) -> Excerpt:
        """Of the chosen members and the record, which comes after them, as they would be on a day that had it."""
        few = ComparedRows.of(self._spec, self._tier, with_the_record)
        same_row = np.append(self._row_of_member[chosen], NONE)[few.member[few.first_place]]
        of_fields = zip(self._values, compared.fields, strict=True)
        holders = [int(counts.find(hash_values(field.values.texts)).sum()) for counts, field in of_fields]
        return Excerpt.with_a_record(few, same_row, self._rows, self._counts.with_one_more(compared, holders))

    def _in_its_blocks(self, record: Members) -> Ints:
        blocks = (index.find(key_hashes(self._spec, fields, record.column)) for fields, index in self._blocks.items())
        return np.unique(end_to_end(places for places in blocks if len(places) < self._tier.max_block_size))

    def _sharing_rare_tokens(self, tokens: Ints) -> Ints:
        """The places of the rows that a run's search would meet first. See neighbours.py."""
        vectors = self._rows.vectors
        tokens = tokens[np.argsort(vectors.holders[tokens], kind="stable")]
        tokens = tokens[np.cumsum(vectors.holders[tokens]) <= self._budget]
        which, holders = self._holders.entries(tokens)
        rows, row = np.unique(holders, return_inverse=True)
        shared = np.bincount(row, vectors.squared_weight[tokens][which], len(rows))
        rows = rows[np.argsort(-shared * self._shortness[rows], kind="stable")[:_SHORTLIST]]
        return self._places_of_rows.entries(rows)[1]
