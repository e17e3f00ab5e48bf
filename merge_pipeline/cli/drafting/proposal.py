"""What to propose for some feeds: which columns are one field, the tiers, and each source's id."""

import contextlib
import itertools
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from merge_pipeline.cli.drafting.feeds import Feed
from merge_pipeline.cli.drafting.links import Link, columns_with_same_values, links_between
from merge_pipeline.cli.drafting.profile import Column
from merge_pipeline.columns.text import as_text, fold_case

MOST_TIERS = 4
_MOST_SIMILAR_FIELDS = 6
_OWN_ID_NAME = re.compile(r"(^|_)(id|uuid|key|ref|no|nr|number|account)$")
_STEPS = {"alphanumeric": r"[^\pL\pN]+", "leading_zeros": r"^0+"}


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
    similar: list[str]  # fields for a similarity tier, where some feed has no good key
    without_key: list[Feed]


def propose(feeds: list[Feed]) -> Proposal:
    """The feeds' columns get their fields, and the feeds their ids."""
    links = [link for pair in itertools.combinations(feeds, 2) for link in links_between(*pair)]
    links.sort(key=lambda link: (link.ours.field != link.theirs.field, -link.shared))
    same = _SameColumns(feeds)
    links = [link for link in links if same.join(link.ours, link.theirs)]
    for link in links:
        for pair in link.same_columns():
            same.join(*pair)
    linked = {same.feed_of[column] for link in links for column in (link.ours, link.theirs)}
    for two in (two for two in itertools.combinations(feeds, 2) if not linked.issuperset(two)):
        for pair in sorted(columns_with_same_values(*two), key=lambda pair: pair[0].field != pair[1].field):
            same.join(*pair)
    for feed in feeds:
        feed.id = next((column for column in feed.columns if _is_own_id(feed, column, same)), None)
    same.name_fields()
    tiers = _shared_tiers(same, links) if len(feeds) > 1 else _tiers_within(feeds[0])
    keyed = {column for tier in tiers for column in tier.columns}
    without_key = [feed for feed in feeds if keyed.isdisjoint(feed.columns)]
    for feed in feeds:
        _gather_emails(feed, keyed)
    similar = _similar_fields(feeds, without_key)
    if not (tiers or similar) and len(feeds) == 1 and feeds[0].id:
        return Proposal(feeds, [ProposedTier([feeds[0].id], "its own id, which joins no rows")], [], [])
    return Proposal(feeds, tiers, similar, without_key)


class _SameColumns:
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
            if not (column is feed.id or column.is_row_number):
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


def _is_own_id(feed: Feed, column: Column, same: _SameColumns) -> bool:
    is_in_every_row_once = len(column.values) == feed.row_count == len(pc.unique(column.values))
    is_named_so = bool(_OWN_ID_NAME.search(column.field)) and not column.is_phone
    return is_named_so and is_in_every_row_once and not column.is_row_number and len(same.set_of[column]) == 1


def _shared_tiers(same: _SameColumns, links: list[Link]) -> list[ProposedTier]:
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


def _similar_fields(feeds: list[Feed], without_key: list[Feed]) -> list[str]:
    """Those that tell rows apart best, of the ones that a feed without a key shares with another."""
    telling: dict[str, float] = {}
    for feed in without_key:
        others = {column.field for other in feeds if other is not feed for column in other.columns}
        for column in feed.columns:
            is_comparable = (column.field in others or len(feeds) == 1) and column.field != "last_seen"
            if is_comparable and column is not feed.id and not column.is_row_number and len(column.distinct_keys) > 2:
                telling[column.field] = len(column.distinct_keys) / feed.row_count / (1 + column.is_amount)
    return sorted(telling, key=lambda field: -telling[field])[:_MOST_SIMILAR_FIELDS]


def key_settings(columns: Sequence[Column]) -> dict[str, object]:
    if columns[0].is_email or columns[0].reading[0]:
        return {}
    if columns[0].is_phone and (region := _phone_region(columns)):
        return {"normalize": ["phone"], "phone_region": region}
    steps = []
    texts = [pc.unique(fold_case(as_text(column.values))) for column in columns]
    for step, pattern in _STEPS.items():
        changed = [pc.unique(pc.replace_substring_regex(text, pattern, "")) for text in texts]
        # A few keys meet by accident too, so more must be gained across the feeds than become one within them.
        if _shared(changed) - _shared(texts) > sum(map(len, texts)) - sum(map(len, changed)):
            steps.append(step)
            texts = changed
    return {"normalize": steps} if steps else {}


def _shared(texts: list[pa.Array]) -> int:
    return sum(pc.is_in(one, other).true_count for one, other in itertools.combinations(texts, 2))


def _phone_region(columns: Sequence[Column]) -> str | None:
    """That of most numbers that have a country code."""
    import phonenumbers

    codes: Counter[int] = Counter()
    for written in (one for column in columns for one in column.sample[:200].to_pylist()):
        with contextlib.suppress(phonenumbers.NumberParseException):
            codes[phonenumbers.parse(written).country_code or 0] += 1
    return phonenumbers.region_code_for_country_code(codes.most_common(1)[0][0]) if codes else None
