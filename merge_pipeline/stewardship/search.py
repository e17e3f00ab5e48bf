"""Finding entities by any of their values, in any case and without accents.

Every word of the query must stand somewhere in the entity: `birch salem` finds Blake Birch, who lives in Salem by
another source. Entities with a value that is the whole query come first.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns import arrays
from merge_pipeline.columns.arrays import TEXT, Ints, Mask
from merge_pipeline.columns.text import as_text, fold_case, is_ascii, own_bytes, visible
from merge_pipeline.members.layout import fields_in
from merge_pipeline.members.normalize import without_accents
from merge_pipeline.survivorship.merged import Merged
from merge_pipeline.survivorship.overrides import setting
from merge_pipeline.values.lists import flattened, others_column

_MOST_WORDS = 8


def folded(text: pa.Array) -> pa.Array:
    return fold_case(pc.utf8_normalize(bare, "NFC") if not is_ascii(bare := without_accents(visible(text))) else bare)


@dataclass(frozen=True)
class _Column:
    cluster: Ints  # for each row
    texts: pa.Array  # folded
    text_of_row: Ints | None  # where the texts are the distinct ones. An empty row has the one after the last
    alphabet: frozenset[int]  # the bytes that occur, by which most columns are passed over for most words

    @classmethod
    def of(cls, column: pa.Array, cluster: Ints) -> "_Column":
        if not (arrays.is_text(column.type) or pa.types.is_nested(column.type)):
            column = pc.dictionary_encode(column)
        is_compact = pa.types.is_dictionary(column.type)
        texts = folded(as_text(column.dictionary if is_compact else column))
        text_of_row = column.indices.cast(pa.int32()).fill_null(len(texts)).to_numpy() if is_compact else None
        occurs = np.zeros(256, bool)
        occurs[own_bytes(texts)] = True
        return cls(cluster, texts, text_of_row, frozenset(np.flatnonzero(occurs).tolist()))

    def clusters_with(self, word: str, among: Mask | None, whole_value: bool) -> Ints:
        if not self.alphabet.issuperset(word.encode()):
            return self.cluster[:0]

        def has_it(texts: pa.Array) -> Mask:
            return arrays.mask(pc.equal(texts, word) if whole_value else pc.match_substring(texts, word))

        if self.text_of_row is not None:
            found = has_it(self.texts)
            return self.cluster[np.append(found, False)[self.text_of_row]] if found.any() else self.cluster[:0]
        if among is None:
            return self.cluster[has_it(self.texts)]
        rows = np.flatnonzero(among[self.cluster])
        return self.cluster[rows[has_it(self.texts.take(rows))]]


class SearchIndex:
    """It holds the day's values in memory."""

    def __init__(self, merged: Merged) -> None:
        clusters, recipe = merged.clusters, merged.recipe
        self._count = clusters.count

        def of_members(place: tuple[str, str]) -> list[_Column]:
            rows, cluster = clusters.members.sources[place[0]], clusters.cluster[clusters.members.spans[place[0]]]
            columns = [_Column.of(arrays.whole(rows.column(place[1])), cluster)]
            if arrays.has_column(rows, others_column(place[1])):
                owners, others = flattened(arrays.whole(rows.column(others_column(place[1]))))
                columns.append(_Column.of(others, cluster[owners]))
            return columns

        places = [
            (name, field) for name, rows in clusters.members.sources.items() for field in fields_in(rows.schema.names)
        ]
        self._columns = [one for some in arrays.in_parallel(of_members, places, clusters.members.count) for one in some]
        for field in recipe.fields:
            if recipe.is_no_members(field) or setting(clusters.overrides, field):
                self._columns.append(_Column.of(arrays.whole(merged.golden.column(field)), np.arange(clusters.count)))

    def find(self, query: str) -> Ints:
        """Clusters, the best first."""
        whole = folded(pa.array([query], TEXT))[0].as_py()
        is_found = None
        for word in sorted(set(whole.split()), key=len, reverse=True)[:_MOST_WORDS]:
            is_found = self._with(word, is_found, whole_value=False)
        if is_found is None:
            return np.zeros(0, np.int64)
        is_exact = self._with(whole, is_found, whole_value=True)
        return np.append(np.flatnonzero(is_exact), np.flatnonzero(is_found & ~is_exact))

    def _with(self, word: str, among: Mask | None, whole_value: bool) -> Mask:
        # Picking rows out repays its cost only while they are few.
        few = among if among is not None and np.count_nonzero(among) * 20 < len(among) else None
        has_it = np.zeros(self._count, bool)
        for found in arrays.in_parallel(
            lambda one: one.clusters_with(word, few, whole_value), self._columns, len(has_it)
        ):
            has_it[found] = True
        return has_it if among is None else has_it & among
