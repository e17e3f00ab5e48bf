"""What one day hands on to the next about a steward's decision. decisions/ works it out. Rows go by their origins."""

import datetime as dt

from merge_pipeline.records import Record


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
