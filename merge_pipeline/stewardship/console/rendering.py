"""What every page of the console is made with: its addresses, and the values that all templates share."""

import datetime as dt
import functools
from typing import Any
from urllib.parse import quote, urlencode

from starlette.responses import HTMLResponse, Response

from merge_pipeline.spec.document import inline
from merge_pipeline.stewardship import overrides_file
from merge_pipeline.stewardship.choices import choices
from merge_pipeline.stewardship.console.asking import Asking
from merge_pipeline.stewardship.report.report import templates
from merge_pipeline.stewardship.teaching import teachable_tiers

_DAYS_OFFERED = 30  # on either side of the page's day


def render(asking: Asking, template: str, status_code: int = 200, **values: Any) -> Response:
    common = {
        "console": asking.console,
        "base": asking.console.access.base_path,
        "user": asking.user,
        "query": asking.query,
        "same_page": functools.partial(_same_page, asking),
        "inline": inline,
        "desk": None,
        "day": None,
    }
    return HTMLResponse(templates(__package__).get_template(template).render(common | values), status_code)


def render_of_spec(asking: Asking, template: str, status_code: int = 200, **values: Any) -> Response:
    desk = asking.desk
    of_spec = {
        "desk": desk,
        "spec_url": spec_url(asking),
        "published": desk.store.published_days(),
        "may_be_taught": bool(teachable_tiers(desk.spec())),
    }
    return render(asking, template, status_code, **of_spec | values)


def render_of_day(asking: Asking, template: str, status_code: int = 200, **values: Any) -> Response:
    desk = asking.desk
    day = asking.day
    spec = desk.spec()
    published = desk.store.published_days()
    of_day: dict[str, Any] = {
        "day": day,
        "manifest": day.manifest,
        "published": published,
        "days_before": [one for one in published if one < day.day][-_DAYS_OFFERED:],
        "days_after": [one for one in published if one > day.day][:_DAYS_OFFERED],
        "on_day": functools.partial(_on_day, asking),
        "url": functools.partial(day_url, asking),
        "entity_url": lambda golden_id, on=None: day_url(asking, f"/entities/{golden_id}", day=on),
        "link_url": lambda link: day_url(asking, f"/entities/{link.golden_id}", link.spec),
        "relations": asking.relations,
        "has_private": bool(desk.private(day)),
        "reveals": asking.reveals,
        "pending": day.pending(spec),
        "choices": choices,
        "decision_id": overrides_file.decision_id,
        "overrides_file": overrides_file.file_name(spec),
    }
    return render_of_spec(asking, template, status_code, **of_day | values)


def spec_url(asking: Asking, spec: str | None = None) -> str:
    return f"{asking.console.access.base_path}/specs/{spec or asking.desk.name}"


def day_url(asking: Asking, path: str = "", spec: str | None = None, day: object = None, **query: object) -> str:
    """By default, of the same spec and day. Private values stay shown once they have been asked for."""
    query |= {"reveal": 1} if asking.reveals else {}
    return f"{spec_url(asking, spec)}/{day or asking.day.day}{path}{'?' * bool(query)}{urlencode(query)}"


def _same_page(asking: Asking, **changed: object) -> str:
    query = {name: value for name, value in (dict(asking.request.query_params) | changed).items() if value}
    return f"?{urlencode(query)}"


def _on_day(asking: Asking, day: dt.date) -> str:
    """The same page on another day. Items, patterns and warnings have numbers that hold only within their own."""
    named = asking.request.path_params
    path = asking.request.scope["path"].partition(f"/specs/{named['name']}/{named['day']}")[2]
    if "number" in named:
        path = "/review" if path.startswith("/review") else ""
    kept = {name: value for name in ("q", "kind", "when", "tier") if (value := asking.query(name))}
    return day_url(asking, quote(path), None, day, **kept)
