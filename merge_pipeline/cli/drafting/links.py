"""Which columns of two feeds hold the same key, and which others mean the same.

Shared values are not enough for a key: two systems' own counters overlap, and join strangers. So the rows that a
column would join are compared on their other columns.

    a: id  icao  lat      b: id  ident  latitude
       1   ENGM  60.2        1   KJFK   40.6        by id, no other column agrees
       2   KJFK  40.6        2   ENGM   60.2        by icao and ident, lat and latitude agree
"""

import difflib
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from merge_pipeline.cli.drafting.feeds import Feed
from merge_pipeline.cli.drafting.profile import Column, spread_over
from merge_pipeline.cli.drafting.subjects import NAMES
from merge_pipeline.columns import arrays, encoding, lookup
from merge_pipeline.columns.arrays import NONE, Ints
from merge_pipeline.columns.widen import stack
from merge_pipeline.fields.types.coordinates import distance_km

_LEAST_OVERLAP = 0.1  # of the smaller feed's keys
_PAIRS_COMPARED = 400
_MOST_COLUMNS, _MOST_KEYS = 100, 12  # of a feed. The work grows with the square of each
_FEWEST_PAIRS = 3
NEAR_KM = 50
_MOSTLY_NEAR = 0.8
_AGREES = 0.3
_MOSTLY_AGREES = 0.6
_ALWAYS_AGREES = 0.9

Agreements = dict[tuple[Column, Column], float]


@dataclass(frozen=True)
class Link:
    """A key that two feeds share."""

    ours: Column
    theirs: Column
    shared: int  # distinct keys
    agreements: Agreements  # of the other columns, in the rows that it joins
    nearness: float | None  # the share of those pairs of rows that are in one place, where both have coordinates

    @property
    def likeness(self) -> float:
        """How alike the rows are that it joins. To be in one country, or of one year, does not count."""
        telling = (share for two, share in self.agreements.items() if all(column.is_telling for column in two))
        return max(telling, default=0)

    @property
    def overlap(self) -> float:
        return self.shared / min(len(self.ours.distinct_keys), len(self.theirs.distinct_keys))

    def same_columns(self) -> Iterator[tuple[Column, Column]]:
        """The best pairs first. With names that are alike, less agreement will do."""
        for (one, other), agreement in sorted(self.agreements.items(), key=lambda entry: -entry[1]):
            enough = _AGREES if _are_named_alike(one.field, other.field) else _MOSTLY_AGREES
            enough = enough if self.shared >= 10 else max(enough * 1.5, _MOSTLY_AGREES)
            if agreement >= enough and _are_as_long(one, other):
                yield one, other


def links_between(one: Feed, other: Feed) -> Iterator[Link]:
    candidates = (_likeliest_keys(feed) for feed in (one, other))
    for ours, theirs in (pair for pair in itertools.product(*candidates) if _may_meet(*pair)):
        shared = ours.distinct_keys.filter(pc.is_in(ours.distinct_keys, theirs.distinct_keys))
        if len(shared) >= _LEAST_OVERLAP * min(len(ours.distinct_keys), len(theirs.distinct_keys)):
            some = shared.take(spread_over(len(shared), _PAIRS_COMPARED))
            our_rows, their_rows = (lookup.index_in(some, column.keys) for column in (ours, theirs))
            agreements = _agreements(one, our_rows, other, their_rows)
            agreements = {pair: share for pair, share in agreements.items() if ours not in pair and theirs not in pair}
            link = Link(ours, theirs, len(shared), agreements, _nearness(one, our_rows, other, their_rows))
            if _joins_no_strangers(link) and all(map(_seldom_joins_strangers, (one, other), (ours, theirs))):
                yield link


