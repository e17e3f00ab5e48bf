"""What to propose for some feeds: which columns are one field, the tiers, and each source's id."""

import itertools
import re
from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc
from pyarrow.types import is_temporal

from merge_pipeline.cli.drafting.feeds import Feed
from merge_pipeline.cli.drafting.links import (
    NEAR_KM,
    Link,
    has_fixed_places,
    joins_alike_rows,
    links_between,
)
from merge_pipeline.cli.drafting.profile import Column
from merge_pipeline.cli.drafting.same_columns import SameColumns, find_same_columns, share_subjects
from merge_pipeline.cli.drafting.subjects import NAMES
from merge_pipeline.columns import arrays
from merge_pipeline.errors import MergeError
from merge_pipeline.matching.similar.rows import ENOUGH_ROWS

MOST_TIERS = 4
_MOST_SIMILAR_FIELDS = 10
_WORTH_SIMILARITY = 0.05  # of the rows, that have no key
_OWN_ID_NAME = re.compile(r"(^|_)([a-z]?id|uuid|key|ref|no|nr|number|account|login)$|[a-z]{4}(nr|nummer)$")


@dataclass(frozen=True)
class ProposedTier:
    columns: list[Column]
    evidence: str

    @property
    def field(self) -> str:
        return self.columns[0].field


@dataclass(frozen=True)
class Proposal:
    feeds: list[Feed]
    tiers: list[ProposedTier]
    similar: list[str]  # fields for a similarity tier, where keys leave rows out
    without_key: list[Feed]
    only_equal_rows: bool = False  # whether that tier takes no difference at all

    @property
    def keyless_rows(self) -> int:
        return _keyless_rows(self.feeds, self.tiers)

    @property
    def veto(self) -> str | None:
        """For places, so that a code or a name joins none that are far apart."""
        points = [
            tuple(column.field for kind in ("latitude", "longitude") if (column := feed.with_subject(kind)))
            for feed in self.feeds
            if has_fixed_places(feed)
        ]
        if len(points) < min(len(self.feeds), 2):
            return None
        lat, lon = max(points, key=points.count)
        return f"distance_km(a.{lat}, a.{lon}, b.{lat}, b.{lon}) > {NEAR_KM}"


def propose(feeds: list[Feed]) -> Proposal:
    """The feeds' columns get their fields, and the feeds their ids."""
    links = [link for pair in itertools.combinations(feeds, 2) for link in links_between(*pair)]
    links.sort(key=lambda link: (link.ours.field != link.theirs.field, -link.shared * (link.nearness or 1)))
    same = SameColumns(feeds)
    links = [link for link in links if same.join(link.ours, link.theirs)]
    find_same_columns(feeds, links, same)
    for feed in feeds:
        feed.id = next((column for column in feed.columns if _is_own_id(feed, column, same)), None)
    same.name_fields()
    share_subjects(feeds, same)
    tiers = _shared_tiers(same, links) if len(feeds) > 1 else _tiers_within(feeds[0])
    keyed = {column for tier in tiers for column in tier.columns}
    without_key = [feed for feed in feeds if keyed.isdisjoint(feed.columns)]
    for feed in feeds:
        _gather_emails(feed, keyed)

    similar = _similar_fields(feeds, feeds if _is_similarity_worth_trying(feeds, tiers) else without_key)
    # A household shares its phone. Similarity weighs one together with the rest.
    tiers = [tier for tier in tiers if not (tier.columns[0].is_phone and tier.field in similar)]
    if not (tiers or similar) and len(feeds) == 1 and feeds[0].id:
        return Proposal(feeds, [ProposedTier([feeds[0].id], "its own id, which joins no rows")], [], [])
    if len(feeds) == 1 and not tiers and not (similar and _can_tell_typos(feeds[0])):
        compared = [column for column in feeds[0].columns if len(column.values) and not column.is_row_number]
        return Proposal(
            feeds, [], [column.field for column in compared or feeds[0].columns], feeds, only_equal_rows=True
        )
    if without_key and not similar:
        advice = "Leave them out, or give their columns the others' names."
        raise MergeError(f"{no_key_is_good(without_key)} Nor is there a column to compare. {advice}")
    return Proposal(feeds, tiers, similar, without_key)


def _can_tell_typos(feed: Feed) -> bool:
    """Rows that name nobody may differ in one value and be two things, as January's rent and February's are.

    Similarity must then learn what matters. It cannot from a few rows, from numbers alone, or from a ledger.
    """
    if any(column.subject or re.search("name|title", column.field) for column in feed.columns):
        return True
    has_dates = any(
        column.reading[0] in ("date", "timestamp") or is_temporal(column.values.type) for column in feed.columns
    )
    is_a_ledger = has_dates and any(column.is_amount for column in feed.columns)
    has_words = any(column.share_like(r"\pL{3}") > 0.5 for column in feed.columns)
    return feed.row_count >= ENOUGH_ROWS and has_words and not is_a_ledger


def no_key_is_good(feeds: list[Feed]) -> str:
    names = ", ".join(feed.name for feed in feeds)
    return f"No key is good for {names}: no column of theirs both overlaps and joins rows that agree."


