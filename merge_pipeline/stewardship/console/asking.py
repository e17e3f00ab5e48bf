"""What a request is about, for pages and for the API alike."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pydantic
from pydantic_core import ErrorDetails
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from merge_pipeline.columns.arrays import Ints
from merge_pipeline.errors import ForbiddenError, MergeError, NotFoundError, suggest
from merge_pipeline.records.decisions import Logged
from merge_pipeline.stewardship.console.access import Access, User
from merge_pipeline.stewardship.console.desk import Desk
from merge_pipeline.stewardship.console.open_day import OpenDay
from merge_pipeline.stewardship.console.relations import Link, Relations
from merge_pipeline.store.log import log_files, read_log

PAGE_SIZE = 20
_LARGEST_BODY = 1 << 20
Form = TypeVar("Form", bound=pydantic.BaseModel)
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
    def user(self) -> User:
        user = self.console.access.user(self.request.headers)
        assert user  # or the guard would have refused
        return user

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

    def log(self) -> tuple[Page, list[Logged]]:
        files = log_files(self.desk.store)
        page = self.page_of(np.arange(len(files)))
        return page, read_log(self.desk.store, [files[i] for i in page.entries])

    @property
    def reveals(self) -> bool:
        is_asked = self.query("reveal") in ("1", "true")
        if is_asked and not self.user.may_reveal:
            raise ForbiddenError(f"{self.user.name} may not see private values.")
        return is_asked

    @property
    def private(self) -> set[str]:
        """The fields to mask."""
        return set() if self.reveals else self.desk.private(self.day)

    @property
    def hidden(self) -> set[str]:
        """The fields that this user may not search or filter on, since the answer would give their values away."""
        return set() if self.user.may_reveal else self.desk.private(self.day)

    def require_steward(self) -> None:
        if self.console.access.is_read_only:
            raise ForbiddenError("this console is read-only.")
        if not self.user.may_decide:
            raise ForbiddenError(f"{self.user.name} is a reader, and only a steward may do that.")

    def query(self, name: str) -> str:
        return self.request.query_params.get(name, "")

    def body(self) -> dict[str, Any]:
        try:
            return _JSON_OBJECT.validate_json(self._body or b"{}")
        except pydantic.ValidationError:
            raise MergeError("the request's body is not a JSON object.") from None

    def signed(self, form: type[Form]) -> Form:
        """The body. Whoever has signed in is its author, whatever it says."""
        author = {"author": self.user.name} if self.user.is_signed_in else {}
        try:
            return form.model_validate(self.body() | author)
        except pydantic.ValidationError as invalid:
            raise MergeError(" ".join(map(_in_plain_words, invalid.errors()))) from None

    def number(self, name: str, default: int = 0) -> int:
        return int(asked[:9]) if (asked := self.query(name)).isdecimal() else default

    def page_of(self, entries: Ints) -> Page:
        """A page beyond the last is the last."""
        count = max(-(-len(entries) // PAGE_SIZE), 1)
        number = int(np.clip(self.number("page", 1), 1, count))
        return Page(number, count, len(entries), entries[(number - 1) * PAGE_SIZE : number * PAGE_SIZE])

    def filtered_items(self) -> Ints:
        spec = self.desk.spec()
        numbers = self.day.items_where(spec, self.query("kind"), self.query("q"), self.query("when"), self.hidden)
        if not self.query("pattern"):
            return numbers
        return numbers[np.isin(numbers, self.day.pattern(self.number("pattern")).numbers)]


def _in_plain_words(problem: ErrorDetails) -> str:
    key = "".join(map(str, problem["loc"][:1]))
    if problem["type"] in ("missing", "string_too_short"):
        return {"reason": "Give a reason.", "author": "Give your name as the author."}.get(key, f"Give `{key}`.")
    return f"{key} {problem['msg'].removeprefix('Value error, ').rstrip('.')}.".lstrip()


def endpoint(answer: Callable[[Asking], Response]) -> Callable[[Request], Awaitable[Response]]:
    """Answers read files, so each runs on a thread."""

    async def respond(request: Request) -> Response:
        body = b""
        async for part in request.stream():
            body += part
            if len(body) > _LARGEST_BODY:
                raise HTTPException(413, "the request's body is over 1 MB.")
        return await run_in_threadpool(answer, Asking(request, body))

    return respond