def joins_alike_rows(feed: Feed, key: Column) -> bool:
    """Within one feed. An owner's id joins plants that share their owner's name, and nothing else."""
    first = lookup.index_in(key.keys, key.keys)
    again = np.flatnonzero((first != np.arange(len(first))) & arrays.filled(key.keys))
    again = again[spread_over(len(again), _PAIRS_COMPARED)]
    is_vetoed_by_name = (key.is_email or key.is_phone) and feed.with_subject("person_name", "given_name")
    if len(again) < _FEWEST_PAIRS or key.is_permanent or is_vetoed_by_name:
        return True
    if (nearness := _nearness(feed, first[again], feed, again)) is not None:
        return nearness >= _MOSTLY_NEAR
    agreements = _agreements(feed, first[again], feed, again)
    describing = [one for one in feed.columns if one is not key and one.is_telling and (one, one) in agreements]
    describing = [one for one in describing if one.subject] or [one for one in describing if one.is_words]
    return 2 * sum(agreements[one, one] >= _AGREES for one in describing) >= len(describing)


def _seldom_joins_strangers(feed: Feed, key: Column) -> bool:
    return key.distinctness >= _ALWAYS_AGREES or joins_alike_rows(feed, key)


def _nearness(one: Feed, our_rows: Ints, other: Feed, their_rows: Ints) -> float | None:
    """People move, so for them it says nothing."""
    if not (has_fixed_places(one) and has_fixed_places(other)):
        return None
    points = [
        np.radians(
            [column.amounts(rows) for kind in ("latitude", "longitude") if (column := feed.with_subject(kind))]
        ).T
        for feed, rows in ((one, our_rows), (other, their_rows))
    ]
    km = distance_km(*points)
    return float(np.mean(km[~np.isnan(km)] <= NEAR_KM)) if np.count_nonzero(~np.isnan(km)) >= _FEWEST_PAIRS else None


def has_fixed_places(feed: Feed) -> bool:
    moves = feed.with_subject("person_name", "given_name") or any(column.is_permanent for column in feed.columns)
    return bool(feed.with_subject("latitude") and feed.with_subject("longitude") and not moves)


def columns_with_same_values(one: Feed, other: Feed) -> Iterator[tuple[Column, Column]]:
    """Where no key pairs the rows, a column can only be known by its name or by the values that it holds."""
    for ours, theirs in itertools.product(one.columns[:_MOST_COLUMNS], other.columns[:_MOST_COLUMNS]):
        fewer, more = sorted((ours.distinct_keys, theirs.distinct_keys), key=len)
        if len(fewer) > 2 and not any(column.is_counter or column.is_amount for column in (ours, theirs)):
            is_named_alike = _are_named_alike(ours.field, theirs.field) and _are_as_long(ours, theirs)
            if is_named_alike or pc.is_in(fewer, more).true_count >= len(fewer) / 2:
                yield ours, theirs


def _likeliest_keys(feed: Feed) -> list[Column]:
    columns = sorted(feed.columns, key=lambda column: not column.is_named_as_key)[:_MOST_COLUMNS]
    return [column for column in columns if column.could_be_key][:_MOST_KEYS]


def _may_meet(ours: Column, theirs: Column) -> bool:
    """A look at a few keys spares most pairs of columns a look at all."""
    are_amounts = ours.is_amount and theirs.is_amount
    if (
        ours.is_row_number
        or theirs.is_row_number
        or (are_amounts and (ours.is_a_measurement or theirs.is_a_measurement))
    ):
        return False
    fewer, more = sorted((ours.distinct_keys, theirs.distinct_keys), key=len)
    return bool((lookup.index_in(fewer.take(spread_over(len(fewer), 200)), more) != NONE).any())


