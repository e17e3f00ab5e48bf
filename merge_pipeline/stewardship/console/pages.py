"""The console's pages. They only read: every change goes through the API."""

import functools
import threading
from typing import Any
from urllib.parse import urlencode

import numpy as np
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Route

from merge_pipeline.errors import MergeError, NotFoundError
from merge_pipeline.spec.document import inline
from merge_pipeline.stewardship import deciding, overrides_file
from merge_pipeline.stewardship.choices import choices
from merge_pipeline.stewardship.console.asking import Asking, endpoint
from merge_pipeline.stewardship.pending import pending_overrides
from merge_pipeline.stewardship.report.report import asset, templates
from merge_pipeline.store.explain import reference_in_words

_ROWS_ON_A_CARD = 8
_COLUMNS_OF_RESULTS = 7
_REFERRERS_SHOWN = 12


def home(asking: Asking) -> Response:
    desks = asking.console.desks
    if len(desks) == 1 and not asking.console.broken:
        return RedirectResponse(f"/specs/{next(iter(desks))}")
    latest = {
        name: desk.store.manifest(days[-1]) for name, desk in desks.items() if (days := desk.store.published_days())
    }
    return render(asking, "home.html", latest=latest)


def spec(asking: Asking) -> Response:
    published = asking.desk.store.published_days()
    return RedirectResponse(f"/specs/{asking.desk.name}/{published[-1] if published else 'days'}")


def days(asking: Asking) -> Response:
    statuses = asking.desk.statuses()[::-1]
    published = asking.desk.store.published_days()
    page = asking.page_of(np.arange(len(statuses)))
    shown = [(statuses[i], asking.desk.store.manifest(statuses[i].day)) for i in page.entries.tolist()]
    outdated = asking.desk.outdated_days(statuses)
    return render(asking, "days.html", desk=asking.desk, page=page, shown=shown, outdated=outdated, published=published)


def overview(asking: Asking) -> Response:
    day = asking.day
    [status] = asking.desk.statuses([asking.day.day])
    page = _of_day(asking, "day.html", status=status, **day.overview)
    threading.Thread(target=day.index, daemon=True).start()  # so that the first search need not wait for it
    return page


def search(asking: Asking) -> Response:
    day = asking.day
    page = asking.page_of(day.find(asking.query("q")))
    rows = day.golden_rows(page.entries, asking.private)
    if page.total == 1:
        return RedirectResponse(_url(asking, f"/entities/{rows[0]['golden_id']}"))
    fields = [field for field in day.merged.recipe.fields if any(row[field] for row in rows)]
    return _of_day(asking, "search.html", page=page, rows=rows, fields=fields[:_COLUMNS_OF_RESULTS])


def entity(asking: Asking) -> Response:
    day = asking.day
    golden_id = asking.request.path_params["golden_id"]
    numbers = day.items_about(day.cluster_of(golden_id))
    items = day.queue.items(numbers[:10], _ROWS_ON_A_CARD, asking.private)
    found = day.entity(golden_id, asking.private)
    twins = _twins(day.entity(golden_id, ()) if asking.private else found)
    shown = {"entity": found, "twins": twins, "asked": golden_id, "items": items, "item_count": len(numbers)}
    relations = asking.relations
    trees = relations.trees(int(day.cluster_of(golden_id)[0]))
    not_in_a_tree = (one for one in relations.referrers(found["golden_id"]) if one.spec != asking.desk.name)
    referrers = [(one, relations.links(one.spec, one.clusters[:_REFERRERS_SHOWN])) for one in not_in_a_tree]
    return _of_day(asking, "entity.html", title=asking.entity.name, trees=trees, referrers=referrers, **shown)


def referrers(asking: Asking) -> Response:
    page, links = asking.referrers()
    named = asking.request.path_params
    return _of_day(
        asking, "referrers.html", page=page, links=links, to=asking.entity, spec=named["spec"], field=named["field"]
    )


def _twins(entity: dict[str, Any]) -> list[list[int]]:
    """For each member, the places of those that are the same in every value. They can only leave together."""
    rows = [
        (
            member["source"],
            *(one["value"] for field in entity["fields"].values() for one in field["candidates"][i : i + 1]),
        )
        for i, member in enumerate(entity["members"])
    ]
    return [[place for place, other in enumerate(rows) if other == row] for row in rows]


def history(asking: Asking) -> Response:
    found = asking.day.history(asking.request.path_params["golden_id"], asking.private, asking.query("before"))
    return _of_day(asking, "history.html", **found)


