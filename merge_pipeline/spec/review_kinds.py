"""The kinds of review item, in one table. The spec, matching, the report and the console all go by it.

Most kinds are listed by the step of matching that meets them. One that shows in the finished clusters has a `find`.
"""

import datetime as dt
import enum
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from merge_pipeline.columns import arrays
from merge_pipeline.columns.arrays import Ints, day_number, day_numbers
from merge_pipeline.records.tables import CORRECTED, SNAPSHOT


class Asks(enum.Enum):
    """The question that an item puts to a steward. It sets the choices, and which decisions close the item."""

    SAME_ENTITY = "Are these entities one? Same links them, and Different keeps them apart."
    WHICH_ENTITY = "Which of these entities is the row's? It can be linked to each."
    ONE_ENTITY = "Are this entity's rows one? Any can be taken out."
    STILL_RIGHT = "Does an earlier decision still hold?"
    NOTHING = "It can only be closed."


@dataclass(frozen=True)
class Matched:
    """What a `find` is shown. A member is a row of a source."""

    day: dt.date
    tiers: Sequence[str]  # the labels of the exact ones
    cluster: Ints  # for each member
    column: Callable[[str], pa.Array]  # a field's value for each member


@dataclass(frozen=True)
class Found:
    on: str  # the field or the tier that the items are about
    members: Ints
    item: Ints  # beside each of those. Members with the same number make one item


@dataclass(frozen=True)
class ReviewKind:
    name: str
    meaning: str
    asks: Asks
    title: str  # what a steward calls it
    chance: float = 0.1  # that such an item shows a wrong result, before its rows are compared
    colour: Literal["bad", "pending", ""] = ""  # of its label, as a class in style.css
    place: int = 100  # in the `review` table, which has its own order
    find: Callable[[Matched], Iterable[Found]] | None = None


REVIEW_KINDS: dict[str, ReviewKind] = {}  # by name


def kinds_that_ask(*questions: Asks) -> list[ReviewKind]:
    return [kind for kind in REVIEW_KINDS.values() if kind.asks in questions]


def _kind(name: str, meaning: str, asks: Asks, title: str = "", **more: Any) -> ReviewKind:
    REVIEW_KINDS[name] = ReviewKind(name, meaning, asks, title or name.replace("_", " ").capitalize(), **more)
    return REVIEW_KINDS[name]


def _corrected_keys(matched: Matched) -> Iterator[Found]:
    corrected = np.flatnonzero(arrays.filled(matched.column(CORRECTED)))
    if len(corrected) and matched.tiers:
        corrected = corrected[day_numbers(matched.column(SNAPSHOT))[corrected] == day_number(matched.day)]
        yield Found(matched.tiers[0], corrected, corrected)


# The queue is in the order of expected harm, and of this table where that is equal. A key that has joined rows is
# seldom wrong, and one that entities share says little either way. A lapsed decision was a known fault, which is back.
_SELDOM = 0.01
_EVEN = 0.5
LAPSED = _kind(
    "lapsed",
    "An earlier decision may no longer do what was meant.",
    Asks.STILL_RIGHT,
    title="A decision needs another look",
    chance=1,
    colour="bad",
    place=0,
)
SUSPECT = _kind(
    "suspect",
    "A key joined these rows, but their other fields look like different entities.",
    Asks.ONE_ENTITY,
    title="Possibly a stranger",
    chance=_SELDOM,
    colour="bad",
    place=4,
)
CYCLE = _kind(
    "cycle",
    "These entities are each other's ancestors, so none has a root. Set the parent of one of them.",
    Asks.NOTHING,
    title="Parents in a circle",
    chance=1,
    colour="bad",
    place=13,
)
AMBIGUOUS = _kind(
    "ambiguous",
    "A row fits several entities, or several fit one, so none was joined.",
    Asks.WHICH_ENTITY,
    title="More than one fits",
    chance=_EVEN,
    colour="pending",
    place=1,
)
WEAK_MATCH = _kind(
    "weak_match",
    "Similarity joined these rows, but it is not sure of them.",
    Asks.ONE_ENTITY,
    title="Joined, but not surely",
    chance=_EVEN,
    colour="pending",
    place=5,
)
CLOSE_RIVAL = _kind(
    "close_rival",
    "These rows are alike, but a better match or a tie kept them apart.",
    Asks.SAME_ENTITY,
    title="Alike, but another fits better",
    chance=_EVEN,
    colour="pending",
    place=7,
)
BRIDGE = _kind(
    "bridge",
    "A row joined one entity, and would also fit another.",
    Asks.SAME_ENTITY,
    title="A row fits two entities",
    chance=_EVEN,
    colour="pending",
    place=3,
)
CONFLICT = _kind(
    "conflict",
    "These entities share a key, but differ on a stronger one.",
    Asks.SAME_ENTITY,
    title="One key, several entities",
    chance=_EVEN,
    colour="pending",
    place=2,
)
KEY_DISAGREEMENT = _kind(
    "key_disagreement",
    "These rows are one entity, but differ on a key.",
    Asks.ONE_ENTITY,
    title="One entity, several keys",
    chance=_SELDOM,
    colour="bad",
    place=12,
)
NEAR_MISS = _kind(
    "near_miss",
    "These rows are not quite alike enough to be joined.",
    Asks.SAME_ENTITY,
    title="Possibly the same",
    chance=0.25,
    place=8,
)
VETOED = _kind(
    "vetoed",
    "These rows share a key, and the tier's veto kept them apart.",
    Asks.SAME_ENTITY,
    title="Kept apart by a rule",
    place=6,
)
KEY_MOVED = _kind(
    "key_moved",
    "This key has passed to another entity.",
    Asks.SAME_ENTITY,
    title="A key has changed hands",
    chance=_EVEN,
    place=11,
)
KEY_CORRECTED = _kind(
    "key_corrected",
    "The day's file changed this row's key.",
    Asks.NOTHING,
    title="A key was corrected",
    chance=_SELDOM,
    place=10,
    find=_corrected_keys,
)
OVERSIZED_BLOCK = _kind(
    "oversized_block",
    "Too many rows share a blocking key to be compared on it.",
    Asks.NOTHING,
    title="Too many to compare",
    chance=_SELDOM,
    place=9,
)
