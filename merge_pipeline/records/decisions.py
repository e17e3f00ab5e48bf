"""What a day records of each steward's decision, and hands on to the next. Rows go by their origins."""

import datetime as dt
from collections.abc import Sequence
from typing import Literal

import numpy as np

from merge_pipeline.columns.arrays import Ints
from merge_pipeline.records import Record

# By reference, each golden id that an override names, and the id of that entity on the day. None, if it is gone.
PresentIds = dict[str, dict[str, str | None]]


class Named(Record):
    """The rows of one of a decision's selectors."""

    found: list[int] = []  # those that it applies to on this day
    seen: list[int] = []  # those that the steward saw, even if they are gone
    doubtful: list[int] = []  # rows that may be those, but cannot be told for certain
    mates: list[int] = []  # the other rows of their entity, on the day that the steward saw
    key: int = 0  # the hash of their best key
    key_since: dt.date | None = None  # the first day on which they were found with it
    kept: dict[str, float] = {}  # by field, the share of their source's rows that have kept its value since


class Followed(Record):
    named: list[Named] = []  # for each selector. None, for an override that goes by values alone
    keeps_key: bool = False  # whether its rows stay with a key's old meaning when that key moves
    rows_lapsed_on: dt.date | None = None
    # Only of a `set`:
    entity: int | None = None  # its golden id
    news_on: dict[str, dt.date] = {}  # by field, the day on which the rules gave another value
    hidden: dict[str, str] = {}  # for "always": by field, a fingerprint of the value that the rules give


class AppliedOverride(Record):
    """An override, as it came out on one day."""

    action: str
    place: str
    reason: str
    author: str | None
    problem: str | None
    clusters: list[int]  # those that it is applied to
    values: dict[str, str | None]
    master: int | None  # the pinned member's place in its cluster
    fingerprint: str = ""
    has_served: bool = False  # whether what it names is gone, which is no problem
    lapse: str | None = None  # why `review` lists it
    lapse_of: str | None = None  # what that item is `on`
    lapsed_on: dt.date | None = None

    @property
    def note(self) -> str:
        return f"{self.reason} ({self.author})" if self.author else self.reason

    def within(self, chosen: Ints) -> "AppliedOverride":
        """For a merge of only these clusters, which are in rising order."""
        places = np.searchsorted(chosen, np.array(self.clusters, chosen.dtype)).tolist()
        kept = [
            at for at, cluster in zip(places, self.clusters, strict=True) if at < len(chosen) and chosen[at] == cluster
        ]
        return self.model_copy(update={"clusters": kept})


def setting(overrides: Sequence[AppliedOverride], field: str) -> dict[int, AppliedOverride]:
    """The clusters whose value is set, each with the override that does it."""
    return {cluster: one for one in overrides if field in one.values for cluster in one.clusters}


class Logged(Record):
    """One thing that a user did at the console. It has no value of any row."""

    at: dt.datetime
    user: str
    event: Literal["decided", "undone", "taught"]
    decision: str | None = None  # its id
    action: str | None = None
    author: str | None = None  # as the decision is signed
    reason: str = ""
