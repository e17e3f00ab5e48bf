"""A steward's decisions: the file that the spec's `overrides` names."""

import datetime as dt
import itertools
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, Self

import pydantic

from merge_pipeline.errors import Problem, SpecError
from merge_pipeline.records import fingerprint
from merge_pipeline.spec.base import Model, valid_entries
from merge_pipeline.spec.document import read_document
from merge_pipeline.spec.expressions.syntax import parse
from merge_pipeline.spec.review_kinds import REVIEW_KINDS
from merge_pipeline.spec.scalars import Day, ItemExpression, Name, Some, Text

# Rows by their values, where null means empty. `source` and `golden_id` narrow them further.
Selector = Annotated[dict[Name, Text | None], pydantic.Field(min_length=1)]
if TYPE_CHECKING:
    KindName = str
else:
    KindName = Literal[tuple(REVIEW_KINDS)]
STEERING = ("link", "keep_apart", "separate", "take_out")  # these change the clusters
NOT_FIELDS = ("source", "golden_id")
ACTIONS = ("set", "link", "keep_apart", "separate", "take_out", "master", "dismiss")


def values_in(selector: Mapping[str, str | None], with_empty: bool = False) -> list[tuple[str, str | None]]:
    """The fields that it names rows by, each with its value."""
    values = ((name, value) for name, value in selector.items() if name not in NOT_FIELDS)
    return [(name, value) for name, value in values if with_empty or value is not None]


def _real_reason(reason: str) -> str:
    if reason.strip().upper() in ("", "SAY WHY"):  # the blank in the lines that old reports have
        raise ValueError("the reason is still to be written. Say why, for whoever reads this later.")
    return reason


