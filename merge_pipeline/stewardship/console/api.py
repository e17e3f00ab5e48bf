"""The JSON API, which docs/console.md describes."""

import functools
from collections.abc import Callable

import pydantic
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.routing import Route

from merge_pipeline.errors import MergeError
from merge_pipeline.stewardship import deciding
from merge_pipeline.stewardship.choices import choices
from merge_pipeline.stewardship.console.asking import Asking, Page, endpoint
from merge_pipeline.stewardship.match_record import would_join
from merge_pipeline.stewardship.overrides_file import decision_id
from merge_pipeline.stewardship.queue import Item
from merge_pipeline.stewardship.report.overview import summary
from merge_pipeline.store.explain import Json

Answer = Callable[[Asking], Json]


def specs(asking: Asking) -> Json:
    return {"specs": list(asking.console.desks), "broken": asking.console.broken}


def days(asking: Asking) -> Json:
    return {
        "days": [{"date": str(one.day), "state": one.state, "reason": one.reason} for one in asking.desk.statuses()]
    }


def day(asking: Asking) -> Json:
    manifest = asking.day.manifest
    [status] = asking.desk.statuses([asking.day.day])
    return _about(asking) | {
        "state": status.state,
        "reason": status.reason,
        "summary": summary(manifest),
        "golden_rows": manifest.golden_rows,
        "source_rows": manifest.clusters.member_count,
        "review": manifest.clusters.review_counts,
        "checks": [check.model_dump(include={"asset", "name", "passed", "message"}) for check in manifest.all_checks()],
    }


def search(asking: Asking) -> Json:
    page = asking.page_of(asking.day.find(asking.query("q")))
    names = {link.golden_id: link.name for link in asking.relations.links(asking.desk.name, page.entries)}
    return _about(asking, page) | {"entities": asking.day.golden_rows(page.entries, asking.private), "names": names}


def entity(asking: Asking) -> Json:
    golden_id = asking.entity.golden_id
    found = asking.relations.referrers(golden_id)
    referrers = [{"spec": one.spec, "field": one.field, "count": len(one.clusters)} for one in found]
    own = {"name": asking.entity.name, "referrers": referrers}
    return asking.day.entity(golden_id, asking.private) | own | _about(asking)


def referrers(asking: Asking) -> Json:
    page, links = asking.referrers()
    return _about(asking, page) | {"entities": [{"golden_id": one.golden_id, "name": one.name} for one in links]}


def history(asking: Asking) -> Json:
    return asking.day.history(asking.request.path_params["golden_id"], asking.private, asking.query("before"))


def review(asking: Asking) -> Json:
    numbers = asking.filtered_items()
    settled = asking.day.settled(asking.desk.spec())
    page = asking.page_of(numbers)

    def described(item: Item) -> Json:
        rows = [
            {"source": row.source, "row": int(row.number), "golden_id": row.golden_id, "values": row.values}
            for row in item.rows
        ]
        return {
            "item": item.number,
            "kind": item.kind.name,
            "on": item.on,
            "score": item.score,
            "bits": item.evidence["bits"] if item.evidence else None,
            "row_count": len(item.members),
            "rows": rows,
            "choices": {choice.key: choice.label for choice in choices(item)},
            "decision": decision_id(settled[item.number]) if item.number in settled else None,
        }

    items = asking.day.queue.items(page.entries, deciding.MOST_ROWS_DECIDED, asking.private)
    open_count = sum(number not in settled for number in numbers.tolist())
    return _about(asking, page) | {"open": open_count, "items": list(map(described, items))}


def match(asking: Asking) -> Json:
    body = asking.body()
    if not isinstance(body.get("record"), dict) or not isinstance(body.get("source"), str | None):
        raise MergeError(
            'send {"record": {"field": "value"}}, and a "source" if the record has that source\'s columns.'
        )
    return would_join(asking.desk.sound_spec(), asking.day.publication, body["record"], body.get("source"))


def decisions(asking: Asking) -> Json:
    return {"decisions": asking.desk.decisions(asking.day, asking.private)}


def preview(asking: Asking) -> Json:
    return asking.desk.preview(asking.day, asking.private)


def progress(asking: Asking) -> Json:
    return asking.desk.rebuilder.progress()


def _writing(answer: Answer) -> Answer:
    @functools.wraps(answer)
    def unless_read_only(asking: Asking) -> Json:
        if asking.console.access.is_read_only:
            raise HTTPException(403, "this console is read-only.")
        return answer(asking)

    return unless_read_only


@_writing
def decide(asking: Asking) -> Json:
    try:
        request = deciding.Request.model_validate(asking.body())
    except pydantic.ValidationError as invalid:
        problems = (
            " ".join([*map(str, one["loc"][:1]), one["msg"].removeprefix("Value error, ")]) for one in invalid.errors()
        )
        raise MergeError("; ".join(problems)) from None
    return {"id": asking.desk.decide(asking.day, request)}


@_writing
def undo(asking: Asking) -> Json:
    asking.desk.undo(decision := asking.request.path_params["decision"])
    return {"undone": decision}


@_writing
def rebuild(asking: Asking) -> Json:
    asking.desk.sound_spec()
    asking.desk.rebuilder.start(asking.desk.outdated_days())
    return progress(asking)


def _about(asking: Asking, page: Page | None = None) -> Json:
    paging = {"total": page.total, "page": page.number, "pages": page.count} if page else {}
    return {"date": str(asking.day.day), "publication": asking.day.manifest.id} | paging


def _route(method: str, path: str, answer: Answer) -> Route:
    return Route(f"/api{path}", endpoint(lambda asking: JSONResponse(answer(asking))), methods=[method])


ROUTES = [
    _route("GET", "", specs),
    _route("GET", "/{name}/days", days),
    _route("GET", "/{name}/rebuild", progress),
    _route("POST", "/{name}/rebuild", rebuild),
    _route("DELETE", "/{name}/decisions/{decision}", undo),
    _route("GET", "/{name}/{day}", day),
    _route("GET", "/{name}/{day}/search", search),
    _route("GET", "/{name}/{day}/entities/{golden_id}", entity),
    _route("GET", "/{name}/{day}/entities/{golden_id}/history", history),
    _route("GET", "/{name}/{day}/entities/{golden_id}/referrers/{spec}/{field}", referrers),
    _route("GET", "/{name}/{day}/review", review),
    _route("POST", "/{name}/{day}/match", match),
    _route("GET", "/{name}/{day}/decisions", decisions),
    _route("POST", "/{name}/{day}/decisions", decide),
    _route("POST", "/{name}/{day}/preview", preview),
]
