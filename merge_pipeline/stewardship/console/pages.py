"""The pages of a spec and of a day as a whole. Pages only read: every change goes through the API."""

import datetime as dt
import itertools
import threading
from dataclasses import dataclass

import numpy as np
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from merge_pipeline.errors import NotFoundError
from merge_pipeline.pipeline.status import DayStatus
from merge_pipeline.records.days import Manifest
from merge_pipeline.stewardship.console.asking import Asking, endpoint
from merge_pipeline.stewardship.console.desk import Desk
from merge_pipeline.stewardship.console.rendering import render, render_of_day, render_of_spec, spec_url
from merge_pipeline.stewardship.console.warned import as_shown, warned_rows
from merge_pipeline.stewardship.report.report import asset
from merge_pipeline.stewardship.report.verdict import Verdict, verdict_on


@dataclass(frozen=True)
class Stretch:
    """A line of the page of days: one that has been run, or several in a row that have not."""

    status: DayStatus
    last: dt.date


def home(asking: Asking) -> Response:
    desks = asking.console.desks
    if len(desks) == 1 and not asking.console.broken:
        return RedirectResponse(spec_url(asking, next(iter(desks))))
    latest = {name: _judged(desk, days[-1]) for name, desk in desks.items() if (days := desk.store.published_days())}
    last_tried = ((name, day) for name, desk in desks.items() for day in desk.store.tried_days()[-1:])
    failed = {name: day for name, day in last_tried if desks[name].store.failure(day)}
    return render(asking, "home.html", latest=latest, failed=failed)


def spec(asking: Asking) -> Response:
    published = asking.desk.store.published_days()
    return RedirectResponse(f"{spec_url(asking)}/{published[-1] if published else 'days'}")


def days(asking: Asking) -> Response:
    desk = asking.desk
    statuses = desk.statuses()
    stretches = _stretches(desk, statuses)[::-1]
    page = asking.page_of(np.arange(len(stretches)))
    shown = [(stretches[i], *_judged(desk, stretches[i].status.day)) for i in page.entries.tolist()]
    counts: dict[str, int] = {}
    for one in stretches:
        counts[one.status.state] = counts.get(one.status.state, 0) + (one.last - one.status.day).days + 1
    outdated = desk.outdated_days(statuses)
    return render_of_spec(asking, "days.html", page=page, shown=shown, counts=counts, outdated=outdated)


def _stretches(desk: Desk, statuses: list[DayStatus]) -> list[Stretch]:
    found = [Stretch(status, status.day) for status in statuses]
    pruned = set(desk.store.pruned_days())
    others = sorted({*desk.spec().days(), *pruned} - {status.day for status in statuses})
    in_a_row = itertools.groupby(enumerate(others), lambda one: (one[1].toordinal() - one[0], one[1] in pruned))
    for (_, is_pruned), numbered in in_a_row:
        days = [day for _, day in numbered]
        found.append(Stretch(DayStatus(days[0], "pruned" if is_pruned else "missing"), days[-1]))
    return sorted(found, key=lambda one: one.last)


def _judged(desk: Desk, day: dt.date) -> tuple[Manifest | None, Verdict | None]:
    manifest = desk.store.manifest(day)
    return manifest, verdict_on(manifest, desk.store.manifest_before(day)) if manifest else None


def log(asking: Asking) -> Response:
    page, entries = asking.log()
    return render_of_spec(asking, "log.html", page=page, entries=entries)


def overview(asking: Asking) -> Response:
    day = asking.day
    [status] = asking.desk.statuses([asking.day.day])
    page = render_of_day(asking, "day.html", status=status, **day.overview(asking.desk.spec()))
    threading.Thread(target=day.index, daemon=True).start()  # so that the first search need not wait for it
    return page


def warning(asking: Asking) -> Response:
    day = asking.day
    warnings = day.overview(asking.desk.spec())["verdict"].warnings
    if (number := asking.request.path_params["number"]) >= len(warnings):
        raise NotFoundError(f"{day.day} has no warning {number}.")
    table = warned_rows(day.publication, warnings[number])
    page = asking.page_of(np.arange(table.num_rows))
    rows = as_shown(day.publication, warnings[number], table.take(page.entries), asking.private)
    shown = [(asking.relations.links(asking.desk.name, clusters), values) for clusters, values in rows]
    return render_of_day(asking, "warning.html", warning=warnings[number], page=page, shown=shown)


def decisions(asking: Asking) -> Response:
    every = asking.desk.decisions(asking.day, asking.private)
    page = asking.page_of(np.arange(len(every)))
    outdated = asking.desk.outdated_days()
    return render_of_day(asking, "decisions.html", page=page, shown=[every[i] for i in page.entries], outdated=outdated)


def style(_: Asking) -> Response:
    return Response(asset("style.css") + asset("console.css", __package__), media_type="text/css")


def script(_: Asking) -> Response:
    return Response(asset("console.js", __package__), media_type="text/javascript")


ROUTES = [
    Route("/", endpoint(home)),
    Route("/console.css", endpoint(style)),
    Route("/console.js", endpoint(script)),
    Route("/specs/{name}", endpoint(spec)),
    Route("/specs/{name}/days", endpoint(days)),
    Route("/specs/{name}/log", endpoint(log)),
    Route("/specs/{name}/{day}", endpoint(overview)),
    Route("/specs/{name}/{day}/warnings/{number:int}", endpoint(warning)),
    Route("/specs/{name}/{day}/decisions", endpoint(decisions)),
]