def _is_similarity_worth_trying(feeds: list[Feed], tiers: list[ProposedTier]) -> bool:
    """Beside the keys. Cars of one model look alike, so it is tried only on what has a name or an address."""
    if not any(feed.with_subject(*NAMES, "address") for feed in feeds):
        return False
    have_changing_keys = all(tier.columns[0].is_email or tier.columns[0].is_phone for tier in tiers)
    if have_changing_keys and any(feed.with_subject("address") for feed in feeds):
        return True
    return _keyless_rows(feeds, tiers) >= _WORTH_SIMILARITY * sum(feed.row_count for feed in feeds)


def _keyless_rows(feeds: list[Feed], tiers: list[ProposedTier]) -> int:
    fields = {tier.field for tier in tiers}
    has_keys = ([arrays.filled(one.cells) for one in feed.columns if one.field in fields] for feed in feeds)
    with_a_key = sum(int(np.count_nonzero(np.any(some, axis=0))) for some in has_keys)
    return sum(feed.row_count for feed in feeds) - with_a_key


def _is_own_id(feed: Feed, column: Column, same: SameColumns) -> bool:
    is_in_every_row_once = len(column.values) == feed.rows_in_files == len(pc.unique(column.values))
    is_named_so = bool(_OWN_ID_NAME.search(column.field)) and not column.is_phone
    return is_named_so and is_in_every_row_once and not column.is_row_number and len(same.set_of[column]) == 1


def _shared_tiers(same: SameColumns, links: list[Link]) -> list[ProposedTier]:
    """The strongest first: a VIN, then keys that no feed repeats, then those that join the most rows."""
    by_key = [(columns, [link for link in links if link.ours in columns]) for columns in same.sets()]
    by_key = [(columns, its_links) for columns, its_links in by_key if its_links]

    def strength(key: tuple[list[Column], list[Link]]) -> tuple[object, ...]:
        columns, its_links = key
        is_phone = columns[0].is_phone
        is_unique = min(column.distinctness for column in columns) >= 0.995
        return columns[0].is_permanent, not is_phone, is_unique, sum(link.shared for link in its_links)

    by_key.sort(key=strength, reverse=True)
    return [
        ProposedTier(
            columns,
            f"in {len(columns)} sources, up to {max(one.overlap for one in its_links):.0%} of its values shared",
        )
        for columns, its_links in by_key[:MOST_TIERS]
    ]


def _tiers_within(feed: Feed) -> list[ProposedTier]:
    """With nothing to compare with, only a column's name or form can show that it is a key."""
    keys = [
        column
        for column in feed.columns
        if column.could_be_key and column.is_plainly_a_key
        if column is not feed.id and not column.is_row_number and not column.is_phone
        if joins_alike_rows(feed, column)
    ]
    keys.sort(key=lambda column: (not column.is_permanent, -len(column.distinct_keys)))
    return [ProposedTier([column], f"{column.distinctness:.0%} of its values distinct") for column in keys[:2]]


def _gather_emails(feed: Feed, keyed: set[Column]) -> None:
    """A feed's further addresses, such as Other Email, are further values of the key."""
    for key in (column for column in feed.columns if column in keyed and column.is_email):
        for column in feed.columns:
            is_the_same_persons = re.search(r"(^|_)(other|alt\w*|second\w*|work|home|personal)_|\d$", column.field)
            if column not in keyed and column.is_email and is_the_same_persons:
                column.field = key.field


def _similar_fields(feeds: list[Feed], compared: list[Feed]) -> list[str]:
    """Those that tell rows apart best, of the ones that a compared feed shares with another. Names come first."""
    left_out = {column.field for feed in feeds for column in feed.columns if _says_nothing(feed, column, len(feeds))}
    telling: dict[str, tuple[bool, bool, float]] = {}
    for feed in compared:
        others = {column.field for other in feeds if other is not feed for column in other.columns}
        others |= {other.whole_name for other in feeds if other.whole_name}
        for column in (one for one in feed.columns if one.field not in left_out and len(one.values)):
            is_shared = column.field in others or len(feeds) == 1
            if is_shared and (len(column.distinct_keys) > 2 or column.is_named_as_key):
                distinctness = len(column.distinct_keys) / feed.row_count / (1 + column.is_amount)
                rank = (column.subject in (*NAMES, "family_name"), bool(column.subject), distinctness)
                telling[column.field] = max(rank, telling.get(column.field, rank))
    return sorted(telling, key=telling.__getitem__, reverse=True)[:_MOST_SIMILAR_FIELDS]


def _says_nothing(feed: Feed, column: Column, feed_count: int) -> bool:
    """Of the entity. Two rows about one differ in their ids, their times and their descriptions all the same."""
    never_repeats = feed_count == 1 and len(column.distinct_keys) == feed.row_count
    is_an_id = column is feed.id or column.is_serial or (never_repeats and column.could_be_key and not column.subject)
    is_prose = column.share_like(r"(\S+\s+){25}") > 0.2
    is_of_people = feed.with_subject("person_name", "given_name")
    is_an_event = column.reading[0] == "date" and is_of_people and not column.may_be_a_birth_date
    return bool(is_an_id or is_prose or is_an_event or column.field == "last_seen" or column.reading[0] == "timestamp")
