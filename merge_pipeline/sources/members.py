"""All sources' rows of one day, end to end. A member's position is its place in member order."""

import copy
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.columns import arrays, lookup, taking
from merge_pipeline.columns.arrays import NONE, Hashes, Ints, Mask, Rows, has_column
from merge_pipeline.columns.widen import column_or_nulls, stack
from merge_pipeline.records.decisions import Followed
from merge_pipeline.records.tables import BORN, BORN_AT, LAST_SEEN, MOVES, ORIGIN, SOURCE, cell_column, fields_in

AGE_DAY_SHIFT = 42  # an age has the day in its upper bits, then the source, then the position
_AGE_SOURCE_SHIFT = 32
# By the fields of a tier, the origins of the members that may be an erased entity's. That tier must not join them.
InDoubt = Mapping[tuple[str, ...], Hashes]


class Members:
    """Columns are fetched one at a time and not kept, so a day need not fit in memory twice."""

    def __init__(
        self,
        sources: Mapping[str, Rows],
        moves: pa.Table | None = None,
        followed: Mapping[str, Followed] | None = None,
        in_doubt: InDoubt | None = None,
    ) -> None:
        self.sources = dict(sources)
        self.moves = MOVES.empty_table() if moves is None else moves  # of all the sources
        self.followed = dict(followed or {})  # by the fingerprints of the overrides
        self.in_doubt = dict(in_doubt or {})
        self.sizes = [rows.num_rows for rows in sources.values()]
        self.starts = np.cumsum([0, *self.sizes])
        self.spans = {name: slice(*self.starts[i : i + 2]) for i, name in enumerate(sources)}
        self.count = int(self.starts[-1])
        self.fields = list(dict.fromkeys(name for rows in sources.values() for name in fields_in(rows.schema.names)))

    def column(self, name: str) -> pa.Array:
        return stack([column_or_nulls(rows, name) for rows in self.sources.values()])

    def as_written(self, name: str) -> pa.Array:
        """As `column`, but a reference has its cell. That is what a row is known by from one day to the next."""
        cell = cell_column(name)
        return stack(
            [column_or_nulls(rows, cell if has_column(rows, cell) else name) for rows in self.sources.values()]
        )

    def type_of(self, name: str) -> pa.DataType:
        """Values are looked at only where the sources disagree."""
        types = self.stored_types(name) or {pa.null()}
        return types.pop() if len(types) == 1 else arrays.value_type(self.column(name).type)

    def widened_types(self) -> dict[str, pa.DataType]:
        """Of the fields on whose type the sources disagree. A few members cannot tell from their own values."""
        return {field: self.type_of(field) for field in self.fields if len(self.stored_types(field)) > 1}

    def stored_types(self, name: str) -> set[pa.DataType]:
        holders = (rows for rows in self.sources.values() if has_column(rows, name))
        return {arrays.value_type(rows.schema.field(name).type) for rows in holders}

    def numbers(self, name: str) -> np.ndarray:
        """One of our own columns, which are never null. Dates come as day numbers."""
        if not self.count:
            return np.zeros(0, np.int32)
        column = self.column(name)
        return arrays.day_numbers(column) if pa.types.is_date(column.type) else column.to_numpy()

    def take(self, members: Ints) -> "Members":
        """Only these members, which must be in rising order."""
        cuts = np.searchsorted(members, self.starts)
        wanted = [members[cuts[i] : cuts[i + 1]] - start for i, start in enumerate(self.starts[:-1])]
        pairs = zip(self.sources.values(), wanted, strict=True)
        taken = arrays.in_parallel(lambda pair: pair[0].take(pair[1]), pairs, self.count)
        return Members(dict(zip(self.sources, taken, strict=True)), self.moves, self.followed, self.in_doubt)

    def following(self, followed: Mapping[str, Followed]) -> "Members":
        """The same members, and what is known of them, with these decisions."""
        members = copy.copy(self)
        members.followed = dict(followed)
        return members

    def with_origins(self, origins: Sequence[Sequence[int]]) -> list[Ints]:
        """For each list of origins, the members that have them, in rising order. All are looked for in one pass."""
        sought = np.array([origin for some in origins for origin in some], np.uint64)
        places = lookup.index_in(sought, self.origin) if len(sought) else np.zeros(0, np.int32)
        ends = np.cumsum([len(some) for some in origins], dtype=np.int64)
        return [np.sort(some[some != NONE]) for some in np.split(places, ends)[:-1]]

    def only_columns(self, names: Collection[str]) -> "Members":
        """With only these columns, so that `take` reads no other."""
        kept = {LAST_SEEN, *names}
        sources = {name: taking.only_columns(rows, kept) for name, rows in self.sources.items()}
        return Members(sources, self.moves, self.followed, self.in_doubt)

    @cached_property
    def source(self) -> Ints:
        return np.repeat(np.arange(len(self.sizes), dtype=np.int16), self.sizes)

    @cached_property
    def last_seen(self) -> Ints:
        return self.numbers(LAST_SEEN)

    @cached_property
    def origin(self) -> Hashes:
        return self.numbers(ORIGIN).astype(np.uint64, copy=False)

    @cached_property
    def source_names(self) -> pa.DictionaryArray:
        """Each member's source. Where a file holds many, that is the one that its column names."""
        names = arrays.labels(self.sources, self.source)
        if not self.stored_types(SOURCE):
            return names
        return pc.dictionary_encode(
            pc.coalesce(arrays.plain(self.column(SOURCE)).cast(arrays.TEXT), arrays.plain(names))
        )

    def is_from(self, name: str | None, rows: Ints) -> Mask:
        return arrays.mask(pc.equal(self.source_names.take(rows), name or ""))

    def age(self) -> Ints:
        """Lower is older. Ties are broken as things stood when the rows were first seen, so the order never shifts."""
        age = np.left_shift(self.numbers(BORN), AGE_DAY_SHIFT, dtype=np.int64)
        age += self.numbers(BORN_AT)
        for source, span in enumerate(self.spans.values()):
            age[span] += source << _AGE_SOURCE_SHIFT
        return age


def day_of_age(age: Ints) -> Ints:
    """The day of the first snapshot that had the row."""
    return age >> AGE_DAY_SHIFT


def source_of_age(age: Ints) -> Ints:
    return (age % (1 << AGE_DAY_SHIFT)) >> _AGE_SOURCE_SHIFT
