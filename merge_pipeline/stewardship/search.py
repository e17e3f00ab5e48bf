"""Finding entities by any of their values, in any case and without accents.

Every word of the query must stand somewhere in the entity: `birch salem` finds Blake Birch, who lives in Salem by
another source. Entities with a value that is the whole query come first.
"""

import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Context, Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns import arrays
from merge_pipeline.columns.arrays import TEXT, Ints, Mask
from merge_pipeline.columns.lists import flattened
from merge_pipeline.columns.substrings import contains
from merge_pipeline.columns.taking import take_flags
from merge_pipeline.columns.text import as_text, fold_case, is_ascii, own_bytes, visible
from merge_pipeline.fields.normalize import without_accents
from merge_pipeline.records.decisions import setting
from merge_pipeline.records.tables import cell_column, fields_in, others_column
from merge_pipeline.survivorship.merged import Merged

_MOST_WORDS = 8
_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")


def folded(text: pa.Array) -> pa.Array:
    return fold_case(pc.utf8_normalize(bare, "NFC") if not is_ascii(bare := without_accents(visible(text))) else bare)


@dataclass(frozen=True)
class _Column:
    texts: pa.Array  # folded
    text_of_row: Ints | None  # where the texts are the distinct ones. An empty row has the one after the last
    alphabet: frozenset[int]  # the bytes that occur, by which most columns are passed over for most words

    @classmethod
    def of(cls, column: pa.Array | pa.ChunkedArray) -> "_Column":
        column = arrays.whole(column)
        if not (arrays.is_text(column.type) or pa.types.is_nested(column.type)):
            column = pc.dictionary_encode(column)
        is_compact = pa.types.is_dictionary(column.type)
        texts = folded(as_text(column.dictionary if is_compact else column))
        text_of_row = column.indices.cast(pa.int32()).fill_null(len(texts)).to_numpy() if is_compact else None
        occurs = np.zeros(256, bool)
        occurs[own_bytes(texts)] = True
        return cls(texts, text_of_row, frozenset(np.flatnonzero(occurs).tolist()))

    def has(self, word: str, as_whole_value: bool) -> Mask | None:
        """For each row. None stands for no row at all."""
        if not self.alphabet.issuperset(word.encode()):
            return None
        found = arrays.mask(pc.equal(self.texts, word)) if as_whole_value else contains(self.texts, word)
        if not found.any():
            return None
        return found if self.text_of_row is None else take_flags(np.append(found, False), self.text_of_row)


@dataclass(frozen=True)
class _Rows:
    cluster: Ints  # for each row
    columns: list[_Column]

    def clusters_with(self, word: str, as_whole_value: bool) -> Ints:
        found = arrays.in_parallel(lambda column: column.has(word, as_whole_value), self.columns, len(self.cluster))
        masks = [one for one in found if one is not None]
        return self.cluster[functools.reduce(np.logical_or, masks)] if masks else self.cluster[:0]


class SearchIndex:
    """It holds the day's values in memory."""

    def __init__(self, merged: Merged) -> None:
        clusters = merged.clusters
        recipe = merged.recipe
        self._count = clusters.count
        self._rows = [
            rows
            for name, source in clusters.members.sources.items()
            for rows in _of_source(source, clusters.cluster[clusters.members.spans[name]])
        ]
        only_golden = [f for f in recipe.fields if recipe.is_derived(f) or setting(clusters.overrides, f)]
        self._rows.append(_Rows(np.arange(self._count), [_Column.of(merged.golden.column(f)) for f in only_golden]))

    def find(self, query: str) -> Ints:
        """Clusters, the best first."""
        whole = folded(pa.array([query], TEXT))[0].as_py()
        if not (words := sorted(set(whole.split()), key=len, reverse=True)[:_MOST_WORDS]):
            return np.zeros(0, np.int64)
        is_found = functools.reduce(np.logical_and, map(self._with_word, words))
        is_exact = self._with(whole, as_whole_value=True)
        return np.append(np.flatnonzero(is_exact), np.flatnonzero(is_found & ~is_exact))

    def _with_word(self, word: str) -> Mask:
        """A number is kept without the zeros with which it may be shown, as in 0042 or 12.50."""
        has_it = self._with(word, as_whole_value=False)
        if _NUMBER.fullmatch(word) and (bare := format(Decimal(word).normalize(Context(len(word))), "f")) != word:
            has_it |= self._with(bare, as_whole_value=True)
        return has_it

    def _with(self, word: str, as_whole_value: bool) -> Mask:
        has_it = np.zeros(self._count, bool)
        for rows in self._rows:
            has_it[rows.clusters_with(word, as_whole_value)] = True
        return has_it


def _of_source(source: arrays.Rows, cluster: Ints) -> Iterator[_Rows]:
    """Its rows, and then the further values of each field that has several."""
    fields = fields_in(source.schema.names)
    # A reference goes by its cell, since any short word may stand in a golden id by chance.
    names = [cell_column(field) if arrays.has_column(source, cell_column(field)) else field for field in fields]
    yield _Rows(cluster, arrays.in_parallel(lambda name: _Column.of(source.column(name)), names, len(cluster)))
    for name in (name for name in map(others_column, fields) if arrays.has_column(source, name)):
        owners, others = flattened(arrays.whole(source.column(name)))
        yield _Rows(cluster[owners], [_Column.of(others)])
