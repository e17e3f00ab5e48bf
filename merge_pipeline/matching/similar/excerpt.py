"""Some of a day's rows, which score as they would among all of them.

A shared surname weighs more the fewer other rows have it, so two rows cannot be scored alone. An excerpt has the
day's counts beside its own rows. That is how a Dask worker scores its part of a day, and `match` one record.
"""

import dataclasses
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from merge_pipeline.columns import arrays
from merge_pipeline.columns.arrays import NONE, Ints
from merge_pipeline.columns.taking import take_numbers
from merge_pipeline.fields.statistics import Statistics
from merge_pipeline.fields.tokens import TokenCounts, Vectors
from merge_pipeline.matching.similar.compared_field import ComparedField
from merge_pipeline.matching.similar.rows import ComparedRows
from merge_pipeline.spec.weights import TierModel

_HUGE_DAY = 2_000_000  # rows


@dataclass(frozen=True)
class DayCounts:
    """`ComparedRows` has each of these, of the same name."""

    source_sizes: Ints
    values_in_each_source: dict[str, Ints]
    fields_that_share_values: list[tuple[int, int]]
    statistics: list[Statistics]  # for each field
    # Only for scoring by text:
    tokens: TokenCounts | None
    word_counts: Counter[str]

    @classmethod
    def of(cls, rows: ComparedRows, model: TierModel | None) -> "DayCounts":
        """Only those that the model needs. One that was taught looks at the tokens of every field."""
        is_by_text = bool(model and model.by_text)
        is_taught = bool(model and model.taught)

        def of_field(field: ComparedField) -> Statistics:
            return field.values.all_statistics(field.kind.respellings, with_tokens=is_taught)

        return cls(
            rows.source_sizes,
            rows.values_in_each_source,
            rows.fields_that_share_values,
            arrays.in_parallel(of_field, rows.fields, rows.count),
            rows.vectors.counts() if is_by_text else None,
            rows.word_counts if is_by_text else Counter(),
        )

    def with_one_more(self, record: ComparedRows, holders: Sequence[int]) -> "DayCounts":
        """A single row, from a source of its own. `holders` says for each field how many others have its value."""
        of_fields = zip(record.fields, self.statistics, holders, strict=True)
        sizes = self.values_in_each_source
        return DayCounts(
            np.append(self.source_sizes, 1),
            {name: np.append(sizes[name], record.values_in_each_source[name]) for name in sizes},
            self.fields_that_share_values,
            [field.values.added_to(others, count) for field, others, count in of_fields],
            self.tokens + record.vectors.counts() if self.tokens else None,
            self.word_counts + record.word_counts if self.tokens else self.word_counts,
        )


@dataclass(frozen=True)
class Excerpt(ComparedRows):
    day: DayCounts
    others: dict[str, Ints]  # see `others_with_the_value`

    @classmethod
    def of_places(cls, rows: ComparedRows, places: Ints, day: DayCounts) -> "Excerpt":
        """The places are in rising order. Rows and values keep theirs, so that sums round as they do in the whole."""
        chosen, row = np.unique(rows.row[places], return_inverse=True)
        fields = [_some_of(field, chosen, among) for field, among in zip(rows.fields, day.statistics, strict=True)]
        others = {name: counts[chosen] for name, counts in rows.others_with_the_value.items()}
        placed = (rows.member[places], row.astype(np.int32))
        return cls(fields, rows.source[chosen], rows.content[chosen], *placed, day, others)

    @classmethod
    def with_a_record(cls, few: ComparedRows, same_row: Ints, rows: ComparedRows, day: DayCounts) -> "Excerpt":
        """`same_row` has the day's row for each of the few, and NONE for the record. `day` counts the record too."""
        fields = [
            dataclasses.replace(field, values=dataclasses.replace(field.values, among=among))
            for field, among in zip(few.fields, day.statistics, strict=True)
        ]
        source = take_numbers(rows.source, same_row, len(rows.source_sizes))
        others = {name: take_numbers(counts, same_row) for name, counts in rows.others_with_the_value.items()}
        sharing = sorted({*day.fields_that_share_values, *few.fields_that_share_values})
        day = dataclasses.replace(day, fields_that_share_values=sharing)
        return cls(fields, source, few.content, few.member, few.row, day, others)

    @cached_property
    def source_sizes(self) -> Ints:
        return self.day.source_sizes

    @cached_property
    def others_with_the_value(self) -> dict[str, Ints]:
        return self.others

    @cached_property
    def values_in_each_source(self) -> dict[str, Ints]:
        return self.day.values_in_each_source

    @cached_property
    def fields_that_share_values(self) -> list[tuple[int, int]]:
        return self.day.fields_that_share_values

    @cached_property
    def word_counts(self) -> Counter[str]:
        return self.day.word_counts

    @cached_property
    def vectors(self) -> Vectors:
        return Vectors(self.tokens(len(self.fields)), self.value_tokens[1], self.day.tokens)


def rows_of_pairs(rows: ComparedRows, left: Ints, right: Ints) -> tuple[ComparedRows, Ints, Ints]:
    """On a huge day, only the rows that the pairs have, since comparing makes Python objects of every value at hand."""
    if rows.count < _HUGE_DAY:
        return rows, left, right
    chosen, position = np.unique(np.append(left, right), return_inverse=True)
    excerpt = Excerpt.of_places(rows, rows.first_place[chosen], DayCounts.of(rows, None))
    return excerpt, position[: len(left)], position[len(left) :]


def _some_of(field: ComparedField, rows: Ints, among: Statistics) -> ComparedField:
    used, codes = np.unique(np.append(NONE, field.codes[rows]), return_inverse=True)
    return ComparedField(field.name, field.kind, codes[1:].astype(np.int32) - 1, field.values.take(used[1:], among))