def _joins_no_strangers(link: Link) -> bool:
    ours = link.ours
    theirs = link.theirs
    if link.nearness is not None:
        return link.nearness >= _MOSTLY_NEAR
    if ours.is_permanent or ours.is_email or link.likeness >= _MOSTLY_AGREES:
        return True
    should_agree = {two: share for two, share in link.agreements.items() if _mean_the_same(*two)}
    if of_telling := [share for two, share in should_agree.items() if all(column.is_telling for column in two)]:
        return max(of_telling) >= _AGREES
    if should_agree or max(link.agreements.values(), default=0) >= _MOSTLY_AGREES:
        # Two lists that are sorted by country agree on it when they are joined by their own counters.
        return max(link.agreements.values()) >= _AGREES and (ours.field == theirs.field != "id" or not ours.is_counter)
    # There is nothing to compare, so only the names can vouch for it.
    if ours.is_counter:
        return ours.field == theirs.field and not re.fullmatch("[a-z]?id", ours.field)
    return not ours.is_amount and (link.shared >= _FEWEST_PAIRS or (ours.is_plainly_a_key and theirs.is_plainly_a_key))


def _mean_the_same(one: Column, other: Column) -> bool:
    return one.field == other.field or (one.subject == other.subject and one.subject in NAMES)


def _agreements(one: Feed, our_rows: Ints, other: Feed, their_rows: Ints) -> Agreements:
    """For each pair of columns, how far beyond chance their values agree in these pairs of rows: 0 is chance."""
    ours = one.columns[:_MOST_COLUMNS]
    theirs = other.columns[:_MOST_COLUMNS]
    sides = [*((column, our_rows) for column in ours), *((column, their_rows) for column in theirs)]
    codes = encoding.encode(stack([column.gist(rows) for column, rows in sides])).reshape(len(sides), -1)
    amounts = np.array([column.amounts(rows) for column, rows in sides])
    # A price and a list price are close too, so only their names can vouch for more than rounding.
    tolerance = np.array([[0.01 if _are_named_alike(a.field, b.field) else 0.0005 for b in theirs] for a in ours])
    # Two columns that are mostly zero agree wherever nothing happened, whatever they count.
    amounts[amounts == 0] = np.nan
    is_zero = np.array(
        [arrays.mask(pc.match_substring_regex(column.keys.take(rows), "^0+$")) for column, rows in sides]
    )
    exactly = _beyond_chance(np.where((codes == NONE) | is_zero, np.nan, codes), len(ours), 0)
    shares = np.fmax(exactly, _beyond_chance(amounts, len(ours), tolerance[:, :, None]))
    return {(ours[i], theirs[j]): float(shares[i, j]) for i, j in np.argwhere(~np.isnan(shares))}


def _beyond_chance(values: np.ndarray, our_count: int, tolerance: float | np.ndarray) -> np.ndarray:
    """`values` has our columns and then theirs. Chance is how well they agree with the rows shifted against each other.

    It is NaN for a pair of columns that says nothing, since few rows have both, or nearly all have one value.
    """
    ours = values[:our_count, None]
    theirs = values[None, our_count:]
    count = values.shape[1]

    def share_agreeing(shift: int) -> np.ndarray:
        distance = np.abs(ours - np.roll(theirs, shift, axis=2))
        compared = (~np.isnan(distance)).sum(axis=2)
        share = (distance <= tolerance * np.abs(ours)).sum(axis=2) / np.maximum(compared, 1)
        return np.where(compared >= max(2, min(10, count // 2)), share, 0 if shift else np.nan)

    by_chance = (share_agreeing(max(count // 3, 1)) + share_agreeing(-max(count // 3, 1))) / 2
    return (share_agreeing(0) - by_chance) / np.where(by_chance < _ALWAYS_AGREES, 1 - by_chance, np.nan)


def _are_as_long(one: Column, other: Column) -> bool:
    """A first name starts as the whole name does, and is not it."""
    shorter, longer = sorted(pc.mean(pc.utf8_length(column.sample)).as_py() or 0 for column in (one, other))
    return one.is_amount or one.is_phone or shorter >= 0.7 * longer


def _are_named_alike(one: str, other: str) -> bool:
    shorter, longer = sorted((one, other), key=len)
    return (len(shorter) > 2 and shorter in longer) or difflib.SequenceMatcher(None, one, other).ratio() > 0.7