def review(asking: Asking) -> Response:
    try:
        numbers = asking.filtered_items()
        problem = ""
    except MergeError as error:
        numbers = np.zeros(0, np.int64)
        problem = str(error)
    page = asking.page_of(numbers)
    settled = asking.day.settled(asking.desk.spec())
    items = asking.day.queue.items(page.entries, _ROWS_ON_A_CARD, asking.private)
    open_count = int(np.count_nonzero(~np.isin(numbers, list(settled))))
    return _of_day(asking, "review.html", page=page, items=items, problem=problem, open_count=open_count)


def item(asking: Asking) -> Response:
    if (number := asking.request.path_params["number"]) >= len(asking.day.queue):
        raise NotFoundError(f"{asking.day.day} has no item {number}.")
    items = asking.day.queue.items(np.array([number]), deciding.MOST_ROWS_DECIDED, asking.private)
    return _of_day(asking, "item.html", items=items)


def decisions(asking: Asking) -> Response:
    every = asking.desk.decisions(asking.day, asking.private)
    page = asking.page_of(np.arange(len(every)))
    outdated = asking.desk.outdated_days()
    return _of_day(asking, "decisions.html", page=page, shown=[every[i] for i in page.entries], outdated=outdated)


def static(asking: Asking) -> Response:
    if asking.request.url.path.endswith(".js"):
        return Response(asset("console.js", __package__), media_type="text/javascript")
    return Response(asset("style.css") + asset("console.css", __package__), media_type="text/css")


def render(asking: Asking, template: str, status_code: int = 200, **values: Any) -> Response:
    def same_page(**changed: object) -> str:
        query = {name: value for name, value in (dict(asking.request.query_params) | changed).items() if value}
        return f"?{urlencode(query)}"

    common = {"console": asking.console, "query": asking.query, "same_page": same_page, "desk": None, "day": None}
    common |= {"may_decide": not asking.console.access.is_read_only, "inline": inline}
    return HTMLResponse(templates(__package__).get_template(template).render(common | values), status_code)


def _of_day(asking: Asking, template: str, **values: Any) -> Response:
    desk = asking.desk
    day = asking.day
    spec = asking.desk.spec()
    of_day: dict[str, Any] = {
        "desk": desk,
        "day": day,
        "manifest": day.manifest,
        "published": desk.store.published_days(),
        "url": functools.partial(_url, asking),
        "entity_url": lambda golden_id: _url(asking, f"/entities/{golden_id}"),
        "link_url": lambda link: _url(asking, f"/entities/{link.golden_id}", link.spec),
        "relations": asking.relations,
        "has_private": bool(desk.private(day)),
        "reveals": asking.reveals,
        "pending": len(set(map(overrides_file.decision_id, pending_overrides(spec, day.manifest)))),
        "settled": functools.partial(day.settled, spec),
        "choices": choices,
        "reference_in_words": reference_in_words,
        "decision_id": overrides_file.decision_id,
        "overrides_file": overrides_file.file_name(spec),
        "names_overrides": bool(spec.overrides),
    }
    return render(asking, template, **of_day | values)


def _url(asking: Asking, path: str = "", spec: str | None = None, **query: object) -> str:
    """Of a page of the same day. Private values stay shown once they have been asked for."""
    query |= {"reveal": 1} if asking.reveals else {}
    return f"/specs/{spec or asking.desk.name}/{asking.day.day}{path}{'?' * bool(query)}{urlencode(query)}"


ROUTES = [
    Route("/", endpoint(home)),
    Route("/console.css", endpoint(static)),
    Route("/console.js", endpoint(static)),
    Route("/specs/{name}", endpoint(spec)),
    Route("/specs/{name}/days", endpoint(days)),
    Route("/specs/{name}/{day}", endpoint(overview)),
    Route("/specs/{name}/{day}/search", endpoint(search)),
    Route("/specs/{name}/{day}/entities/{golden_id}", endpoint(entity)),
    Route("/specs/{name}/{day}/entities/{golden_id}/history", endpoint(history)),
    Route("/specs/{name}/{day}/entities/{golden_id}/referrers/{spec}/{field}", endpoint(referrers)),
    Route("/specs/{name}/{day}/review", endpoint(review)),
    Route("/specs/{name}/{day}/review/{number:int}", endpoint(item)),
    Route("/specs/{name}/{day}/decisions", endpoint(decisions)),
]
