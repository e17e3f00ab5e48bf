"""Which columns of several feeds are one field, and what that field is called."""

import itertools
from collections.abc import Iterator

from merge_pipeline.cli.drafting.feeds import Feed
from merge_pipeline.cli.drafting.links import Link, columns_with_same_values
from merge_pipeline.cli.drafting.profile import Column
from merge_pipeline.cli.drafting.subjects import NAMES


class SameColumns:
    """Sets of columns that mean the same, with at most one of each feed."""

    def __init__(self, feeds: list[Feed]) -> None:
        self.feed_of = {column: feed for feed in feeds for column in feed.columns}
        self.set_of = {column: [column] for column in self.feed_of}

    def join(self, one: Column, other: Column) -> bool:
        ours = self.set_of[one]
        theirs = self.set_of[other]
        if ours is not theirs and {self.feed_of[c] for c in ours}.isdisjoint(self.feed_of[c] for c in theirs):
            together = [column for column in self.feed_of if column in ours or column in theirs]
            self.set_of |= dict.fromkeys(together, together)
        return self.set_of[one] is self.set_of[other]

    def sets(self) -> list[list[Column]]:
        return list({id(columns): columns for columns in self.set_of.values()}.values())

    def name_fields(self) -> None:
        """Columns with one name are one field too, unless they are systems' own ids, or counters."""
        by_name: dict[str, list[Column]] = {}
        for column, feed in self.feed_of.items():
            if not (column is feed.id or column.is_row_number or column.field.startswith("column_")):
                by_name.setdefault(column.field, []).append(column)
        for pair in (pair for columns in by_name.values() for pair in itertools.combinations(columns, 2)):
            self.join(*pair)
        taken: set[str] = set()
        names = [column.field for column in self.feed_of]
        for columns in sorted(self.sets(), key=lambda columns: -len(columns)):
            named = [column.field for column in columns if not column.field.startswith("column_")]
            name = max(named, key=named.count, default=columns[0].field)
            is_its_own = len(columns) == 1 and columns[0] is self.feed_of[columns[0]].id and names.count(name) > 1
            while name in taken or is_its_own:
                name = f"{self.feed_of[columns[0]].name}_{name}"
                is_its_own = False
            taken.add(name)
            for column in columns:
                column.field = name


def find_same_columns(feeds: list[Feed], links: list[Link], same: SameColumns) -> None:
    """By what agrees in the rows that keys join, where there are such."""
    for link in links:
        for pair in link.same_columns():
            same.join(*pair)
    linked = {same.feed_of[column] for link in links for column in (link.ours, link.theirs)}
    for one, other in itertools.combinations(feeds, 2):
        coordinates = _by_subject(one, other, "latitude", "longitude")
        for ours, theirs in coordinates if linked.issuperset((one, other)) else _without_a_key(one, other):
            if one.headers != other.headers or ours.field == theirs.field:
                same.join(ours, theirs)


def _without_a_key(one: Feed, other: Feed) -> Iterator[tuple[Column, Column]]:
    """The likeliest pairs first: by their headers, then by their subjects, then by their values."""
    by_values = list(columns_with_same_values(one, other))
    if one.has_header and other.has_header:
        yield from ((ours, theirs) for ours, theirs in by_values if ours.field == theirs.field)
    yield from _by_subject(one, other, "latitude", "longitude", *NAMES, "family_name", "address", "email", "phone")
    yield from zip(_birth_dates(one)[:1], _birth_dates(other), strict=False)
    yield from by_values
    if one.headers == other.headers and not one.has_header:
        yield from zip(one.columns, other.columns, strict=True)


def _by_subject(one: Feed, other: Feed, *subjects: str) -> Iterator[tuple[Column, Column]]:
    for subject in subjects:
        if (ours := one.with_subject(subject)) and (theirs := other.with_subject(subject)):
            yield ours, theirs


def _birth_dates(feed: Feed) -> list[Column]:
    return [column for column in feed.columns if column.reading[0] == "date" and column.may_be_a_birth_date]


def share_subjects(feeds: list[Feed], same: SameColumns) -> None:
    """What one feed's column shows to be a latitude is one in all. A name in two parts is put together."""
    for columns in same.sets():
        subject = next((column.subject for column in columns if column.subject), None)
        for column in (column for column in columns if not column.subject):
            column.subject = subject
    whole = next(filter(None, (feed.with_subject("person_name") for feed in feeds)), None)
    for feed in feeds if whole else ():
        has_parts = feed.with_subject("given_name") and feed.with_subject("family_name")
        if whole and has_parts and whole.field not in (column.field for column in feed.columns):
            feed.whole_name = whole.field
