"""The order in which the days of several specs are built: day by day, and on each day the parents first.

A parent that prunes its old days then still has each when its children need it.
"""

import datetime as dt
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from merge_pipeline.pipeline.dependencies import Inputs, why_to_build
from merge_pipeline.pipeline.status import status_of
from merge_pipeline.spec import Spec
from merge_pipeline.spec.load import in_order
from merge_pipeline.store.store import Store


@dataclass(frozen=True)
class Request:
    spec: Spec
    store: Store
    days: Sequence[dt.date]
    is_needed: Callable[[dt.date], bool] = lambda day: True  # asked of each day when its turn comes


@dataclass(frozen=True)
class Turn:
    spec: Spec
    store: Store
    day: dt.date
    request: Request | None  # if the day was asked for
    is_a_parent: bool  # of a spec that was asked for on that day

    def is_needed(self) -> bool:
        if self.request and self.request.is_needed(self.day):
            return True
        return self.is_a_parent and bool(why_to_build(Inputs(self.spec, self.store, self.day), self.day))


def in_turns(requests: Sequence[Request], backwards: bool = False) -> list[Turn]:
    stores = {one.name: it.store.of_other(it.spec, one) for it in requests for one in it.spec.ancestors}
    stores |= {one.spec.name: one.store for one in requests}
    by_day: dict[dt.date, dict[str, Request]] = {}
    for request in requests:
        for day in request.days:
            by_day.setdefault(day, {})[request.spec.name] = request
    turns = []
    for day, asked in sorted(by_day.items(), reverse=backwards):
        parents = {one.name for request in asked.values() for one in request.spec.ancestors}
        for spec in in_order(request.spec for request in asked.values()):
            if spec.start_date <= day <= spec.last_day():  # If a parent lacks the day, its child says so.
                turns.append(Turn(spec, stores[spec.name], day, asked.get(spec.name), spec.name in parents))
    return turns


def where_outdated(spec: Spec, store: Store, days: Sequence[dt.date]) -> Request:
    """Those of the days that the spec has published, if they are out of date when their turn comes."""
    published = sorted(set(days).intersection(store.published_days(), spec.days()))
    return Request(spec, store, published, lambda day: status_of(Inputs(spec, store, day), day).needs_run)
