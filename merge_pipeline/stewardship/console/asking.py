"""What a request is about, for pages and for the API alike."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pydantic
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response

from merge_pipeline.columns.arrays import Ints
from merge_pipeline.errors import MergeError, NotFoundError, suggest
from merge_pipeline.stewardship.console.desk import Desk
from merge_pipeline.stewardship.console.guard import Access
from merge_pipeline.stewardship.console.open_day import OpenDay
from merge_pipeline.stewardship.console.relations import Link, Relations

PAGE_SIZE = 20
_JSON_OBJECT = pydantic.TypeAdapter(dict[str, Any])


@dataclass(frozen=True)
class Console:
    desks: dict[str, Desk]
    access: Access
    broken: list[str]  # the errors of specs that could not be loaded
    dagster_url: str | None


@dataclass(frozen=True)
class Page:
    number: int  # from 1
    count: int
    total: int
    entries: Ints


class Asking:
    def __init__(self, request: Request, body: bytes) -> None:
        self.request = request
        self._body = body
        self.console: Console = request.app.state.console

    @cached_property
    def desk(self) -> Desk:
        if (name := self.request.path_params["name"]) not in self.console.desks:
            raise NotFoundError(f"there is no spec '{name}'. {suggest(name, self.console.desks)}")
        return self.console.desks[name]

    @cached_property
    def day(self) -> OpenDay:
        return self.desk.day(self.request.path_params["day"])

    @cached_property
    def relations(self) -> Relations:
        return Relations(self.console.desks, self.desk.name, self.day, self.reveals)

    @cached_property
    def entity(self) -> Link:
        """The one in the path, or the one that it was merged into."""
        return self.relations.links(self.desk.name, self.day.cluster_of(self.request.path_params["golden_id"]))[0]

    def referrers(self) -> tuple[Page, list[Link]]:
        """A page of those that refer to the entity by the field of the spec that the path names."""
        wanted = (self.request.path_params["spec"], self.request.path_params["field"])
        found = (
            one.clusters for one in self.relations.referrers(self.entity.golden_id) if (one.spec, one.field) == wanted
        )
        page = self.page_of(next(found, np.zeros(0, np.int64)))
        return page, self.relations.links(wanted[0], page.entries) if page.total else []

    @property
    def reveals(self) -> bool:
        return self.query("reveal") in ("1", "true")

    @property
    def private(self) -> set[str]:
        """The fields to mask."""
        return set() if self.reveals else self.desk.private(self.day)

    def query(self, name: str) -> str:
        return self.request.query_params.get(name, "")

    def body(self) -> dict[str, Any]:
        try:
            return _JSON_OBJECT.validate_json(self._body or b"{}")
        except pydantic.ValidationError:
            raise MergeError("the request's body is not a JSON object.") from None

    def page_of(self, entries: Ints) -> Page:
        """A page beyond the last is the last."""
        count = max(-(-len(entries) // PAGE_SIZE), 1)
        asked = self.query("page")
        number = int(np.clip(int(asked[:9]) if asked.isdecimal() else 1, 1, count))
        return Page(number, count, len(entries), entries[(number - 1) * PAGE_SIZE : number * PAGE_SIZE])

    def filtered_items(self) -> Ints:
        return self.day.items_where(self.desk.spec(), self.query("kind"), self.query("q"), self.query("when"))


def endpoint(answer: Callable[[Asking], Response]) -> Callable[[Request], Awaitable[Response]]:
    """Answers read files, so each runs on a thread."""

    async def respond(request: Request) -> Response:
        return await run_in_threadpool(answer, Asking(request, await request.body()))

    return respond
