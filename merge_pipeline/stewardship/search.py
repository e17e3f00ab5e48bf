"""Finding entities by any of their values, in any case and without accents.

Every word of the query must stand somewhere in the entity: `birch salem` finds Blake Birch, who lives in Salem by
another source. Entities with a value that is the whole query come first. A phone number is found in any format.
"""

import functools
import itertools
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from decimal import Context, Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns import arrays, groups
from merge_pipeline.columns.arrays import TEXT, Ints, Mask
from merge_pipeline.columns.lists import flattened
from merge_pipeline.columns.substrings import contains
from merge_pipeline.columns.taking import take, take_flags
from merge_pipeline.columns.text import as_text, fold_case, is_ascii, own_bytes, visible
from merge_pipeline.fields.normalize import without_accents
from merge_pipeline.records.decisions import setting
from merge_pipeline.records.recipe import hierarchy_columns
from merge_pipeline.records.tables import cell_column, fields_in, others_column
from merge_pipeline.survivorship.merged import Merged

_MOST_WORDS = 8
_QUOTES = "\"'“”„«»‘’"  # noqa: RUF001
_FEWEST_DIGITS = 7  # of a phone number
_DIGITS_COMPARED = 9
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
        return self._by_row(found)

    def has_digits(self, digits: str) -> Mask | None:
        """At the end of a number, with any of the marks that phone numbers have between them."""
        if not self.alphabet.issuperset(digits.encode()):
            return None
        return self._by_row(arrays.mask(pc.match_substring_regex(self.texts, r"[\s()./-]*".join(digits) + r"(\D|$)")))

    def take(self, rows: Ints) -> "_Column":
        places = rows if self.text_of_row is None else self.text_of_row[rows]
        return _Column(take(self.texts, np.where(places < len(self.texts), places, arrays.NONE)), None, self.alphabet)

    def _by_row(self, found: Mask) -> Mask | None:
        if not found.any():
            return None
        return found if self.text_of_row is None else take_flags(np.append(found, False), self.text_of_row)


Test = Callable[[_Column], Mask | None]


@dataclass(frozen=True)
class _Rows:
    cluster: Ints  # for each row
    columns: dict[str, _Column]  # by field

    def hits(self, test: Test, hidden: Collection[str]) -> dict[str, Mask]:
        """By field, the rows that pass, if any does."""
        fields = [field for field in self.columns if field not in hidden]
        found = arrays.in_parallel(lambda field: test(self.columns[field]), fields, len(self.cluster))
        return {field: rows for field, rows in zip(fields, found, strict=True) if rows is not None}


class SearchIndex:
    """It holds the day's values in memory. A search never looks at the fields that are `hidden` from its user."""

    def __init__(self, merged: Merged) -> None:
        clusters = merged.clusters
        recipe = merged.recipe
        self._count = clusters.count
        self._rows = [
            rows
            for name, source in clusters.members.sources.items()
            for rows in _of_source(source, clusters.cluster[clusters.members.spans[name]])
        ]
        with_ids = {*recipe.references, *(hierarchy_columns(field)[0] for field in recipe.references)}
        only_golden = [f for f in recipe.fields if recipe.is_derived(f) or setting(clusters.overrides, f)]
        columns = {field: _Column.of(merged.golden.column(field)) for field in only_golden if field not in with_ids}
        self._rows.append(_Rows(np.arange(self._count), columns))

    def find(self, query: str, hidden: Collection[str] = ()) -> Ints:
        """Clusters, the best first."""
        if not (words := _words(query)):
            return np.zeros(0, np.int64)
        is_found = functools.reduce(np.logical_and, (self._with(_as_word(word), hidden) for word in words))
        is_exact = self._with([_as_value(_unquoted(query))], hidden)
        if not is_found.any() and (tests := _as_phone(query)):
            is_found = self._with(tests, hidden)
        return np.append(np.flatnonzero(is_exact), np.flatnonzero(is_found & ~is_exact))

    def fields_found(self, query: str, clusters: Ints, hidden: Collection[str] = ()) -> list[list[str]]:
        """For each of a few clusters, the fields in which a part of the query stands."""
        tests = [*(test for word in _words(query) for test in _as_word(word)), *_as_phone(query)]
        found: dict[int, dict[str, None]] = {cluster: {} for cluster in clusters.tolist()}
        for rows in self._rows:
            chosen = np.flatnonzero(groups.among(rows.cluster, clusters))
            few = _Rows(rows.cluster[chosen], {field: one.take(chosen) for field, one in rows.columns.items()})
            for field, hit in (one for test in tests for one in few.hits(test, hidden).items()):
                for cluster in few.cluster[hit].tolist():
                    found[cluster][field] = None
        return [list(fields) for fields in found.values()]

    def _with(self, tests: Sequence[Test], hidden: Collection[str]) -> Mask:
        """The clusters that pass any of them."""
        has_it = np.zeros(self._count, bool)
        for rows, test in itertools.product(self._rows, tests):
            if hits := rows.hits(test, hidden):
                has_it[rows.cluster[functools.reduce(np.logical_or, hits.values())]] = True
        return has_it


def _unquoted(query: str) -> str:
    return str(folded(pa.array([query], TEXT))[0].as_py()).strip(_QUOTES + " ")


def _words(query: str) -> list[str]:
    """Without the marks around them, as in `"Alder, Avery"`."""
    words = {word.strip(_QUOTES + ",;") or word for word in _unquoted(query).split()}
    return sorted(words, key=len, reverse=True)[:_MOST_WORDS]


def _as_value(value: str) -> Test:
    return lambda column: column.has(value, as_whole_value=True)


def _as_word(word: str) -> list[Test]:
    """A number is kept without the zeros with which it may be shown, as in 0042 or 12.50."""
    bare = format(Decimal(word).normalize(Context(len(word))), "f") if _NUMBER.fullmatch(word) else word
    return [lambda column: column.has(word, as_whole_value=False), *([_as_value(bare)] if bare != word else [])]


def _as_phone(query: str) -> list[Test]:
    """By its last digits, since a country code or a leading zero may stand on either side or on none."""
    digits = re.sub(r"\D", "", query)
    if len(digits) < _FEWEST_DIGITS or not re.fullmatch(r"[\d\s()+./-]+", _unquoted(query)):
        return []
    return [lambda column: column.has_digits(digits[-_DIGITS_COMPARED:])]


def _of_source(source: arrays.Rows, cluster: Ints) -> Iterator[_Rows]:
    """Its rows, and then the further values of each field that has several."""
    fields = fields_in(source.schema.names)
    # A reference goes by its cell, since any short word may stand in a golden id by chance.
    names = [cell_column(field) if arrays.has_column(source, cell_column(field)) else field for field in fields]
    columns = arrays.in_parallel(lambda name: _Column.of(source.column(name)), names, len(cluster))
    yield _Rows(cluster, dict(zip(fields, columns, strict=True)))
    for field in (field for field in fields if arrays.has_column(source, others_column(field))):
        owners, others = flattened(arrays.whole(source.column(others_column(field))))
        yield _Rows(cluster[owners], {field: _Column.of(others)})