class Override(Model):
    set: Annotated[dict[Name, Text | None], pydantic.Field(min_length=1)] | None = None
    link: tuple[Selector, ...] | None = None
    keep_apart: tuple[Selector, ...] | None = None
    separate: Some[Selector] | None = None
    take_out: Some[Selector] | None = None
    master: Selector | None = None
    dismiss: KindName | None = None
    where: Selector | None = None
    # Two other ways for `dismiss` to say which items, and one to narrow any of the three:
    rows: Annotated[tuple[Selector, ...], pydantic.Field(min_length=1)] | None = None
    when: ItemExpression | None = None
    tier: str | None = None
    out_of: Some[Selector] | None = None  # for `take_out`: rows of the entity that it leaves
    # For `set`, what the rules gave, which is all that it replaces. For a `link` or a `take_out` that makes them give
    # something else in a field that is set, that value. It is no news.
    was: dict[Name, Text | None] | None = None
    seen: Day | None = None  # the day on which its rows had these values. It follows them from there
    reason: Annotated[str, pydantic.AfterValidator(_real_reason)]
    author: str | None = None
    decided: str | None = None  # when, in the console. The overrides of one decision have the same
    first_day: Day = pydantic.Field(dt.date.min, alias="from")
    last_day: Day = pydantic.Field(dt.date.max, alias="until")

    _file: str = pydantic.PrivateAttr("")
    _line: int = pydantic.PrivateAttr(0)

    @pydantic.model_validator(mode="after")
    def _makes_sense(self) -> Self:
        if len(self.model_fields_set.intersection(ACTIONS)) != 1:
            raise ValueError(f"an override does exactly one of: {', '.join(ACTIONS)}.")
        if self.dismiss and sum(map(bool, (self.where, self.rows, self.when))) != 1:
            raise ValueError("`dismiss` says which items by one of `rows`, `where` and `when`.")
        if not self.dismiss and (self.rows or self.when or self.tier):
            raise ValueError("`rows`, `when` and `tier` go with `dismiss`.")
        if not self.dismiss and bool(self.where) != bool(self.set):
            raise ValueError("`where` goes with `set` and `dismiss`, and `set` needs it.")
        if self.was is not None and self.action not in ("set", "link", "take_out"):
            raise ValueError("`was` goes with `set`.")
        if self.was is not None and (without := (self.set or {}).keys() - self.was.keys()):
            raise ValueError(f"`was` lacks '{min(without)}'. Give the value that it had, or null.")
        if self.out_of and not (self.take_out and self.seen):
            raise ValueError("`out_of` goes with `take_out` and `seen`.")
        if self.action in ("link", "keep_apart") and len(self.selectors) < 2:
            raise ValueError(f"a {self.action} needs two or more rows.")
        if any(selector.keys() == {"source"} for selector in self.all_selectors):
            raise ValueError("a source alone would choose all its rows. Name a key too.")
        if self.action in STEERING and any("golden_id" in selector for selector in self.all_selectors):
            raise ValueError("ids come from matching, so they cannot steer it. Name the rows by their keys.")
        if self.last_day < self.first_day:
            raise ValueError("`until` is before `from`.")
        return self

    @property
    def action(self) -> str:
        return next(action for action in ACTIONS if action in self.model_fields_set)

    @property
    def selectors(self) -> Sequence[dict[str, str | None]]:
        several = self.link or self.keep_apart or self.separate or self.take_out or self.rows
        return several or list(filter(None, [self.where, self.master]))

    @property
    def all_selectors(self) -> Sequence[dict[str, str | None]]:
        return [*self.selectors, *(self.out_of or ())]

    @property
    def fields(self) -> list[str]:
        """Those that some source must have. A row that was seen can do without all but the first that names it."""
        named = ([name for name, _ in values_in(one, with_empty=not self.seen)] for one in self.all_selectors)
        chosen_by = (name for names in named for name in (names[:1] if self.seen else names))
        compared = (one[1] for one in parse(self.when).references if len(one) == 2) if self.when else ()
        return [*chosen_by, *(self.set or ()), *(name for name in compared if name != "last_seen")]

    @property
    def followed_from(self) -> dt.date:
        """From this day on, what it comes to depends on the days before. One that goes by values alone has none."""
        return self.seen or (self.first_day if self.was and self.set else dt.date.max)

    @property
    def fingerprint(self) -> str:
        """Of what it does, wherever it stands in the file."""
        return fingerprint(self.model_dump(exclude_defaults=True, exclude={"first_day", "last_day"}))

    @property
    def recency(self) -> tuple[dt.date, str]:
        """Of two overrides that set one value, the more recent counts."""
        return self.first_day, self.decided or ""

    @property
    def place(self) -> str:
        return f"{Path(self._file).name}:{self._line}"

    def problem(self, message: str) -> Problem:
        return Problem(self._file, self._line, message)


def load_overrides(path: Path) -> tuple[Override, ...]:
    document = read_document(path)
    if not isinstance(document.data or [], list):
        raise SpecError([document.problem((), "should be a list of overrides. Start each with a dash.")])
    overrides = []
    for i, override in valid_entries(document, Override):
        override._file = str(path)
        override._line = document.lines[i,]
        overrides.append(override)
    if problems := [*document.problems, *_contradictions(overrides)]:
        raise SpecError(problems)
    return tuple(overrides)


def _contradictions(overrides: Sequence[Override]) -> Iterator[Problem]:
    about: dict[frozenset[tuple[str, str | None]], list[Override]] = {}
    for override in (override for override in overrides if override.action in ("set", "link", "separate")):
        for selector in override.selectors:
            rows = frozenset((name, value and value.strip().casefold()) for name, value in selector.items())
            about.setdefault(rows, []).append(override)
    for one, other in (pair for same_rows in about.values() for pair in itertools.combinations(same_rows, 2)):
        if max(one.first_day, other.first_day) > min(one.last_day, other.last_day):
            continue
        remedy = "Remove one, or part them with `from` and `until`."
        if {one.action, other.action} == {"link", "separate"}:
            yield other.problem(f"links and separates the same rows as line {one._line}. {remedy}")
        for field, value in (one.set or {}).items():
            if (other.set or {}).get(field, value) != value and one.recency == other.recency:
                yield other.problem(
                    f"sets '{field}' of the same entity as line {one._line}, to another value. {remedy}"
                )
